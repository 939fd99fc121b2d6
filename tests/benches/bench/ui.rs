//! How soon the web page shows a change, and how long its largest views take to draw.

use std::time::{SystemTime, UNIX_EPOCH};

use kadenz_tests::{Page, Test, config_map, json};

use crate::measure::{RUNS, median, percentile};
use crate::stacks;

const PARTS: usize = 200;
const INSTANCES: usize = 1000;
const CHANGES: usize = 40;

/// `painted(selector, count)` gives the time at which a frame with so many matches is on screen.
const PAINTED: &str = "window.painted = (selector, count) => new Promise(resolve => {
    const look = () => {
        if (document.querySelectorAll(selector).length !== count) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve(Date.now())));
    };
    const observer = new MutationObserver(look);
    observer.observe(document, {subtree: true, childList: true, attributes: true});
});";

pub fn run(t: &Test) {
    t.package("leaf", "", &[("map.yaml.hbs", &config_map("{{Name}}", "a: b"))]);
    let needs =
        |node: usize| if node < 3 { Vec::from_iter(0..node) } else { vec![node / 2, node / 3] };
    let shape: stacks::Shape = (0..PARTS).map(needs).collect();
    t.package("big", &stacks::dependencies(&shape, json!({"package": "../leaf"})), &[]);
    t.kadenz("apply ./big --instance big").ok();

    let ui = t.ui("");
    let page = Page::blank(t, &ui.url);
    draw(&page, "a tree of 200 parts", "/$NS/big", ".tile", PARTS + 1);
    change(t, &page, "that tree", "big-n7", ".tile[data-state=suspended]");

    // Each Instance is a tree of its own, which makes the most rows.
    t.kadenz("uninstall --instance big").ok();
    t.kadenz("install ./leaf --instance one-0").ok();
    let spec = json!({"operatorVersion": t.get("instance/one-0")["spec"]["operatorVersion"]});
    let controller = t.controller();
    for name in (1..INSTANCES).map(|number| format!("one-{number}")) {
        let metadata = json!({"name": name});
        t.apply(json!({"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "metadata": metadata, "spec": spec}));
    }
    (0..INSTANCES).for_each(|number| drop(t.wait_ready(&format!("one-{number}"))));
    drop(controller);

    draw(&page, "an overview of 1,000 Instances", "/", ".row.ready", INSTANCES);
    change(t, &page, "that overview", "one-7", ".row.suspended");
}

fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64() * 1000.0
}

/// From the request for the page, in a tab that has nothing.
fn draw(page: &Page, what: &str, route: &str, selector: &str, count: usize) {
    let source = format!("{PAINTED} window.drawn = painted({selector:?}, {count})");
    let script = page.call("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}));

    let time = |_| {
        page.call("Page.navigate", json!({"url": "about:blank"}));
        let began = now();
        page.go(route);
        page.eval("window.drawn").as_f64().unwrap() - began
    };
    let times: Vec<_> = (0..RUNS).map(time).collect();
    println!(
        "  {what}: drawn in {:.0} ms, at worst {:.0}",
        median(&times),
        percentile(&times, 100)
    );
    page.call("Page.removeScriptToEvaluateOnNewDocument", script);
}

/// From before the write is sent to the API server. Each write follows the last frame at once.
fn change(t: &Test, page: &Page, what: &str, instance: &str, suspended: &str) {
    let time = |round: usize| {
        let count = (round + 1) % 2;
        page.eval(&format!("void (window.shown = painted({suspended:?}, {count}))"));
        let began = now();
        t.patch(&format!("instance/{instance}"), json!({"spec": {"suspend": count == 1}}));
        page.eval("window.shown").as_f64().unwrap() - began
    };
    let times: Vec<_> = (0..CHANGES).map(time).collect();
    println!(
        "  a change in {what}: shown after {:.0} ms, at worst {:.0}",
        median(&times),
        percentile(&times, 100)
    );
}
