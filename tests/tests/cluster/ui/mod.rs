//! `kadenz ui`, in real headless Chromium.

mod access;
mod graph;
mod history;
mod overview;
mod parts;
mod secrets;

use kadenz_tests::*;

/// Writes the package `service`: a ConfigMap, and a Deployment whose pods do as `OUTCOME` says.
fn service(t: &Test) {
    let config = config_map("'{{Name}}'", "upstream: '{{Params.UPSTREAM}}', level: info");
    let app = deployment("'{{Name}}'", "{{Params.OUTCOME}}");
    let output = "outputs: [{name: address, value: '{{Name}}:80'}]";
    t.package("service", output, &[("config.yaml.hbs", &config), ("app.yaml.hbs", &app)]);
    t.params("service", "[{name: UPSTREAM, default: none}, {name: OUTCOME, default: ''}]");
}

/// Writes the bundle `shop`. In it `api` reads an output of `db`, and `web` needs `api`.
/// The parameters `DB` and `API` are the outcomes of their pods.
fn shop(t: &Test) {
    service(t);
    let parts = "dependencies:
  - {name: db, package: ../service, parameters: {OUTCOME: '{{Params.DB}}'}}
  - name: api
    package: ../service
    parameters: {OUTCOME: '{{Params.API}}', UPSTREAM: '{{Deps.db.address}}'}
  - {name: web, package: ../service, needs: [api]}";
    t.package("shop", parts, &[]);
    t.params(
        "shop",
        "[{name: DB, default: ''}, {name: API, default: ''}, {name: TEAM, default: ''}]",
    );
}

/// Selects the tile of an Instance of the test's namespace.
fn tile(name: &str) -> String {
    format!(".tile[data-key='$NS/{name}']")
}

/// Gives the only pod of a Deployment this log, and then this outcome.
fn steer(t: &Test, app: &str, outcome: &str, log: &str) -> Value {
    let pod = eventually(|| t.list(&format!("pods app={app}")).pop().ok_or("no pod yet".into()));
    let annotations = json!({"sandbox.kadenz.dev/log": log, "sandbox.kadenz.dev/outcome": outcome});
    t.patch(&format!("pod/{}", pod.name()), json!({"metadata": {"annotations": annotations}}))
}

/// Has someone warn of an object.
fn warn(t: &Test, object: &Value, reason: &str, message: &str) {
    let (name, uid) = (object.name(), object.text("/metadata/uid"));
    t.apply(json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": format!("{name}.{}", reason.len())},
        "involvedObject": {"kind": object["kind"], "namespace": t.ns, "name": name, "uid": uid},
        "type": "Warning",
        "reason": reason,
        "message": message,
    }));
}
