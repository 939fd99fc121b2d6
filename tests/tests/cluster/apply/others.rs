//! Fields that are left to others: placeholders, `ignoreFields`, and replicas under an autoscaler.

use kadenz_tests::*;

use super::*;

/// Each object has the label `release`, so that a change of it writes them all.
const PLACEHOLDERS: &str = "---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS, labels: {release: one}}
webhooks:
  - name: none.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {service: {namespace: $NS, name: absent}, caBundle: Cg==}
---
apiVersion: v1
kind: Secret
metadata: {name: tls, labels: {release: one}}
type: kubernetes.io/tls
stringData: {tls.crt: '', tls.key: ''}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: state, labels: {release: one}}
data: {leader: '', mode: ''}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS, labels: {release: one}}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part-of: $NS}}]}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: $NS-part, labels: {part-of: $NS}}
rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]
";

fn replicas(t: &Test) -> Value {
    t.get("deploy/web").at("/spec/replicas").clone()
}

fn scaled(count: u8) -> String {
    deployment("web", "").replace("replicas: 1", &format!("replicas: {count}"))
}

fn unscaled() -> String {
    deployment("web", "").replace("  replicas: 1\n", "")
}

#[test]
fn a_placeholder_that_was_filled_in_is_left_alone_and_is_no_drift() {
    let t = Test::new();
    let reader = deployment("web", "") + "      volumes: [{name: v, secret: {secretName: tls}}]\n";
    t.write("m/a.yaml", reader + PLACEHOLDERS);
    apply(&t, "--drift repair").ok();
    let bundle =
        r#"{"webhooks": [{"name": "none.example.org", "clientConfig": {"caBundle": "Y2E="}}]}"#;
    t.kubectl(["patch", "validatingwebhookconfiguration/$NS", "-p", bundle]).ok();
    t.patch("secret/tls", "stringData: {tls.crt: issued, tls.key: hunter2, ca.crt: added}");
    t.patch("cm/state", "data: {leader: web-0}");
    let rules = t.wait_for("clusterrole/$NS", |it| !it.items("/rules").is_empty())["rules"].clone();
    // The pods restart once, for their certificate.
    assert_eq!(changes(&apply(&t, "").ok()), ["configured Deployment/web"]);
    assert_quiet(&t, APPLY);

    t.edit("m/a.yaml", "release: one", "release: two");
    t.kadenz("diff m --instance a").exits(4).lacks("Cg==").lacks("hunter2").lacks("Deployment");
    let mark = t.mark();
    assert_eq!(changes(&apply(&t, "").ok()).len(), 4);
    let webhook = t.get("validatingwebhookconfiguration/$NS");
    assert_eq!(webhook.at("/webhooks/0/clientConfig/caBundle"), "Y2E=");
    assert_eq!(t.get("secret/tls").data("tls.key"), "hunter2");
    assert_eq!(t.get("cm/state").data("leader"), "web-0");
    assert_eq!(t.get("clusterrole/$NS")["rules"], rules);
    t.audit().since(mark).times("change clusterrole/$NS", 1).by_kadenz().never("change deploy");
}

#[test]
fn an_empty_value_is_applied_over_our_own_and_over_an_edit_by_hand() {
    let t = Test::new();
    t.write("m/a.yaml", secret("s", "token: old") + &config_map("c", "mode: ''"));
    apply(&t, "").ok();
    t.kubectl(["patch", "cm/c", "-p", r#"{"data": {"mode": "debug"}}"#]).ok();
    t.edit("m/a.yaml", "token: old", "token: ''");
    apply(&t, "").ok();
    assert_eq!([t.get("secret/s").data("token"), t.get("cm/c").data("mode")], ["", ""]);
}

#[test]
fn ignored_fields_are_set_once_and_then_left_until_the_rule_goes() {
    let t = Test::new();
    let rules = "
- {target: {kind: Deployment}, paths: [/spec/replicas, /spec/template/spec/containers/0/image]}
- {target: {name: c}, paths: [/metadata/annotations/example.org~1note, /data/edited, /data/kept, /data/removed]}
- {target: {kind: Secret}, paths: [/stringData]}";
    t.write("ignored.yaml", rules);
    let settings = config_map("c", "edited: one, kept: one, removed: one, ours: one");
    let settings = annotated(&settings, "c", "example.org/note: one");
    t.write("m/a.yaml", scaled(2) + &settings + &secret("s", "k: one"));
    apply(&t, "--ignore-fields ignored.yaml --drift repair").ok();
    assert_eq!((replicas(&t), t.get("cm/c").data("removed")), (json!(2), "one".into()));

    t.kubectl("scale deploy/web --replicas 3").ok();
    t.kubectl("set image deploy/web app=app:theirs").ok();
    t.patch("cm/c", "data: {edited: theirs, removed: null}");
    t.kadenz("diff m --instance a").ok();
    assert_eq!(apply(&t, "").ok().json()["changed"], false);

    t.edit("m/a.yaml", "kept: one, ", "");
    t.edit("m/a.yaml", ": one", ": two");
    t.edit("m/a.yaml", "image: app:1", "image: app:2\n          args: [new]");
    t.kadenz("diff m --instance a").exits(4).lacks("app:2").lacks("+  edited");
    apply(&t, "").ok();
    let (web, settings) = (t.get("deploy/web"), t.get("cm/c"));
    let container = web.at("/spec/template/spec/containers/0");
    assert!(
        container["image"] == "app:theirs" && container["args"][0] == "new" && replicas(&t) == 3
    );
    assert_eq!(settings["data"], json!({"edited": "theirs", "kept": "one", "ours": "two"}));
    assert_eq!([settings.annotation("example.org/note"), &t.get("secret/s").data("k")], ["one"; 2]);
    assert_quiet(&t, APPLY);

    apply(&t, "--no-ignore-fields").ok();
    assert_eq!(t.get("cm/c")["data"], json!({"edited": "two", "removed": "two", "ours": "two"}));
    assert_eq!((replicas(&t), t.get("secret/s").data("k")), (json!(2), "two".into()));
}

#[test]
fn a_new_rule_ends_the_drift_that_a_controller_reports() {
    let t = Test::new();
    let _controller = t.controller();
    t.write("m/a.yaml", config_map("c", "k: ours"));
    apply(&t, "").ok();
    t.patch("cm/c", "data: {k: theirs}");
    for (rules, drifts) in [("null", true), ("[{paths: [/data/k]}]", false), ("null", true)] {
        t.patch("instance/a", format!("spec: {{policy: {{ignoreFields: {rules}}}}}"));
        t.wait_for("instance/a", |it| it.is_ready() && it.is("Drifted") == drifts);
    }
}

#[test]
fn an_autoscaler_may_arrive_as_replicas_leave_and_leave_as_they_return() {
    // In the workload's own phase, and in a later one.
    for file in ["m/10-scaler.yaml", "m/20-scaler.yaml"] {
        let t = Test::new();
        t.write("m/10-web.yaml", scaled(3));
        apply(&t, "").ok();
        let pods = t.names("pods");

        t.write("m/10-web.yaml", unscaled());
        t.write(file, autoscaler("web"));
        t.kadenz("diff m --instance a").exits(4).lacks("+  replicas");
        apply(&t, "").ok();
        assert_eq!((replicas(&t), t.names("pods")), (json!(3), pods));

        t.write("m/10-web.yaml", scaled(2));
        std::fs::remove_file(t.dir.join(file)).unwrap();
        apply(&t, "").ok();
        assert_eq!(replicas(&t), 2);

        t.write("m/10-web.yaml", unscaled());
        apply(&t, "").ok();
        assert_eq!(replicas(&t), 1);
    }
}

#[test]
fn an_account_that_may_not_list_autoscalers_scales_and_still_yields_to_one() {
    let t = Test::new();
    t.account(
        "d",
        "[{apiGroups: [apps], resources: [deployments], verbs: [get, create, patch, delete]}]",
    );
    t.write("m/a.yaml", scaled(1));
    apply(&t, "--service-account d").ok();
    t.write("m/a.yaml", scaled(2));
    apply(&t, "").ok();
    assert_eq!(replicas(&t), 2);

    t.patch("deploy/web/scale", "spec: {replicas: 3}");
    t.edit("m/a.yaml", "app:1", "app:2");
    apply(&t, "").ok();
    assert_eq!(replicas(&t), 3);
}
