//! Instances in various states, for tests. A name may be `namespace/name`.

use std::sync::Arc;

use jiff::Timestamp;
use kadenz_api::{ChildRecord, Instance, ObjectId};
use serde_json::{Value, json};

use super::Tree;

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_000_000 + second).unwrap()
}

fn split(name: &str) -> (&str, &str) {
    name.split_once('/').unwrap_or(("default", name))
}

fn instance(name: &str, conditions: &[(&str, &str, &str)], run: Value) -> Instance {
    let (namespace, name) = split(name);
    let conditions = conditions.iter().map(|(kind, status, message)| {
        json!({"type": kind, "status": status, "message": message, "observedGeneration": 1})
    });
    serde_json::from_value(json!({
        "metadata": {"namespace": namespace, "name": name, "generation": 1},
        "spec": {},
        "status": {
            "formatRevision": 1,
            "accepted": {"operator": name, "version": "1.0.0"},
            "conditions": conditions.collect::<Vec<_>>(),
            "run": run,
        },
    }))
    .unwrap()
}

pub fn ready(name: &str) -> Instance {
    ran(name, 0, 3, [])
}

pub fn ran<const N: usize>(name: &str, from: i64, to: i64, children: [ChildRecord; N]) -> Instance {
    let run = json!({"plan": "deploy", "status": "COMPLETE", "startedAt": at(from), "finishedAt": at(to)});
    let mut instance = instance(name, &[("Ready", "True", "")], run);
    instance.status.as_mut().unwrap().children = children.into();
    instance
}

pub fn failed(name: &str, message: &str) -> Instance {
    let run = json!({"plan": "deploy", "status": "FATAL_ERROR"});
    instance(name, &[("Ready", "False", message), ("Stalled", "True", message)], run)
}

/// An Instance that waits for all of its children.
pub fn running(name: &str, children: impl IntoIterator<Item = ChildRecord>) -> Instance {
    let run = json!({"plan": "deploy", "status": "IN_PROGRESS", "startedAt": at(0)});
    let mut instance = instance(name, &[("Ready", "False", ""), ("Reconciling", "True", "")], run);
    let status = instance.status.as_mut().unwrap();
    status.children = children.into_iter().collect();
    let wait = |child: &ChildRecord| serde_json::from_value(json!({"object": child.id()})).unwrap();
    status.waiting_for = status.children.iter().map(wait).collect();
    instance
}

/// An Instance that waits for a StatefulSet of its own name.
pub fn waiting(name: &str, reason: &str) -> Instance {
    let mut instance = running(name, []);
    let object = ObjectId::new("apps", "StatefulSet", split(name).0, split(name).1);
    let wait = json!({"object": object, "reason": reason, "since": at(1)});
    instance.status.as_mut().unwrap().waiting_for = vec![serde_json::from_value(wait).unwrap()];
    instance
}

/// An Instance of KUDO whose plan `update` ran last, and has this status.
pub fn as_kudo_left_it(update: &str) -> Instance {
    let phases = json!([{"name": "main", "status": update, "steps": [
        {"name": "app", "status": update, "message": "0 of 1\nready"},
    ]}]);
    serde_json::from_value(json!({
            "metadata": {"name": "web"},
            "spec": {"operatorVersion": {"name": "web-1.0.0"}},
            "status": {"planStatus": {
                "deploy": {"status": "COMPLETE", "lastUpdatedTimestamp": "2021-01-01T00:00:00Z"},
                "update": {"status": update, "lastUpdatedTimestamp": "2021-02-01T00:00:00Z", "phases": phases},
            }},
        }))
        .unwrap()
}

pub fn child(name: &str, needs: &[&str]) -> ChildRecord {
    let (namespace, name) = split(name);
    serde_json::from_value(json!({
        "name": name, "namespace": namespace, "instance": name, "operator": name,
        "needs": needs, "state": "Progressing", "shared": namespace != "default",
    }))
    .unwrap()
}

/// The tree whose root is the first Instance.
pub fn tree(instances: impl IntoIterator<Item = Instance>) -> Tree {
    let id = |it: &Instance| ObjectId::instance(it.namespace_name(), it.name());
    let all: Vec<_> = instances.into_iter().map(|it| (id(&it), Arc::new(it))).collect();
    let root = all[0].0.clone();
    let all: std::collections::HashMap<_, _> = all.into_iter().collect();
    Tree::build(&root, |id| all.get(id).cloned())
}
