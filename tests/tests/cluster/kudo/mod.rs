//! KUDO's packages, resources and workflows. A name that starts with a row, such as `d4_`, tests a
//! point on which kadenz differs from KUDO; `docs/migrating.md` lists them.

mod bad_input;
mod by_hand;
mod children;
mod conformance;
mod lifecycle;
mod objects;
mod package;
mod parameters;
mod pipes;
mod plans;
mod plugin;
mod takeover;

use kadenz_tests::*;

use self::package::Package;

/// The plans that the Instance has run, in order, by the server's record of its statuses.
fn runs(t: &Test, instance: &str) -> Vec<String> {
    let writes = t.audit().by_kadenz().matching(&format!("status instance/{instance}")).requests;
    let mut runs: Vec<_> =
        writes.iter().filter_map(|it| it.instance.pointer("/status/run")).collect();
    runs.dedup_by_key(|run| run.text("/uid").to_owned());
    runs.iter().map(|run| run.text("/plan").into()).collect()
}

fn plan(t: &Test, instance: &str, plan: &str) -> Value {
    t.get(&format!("instance/{instance}"))["status"]["planStatus"][plan].clone()
}

#[track_caller]
fn wait_plan(t: &Test, instance: &str, plan: &str, status: &str) -> Value {
    let of = |found: &Value| found["status"]["planStatus"][plan].clone();
    of(&t.wait_for(&format!("instance/{instance}"), |found| of(found)["status"] == status))
}

/// Waits for an event on the Instance whose message holds `words`.
#[track_caller]
fn event(t: &Test, instance: &str, reason: &str, words: &str) -> Value {
    eventually(|| {
        let mut events = t.list("events");
        events.retain(|it| it.text("/involvedObject/name") == instance);
        let is_it = |it: &&Value| it["reason"] == reason && it.text("/message").contains(words);
        let told: Vec<_> = events.iter().map(|it| (&it["reason"], &it["message"])).collect();
        events.iter().find(is_it).cloned().ok_or(format!("no {reason} with {words:?}: {told:?}"))
    })
}

/// Waits until the Instance is stalled, and checks why.
#[track_caller]
fn stalls(t: &Test, instance: &str, reason: &str, words: &str) -> Value {
    let found = t.wait_stalled(instance);
    let stalled = found.condition("Stalled");
    assert!(stalled["reason"] == reason && stalled.text("/message").contains(words), "{stalled}");
    found
}

/// An Instance as a user writes it. `parameters` is the inside of a YAML flow map.
fn instance(name: &str, version: &str, parameters: &str) -> String {
    format!(
        "---\napiVersion: kudo.dev/v1beta1\nkind: Instance\nmetadata: {{name: {name}}}\nspec:\n  \
         operatorVersion: {{name: {version}, kind: OperatorVersion}}\n  parameters: {{{parameters}}}\n"
    )
}

/// A ConfigMap that holds each of these parameters under its own name.
fn echo(name: &str, parameters: &[&str]) -> String {
    let entries = parameters.iter().map(|it| format!("{it}: {{{{ .Params.{it} | quote }}}}"));
    config_map(name, &entries.collect::<Vec<_>>().join(", "))
}

/// A StatefulSet with one pod and one claim.
fn stateful_set(name: &str) -> String {
    let claim = "  volumeClaimTemplates:\n    - metadata: {name: data}\n      \
                 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}\n";
    deployment(name, "").replace("Deployment", "StatefulSet") + claim
}

/// A Deployment whose pod mounts a ConfigMap.
fn mounting(name: &str, config: &str) -> String {
    deployment(name, "") + &format!("      volumes: [{{name: c, configMap: {{name: {config}}}}}]\n")
}
