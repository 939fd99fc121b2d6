//! Random packages, and what an Instance of one should have, worked out without the engine.
//!
//! Every package has the parameters `VALUE`, `ON`, `INPUT` and `TOKEN`, and a Deployment that
//! shows the first three. Its output `text` is made of `VALUE` and `INPUT`.

use std::collections::BTreeMap;

use kadenz_api::{Instance, ObjectId, OperatorVersionSpec, task_kind};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::dice::Dice;

pub const VERSIONS: [&str; 2] = ["1.0.0", "2.0.0"];
/// The start of every generated password.
pub const PASSWORD: &str = "hush";

const DEPLOYMENT: &str = r#"{apiVersion: apps/v1, kind: Deployment, metadata: {name: "{{Name}}"},
  spec: {template: {metadata: {annotations: {
    shows: "{{OperatorVersion}} {{Params.VALUE}} {{Params.ON}} {{Params.INPUT}}" } } } } }"#;
const JOB: &str = r#"{apiVersion: batch/v1, kind: Job, metadata: {name: "{{Name}}"}, spec: {} }"#;
const SECRET: &str = r#"{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Name }}"},
  stringData: {password: "hush{{ randAlphaNum 12 }}"} }"#;

/// How one package uses a later one. It is the same in each version that has it.
struct Edge {
    package: usize,
    kind: Use,
    switched: bool,
    needs: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Private,
    Shared,
    Task,
}

/// Both versions of the packages `p0`, `p1` and so on. Shared children live in `shared_in`.
pub fn packages(dice: &mut Dice, shared_in: &str) -> Vec<Value> {
    let count = 4 + dice.below(3);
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
                edges.push(Edge { package, kind, switched: dice.percent(25), needs });
            }
        }
        let (job, secret) = (dice.percent(25), dice.percent(50));
        for version in VERSIONS {
            let used: Vec<_> = edges.iter().filter(|_| dice.percent(80)).collect();
            specs.push(package(dice, index, version, &used, (job, secret), shared_in));
        }
    }
    specs
}

fn package(
    dice: &mut Dice,
    index: usize,
    version: &str,
    edges: &[&Edge],
    (job, secret): (bool, bool),
    shared_in: &str,
) -> Value {
    let config = |name: &str| {
        format!(
            r#"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: "{{{{Name}}}}-{name}" }} }}"#
        )
    };
    let mut templates = BTreeMap::from([
        ("config.hbs", config(version)),
        ("deployment.hbs", DEPLOYMENT.into()),
        ("child.hbs", r#"VALUE: "{{Params.VALUE}}""#.into()),
    ]);
    let apply = |name: &str, file: &str| json!({"name": name, "kind": "Apply", "spec": {"resources": [file]}});
    let (mut tasks, mut dependencies) = (vec![apply("config", "config.hbs")], Vec::new());
    for edge in edges {
        let (name, child) = (format!("p{}", edge.package), VERSIONS[dice.below(2)]);
        if edge.kind == Use::Task {
            let spec =
                json!({"package": name, "operatorVersion": child, "parameterFile": "child.hbs"});
            tasks.push(json!({"name": name, "kind": task_kind::KUDO_OPERATOR, "spec": spec}));
            continue;
        }
        let needs: Vec<_> = edges.iter().filter(|it| edge.needs.contains(&it.package)).collect();
        let mut entry = json!({"name": name, "package": name, "operatorVersion": child,
            "needs": needs.iter().map(|it| format!("p{}", it.package)).collect::<Vec<_>>(),
            "when": if edge.switched { "ON" } else { "" }});
        if edge.kind == Use::Shared {
            (entry["shared"], entry["namespace"]) = (true.into(), shared_in.into());
        } else {
            entry["parameters"] = json!({"VALUE": "{{Params.VALUE}}", "ON": "{{Params.ON}}"});
            if let Some(source) = needs.iter().find(|it| !it.switched) {
                let output = |name: &str| format!("{{{{Deps.p{}.{name}}}}}", source.package);
                entry["parameters"]["INPUT"] = output("text").into();
                entry["parameters"]["TOKEN"] = output("password").into();
            }
        }
        dependencies.push(entry);
    }
    let mut password = json!({"name": "password", "value": "none"});
    if secret {
        templates.insert("secret.yaml", SECRET.into());
        tasks.push(apply("secret", "secret.yaml"));
        password = json!({"name": "password",
            "from": {"apiVersion": "v1", "kind": "Secret", "name": "{{Name}}", "path": ".data.password"}});
    }
    if job {
        templates.insert("job.hbs", JOB.into());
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
        ],
        "templates": templates, "tasks": tasks, "dependencies": dependencies,
        "plans": {"deploy": {"strategy": "serial", "phases": [phase]}},
        "outputs": [{"name": "text", "value": "{{Params.VALUE}}-{{Params.INPUT}}"}, password],
    })
}

pub fn parameter<'a>(instance: &'a Instance, name: &str) -> &'a str {
    let default = match name {
        "VALUE" => "0",
        "ON" => "true",
        _ => "",
    };
    instance.spec.parameters.get(name).map_or(default, String::as_str)
}

/// What the Instance's Deployment should show.
pub fn shown(instance: &Instance, spec: &OperatorVersionSpec) -> String {
    let [value, on, input] = ["VALUE", "ON", "INPUT"].map(|name| parameter(instance, name));
    format!("{} {value} {on} {input}", spec.version)
}

/// A child that an Instance should have.
pub struct Child {
    pub id: ObjectId,
    pub of_task: bool,
    pub shared: bool,
    pub release: String,
    /// The siblings that it needs and that are on.
    pub needs: Vec<ObjectId>,
    /// The sibling whose output is its `INPUT`.
    pub source: Option<ObjectId>,
}

pub fn children(cluster: &Cluster, parent: &Instance) -> Vec<Child> {
    let spec = &cluster.release_of(parent).spec;
    let id = |name: &str| match spec.dependencies.iter().find(|it| it.name == name && it.shared) {
        Some(shared) => ObjectId::instance(&shared.namespace, name),
        None => ObjectId::instance(parent.namespace_name(), &format!("{}-{name}", parent.name())),
    };
    let is_on = |name: &&String| {
        parameter(parent, "ON") == "true"
            || spec.dependencies.iter().any(|it| it.name == **name && it.when.is_empty())
    };
    let declared = spec.dependencies.iter().filter(|it| is_on(&&it.name)).map(|it| Child {
        id: id(&it.name),
        of_task: false,
        shared: it.shared,
        release: it.version_name(),
        needs: it.needs.iter().filter(is_on).map(|name| id(name)).collect(),
        source: it
            .parameters
            .get("INPUT")
            .and_then(|text| text.as_str()?.split('.').nth(1))
            .map(id),
    });
    let tasks =
        spec.tasks.iter().filter(|it| it.kind == task_kind::KUDO_OPERATOR).map(|it| Child {
            id: id(&it.name),
            of_task: true,
            shared: false,
            release: it.spec.version_name(),
            needs: Vec::new(),
            source: None,
        });
    declared.chain(tasks).collect()
}

/// The objects that an Instance should have, beside the Secrets of its state.
pub fn objects(cluster: &Cluster, instance: &Instance) -> Vec<ObjectId> {
    let (spec, name) = (&cluster.release_of(instance).spec, instance.name());
    let id = |group, kind, name: &str| ObjectId::new(group, kind, instance.namespace_name(), name);
    let mut ids = vec![
        id("", "ConfigMap", &format!("{name}-{}", spec.version)),
        id("apps", "Deployment", name),
    ];
    ids.extend(spec.task("job").map(|_| id("batch", "Job", name)));
    ids.extend(spec.task("secret").map(|_| id("", "Secret", name)));
    ids
}
