//! No secret value reaches the browser, wherever it has been copied to.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

/// In turn: a secret parameter, a chart's plain value that goes into a Secret, the one that
/// replaces it, a Secret that the pods only mount, and the Secret of another part.
const MARKERS: [&str; 5] =
    ["mk-param-7c1", "mk-first-2f9", "mk-second-a44", "mk-mounted-5d0", "mk-sibling-e83"];

fn secret(name: &str, value: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\nstringData: {{key: {value}}}\n"
    )
}

/// Installs `shop` in two revisions. Its part `app` is a chart.
fn install(t: &Test) {
    let [parameter, first, second, mounted, sibling] = MARKERS;
    t.apply(secret("mounted", mounted));
    let app = deployment("app", "") + "          envFrom: [{secretRef: {name: mounted}}]\n";
    let objects = secret("dsn", "{{ .Values.dsn }}") + &config_map("app", "level: info") + &app;
    t.files(
        "chart",
        &[
            ("Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n"),
            ("templates/all.yaml", &objects),
            ("templates/NOTES.txt", "Connect with {{ .Values.dsn }}"),
        ],
    );

    let output = "outputs: [{name: key, from: {apiVersion: v1, kind: Secret, name: vault, path: .data.key}}]";
    t.package("vault", output, &[("secret.yaml", &secret("vault", sibling))]);
    let parts = format!(
        "dependencies:
  - {{name: vault, package: ../vault}}
  - {{name: app, helm: {{chart: ../chart}}, values: {{dsn: {first}, env: [{{name: API_TOKEN, value: {first}-env}}], pin: '{{{{Params.PIN}}}}', size: 1}}}}"
    );
    t.package("shop", &parts, &[]);
    t.params("shop", "[{name: PIN, secret: true}]");
    t.kadenz(format!("apply ./shop --instance shop -p PIN={parameter}")).ok();

    t.edit("shop/operator.yaml", first, second);
    t.edit("shop/operator.yaml", "size: 1", &format!("size: 2, extra: {mounted}"));
    t.kadenz("apply ./shop --instance shop").ok();
}

/// Copies the markers into a log, an event and a ConfigMap.
fn leak(t: &Test) {
    let text =
        MARKERS.iter().map(|it| format!("{it} {}", BASE64_STANDARD.encode(it))).collect::<Vec<_>>();
    let text = format!("leaked: {}", text.join(" "));

    wait_until("one pod is left", || t.list("pods app=app").len() == 1);
    let pod = steer(t, "app", "never-ready", &text);
    warn(t, &pod, "Unhealthy", &text);
    t.patch("configmap/app", json!({"data": {"level": text}}));
}

#[track_caller]
fn assert_nothing_leaked(page: &Page) {
    let received = page.received();
    assert!(received.contains("shop-app"), "the test hears what the browser does");
    for marker in MARKERS {
        for form in [marker.to_owned(), BASE64_STANDARD.encode(marker)] {
            assert!(!received.contains(&form), "{form} in {received}");
        }
    }
}

#[test]
fn a_marker_in_a_secret_is_hidden_in_every_view() {
    let t = Test::new();
    install(&t);
    leak(&t);
    t.patch("secret/dsn", json!({"stringData": {"more": "x"}}));

    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop/history");
    page.shows(".difference", "app dsn [redacted] [redacted]").shows(".difference", "app size 1 2");

    for (part, tab, shown) in [
        ("shop-app", "", "leaked: [redacted] [redacted]"),
        ("shop-app", "events", "leaked: [redacted] [redacted]"),
        ("shop-app", "values", "dsn [redacted]"),
        ("shop-app", "notes", "Connect with"),
        ("shop-app", "objects", "Secret dsn ready"),
        ("shop-app", "drift", "leaked: [redacted] [redacted]"),
        ("shop-vault", "values", "key [redacted]"),
        ("shop", "values", "PIN [redacted]"),
        ("shop", "drift", "leaked: [redacted] [redacted]"),
    ] {
        page.go(&format!("/$NS/shop?part=$NS/{part}&tab={tab}"));
        page.shows(".panel h2", part).shows(".panel .body", shown);
    }

    // The cause of an unhealthy tree quotes the event.
    let _controller = t.controller();
    page.shows(".headline", "is running but not ready: leaked: [redacted]");
    assert_nothing_leaked(&page);
}

#[test]
fn a_value_for_a_secret_that_a_failed_hook_kept_from_being_made_is_hidden() {
    let t = Test::new();
    let hook = job("migrate", "fail")
        .replace("  name: migrate", "  name: migrate\n  annotations: {helm.sh/hook: pre-install}");
    t.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
    t.write("chart/templates/all.yaml", secret("dsn", "{{ .Values.dsn }}") + &hook);
    t.kadenz(format!("install ./chart --instance shop-app --set dsn={}", MARKERS[1])).exits(1);
    t.kadenz("get values --instance shop-app").ok().out("[redacted]");

    let ui = t.ui("");
    let page = ui.open(&t, "/$NS/shop-app?part=$NS/shop-app&tab=values");
    page.shows(".panel tr", "dsn [redacted]");
    page.click(".panel .tabs a", "Drift").shows(".panel", "has not completed");
    assert_nothing_leaked(&page);
}

#[test]
fn a_status_that_quotes_another_parts_secret_is_redacted() {
    let t = Test::new();
    install(&t);
    for name in ["instance/shop-app", "instance/shop"] {
        let generation = t.get(name)["metadata"]["generation"].take();
        let message = format!("cannot log in with {}", MARKERS[4]);
        let stalled = json!({"type": "Stalled", "status": "True", "message": message, "observedGeneration": generation});
        t.patch_status(name, json!({"conditions": [stalled]}));
    }

    let rules = "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}]";
    let ui = t.ui(["--kubeconfig", &t.account("reader", rules)]);
    let page = ui.open(&t, "/");
    page.shows(".row", "cannot log in with [redacted]").click(".row", "shop");
    page.shows(".headline", "cannot log in with [redacted]");
    assert_nothing_leaked(&page);
}

#[test]
fn a_user_who_may_not_read_secrets_sees_no_text_that_could_quote_one() {
    let t = Test::new();
    install(&t);
    leak(&t);
    let _controller = t.controller();

    let rules = "[
        {apiGroups: [kudo.dev, apps], resources: ['*'], verbs: [get, list, watch]},
        {apiGroups: [''], resources: [pods, pods/log, events, configmaps], verbs: [get, list, watch]}]";
    let ui = t.ui(["--kubeconfig", &t.account("viewer", rules)]);
    let page = ui.open(&t, "/$NS/shop?part=$NS/shop-app");
    page.shows(".headline", "is running but not ready").shows(".panel", "Logs are withheld");
    page.shows(&tile("shop-app"), "unhealthy");
    page.shows(".panel .tail .command", "-c app --kubeconfig /");

    page.click(".panel .tabs a", "Events")
        .shows(".panel", "Messages are withheld")
        .shows(".entries", "Unhealthy");
    page.click(".panel .tabs a", "Values").shows(".panel", "forbidden");
    page.click(".panel .tabs a", "Drift").shows(".panel", "forbidden");
    page.click(".tree-head .tabs a", "History").shows(".difference", "forbidden");
    page.go("/");
    page.shows(".row", "shop");

    assert_nothing_leaked(&page);
    assert!(!page.received().contains("leaked"));
    assert!(!page.received().contains(r#""isAbsent":true"#), "a hidden controller is not absent");
}
