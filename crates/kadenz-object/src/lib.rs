//! Internal to kadenz: what it knows about Kubernetes objects, as pure functions over their JSON.
//!
//! | Question | Module |
//! |---|---|
//! | Is it ready? | [`health`] |
//! | May it be deleted? | [`guard`] |
//! | Has it drifted, and who manages a field? | [`fields`] |
//! | In which form and order is it applied? | [`tidy`], [`convert`], [`patch`], [`order`] |
//! | Is a refused write worth another try? | [`refusal`], [`replace`] |
//! | What of it may be shown? | [`redact`] |
//! | How do values merge, and which are secret? | [`leaves`] |
//! | Is it too large to hold? | [`size`], [`Compact`] |
//! | What does this manifest say? | [`yaml`] |
//!
//! [`Problem`] is the diagnostic that every crate gives for a fault in a user's file.
//!
//! # Guarantees
//!
//! - Nothing here does I/O or reads a clock.
//! - Objects come from users' templates and from clusters, so no function assumes a shape: a field
//!   of the wrong type reads as absent, and nothing panics.
//!
//! # Example
//!
//! ```
//! use kadenz_object::health::{Health, Hints, judge};
//! use kadenz_object::{id_of, yaml};
//!
//! let job = yaml::value("{apiVersion: batch/v1, kind: Job, metadata: {name: migrate}}")?;
//! assert!(id_of(&job).is("batch", "Job"));
//! assert!(matches!(judge(&job, &Hints::default()).health, Health::Waiting(_)));
//! # Ok::<(), kadenz_object::Problem>(())
//! ```

pub mod builtin;
mod compact;
pub mod convert;
pub mod exclusive;
pub mod fields;
pub mod guard;
pub mod gzip;
pub mod hash;
pub mod health;
pub mod hooks;
mod kinds;
pub mod leaves;
mod observed;
pub mod order;
pub mod patch;
pub mod path;
pub mod pipe;
pub mod pods;
mod problem;
mod published;
mod quantity;
pub mod redact;
pub mod refusal;
pub mod replace;
mod request_error;
pub mod schema;
mod secret;
pub mod shell;
pub mod size;
mod state;
mod target;
#[cfg(test)]
mod tests;
pub mod tidy;
pub mod wire;
pub mod yaml;

pub use compact::Compact;
use kadenz_api::{ObjectId, names};
pub use kinds::{is_config, is_crd, is_data, is_job, is_namespace, is_namespace_or_crd, is_secret};
pub use observed::Observed;
pub use problem::{Problem, suggest};
pub use published::{HeldParameters, PublishedVersion};
pub use request_error::RequestError;
pub use secret::entries;
use serde_json::{Map, Value};
pub use state::{HELM_RECORD_PREFIX, bequest_secret};
pub use target::{Kind, Target};

pub fn id_of(object: &Value) -> ObjectId {
    let (group, kind) = group_kind(object);
    ObjectId::new(group, kind, text(object, "/metadata/namespace"), text(object, "/metadata/name"))
}

/// The object's API version, without the group.
pub fn version_of(object: &Value) -> &str {
    split_api_version(text(object, "/apiVersion")).1
}

/// The group, which is empty for the core API, and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The string at a JSON pointer; empty if there is none.
pub fn text<'a>(value: &'a Value, pointer: &str) -> &'a str {
    value.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn set_annotation(object: &mut Value, key: &str, value: &str) {
    put(object, &["metadata", "annotations", key], value.into());
}

pub fn set_label(object: &mut Value, key: &str, value: &str) {
    put(object, &["metadata", "labels", key], value.into());
}

/// Removes an annotation, and with the last one the map that held it.
pub fn remove_annotation(object: &mut Value, key: &str) {
    if take(object, &["metadata", "annotations", key]).is_some()
        && object["metadata"]["annotations"].as_object().is_some_and(Map::is_empty)
    {
        take(object, &["metadata", "annotations"]);
    }
}

pub fn owner_references(live: &Value) -> &[Value] {
    live.pointer("/metadata/ownerReferences").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// Whether the object asks never to be deleted.
pub fn is_kept(object: &Value) -> bool {
    let says = |key: &str, word: &str| {
        annotation(object, key).is_some_and(|value| value.trim().eq_ignore_ascii_case(word))
    };
    says(names::annotation::KEEP, "true") || says("helm.sh/resource-policy", "keep")
}

/// Where client-side `kubectl apply` keeps a copy of the whole object, secret data included.
pub const KUBECTL_LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Annotations that record who applied an object and when, and are no part of its content.
const PER_RUN: [&str; 7] = [
    names::annotation::PLAN,
    names::annotation::PHASE,
    names::annotation::STEP,
    names::annotation::PLAN_UID,
    names::annotation::HASH,
    names::annotation::OWNER,
    names::annotation::USERS,
];

fn group_kind(object: &Value) -> (&str, &str) {
    (split_api_version(text(object, "/apiVersion")).0, text(object, "/kind"))
}

/// The list at a JSON pointer; empty if there is none.
pub fn items<'a>(value: &'a Value, pointer: &str) -> &'a [Value] {
    value.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn items_mut<'a>(value: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Sets a field, making the maps on the way. A user's value of another type that stands in the
/// way is left for the server to refuse.
fn put(value: &mut Value, path: &[&str], new: Value) {
    let Some((key, rest)) = path.split_first() else {
        *value = new;
        return;
    };
    if value.is_null() {
        *value = Value::Object(Map::new());
    }
    if let Some(map) = value.as_object_mut() {
        put(map.entry(*key).or_insert(Value::Null), rest, new);
    }
}

/// Sets a field that is absent or null.
fn put_default(value: &mut Value, path: &[&str], new: impl Into<Value>) {
    if path.iter().fold(&*value, |value, key| &value[key]).is_null() {
        put(value, path, new.into());
    }
}

/// Removes a field and returns it.
fn take(value: &mut Value, path: &[&str]) -> Option<Value> {
    let (last, parents) = path.split_last()?;
    let parent = parents.iter().try_fold(value, |value, key| value.get_mut(key))?;
    parent.as_object_mut()?.remove(*last)
}
