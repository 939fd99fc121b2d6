//! A part in detail.

use super::*;

#[test]
fn drift_shows_as_a_diff_with_no_controller_and_the_page_sends_nothing_but_reads() {
    let t = Test::new();
    shop(&t);
    t.kadenz("apply ./shop --instance shop").ok();
    let (mark, ui) = (t.mark(), t.ui(""));
    let page = ui.open(&t, "/$NS/shop?part=$NS/shop-api&tab=drift");
    page.shows(".panel", "Every object is as it was applied");

    t.patch("configmap/shop-api", "data: {level: trace}");
    page.shows(".panel details", "ConfigMap $NS/shop-api has changed");
    assert_eq!(page.texts(".diff .dropped, .diff .added"), ["- level: trace", "+ level: info"]);
    page.shows(".panel .command", "kadenz apply PATH --instance shop -n $NS");

    // A bundle's drift is that of all its parts.
    t.delete("configmap/shop-web");
    page.go("/$NS/shop?part=$NS/shop&tab=drift");
    page.shows(".panel", "ConfigMap $NS/shop-web is missing").has(2, ".panel details");

    let requests = t.audit().since(mark).by_kadenz().requests;
    let verbs: Vec<_> = requests.iter().map(|request| request.verb.as_str()).collect();
    assert!(verbs.contains(&"get"), "{verbs:?}");
    assert!(verbs.iter().all(|verb| ["get", "list", "watch"].contains(verb)), "{verbs:?}");

    t.kadenz("apply ./shop --instance shop").ok();
    page.shows(".panel", "Every object is as it was applied");
}

#[test]
fn drift_that_a_controller_reports_leads_to_its_diff() {
    let t = Test::new();
    shop(&t);
    let _controller = t.controller();
    t.kadenz("apply ./shop --instance shop").ok();
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop");
    page.shows(".lead", "All 3 parts are ready");

    t.patch(
        "deployment/shop-db",
        "spec: {template: {spec: {containers: [{name: app, image: 'app:2'}]}}}",
    );
    page.shows(".lead", "something has drifted").shows(&tile("shop-db"), "drift");
    // The lead changes while the new image rolls out, so the link may move from under a mouse.
    let link = "[...document.querySelectorAll('.lead a')].find(it => it.text === 'Show the diff')";
    page.wait_true(&format!("(link => link && (link.click(), true))({link})"));
    page.shows(".diff .dropped", "image: app:2");
}

#[test]
fn objects_events_values_and_outputs_follow_the_cluster() {
    let t = Test::new();
    shop(&t);
    t.kadenz("apply ./shop --instance shop").ok();
    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop?part=$NS/shop-api&tab=objects");
    page.shows(".entries li", "Deployment shop-api ready").has(2, ".entries li");

    let pod = steer(&t, "shop-api", "never-ready", "");
    page.shows(".entries li:first-child", "Deployment shop-api waiting 0 of 1 replicas are ready");

    page.click(".panel .tabs a", "Events").shows(".entries", "Scaled up replica set shop-api-");
    warn(&t, &pod, "Unhealthy", "the probe got 503");
    page.shows(".entries li:first-child", "the probe got 503");
    assert!(!page.text(".entries").contains("shop-web"), "another part's events");

    page.click(".panel .tabs a", "Values").shows(".panel tr", "UPSTREAM shop-db:80 operator.yaml");
    page.shows(".panel tr", "address shop-api:80");
}

#[test]
fn markup_from_the_cluster_stays_text() {
    const MARKUP: &str = "<img src=x onerror=window.ran=1><script>window.ran=1</script><u>u</u>";
    let t = Test::new();
    let map = config_map("notes", "text: {{ .Values.text | quote }}");
    t.files(
        "chart",
        &[
            ("Chart.yaml", "apiVersion: v2\nname: page\nversion: 1.0.0\n"),
            ("templates/all.yaml", &(map + &deployment("page", ""))),
            ("templates/NOTES.txt", "{{ .Values.text }}"),
        ],
    );
    t.write("values.yaml", json!({"text": MARKUP}).to_string());
    t.kadenz("install ./chart --instance page -f values.yaml").ok();

    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/page");
    let stays_text = |route: &str, selector: &str| {
        page.go(route);
        page.shows(selector, MARKUP);
        let made = "[window.ran, document.querySelectorAll('main :is(img, script, u)').length]";
        assert_eq!(page.eval(made), json!([null, 0]), "{route}");
    };

    let pod = steer(&t, "page", "crash-loop", MARKUP);
    warn(&t, &pod, "Odd", MARKUP);
    t.patch("configmap/notes", json!({"data": {"text": format!("{MARKUP}!")}}));
    for (tab, selector) in [
        ("", ".log"),
        ("events", ".entries"),
        ("values", "td"),
        ("notes", ".notes"),
        ("drift", ".diff"),
    ] {
        stays_text(&format!("/$NS/page?part=$NS/page&tab={tab}"), selector);
    }

    let generation = t.get("instance/page")["metadata"]["generation"].take();
    let condition = |kind, status| json!({"type": kind, "status": status, "message": MARKUP, "observedGeneration": generation});
    let conditions = [condition("Ready", "False"), condition("Stalled", "True")];
    t.patch_status("instance/page", json!({"conditions": conditions}));
    stays_text("/$NS/page", ".headline");

    // Even a script of the page's own could not turn text into elements.
    let injected =
        "(() => { try { document.body.innerHTML = '<u>' } catch (e) { return e.name } })()";
    assert_eq!(page.eval(injected), "TypeError");
    page.forgive();
}
