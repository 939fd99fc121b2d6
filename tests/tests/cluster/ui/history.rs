//! The timeline, the history, and a Stack's change that awaits approval.

use super::*;

#[test]
fn the_timeline_marks_what_set_the_pace_and_what_did_not_run() {
    let t = Test::new();
    shop(&t);
    t.edit(
        "shop/operator.yaml",
        "dependencies:",
        "dependencies:\n  - {name: docs, package: ../service}",
    );
    let mut install = t.spawn("apply ./shop --instance shop -p API=never-ready");
    t.wait_ready("shop-docs");
    t.release_pods("app=shop-api");
    install.wait().ok();

    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop/timeline");
    page.shows(".timeline header", "that did work on the critical path");
    assert_eq!(page.texts(".lane.critical .who"), ["shop", "db", "api", "web"]);

    let bars = "[...document.querySelectorAll('.critical .span:not(.bundle)')]
        .map(it => [parseFloat(it.style.left), parseFloat(it.style.width)])";
    let bars: Vec<(f64, f64)> = serde_json::from_value(page.eval(bars)).unwrap();
    assert!(bars.is_sorted_by(|a, b| a.0 + a.1 <= b.0 + 0.01) && bars.len() == 3, "{bars:?}");

    page.click(".timeline header a", "Show only those").has(4, "a.lane");
    page.click(".timeline header a", "Show all parts");
    t.kadenz("update --instance shop --unset API").ok();
    page.shows("a.lane", "db unchanged").shows(".lead", "are ready");
    assert_eq!(page.texts(".lane.critical .who"), ["shop", "api"]);
}

#[test]
fn two_revisions_are_compared_by_versions_and_values() {
    let t = Test::new();
    shop(&t);
    t.kadenz("apply ./shop --instance shop").ok();
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop/history");
    page.has(1, "tbody tr").has(0, ".difference");

    t.edit("service/operator.yaml", "1.0.0", "1.1.0");
    t.edit("shop/operator.yaml", "name: web,", "name: site,");
    t.kadenz("apply ./shop --instance shop").ok();
    t.kadenz("update --instance shop -p TEAM=blue").ok();
    page.shows(".difference", "shop TEAM not set blue").has(1, ".difference tbody tr");

    page.click("td a", "Compare with 1").has(3, ".difference tbody tr");
    let versions = [
        "api, db service 1.0.0 service 1.1.0",
        "site absent service 1.1.0",
        "web service 1.0.0 absent",
    ];
    assert_eq!(page.texts(".difference tbody tr"), versions);

    let rollback = page.eval("document.querySelector('.difference .command code').textContent");
    t.sh(rollback.as_str().unwrap()).ok();
    page.shows("tbody tr:first-child", "rollback to 1");
}

#[test]
fn a_stacks_change_shows_until_the_offered_command_approves_it() {
    let t = Test::new();
    let (server, _controller) = (GitServer::start(&t), t.controller());
    t.write("repo/shop/map.yaml", config_map("settings", "size: small"));
    let first = t.push("repo");
    t.kadenz(format!("stack create shop {}/repo --path shop --approval manual", server.url)).ok();

    // The Stack has no tree yet.
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop");
    let approve = || {
        let command = page.eval("document.querySelector('.pending .command code').textContent");
        t.sh(command.as_str().unwrap()).ok();
    };
    page.shows(".pending", "ConfigMap $NS/settings will be created");
    approve();
    page.shows(".lead", "shop is ready");

    t.write("repo/shop/map.yaml", config_map("settings", "size: large"));
    let second = t.push("repo");
    t.kadenz("stack sync shop").exits(4);
    page.click(".leads a", "Review the change").shows(".pending .added", "size: large");
    approve();
    page.shows(".sheet", "No change awaits approval");

    page.click(".tree-head .tabs a", "History");
    page.shows("tbody tr:first-child", &second[..12]).shows("tbody tr:last-child", &first[..12]);
    page.shows(".difference", "the same version, with other files");

    t.write("repo/shop/map.yaml", "kind: [");
    t.push("repo");
    t.kadenz("stack sync shop").exits(1);
    page.shows(".leads", "The Stack is not synced").shows(".leads", "map.yaml");
}
