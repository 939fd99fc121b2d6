//! Random packages.
//!
//! Every package has the parameters `VALUE`, `ON`, `INPUT` and `TOKEN`, and a Deployment that
//! shows the first three. Its output `text` is made of `VALUE` and `INPUT`.
//!
//! A tree has one cargo, named after `TREE`: a ConfigMap, and a Secret with a generated password.
//! `HOME` is the way from a part to the one that renders it, as in `p2.p4.here`.

use std::collections::BTreeMap;

use kadenz_api::task_kind;
use serde_json::{Value, json};

use crate::dice::Dice;

pub const VERSIONS: [&str; 2] = ["1.0.0", "2.0.0"];
/// The start of every generated password. Base 64, as in a checkpoint, cannot spell it by chance.
pub const PASSWORD: &str = "hush_";

const DEPLOYMENT: &str = r#"{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{Name}}"},
  spec: {template: {metadata: {annotations: {
    shows: "{{OperatorVersion}} {{Params.VALUE}} {{Params.ON}} {{Params.INPUT}}" } } } } }"#;
const JOB: &str = r#"{apiVersion: batch/v1, kind: Job, metadata: {name: "{{Name}}"}, spec: {} }"#;
/// For each version. The edit puts another random call first, and makes the password longer.
const SECRETS: [&str; 2] = [
    r#"{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Name }}"},
  stringData: {password: "hush_{{ randAlphaNum 12 }}"} }"#,
    r#"{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Name }}"},
  stringData: {salt: "{{ randAlphaNum 12 }}", password: "hush_{{ randAlphaNum 16 }}"} }"#,
];
const CARGO: &str = r#"{{ if eq .Params.HOME "here" }}
{apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ .Params.TREE }}-cargo"} }
---
{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Params.TREE }}-cargo"},
  stringData: {password: "hush_{{ randAlphaNum 12 }}"} }
{{ end }}"#;
/// A child that the cargo neither leaves nor enters keeps its spec.
const CHILD: &str = r#"VALUE: "{{ .Params.VALUE }}"
TREE: "{{ .Params.TREE }}"
HOME: "{{ if hasPrefix "PACKAGE." .Params.HOME }}{{ trimPrefix "PACKAGE." .Params.HOME }}{{ end }}"
"#;

/// Which versions of its children a package names.
#[derive(Clone, Copy)]
pub enum Pins {
    /// As the solver leaves them: all users below one root name one version of a shared child.
    Solved,
    /// Any, as when several roots were solved apart. The first user's version is then installed.
    Free,
}

/// How one package uses a later one. It is the same in each version that has it.
struct Edge {
    package: usize,
    kind: Use,
    switched: bool,
    /// The second version calls the dependency by another name.
    renamed: bool,
    needs: Vec<usize>,
}

impl Edge {
    fn name(&self, version: usize) -> String {
        format!("{}{}", if self.renamed && version == 1 { "q" } else { "p" }, self.package)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Private,
    Shared,
    Task,
}

/// Both versions of the packages `p0`, `p1` and so on. Shared children live in `shared_in`.
pub fn packages(dice: &mut Dice, shared_in: &str, pins: Pins) -> Vec<Value> {
    let count = 4 + dice.below(3);
    // The version of each package below the first version of `p0`; below the second, the other.
    let solution: Vec<_> = (0..count).map(|_| dice.below(2)).collect();
    let mut specs = Vec::new();
    for index in 0..count {
        let mut edges: Vec<Edge> = Vec::new();
        for package in (index + 1).max(2)..count {
            let kind = match dice.below(10) {
                _ if package + 2 >= count && dice.percent(50) => Use::Shared,
                0 | 1 => Use::Task,
                _ => Use::Private,
            };
            let siblings = edges.iter().filter(|it| it.kind != Use::Task).map(|it| it.package);
            let needs = siblings.filter(|_| dice.percent(50)).collect();
            // A shared child that waited for a sibling which uses it would be a cycle.
            let needs = if kind == Use::Shared { Vec::new() } else { needs };
            if dice.percent(if index < 2 { 75 } else { 30 }) {
                let renamed = kind == Use::Private && dice.percent(30);
                edges.push(Edge { package, kind, switched: dice.percent(25), renamed, needs });
            }
        }
        let (job, secret) = (index < 2 || dice.percent(25), dice.percent(50));
        for version in 0..2 {
            let used: Vec<_> = edges.iter().filter(|_| dice.percent(80)).collect();
            let pin = |edge: &Edge| match pins {
                Pins::Solved => version ^ solution[index] ^ solution[edge.package],
                Pins::Free => dice.below(2),
            };
            let used: Vec<_> = used.iter().copied().zip(used.iter().copied().map(pin)).collect();
            specs.push(package(index, version, &used, (job, secret), shared_in));
        }
    }
    specs
}

/// Each edge comes with the version that it names.
fn package(
    index: usize,
    number: usize,
    edges: &[(&Edge, usize)],
    (job, secret): (bool, bool),
    shared_in: &str,
) -> Value {
    let version = VERSIONS[number];
    let config = |name: &str| {
        format!(
            r#"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: "{{{{Name}}}}-{name}" }} }}"#
        )
    };
    let mut templates = BTreeMap::from([
        ("config.hbs".to_owned(), config(version)),
        ("deployment.hbs".into(), DEPLOYMENT.into()),
        ("cargo.yaml".into(), CARGO.into()),
    ]);
    let apply = |name: &str, file: &str| json!({"name": name, "kind": "Apply", "spec": {"resources": [file]}});
    let (mut tasks, mut dependencies) = (vec![apply("config", "config.hbs")], Vec::new());
    tasks[0]["spec"]["resources"] = json!(["config.hbs", "cargo.yaml"]);
    for (edge, pin) in edges {
        let (name, child) = (format!("p{}", edge.package), VERSIONS[*pin]);
        let file = format!("{name}.yaml");
        templates.insert(file.clone(), CHILD.replace("PACKAGE", &name));
        if edge.kind == Use::Task {
            let spec = json!({"package": name, "operatorVersion": child, "parameterFile": file});
            tasks.push(json!({"name": name, "kind": task_kind::KUDO_OPERATOR, "spec": spec}));
            continue;
        }
        let needs: Vec<_> =
            edges.iter().map(|it| it.0).filter(|it| edge.needs.contains(&it.package)).collect();
        let mut entry = json!({"name": edge.name(number), "package": name, "operatorVersion": child,
            "needs": needs.iter().map(|it| it.name(number)).collect::<Vec<_>>(),
            "when": if edge.switched { "ON" } else { "" }});
        if edge.kind == Use::Shared {
            (entry["shared"], entry["namespace"]) = (true.into(), shared_in.into());
        } else {
            entry["parameters"] = json!({"ON": "{{Params.ON}}"});
            entry["parameterFile"] = file.into();
            if let Some(source) = needs.iter().find(|it| !it.switched) {
                let output = |name: &str| format!("{{{{Deps.{}.{name}}}}}", source.name(number));
                entry["parameters"]["INPUT"] = output("text").into();
                entry["parameters"]["TOKEN"] = output("password").into();
            }
        }
        dependencies.push(entry);
    }
    let mut password = json!({"name": "password", "value": "none"});
    if secret {
        templates.insert("secret.yaml".into(), SECRETS[number].into());
        tasks.push(apply("secret", "secret.yaml"));
        password = json!({"name": "password",
            "from": {"apiVersion": "v1", "kind": "Secret", "name": "{{Name}}", "path": ".data.password"}});
    }
    if job {
        templates.insert("job.hbs".into(), JOB.into());
        tasks.push(apply("job", "job.hbs"));
    }
    tasks.push(apply("deployment", "deployment.hbs"));
    let steps: Vec<_> =
        tasks.iter().map(|it| json!({"name": it["name"], "tasks": [it["name"]]})).collect();
    let phase = json!({"name": "main", "strategy": "serial", "steps": steps});
    json!({
        "operator": {"name": format!("p{index}")}, "version": version, "dialect": "kadenz",
        "digest": format!("sha256:{index}{version}"),
        "parameters": [
            {"name": "VALUE", "default": "0"}, {"name": "INPUT", "default": ""}, {"name": "TOKEN"},
            {"name": "ON", "default": "true", "value-type": "boolean"},
            {"name": "TREE", "default": ""}, {"name": "HOME", "default": ""},
        ],
        "templates": templates, "tasks": tasks, "dependencies": dependencies,
        "plans": {"deploy": {"strategy": "serial", "phases": [phase]}},
        "outputs": [{"name": "text", "value": "{{Params.VALUE}}-{{Params.INPUT}}"}, password],
    })
}
