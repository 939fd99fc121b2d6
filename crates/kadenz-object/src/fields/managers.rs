//! Moves fields from other managers to kadenz, so that the next apply can remove them.

use kadenz_api::names::FIELD_MANAGER;
use serde_json::{Map, Value, json};

use super::{is_main_resource, is_ours};
use crate::{items, put, take, text};

/// The `metadata.managedFields` to write, in which kadenz's apply owns what KUDO, Helm or kubectl
/// set; `None` if they own nothing.
///
/// Status, finalizers and the binding of a claim to its volume stay with their manager: no
/// template gives them, so the next apply would remove them.
pub fn take_over_managers(live: &Value) -> Option<Value> {
    let entries = items(live, "/metadata/managedFields");
    let mut ours = entries.iter().find(|entry| is_ours(entry)).cloned();
    let mut others = Vec::new();
    let mut changed = false;
    for entry in entries.iter().filter(|entry| !is_ours(entry)) {
        let (moved, staying) = split(&entry["fieldsV1"], text(live, "/kind"));
        if !is_installer(entry) || is_empty(&moved) {
            others.push(entry.clone());
            continue;
        }
        changed = true;
        let ours = ours.get_or_insert_with(|| first_entry(live, entry));
        match ours.get_mut("fieldsV1").filter(|owned| !is_empty(owned)) {
            Some(owned) => unite(owned, &moved),
            None => put(ours, &["fieldsV1"], moved),
        }
        if !is_empty(&staying) {
            let mut rest = entry.clone();
            put(&mut rest, &["fieldsV1"], staying);
            others.push(rest);
        }
    }
    changed.then(|| ours.into_iter().chain(others).collect())
}

/// The `metadata.managedFields` to write for an object that was created from a backup: kadenz's
/// apply owns what `desired` gives, and nobody what else the creator brought.
pub fn restored_managers(live: &Value, desired: &Value) -> Option<Value> {
    let entries = items(live, "/metadata/managedFields");
    let hash = format!("f:{}", kadenz_api::names::annotation::HASH);
    let is_creator = |it: &&Value| !it["fieldsV1"]["f:metadata"]["f:annotations"][&hash].is_null();
    let creator = entries.iter().find(is_creator).filter(|_| !entries.iter().any(is_ours))?;

    let mut ours = first_entry(live, creator);
    put(&mut ours, &["fieldsV1"], given(&creator["fieldsV1"], desired)?);
    let others = entries.iter().filter(|entry| *entry != creator).cloned();
    Some(std::iter::once(ours).chain(others).collect())
}

/// The `metadata.managedFields` to write, in which Helm's apply owns what its `manifest` gives of
/// ours. The rest is then nobody's, so that Helm neither meets it nor removes it.
pub fn managers_for_helm(live: &Value, manifest: &Value) -> Option<Value> {
    let entries = items(live, "/metadata/managedFields");
    let ours = entries.iter().find(|entry| is_ours(entry))?;
    let mut helms = ours.clone();
    put(&mut helms, &["manager"], "helm".into());
    put(&mut helms, &["fieldsV1"], given(&ours["fieldsV1"], manifest)?);

    let stays = |it: &&Value| it["manager"] != "helm" && it["manager"] != FIELD_MANAGER;
    Some(std::iter::once(helms).chain(entries.iter().filter(stays).cloned()).collect())
}

/// The members of a field set that `value` has.
fn given(set: &Value, value: &Value) -> Option<Value> {
    if is_empty(set) {
        return Some(json!({}));
    }
    let members = set.as_object()?.iter().filter_map(|(step, inner)| {
        let (how, what) = step.split_once(':')?;
        let wanted: Value = serde_json::from_str(what).unwrap_or_default();
        let mut list = items(value, "").iter();
        let found = match (how, &wanted) {
            ("f", _) => value.get(what),
            // The server defaults some keys, such as a port's protocol.
            ("k", Value::Object(keys)) => list.find(|item| {
                keys.iter().all(|(key, value)| item.get(key).is_none_or(|own| own == value))
            }),
            _ => list.find(|item| **item == wanted),
        };
        let mut inner = given(inner, found?)?;
        if how == "k" {
            put(&mut inner, &["."], json!({}));
        }
        Some((step.clone(), inner))
    });
    Some(Value::Object(members.collect())).filter(|members| !is_empty(members))
}

/// The `metadata.managedFields` to write, in which kadenz's apply alone owns the field at `steps`.
pub(super) fn claim(live: &Value, steps: &[String]) -> Value {
    let entries = items(live, "/metadata/managedFields");
    let ours = entries.iter().find(|entry| is_ours(entry)).cloned();
    let mut ours = ours.unwrap_or_else(|| first_entry(live, &Value::Null));
    let path: Vec<_> = ["fieldsV1"].into_iter().chain(steps.iter().map(String::as_str)).collect();
    put(&mut ours, &path, json!({}));

    let others = entries.iter().filter(|entry| !is_ours(entry)).cloned().filter_map(|mut entry| {
        release(&mut entry, &path);
        entry.get("fieldsV1").is_some().then_some(entry)
    });
    std::iter::once(ours).chain(others).collect()
}

/// Takes a member from a set, and with it the parents that would then read as owned whole.
fn release(set: &mut Value, path: &[&str]) -> bool {
    let Some((step, rest)) = path.split_first() else { return true };
    let Some(members) = set.as_object_mut() else { return false };
    members.get_mut(*step).is_some_and(|inner| release(inner, rest))
        && members.remove(*step).is_some()
        && members.is_empty()
}

/// An entry for kadenz's apply that owns nothing yet, and is as old as `other`.
fn first_entry(live: &Value, other: &Value) -> Value {
    let mut first = json!({
        "manager": FIELD_MANAGER,
        "operation": "Apply",
        "apiVersion": live.get("apiVersion").unwrap_or(&other["apiVersion"]),
        "fieldsType": "FieldsV1",
    });
    if let Some(time) = other.get("time") {
        put(&mut first, &["time"], time.clone());
    }
    first
}

fn is_installer(entry: &Value) -> bool {
    is_main_resource(entry)
        && match text(entry, "/manager") {
            // Many operators' binaries have this name. KUDO's marks all that it writes.
            "manager" => ["f:labels", "f:annotations"].iter().any(|map| {
                let owned = entry["fieldsV1"]["f:metadata"][map].as_object();
                owned.into_iter().flat_map(Map::keys).any(|key| key.starts_with("f:kudo.dev/"))
            }),
            other => matches!(
                other,
                "kudo-manager"
                    | "helm"
                    | "kubectl"
                    | "kubectl-client-side-apply"
                    | "kubectl-create"
                    | "before-first-apply"
            ),
        }
}

/// The fields that move, and those that stay.
fn split(owned: &Value, kind: &str) -> (Value, Value) {
    let binding: &[&str] = match kind {
        "PersistentVolumeClaim" => &["f:volumeName", "f:storageClassName"],
        "PersistentVolume" => &["f:claimRef"],
        _ => &[],
    };
    let (mut moved, mut staying) = (owned.clone(), Value::Null);
    if let Some(status) = take(&mut moved, &["f:status"]) {
        put(&mut staying, &["f:status"], status);
    }
    let nested = binding.iter().map(|field| ["f:spec", field]);
    for path in nested.chain([["f:metadata", "f:finalizers"]]) {
        if let Some(field) = take(&mut moved, &path) {
            put(&mut staying, &path, field);
            // Left empty, the parent would read as a field that is owned whole.
            if is_empty(&moved[path[0]]) {
                take(&mut moved, &[path[0]]);
            }
        }
    }
    (moved, staying)
}

fn is_empty(set: &Value) -> bool {
    set.as_object().is_none_or(Map::is_empty)
}

/// A member with no children is `{}`; with children it has the key `.` beside them.
fn unite(into: &mut Value, other: &Value) {
    let (Some(into), Some(other)) = (into.as_object_mut(), other.as_object()) else { return };
    if into.is_empty() != other.is_empty() {
        into.insert(".".into(), json!({}));
    }
    for (key, inner) in other {
        match into.get_mut(key) {
            Some(own) => unite(own, inner),
            None => drop(into.insert(key.clone(), inner.clone())),
        }
    }
}
