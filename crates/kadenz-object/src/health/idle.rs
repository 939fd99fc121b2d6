//! What its owner has switched off. That is read from the spec, since a paused controller may
//! report nothing.

use serde_json::Value;

use super::{Health, condition};
use crate::{builtin, group_kind, items, label, text};

/// Fields of the spec that switch an object off, and the word for the result.
const SWITCHES: [(&str, &str); 4] = [
    ("paused", "paused"),
    ("pause", "paused"),
    ("suspend", "suspended"),
    ("suspended", "suspended"),
];

/// As in `crossplane.io/paused` and `strimzi.io/pause-reconciliation`.
const PAUSE_ANNOTATIONS: [&str; 2] = ["/paused", "/pause-reconciliation"];

/// Kueue suspends what it queues, and starts it when there is room.
const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";

pub(super) fn paused(object: &Value) -> Option<Health> {
    let (group, kind) = group_kind(object);
    let has_ended = |end| condition::find(object, end, "True").is_some();
    let is_over =
        (group, kind) == ("batch", "Job") && (has_ended("Complete") || has_ended("Failed"));
    if is_over || label(object, QUEUE_LABEL).is_some() {
        return None;
    }

    let switched = SWITCHES.iter().find(|(field, _)| object["spec"][field] == true);
    let mut annotations = object["metadata"]["annotations"].as_object().into_iter().flatten();
    let is_annotated = !builtin::is_builtin(group)
        && annotations.any(|(key, value)| {
            value == "true" && PAUSE_ANNOTATIONS.iter().any(|ending| key.ends_with(ending))
        });
    let word = switched.map(|(_, word)| *word).or(is_annotated.then_some("paused"))?;
    Some(Health::Idle(format!("it is {word}")))
}

/// Whether a status that says `Paused`, `Stopped` or the like tells of what its owner wants now.
pub(super) fn is_meant(object: &Value) -> bool {
    if label(object, QUEUE_LABEL).is_some() {
        return false;
    }
    let is_new = object["metadata"]["generation"].as_i64().unwrap_or(1) <= 1;
    let mut reports = items(object, "/status/conditions").iter().chain([&object["status"]]);
    // One of an older generation does not get this far.
    let is_current = is_new || reports.any(|report| !report["observedGeneration"].is_null());
    let is_switched_on = SWITCHES.iter().any(|(field, _)| object["spec"][field] == false);
    let has_stopped = ["/status/phase", "/status/state"]
        .iter()
        .any(|it| text(object, it).eq_ignore_ascii_case("stopped"));

    asks_to_idle(&object["spec"], 3)
        || asks_to_idle(&object["metadata"]["annotations"], 1)
        || (is_current && !is_switched_on && !has_stopped)
}

/// Whether `settings` hold something like `hibernate: true` or `desiredPhase: Paused`.
fn asks_to_idle(settings: &Value, depth: usize) -> bool {
    let names_idleness = |text: &str| {
        let text = text.to_lowercase();
        ["halt", "hibernat", "pause", "stop", "suspend"].iter().any(|stem| text.contains(stem))
    };
    settings.as_object().into_iter().flatten().any(|(name, value)| match value {
        Value::Bool(is_set) => {
            if name == "running" {
                !is_set
            } else {
                *is_set && names_idleness(name)
            }
        }
        Value::String(text) if names_idleness(name) => {
            !["", "false", "off"].contains(&text.as_str())
        }
        // A longer text is prose, or a copy of the object.
        Value::String(text) => text.len() < 16 && names_idleness(text),
        _ => depth > 1 && asks_to_idle(value, depth - 1),
    })
}

/// No replica is wanted, and none is left.
pub(super) fn scaled_to_zero(object: &Value) -> Option<Health> {
    let is_zero = |field: &&str| {
        object["spec"][field] == 0 && object["status"][field].as_i64().unwrap_or(0) == 0
    };
    ["replicas", "instances"]
        .iter()
        .any(is_zero)
        .then(|| Health::Idle("it is scaled to zero".into()))
}
