//! What a forced server-side apply would make of a live object, for when the server cannot be asked.
//!
//! Defaults are not filled in, and items that others added to a list come after ours.

use serde_json::{Map, Value};

use super::owners::{Owners, names};
use crate::items;

pub fn predict(desired: &Value, live: &Value) -> Value {
    merge(desired, live, &Owners::of(live))
}

/// `desired` is null for a place that is not applied.
pub(super) fn merge(desired: &Value, live: &Value, owners: &Owners) -> Value {
    match (desired, live) {
        (Value::Object(_) | Value::Null, Value::Object(fields)) if !owners.is_whole() => {
            merge_fields(desired, fields, owners)
        }
        (Value::Array(_) | Value::Null, Value::Array(list)) if owners.has_parts() => {
            merge_items(items(desired, ""), list, owners)
        }
        (Value::Null, _) => live.clone(),
        _ => desired.clone(),
    }
}

fn merge_fields(desired: &Value, live: &Map<String, Value>, owners: &Owners) -> Value {
    let mut merged = desired.as_object().cloned().unwrap_or_default();
    for (field, held) in live {
        let owners = owners.field(field);
        let value = match desired.get(field) {
            Some(Value::Null) => Value::Null,
            Some(wanted) => merge(wanted, held, &owners),
            None if !owners.include_us() => held.clone(),
            None if owners.include_others() => merge(&Value::Null, held, &owners),
            None => continue,
        };
        merged.insert(field.clone(), value);
    }
    merged.into()
}

fn merge_items(desired: &[Value], live: &[Value], owners: &Owners) -> Value {
    let is_same =
        |wanted: &Value, held: &Value| owners.step_to(held).is_some_and(|it| names(it, wanted));
    let ours = desired.iter().map(|wanted| match live.iter().find(|held| is_same(wanted, held)) {
        Some(held) => merge(wanted, held, &owners.item(held)),
        None => wanted.clone(),
    });
    let theirs = live.iter().filter(|held| {
        let owners = owners.item(held);
        !desired.iter().any(|wanted| is_same(wanted, held))
            && (!owners.include_us() || owners.others_hold_item())
    });
    ours.chain(theirs.cloned()).collect()
}
