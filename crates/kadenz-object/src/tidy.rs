//! Makes a rendered object fit for server-side apply, and gives its canonical form.
//!
//! Templates leave nulls and repeated entries that a typed client forgives and server-side apply
//! does not. The content of a custom resource is its operator's business, and is left alone.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::secret::fold_string_data;
use super::{
    PER_RUN, builtin, group_kind, items, pods, put, quantity, remove_annotation, take, text,
};

const SERVER_SET: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Tidying twice changes nothing more.
pub fn tidy(object: &mut Value) {
    let (group, kind) = group_kind(object);
    let (group, kind) = (group.to_owned(), kind.to_owned());
    take(object, &["status"]);
    for field in SERVER_SET {
        take(object, &["metadata", field]);
    }
    if let Some(metadata) = object.get_mut("metadata") {
        drop_nulls(metadata, "metadata");
        unique(metadata, "finalizers", Value::to_string, |_, _| {});
        unique(metadata, "ownerReferences", Value::to_string, |_, _| {});
    }

    if !builtin::is_builtin(&group) {
        return;
    }
    if kind != "ControllerRevision" {
        drop_nulls(object, "");
    }
    for claim in pods::claim_templates_mut(object) {
        take(claim, &["status"]);
    }

    match (group.as_str(), kind.as_str()) {
        ("", "Secret") => fold_string_data(object),
        ("", "ServiceAccount") => unique(object, "secrets", name, |_, _| {}),
        ("", "Service") => {
            if let Some(spec) = object.get_mut("spec") {
                // One port with two targets is a mistake, for the server to report.
                let key = |port: &Value| {
                    let target = port.get("targetPort").unwrap_or(&port["port"]);
                    format!("{} {target}", port_key(port, "port"))
                };
                unique(spec, "ports", key, keep_name);
            }
        }
        _ => pods::pod_mut(object).into_iter().for_each(tidy_pod),
    }
}

/// JSON with sorted keys and one spelling of each quantity, without the annotations that change from run to run.
pub fn canonical(object: &Value) -> Vec<u8> {
    let mut object = object.clone();
    for key in PER_RUN {
        remove_annotation(&mut object, key);
    }
    if object["metadata"]["annotations"].as_object().is_some_and(Map::is_empty) {
        take(&mut object, &["metadata", "annotations"]);
    }
    let (group, kind) = group_kind(&object);
    if builtin::is_builtin(group) && kind != "CustomResourceDefinition" {
        object.get_mut("spec").into_iter().for_each(|spec| quantity::respell(spec, ""));
    }
    object.sort_all_objects();
    object.to_string().into_bytes()
}

/// Whether a field of this name holds a map of strings, in which an empty value is a value.
pub(super) fn is_string_map(field: &str) -> bool {
    matches!(
        field,
        "annotations"
            | "binaryData"
            | "data"
            | "labels"
            | "matchLabels"
            | "nodeSelector"
            | "stringData"
    )
}

fn drop_nulls(value: &mut Value, field: &str) {
    match value {
        // A CRD's `properties` name a user's fields, and only what is inside them is a schema.
        Value::Object(map) if field == "properties" => {
            for inner in map.values_mut() {
                if inner.is_null() {
                    *inner = json!({});
                }
                drop_nulls(inner, "");
            }
        }
        Value::Object(map) if is_string_map(field) => {
            map.values_mut().filter(|inner| inner.is_null()).for_each(|inner| *inner = "".into());
        }
        Value::Object(map) => map.retain(|key, inner| {
            if !matches!(key.as_str(), "default" | "enum" | "example") {
                drop_nulls(inner, key);
            }
            !inner.is_null()
        }),
        // An empty argument keeps its place, and the empty group is the core API.
        Value::Array(list) if matches!(field, "args" | "command" | "apiGroups") => {
            list.iter_mut().filter(|item| item.is_null()).for_each(|item| *item = "".into());
        }
        Value::Array(list) => list.retain_mut(|item| {
            drop_nulls(item, "");
            !item.is_null()
        }),
        _ => {}
    }
}

fn tidy_pod(pod: &mut Value) {
    let Some(spec) = pod.get_mut("spec") else { return };
    unique(spec, "imagePullSecrets", name, |_, _| {});
    unique(spec, "volumes", Value::to_string, |_, _| {});
    unique(
        spec,
        "hostAliases",
        |alias| alias["ip"].to_string(),
        |first, later| {
            let names = [items(first, "/hostnames"), items(&later, "/hostnames")].concat();
            put(first, &["hostnames"], names.into());
        },
    );
    for list in ["/containers", "/initContainers"] {
        for container in super::items_mut(spec, list) {
            unique_env(container);
            unique_ports(container);
            unique(container, "volumeMounts", Value::to_string, |_, _| {});
        }
    }
}

/// A port's second name or host port stays, since something may rely on it.
fn unique_ports(container: &mut Value) {
    let Some(ports) = container.get_mut("ports").and_then(Value::as_array_mut) else { return };
    for port in std::mem::take(ports) {
        let is_same = |first: &&mut Value| {
            let (name, other) = (text(first, "/name"), text(&port, "/name"));
            let adds = |field: &&str| !port[field].is_null() && port[field] != first[field];
            port_key(first, "containerPort") == port_key(&port, "containerPort")
                && (name.is_empty() || other.is_empty() || name == other)
                && !["hostPort", "hostIP"].iter().any(adds)
        };
        match ports.iter_mut().find(is_same) {
            Some(first) => keep_name(first, port),
            None => ports.push(port),
        }
    }
}

/// The last value wins. It takes the first one's place, so that `$(NAME)` in the entries between
/// them still resolves, unless it refers to other variables itself.
fn unique_env(container: &mut Value) {
    let Some(env) = container.get_mut("env").and_then(Value::as_array_mut) else { return };
    let mut kept: Vec<Option<Value>> = Vec::new();
    let mut places = HashMap::new();
    for variable in std::mem::take(env) {
        let earlier = places.get(&name(&variable)).and_then(|place: &usize| kept.get_mut(*place));
        match earlier {
            Some(earlier) if !text(&variable, "/value").contains("$(") => *earlier = Some(variable),
            earlier => {
                earlier.map(Option::take);
                places.insert(name(&variable), kept.len());
                kept.push(Some(variable));
            }
        }
    }
    env.extend(kept.into_iter().flatten());
}

/// Keeps the first of the items with one key, and lets it absorb the later ones.
fn unique(
    parent: &mut Value,
    field: &str,
    key: impl Fn(&Value) -> String,
    absorb: impl Fn(&mut Value, Value),
) {
    let Some(list) = parent.get_mut(field).and_then(Value::as_array_mut) else { return };
    let mut places = HashMap::new();
    for item in std::mem::take(list) {
        let place = *places.entry(key(&item)).or_insert(list.len());
        match list.get_mut(place) {
            Some(first) => absorb(first, item),
            None => list.push(item),
        }
    }
}

fn name(item: &Value) -> String {
    item["name"].to_string()
}

pub(super) fn port_key(port: &Value, number: &str) -> String {
    let protocol = Some(text(port, "/protocol")).filter(|protocol| !protocol.is_empty());
    format!("{}/{}", port[number].to_string().trim_matches('"'), protocol.unwrap_or("TCP"))
}

fn keep_name(first: &mut Value, later: Value) {
    if text(first, "/name").is_empty() && later["name"].is_string() {
        put(first, &["name"], later["name"].clone());
    }
}
