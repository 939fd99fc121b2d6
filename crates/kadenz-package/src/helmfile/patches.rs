//! A release's `strategicMergePatches` and `jsonPatches`, as kadenz's patches.

use kadenz_api::{Patch, PatchTarget, build};
use kadenz_object::{Problem, items, text, yaml};
use serde_json::Value;

use super::release::Entry;
use crate::files;

pub(super) fn of(entry: &Entry, notes: &mut Vec<Problem>) -> Vec<Patch> {
    let mut patches = Vec::new();
    let kinds =
        [("strategicMergePatches", merge as fn(&Value) -> Option<Patch>), ("jsonPatches", json)];
    for (key, convert) in kinds {
        for (item, number) in items(entry.fields, &format!("/{key}")).iter().zip(1..) {
            let converted = documents(entry, item)
                .and_then(|all| all.iter().map(convert).collect::<Option<Vec<_>>>());
            if converted.is_none() {
                let message =
                    format!("item {number} of `{key}` of the release {} is left out", entry.name());
                let hint = "it is a template, or uses a selector, a pattern or a `$` directive; write it under `patches`";
                notes.push(entry.place(key).problem(message).hint(hint));
            }
            patches.extend(converted.unwrap_or_default());
        }
    }
    patches
}

/// An item is a patch, or the path of a file of them.
fn documents(entry: &Entry, item: &Value) -> Option<Vec<Value>> {
    let Some(path) = item.as_str() else { return Some(vec![item.clone()]) };
    let bytes = files::read_one(&entry.state.folder().join(path))
        .ok()
        .filter(|_| !path.ends_with(".gotmpl"))?;
    let nodes = yaml::documents(&yaml::decode(&bytes).ok()?).ok()?;
    Some(nodes.iter().filter(|it| !it.is_null()).map(yaml::Node::to_value).collect())
}

fn merge(object: &Value) -> Option<Patch> {
    let target =
        build!(PatchTarget { kind: text(object, "/kind"), name: text(object, "/metadata/name") });
    let mut merge = object.as_object().filter(|_| !object.to_string().contains("\"$"))?.clone();
    merge.retain(|key, _| key != "apiVersion" && key != "kind");
    if let Some(Value::Object(metadata)) = merge.get_mut("metadata") {
        metadata.retain(|key, _| key != "name" && key != "namespace");
    }
    merge.retain(|key, value| {
        key != "metadata" || value.as_object().is_none_or(|it| !it.is_empty())
    });
    Some(build!(Patch { target, merge: Value::Object(merge) }))
}

fn json(patch: &Value) -> Option<Patch> {
    let target = &patch["target"];
    let is_pattern = text(target, "/name").contains(['*', '|', '[', '(', '^', '$', '+', '?']);
    if is_pattern || target.get("labelSelector").or(target.get("annotationSelector")).is_some() {
        return None;
    }
    let target = build!(PatchTarget { kind: text(target, "/kind"), name: text(target, "/name") });
    Some(build!(Patch { target, json: patch["patch"].as_array()?.clone() }))
}
