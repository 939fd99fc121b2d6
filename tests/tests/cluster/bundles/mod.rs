//! Packages with `dependencies`, from install to uninstall.

/// Runs each function twice: with no controller, and under one that serves `$NS`, `$NS-b` and `$NS-c`.
macro_rules! under_each_driver {
    ($(fn $name:ident($t:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn run($t: &Test) $body

            #[test]
            fn direct() {
                run(&Test::new());
            }

            #[test]
            fn controller() {
                let t = Test::new();
                let _controller = wide_controller(&t);
                run(&t);
            }
        }
    )*};
}

mod custom_resources;
mod examples;
mod failures;
mod guard;
mod health;
mod history;
mod inspecting;
mod moves;
mod order;
mod outputs;
mod parts;
mod passwords;
mod previews;
mod restore;
mod secrets;
mod sharing;
mod teardown;
mod versions;

use kadenz_tests::*;

fn wide_controller(t: &Test) -> Controller {
    t.controller_with("--watch-namespace $NS --watch-namespace $NS-b --watch-namespace $NS-c")
}

const NOTE: &str = "text: {{quote Params.TEXT}}, version: {{quote OperatorVersion}} ";

/// A package whose ConfigMap `<instance>` holds its version and its parameter `TEXT`, which is
/// also its output `text`.
fn note(t: &Test, folder: &str, more: &str) {
    let more = format!("outputs: [{{name: text, value: '{{{{Params.TEXT}}}}'}}]\n{more}");
    t.package(folder, &more, &[("note.yaml.hbs", &config_map("'{{Name}}'", NOTE))]);
    t.params(folder, "[{name: TEXT, default: none}]");
}

/// A package whose Deployment `<instance>` has a pod that behaves as `outcome` says.
fn server(t: &Test, folder: &str, outcome: &str) {
    t.package(folder, "", &[("server.yaml.hbs", &deployment("{{Name}}", outcome))]);
}

/// The bundle `./shop`. Each entry is the inside of a flow map.
pub fn shop(t: &Test, dependencies: &[&str]) {
    let entries: Vec<_> = dependencies.iter().map(|entry| format!("  - {{ {entry} }}\n")).collect();
    t.package("shop", &format!("dependencies:\n{}", entries.concat()), &[]);
}

fn set_version(t: &Test, folder: &str, version: &str) {
    let path = format!("{folder}/operator.yaml");
    let text = t.read(&path);
    let old = text.lines().find(|line| line.starts_with("operatorVersion:")).unwrap();
    t.edit(&path, old, &format!("operatorVersion: {version}"));
}

/// Adds a plan that runs one Job, `<instance>-<plan>`, to a package that has templates.
fn add_job_plan(t: &Test, folder: &str, plan: &str, outcome: &str) {
    let name = format!("{{{{Name}}}}-{plan}");
    t.write(&format!("{folder}/templates/{plan}.yaml.hbs"), job(&name, outcome));
    let path = format!("{folder}/operator.yaml");
    let task = format!("{{name: {plan}, kind: Apply, spec: {{resources: [{plan}.yaml.hbs]}}}}");
    t.edit(&path, "tasks: [", &format!("tasks: [{task}, "));
    let phases = format!("[{{name: main, steps: [{{name: job, tasks: [{plan}]}}]}}]");
    t.edit(&path, "plans:\n", &format!("plans:\n  {plan}: {{phases: {phases}}}\n"));
}

/// The chart `folder`, with one template.
fn chart(t: &Test, folder: &str, template: &str) {
    t.write(&format!("{folder}/Chart.yaml"), "apiVersion: v2\nname: db\nversion: 1.0.0\n");
    t.write(&format!("{folder}/templates/all.yaml"), template);
}

/// `data` is the inside of a flow map.
fn secret(name: &str, data: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\nstringData: {{ {data} }}\n"
    )
}

fn password(api: &Api) -> String {
    api.get("secret/auth").data("password")
}

fn text_of(api: &Api, config_map: &str) -> String {
    api.get(&format!("cm/{config_map}")).data("text")
}

/// No Instance is left, nor anything that kadenz kept for one.
#[track_caller]
fn assert_clean(api: &Api) {
    for kind in ["instances", "operatorversions", "operators", "secrets kadenz.dev/state-of"] {
        eventually(|| match api.names(kind) {
            left if left.is_empty() => Ok(()),
            left => Err(format!("these {kind} are left: {left:?}")),
        });
    }
}

/// Asserts that kadenz tried no write. A controller sends its Events in the background, so those of
/// earlier work may still arrive; new ones come only with another write.
#[track_caller]
fn assert_untouched(log: &Audit) {
    log.filter(|request| request.resource != "events").no_writes();
}

/// The names of what kadenz changed, of one kind, in the order of the first change.
fn changed(log: &Audit, kind: &str) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for request in log.by_kadenz().matching(&format!("write {kind}")).requests {
        if !names.contains(&request.name) {
            names.push(request.name);
        }
    }
    names
}
