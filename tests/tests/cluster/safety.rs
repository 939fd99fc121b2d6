//! Rare sequences in which data, a password or a part of a change could be lost.

use kadenz_tests::*;

use crate::apply::{WIDGET_CRD, secret};

const KEEP: &str = r#"annotations: {kadenz.dev/keep: "true"}"#;

pub const DATABASE: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: 'db:1'}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
";

/// A package whose `deploy` applies `main.yaml.hbs`, and whose `plan` runs `task`.
fn with_second_plan(t: &Test, plan: &str, task: &str, more: &str) {
    let steps = |task| format!("{{phases: [{{name: p, steps: [{{name: s, tasks: [{task}]}}]}}]}}");
    let (deploy, other) = (steps("main"), steps("other"));
    t.write(
        "app/operator.yaml",
        format!(
            "apiVersion: kadenz.dev/v1
name: app
operatorVersion: 1.0.0
tasks:
  - {{name: main, kind: Apply, spec: {{resources: [main.yaml.hbs]}}}}
  - {{name: other, {task}}}
plans: {{deploy: {deploy}, {plan}: {other}}}
{more}"
        ),
    );
}

#[test]
fn delete_data_spares_the_claims_of_a_stateful_set_that_was_taken_over() {
    let t = Test::new();
    t.write("m/db.yaml", DATABASE);
    t.kadenz("apply m --instance old").ok();
    t.kadenz("apply m --instance new --take-over").ok();
    t.kadenz("uninstall --instance old --delete-data").ok();
    t.audit().never("delete pvc").never("delete statefulset");
}

#[test]
fn take_over_does_not_let_a_toggle_delete_a_foreign_object() {
    let t = Test::new();
    with_second_plan(
        &t,
        "update",
        "kind: Toggle, spec: {parameter: OWN, resources: [own.yaml.hbs]}",
        "",
    );
    t.params("app", "[{name: OWN, type: boolean, default: true}]");
    t.files(
        "app/templates",
        &[("main.yaml.hbs", &config_map("main", "")), ("own.yaml.hbs", &secret("tls", "a: b"))],
    );
    let theirs = t.apply(secret("tls", "a: theirs"));
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("update --instance a -p OWN=false --take-over").ok().says("cannot delete Secret");
    assert_eq!(t.get("secret/tls").uid(), theirs.uid());
}

#[test]
fn purge_spares_the_crd_and_the_namespace_of_a_kept_object() {
    let t = Test::new();
    let widget = format!(
        "---\n{{apiVersion: $NS.example.org/v1, kind: Widget, metadata: {{name: w, {KEEP}}} }}\n"
    );
    t.write("app/m/all.yaml", format!("{WIDGET_CRD}{widget}"));
    t.write(
        "app/n/all.yaml",
        format!("{{apiVersion: v1, kind: Secret, metadata: {{name: s, {KEEP}}} }}"),
    );
    t.package("app", "dependencies: [{name: m, manifests: ./m}, {name: far, manifests: ./n, namespace: $NS-far}]", &[]);
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("uninstall --instance a --purge").ok();
    t.audit().never("delete crd").never("delete namespace");
    assert!(t.exists("widget.$NS.example.org/w") && t.within("$NS-far").exists("secret/s"));
}

#[test]
fn a_charts_password_survives_a_patch_and_returns_with_a_rollback() {
    let t = Test::new();
    t.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    t.write("chart/templates/s.yaml", secret("auth", "password: x{{ randAlphaNum 16 }}"));
    t.write("patch.yaml", "{target: {kind: Secret}, merge: {metadata: {labels: {a: b}}}}");
    let after = |command: &str| {
        t.kadenz(command).ok();
        t.get("secret/auth").data("password")
    };
    let first = after("install ./chart --instance a");
    assert_eq!(after("update --instance a --patch patch.yaml"), first);
    assert_ne!(after("update --instance a --set size=2"), first, "as under Helm");
    assert_eq!(after("rollback --instance a"), first);
}

#[test]
fn a_generated_password_outlives_other_parameters_and_if_kept_a_reinstall() {
    let t = Test::new();
    let template = format!(
        "apiVersion: v1\nkind: Secret\nmetadata:\n  name: auth\n  {KEEP}\nstringData:\n  DB_USERNAME: app\n  password: x{{{{randAlphaNum 16}}}}\n"
    );
    t.package("app", "", &[("auth.yaml.hbs", &template)]);
    t.params("app", "[{name: USER, default: a}]");
    t.kadenz("install ./app --instance a").ok();
    let first = t.get("secret/auth").data("password");
    for command in ["update -p USER=b", "uninstall", "install ./app", "update -p USER=c"] {
        t.kadenz(format!("{command} --instance a")).ok();
        assert_eq!(t.get("secret/auth").data("password"), first, "{command}");
    }
}

#[test]
fn a_cleanup_that_was_skipped_does_not_start_after_the_objects_are_gone() {
    let t = Test::new();
    t.package("part", "", &[("map.yaml.hbs", &config_map("{{Name}}", ""))]);
    let parts = "dependencies: [{name: one, package: ../part}, {name: two, package: ../part}]";
    with_second_plan(&t, "cleanup", "kind: Dummy, spec: {wantErr: true, fatal: true}", parts);
    t.write("app/templates/main.yaml.hbs", config_map("main", ""));
    t.kadenz("install ./app --instance a").ok();
    t.delete("instance/a-one");
    t.kadenz("uninstall --instance a").ok().says("cleanup is skipped");
}

#[test]
fn an_output_that_changes_during_a_triggered_plan_still_reaches_its_reader() {
    let t = Test::new();
    t.package("part", "outputs: [{name: size, value: '{{Params.SIZE}}'}]", &[]);
    t.params("part", "[{name: SIZE}]");
    let part =
        "dependencies: [{name: part, package: ../part, parameters: {SIZE: '{{Params.SIZE}}'}}]";
    with_second_plan(&t, "scale", "kind: Dummy, spec: {done: true}", part);
    t.params("app", "[{name: SIZE, default: small, trigger: scale}]");
    t.write("app/templates/main.yaml.hbs", config_map("main", "size: {{Deps.part.size}}"));
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("update --instance a -p SIZE=large").ok();
    assert_eq!(t.get("cm/main").data("size"), "large");
}

#[test]
fn a_failed_triggered_plan_is_still_owed_after_another_change() {
    let t = Test::new();
    with_second_plan(&t, "migrate", "kind: Dummy, spec: {wantErr: true, fatal: true}", "");
    t.params("app", "[{name: SCHEMA, default: a, trigger: migrate}, {name: COLOUR, default: red}]");
    t.write("app/templates/main.yaml.hbs", config_map("main", "colour: {{Params.COLOUR}}"));
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("update --instance a -p SCHEMA=b").exits(1);
    t.kadenz("update --instance a -p COLOUR=blue").exits(1).says("asks for a fatal error");
    t.kadenz("plan trigger --instance a --name deploy").ok();
    assert!(t.get("instance/a").is_ready());
    assert_eq!(t.get("cm/main").data("colour"), "blue");
}

#[test]
fn purge_takes_the_namespace_that_an_install_made_and_no_other() {
    let t = Test::new();
    t.write("m/all.yaml", config_map("settings", ""));
    for namespace in ["$NS", "$NS-made --create-namespace"] {
        t.kadenz(format!("apply m --instance a -n {namespace}")).ok();
    }
    t.kadenz("uninstall --instance a --purge").ok();
    t.audit().never("delete namespace");
    t.kadenz("uninstall --instance a --purge -n $NS-made").ok();
    t.audit().times("delete namespace", 1);
}
