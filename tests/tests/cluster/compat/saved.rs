//! What the released build left in a cluster, as a file with one object on each line.
//!
//! A server gives out UIDs and generations itself, so loading puts the new ones wherever the old
//! ones were named. Pods and claims are not saved: their controllers make them again.

use std::collections::BTreeSet;
use std::fs;

use kadenz_tests::*;

use super::stacks::NAMESPACES;

const FILE: &str = "tests/tests/cluster/compat/released.jsonl";
const CRD: &str = "CustomResourceDefinition";

/// The CRDs, kadenz's own objects, every Secret, and all that an inventory lists.
pub fn capture(t: &Test) -> Vec<Value> {
    let mut objects = t.list("crd");
    let mut listed = Vec::new();
    for api in NAMESPACES.map(|name| t.within(name)) {
        for kind in ["operators", "operatorversions", "instances", "secrets"] {
            objects.extend(api.list(kind));
        }
    }
    for entry in objects.iter().flat_map(|object| object.items("/status/inventory")) {
        let (api, id) = (t.within(entry.text("/object/namespace")), entry.at("/object"));
        listed.push(api.get(&format!("{}/{}", id.text("/kind").to_lowercase(), id.text("/name"))));
    }
    objects.extend(listed);
    let mut seen = BTreeSet::new();
    objects.retain(|object| seen.insert(object.uid().to_owned()));
    for object in &mut objects {
        remove(&mut object["metadata"], &["resourceVersion", "creationTimestamp"]);
        if object["kind"] != "Instance" {
            remove(object, &["status"]);
            let managers = object["metadata"]["managedFields"].as_array_mut().unwrap();
            managers.retain(|entry| entry["subresource"] != "status");
        }
    }
    objects
}

pub fn write(objects: &[Value]) {
    let lines: String = objects.iter().map(|object| format!("{object}\n")).collect();
    fs::write(project(FILE), lines).unwrap();
}

/// Returns once the pods are ready.
pub fn load(t: &Test) {
    let mut text = fs::read_to_string(project(FILE)).unwrap();
    let parse = |text: &str| -> Vec<Value> {
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    for saved in parse(&text) {
        text = text.replace(saved.uid(), create(t, &saved).uid());
    }
    let objects = parse(&text);
    objects.iter().for_each(|saved| complete(t, saved));
    for workload in objects.iter().filter(|it| it["apiVersion"] == "apps/v1") {
        let (api, name) = place(t, workload);
        api.wait_for(&name, |it| it.at("/status/availableReplicas") == it.at("/spec/replicas"));
    }
}

fn place(t: &Test, object: &Value) -> (Api, String) {
    let name = format!("{}/{}", object.text("/kind").to_lowercase(), object.name());
    (t.within(object.text("/metadata/namespace")), name)
}

/// Without its owners, whose old UIDs would have the garbage collector take it.
fn create(t: &Test, saved: &Value) -> Value {
    let (api, name) = place(t, saved);
    let mut object = saved.clone();
    remove(&mut object["metadata"], &["uid", "ownerReferences", "managedFields"]);
    let path = api.path(&name);
    let created = api.request("POST", path.rsplit_once('/').unwrap().0, Some(&object)).ok();
    if saved["kind"] == CRD {
        api.wait_for(&name, |crd| crd.is("Established"));
    }
    created
}

/// Gives an object what names other objects by UID, its status, and its field managers.
fn complete(t: &Test, saved: &Value) {
    let (api, name) = place(t, saved);
    let (path, metadata) = (api.path(&name), &saved["metadata"]);
    let patch = |path: &str, patch: Value| api.request("PATCH", path, Some(&patch)).ok();
    let links = json!({"annotations": metadata["annotations"], "ownerReferences": metadata["ownerReferences"]});
    let live = patch(&path, json!({"metadata": links}));
    if saved["kind"] == "Instance" {
        assert!(saved.is_ready(), "{name} was saved unready");
        let (mut status, generation) = (saved["status"].clone(), live.at("/metadata/generation"));
        status["observedGeneration"] = generation.clone();
        for condition in status["conditions"].as_array_mut().unwrap() {
            condition["observedGeneration"] = generation.clone();
        }
        patch(&format!("{path}/status"), json!({"status": status}));
    }
    // Last, since each write takes the fields that it changes.
    patch(&path, json!({"metadata": {"managedFields": metadata["managedFields"]}}));
}

fn remove(map: &mut Value, keys: &[&str]) {
    map.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
}
