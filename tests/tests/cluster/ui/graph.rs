//! A tree as a live graph.

use super::*;

#[test]
fn an_install_is_followed_from_nothing_to_ready_with_no_reload() {
    let t = Test::new();
    shop(&t);
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop");
    page.shows(".empty", "There is no Instance shop in $NS").eval("window.isFirst = true");

    let mut install = t.spawn("apply ./shop --instance shop -p DB=never-ready -p API=never-ready");
    page.shows(&tile("shop-db"), "running").shows(&tile("shop-db"), "0 of 1 replicas are ready");
    page.shows(&tile("shop-api"), "pending").shows(&tile("shop-api"), "waits for shop-db");
    page.shows(".edge.output", "api reads address of db");
    assert_eq!(page.texts(".scene .edge:not(.output)"), ["web waits for api"]);

    t.release_pods("app=shop-db");
    page.shows(&tile("shop-db"), "db ready").shows(&tile("shop-api"), "running");
    page.shows(&tile("shop-web"), "pending");

    t.release_pods("app=shop-api");
    install.wait().ok();
    page.has(4, ".tile[data-state=ready]").shows(".lead", "All 3 parts are ready");
    assert_eq!(
        page.eval("[window.isFirst, document.title]"),
        json!([true, "shop · ready · kadenz"])
    );

    t.kadenz("uninstall --instance shop").ok();
    page.shows(".empty", "There is no Instance shop");
}

#[test]
fn a_crash_loop_leads_the_page_and_lights_the_way_to_its_part() {
    let t = Test::new();
    shop(&t);
    t.edit(
        "shop/operator.yaml",
        "dependencies:",
        "dependencies:\n  - {name: docs, package: ../service}",
    );
    let _install = t.spawn("apply ./shop --instance shop -p API=never-ready");
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop");
    page.shows(".lead", "Deployment shop-api: 0 of 1").has(0, ".scene.stuck");

    // No Instance changes with this, so only a watch on the pods can tell.
    let log: String = (1..=80).map(|line| format!("line {line}.\n")).collect();
    let pod = steer(&t, "shop-api", "crash-loop", &(log + "\x1b[31mFATAL\x1b[0m: no such table\n"));
    page.shows(
        ".headline",
        &format!("pod {} is in a crash loop: container app exited", pod.name()),
    );
    page.shows(".lead .path", "shop waits for web api").shows(&tile("shop-api"), "stuck");
    assert_eq!(page.texts(".tile.lit > .face strong"), ["shop", "api", "web"]);
    assert_eq!(page.texts(".tile.cause strong"), ["api"]);
    assert_eq!(page.texts(".edge.lit"), ["web waits for api"]);

    let command = page.eval("document.querySelector('.lead .command code').textContent");
    t.sh(command.as_str().unwrap()).ok().out("no such table");

    page.click(".lead .step", "api").shows(".panel .log", "line 80. FATAL: no such table");
    assert!(page.text(".panel .log").starts_with("line 32."), "only the last 50 lines");
    page.shows(".panel .stages", "step config complete");
    assert!(
        page.texts(".stage-row")
            .iter()
            .any(|it| it.starts_with("step app") && it.ends_with("running"))
    );

    t.release_pods("app=shop-api");
    page.shows(".lead", "All 4 parts are ready").has(0, ".tile.lit, .panel .log");
}

fn nested(t: &Test) {
    shop(t);
    let parts = "dependencies:
  - {name: queue, package: ../service, shared: true, namespace: $NS}
  - {name: shop, package: ../shop, needs: [queue]}";
    t.package("market", parts, &[]);
    t.kadenz("apply ./market --instance market").ok();
}

#[test]
fn a_bundle_folds_and_the_link_to_all_that_is_open_survives_a_reload() {
    let t = Test::new();
    nested(&t);
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/market");
    page.has(6, ".tile");
    assert_eq!(page.texts(".tile.shared .top"), ["queue shared"]);

    page.click(".fold", "").has(3, ".tile").shows(".tile.folded", "3/3 parts ready");
    page.click(&tile("queue"), "").shows(".panel", "SHARED BY market");
    page.click(".panel .tabs a", "Values").shows(".panel", "address queue:80");

    page.reload();
    page.has(3, ".tile").shows(".panel", "address queue:80");
    page.click(".fold", "").has(6, ".tile");
}

#[test]
fn the_keyboard_reaches_everything_and_the_mouse_pans_and_zooms() {
    let t = Test::new();
    nested(&t);
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/market-shop");
    page.has(4, ".tile").shows(".title", "part of market");

    page.press("ArrowDown").press("ArrowDown").shows(".face:focus", "db");
    page.press("ArrowRight").press("Enter").shows(".panel h2", "market-shop-api");
    page.press("]").shows(".panel .entries", "ConfigMap market-shop-api");
    page.press("Escape").has(0, ".panel").shows(".face:focus", "api");
    page.press("2").shows(".timeline", "critical path").press("1").has(4, ".tile");

    let width = || {
        page.eval("document.querySelector('.tile').getBoundingClientRect().width").as_f64().unwrap()
    };
    let (fitted, (x, y)) = (width(), page.spot(&tile("market-shop-api"), ""));
    page.drag((x, y), (x - 120.0, y + 50.0));
    assert_eq!(page.spot(&tile("market-shop-api"), "").0.round(), (x - 120.0).round());
    assert_eq!(page.texts(".panel"), [""; 0], "a drag is no click");

    page.call(
        "Input.dispatchMouseEvent",
        json!({"type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": 200}),
    );
    wait_until("the wheel has zoomed out", || width() < fitted * 0.8);
    page.press("0");
    assert_eq!(width(), fitted);

    let background = || page.eval("getComputedStyle(document.body).backgroundColor");
    let light = background();
    page.press("t").reload();
    page.has(4, ".tile");
    assert_ne!(background(), light);
    page.press("?").shows("dialog[open]", "Fold or unfold");
}

#[test]
fn no_view_is_wider_than_a_narrow_window() {
    let t = Test::new();
    shop(&t);
    t.kadenz("apply ./shop --instance shop").ok();
    t.kadenz("update --instance shop -p TEAM=blue").ok();
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop");
    page.resize(360, 740);

    let overflowing = "[...document.querySelectorAll('html, main, .stage, .leads, .body, .card')]
        .filter(it => it.scrollWidth > it.clientWidth).map(it => it.className || it.tagName)";
    for (route, selector) in [
        ("", ".scene"),
        ("/timeline", ".lane"),
        ("/history", ".difference table"),
        ("?part=$NS/shop-api&tab=values", ".panel table"),
    ] {
        page.go(&format!("/$NS/shop{route}"));
        page.shows(selector, "");
        assert_eq!(page.eval(overflowing), json!([]), "{route}");
    }
}
