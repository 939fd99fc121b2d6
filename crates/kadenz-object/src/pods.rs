//! The pods that a workload makes: their template, their claims and the configuration they read.

use kadenz_api::{ObjectId, names};
use md5::{Digest, Md5};
use serde_json::{Map, Value, json};

use super::{annotation, group_kind, hash, items, items_mut, put, secret, take, text};

pub fn template(workload: &Value) -> Option<&Value> {
    workload.pointer(template_pointer(workload)?).filter(|template| template.is_object())
}

pub fn template_mut(workload: &mut Value) -> Option<&mut Value> {
    workload.pointer_mut(template_pointer(workload)?).filter(|template| template.is_object())
}

/// A Pod itself, or a workload's template.
pub(super) fn pod_mut(object: &mut Value) -> Option<&mut Value> {
    if group_kind(object) == ("", "Pod") { Some(object) } else { template_mut(object) }
}

fn template_pointer(workload: &Value) -> Option<&'static str> {
    match group_kind(workload) {
        ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("", "ReplicationController")
        | ("batch", "Job") => Some("/spec/template"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
        _ => None,
    }
}

const CLAIM_TEMPLATES: &str = "/spec/volumeClaimTemplates";

/// A StatefulSet's `volumeClaimTemplates`.
pub fn claim_templates_mut(workload: &mut Value) -> Vec<&mut Value> {
    if group_kind(workload) != ("apps", "StatefulSet") {
        return Vec::new();
    }
    items_mut(workload, CLAIM_TEMPLATES).iter_mut().filter(|claim| claim.is_object()).collect()
}

/// A StatefulSet's claims are named by one of these and an ordinal.
pub fn claim_prefixes(workload: &Value) -> Vec<String> {
    if group_kind(workload) != ("apps", "StatefulSet") {
        return Vec::new();
    }
    let set = text(workload, "/metadata/name");
    let claims = items(workload, CLAIM_TEMPLATES).iter().map(|claim| text(claim, "/metadata/name"));
    claims.filter(|claim| !claim.is_empty()).map(|claim| format!("{claim}-{set}-")).collect()
}

/// Whether `claim` is the object of `entry`, or one that its StatefulSet made.
pub fn is_claim_of(entry: &kadenz_api::InventoryEntry, claim: &ObjectId) -> bool {
    let is_ordinal = |rest: &str| !rest.is_empty() && rest.bytes().all(|it| it.is_ascii_digit());
    let matches = |prefix: &String| claim.name.strip_prefix(prefix).is_some_and(is_ordinal);
    entry.object == *claim
        || (entry.object.namespace == claim.namespace && entry.claim_prefixes.iter().any(matches))
}

/// Every ConfigMap and Secret that the workload's pods read: sorted, and each once.
pub fn config_references(workload: &Value) -> Vec<ObjectId> {
    let mut found = kudo_references(workload);
    let Some(pod) = template(workload) else { return found };
    let mut read = |from: &[Value], config_map: &str, secret: &str| {
        found.extend(references(workload, from, "ConfigMap", config_map));
        found.extend(references(workload, from, "Secret", secret));
    };
    for volume in items(pod, "/spec/volumes") {
        read(items(volume, "/projected/sources"), "/configMap/name", "/secret/name");
    }
    for container in items(pod, "/spec/containers").iter().chain(items(pod, "/spec/initContainers"))
    {
        read(items(container, "/envFrom"), "/configMapRef/name", "/secretRef/name");
        let env = items(container, "/env");
        read(env, "/valueFrom/configMapKeyRef/name", "/valueFrom/secretKeyRef/name");
    }
    found.sort();
    found.dedup();
    found
}

/// What KUDO's dependency hash covers, in its order: by kind and name, with repeats.
pub fn kudo_references(workload: &Value) -> Vec<ObjectId> {
    let Some(pod) = template(workload) else { return Vec::new() };
    let volumes = items(pod, "/spec/volumes");
    let mut found: Vec<_> = references(workload, volumes, "ConfigMap", "/configMap/name")
        .chain(references(workload, volumes, "Secret", "/secret/secretName"))
        .chain(references(workload, items(pod, "/spec/imagePullSecrets"), "Secret", "/name"))
        .collect();
    found.sort();
    found
}

fn references(
    workload: &Value,
    from: &[Value],
    kind: &str,
    pointer: &str,
) -> impl Iterator<Item = ObjectId> {
    let namespace = text(workload, "/metadata/namespace");
    let names = from.iter().map(move |item| text(item, pointer)).filter(|name| !name.is_empty());
    names.map(move |name| ObjectId::new("", kind, namespace, name))
}

/// KUDO's dependency hash of the objects that [`kudo_references`] names, in that order; `None`
/// for one that is absent. It equals KUDO's own, so that a takeover restarts no pod.
pub fn kudo_hash(objects: &[Option<&Value>]) -> String {
    let mut all = Md5::new();
    for object in objects {
        match object.and_then(as_kudo_hashes) {
            Some(form) => all.update(Md5::digest(crate::yaml::to_go_yaml(&form))),
            None => all.update([0; 16]),
        }
    }
    hex::encode(all.finalize())
}

fn as_kudo_hashes(object: &Value) -> Option<Value> {
    let applied = annotation(object, names::annotation::LAST_APPLIED)
        .and_then(|json| serde_json::from_str::<Value>(json).ok());
    let mut object = applied.filter(Value::is_object).unwrap_or_else(|| object.clone());
    if annotation(&object, names::annotation::SKIP_HASH).is_some() {
        return None;
    }

    let mut metadata = json!({
        "annotations": {},
        "deletionGracePeriodSeconds": 0,
        "finalizers": [],
        "managedFields": [],
        "name": text(&object, "/metadata/name"),
        "ownerReferences": [],
        "remainingItemCount": 0,
    });
    for (key, value) in object["metadata"]["labels"].as_object().into_iter().flatten() {
        if !key.starts_with("kadenz.dev/") {
            put(&mut metadata, &["labels", key], value.clone());
        }
    }

    for field in ["data", "binaryData", "stringData"] {
        if object[field].as_object().is_none_or(Map::is_empty) {
            take(&mut object, &[field]);
        }
    }
    put(&mut object, &["metadata"], metadata);
    put(&mut object, &["apiVersion"], "".into());
    put(&mut object, &["kind"], "".into());
    Some(json!({"object": object}))
}

/// The SHA-256 of what a ConfigMap or Secret holds, the same for its rendered and its live form;
/// empty if it asks not to be hashed. The hash is not keyed.
pub fn content_digest(object: &Value) -> String {
    if annotation(object, names::annotation::SKIP_HASH).is_some() {
        return String::new();
    }
    let mut folded = json!({"data": object["data"], "stringData": object["stringData"]});
    if object["stringData"].is_object() {
        secret::fold_string_data(&mut folded);
    }
    let or_empty = |map: &Value| map.as_object().cloned().unwrap_or_default();
    let mut content = json!([or_empty(&folded["data"]), or_empty(&object["binaryData"])]);
    content.sort_all_objects();
    hash::of(None, content.to_string().as_bytes())
}
