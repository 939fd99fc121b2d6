//! Which fields of a live object are ours, and whether they still say what we applied.

mod cede;
mod compare;
mod managers;
mod merge;
mod obstacles;
mod owners;

pub use cede::{has_placeholder, is_scaled_by_a_controller, keep_filled, keep_ignored};
pub use compare::differences;
use kadenz_api::names::FIELD_MANAGER;
pub use managers::{managers_for_helm, restored_managers, take_over_managers};
pub use merge::predict;
pub use obstacles::{Clearance, clearance};
use serde_json::Value;

use super::{PER_RUN, hash, items, take};

/// A short hash of the fields that kadenz's apply owns, and of their values; empty if it owns
/// none. It changes when someone edits or removes one of them, and at no other time.
///
/// `spec.replicas`, `status` and the per-run annotations are left out. The object's `apiVersion`
/// and `kind` are not read, since the items of a list lack them. The hash is not keyed.
pub fn fingerprint(live: &Value) -> String {
    let Some(entry) = items(live, "/metadata/managedFields").iter().find(|entry| is_ours(entry))
    else {
        return String::new();
    };
    let mut walk = Walk {
        path: Vec::new(),
        lines: Vec::new(),
        aggregated: live["aggregationRule"].is_object(),
    };
    walk.visit(&entry["fieldsV1"], live);
    walk.lines.sort_unstable();
    let mut hash = hash::of(None, walk.lines.join("\n").as_bytes());
    hash.truncate(16);
    hash
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER && entry["operation"] == "Apply" && is_main_resource(entry)
}

fn is_main_resource(entry: &Value) -> bool {
    entry["subresource"].as_str().is_none_or(str::is_empty)
}

struct Walk<'a> {
    path: Vec<&'a str>,
    /// One for each owned field: its path and value.
    lines: Vec<String>,
    /// The object is a ClusterRole whose rules Kubernetes fills in.
    aggregated: bool,
}

impl<'a> Walk<'a> {
    fn visit(&mut self, owned: &'a Value, live: &Value) {
        for (step, inner) in owned.as_object().into_iter().flatten() {
            // `.` owns a map or an item as such, which the fields inside it already show.
            if step == "." {
                continue;
            }
            self.path.push(step);
            if !self.is_left_out() {
                let value = follow(live, step);
                if inner.as_object().is_some_and(|inner| inner.keys().any(|key| key != ".")) {
                    self.visit(inner, value);
                } else if let Some(value) = leaf(step, value) {
                    self.lines.push(format!("{:?}={value}", self.path));
                }
            }
            self.path.pop();
        }
    }

    fn is_left_out(&self) -> bool {
        match self.path.as_slice() {
            ["f:status" | "f:apiVersion" | "f:kind"] | ["f:spec", "f:replicas"] => true,
            ["f:rules"] => self.aggregated,
            ["f:metadata", "f:annotations", key] => {
                key.strip_prefix("f:").is_some_and(|key| PER_RUN.contains(&key))
            }
            _ => false,
        }
    }
}

/// The part of `live` that one key of a field set names.
fn follow<'a>(live: &'a Value, step: &str) -> &'a Value {
    let Some((how, what)) = step.split_once(':') else { return &Value::Null };
    if how == "f" {
        return &live[what];
    }
    let wanted: Value = serde_json::from_str(what).unwrap_or_default();
    let list = items(live, "");
    let found = match (how, &wanted) {
        ("k", Value::Object(keys)) => list.iter().find(|item| {
            keys.iter().all(|(key, value)| item.get(key).map_or(*value == "", |own| own == value))
        }),
        ("v", _) => list.iter().find(|item| **item == wanted),
        ("i", _) => what.parse().ok().and_then(|index: usize| list.get(index)),
        _ => None,
    };
    found.unwrap_or(&Value::Null)
}

/// What counts of a field that is owned as a whole; `None` if not even owning it counts.
fn leaf(step: &str, value: &Value) -> Option<Value> {
    let field = step.strip_prefix("f:").unwrap_or_default();
    let is_atomic = field.ends_with("elector") || field.ends_with("Ref");
    let mut value = match (field, value) {
        // Applied empty, as a place for others to fill.
        ("annotations" | "labels" | "metadata" | "data", Value::Object(_) | Value::Null)
        | ("caBundle" | "volumeName" | "creationTimestamp", Value::Null) => return None,
        // A map that was applied empty looks like an atomic one here, but what it holds is not
        // ours. Whoever edits an atomic one takes it from us, and that shows.
        (_, Value::Object(_)) if !is_atomic => Value::Null,
        _ => value.clone(),
    };
    if field == "volumeClaimTemplates" {
        // The server gives these in some replies and not in others.
        for claim in value.as_array_mut().into_iter().flatten() {
            for path in
                [&["apiVersion"][..], &["kind"], &["status"], &["metadata", "creationTimestamp"]]
            {
                take(claim, path);
            }
        }
    }
    value.sort_all_objects();
    Some(value)
}
