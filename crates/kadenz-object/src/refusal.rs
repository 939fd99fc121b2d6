//! Whether a write that the server refused is worth another try.
//!
//! Codes and reasons decide where they can. The server gives neither for a body that it cannot
//! decode or store, and one code for all that admission forbids, so there its words must do.

use serde_json::Value;

use super::{items, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// Rights, quotas, missing objects and servers that are down all change with time.
    Passing,
    /// A webhook or a policy says no, perhaps because of something that is on its way.
    Denied,
    /// The object does not fit its kind.
    Invalid,
    TooLarge,
}

const UNDECODABLE: [&str; 2] =
    ["failed to create typed patch object", "failed to convert new object"];
const OVERSIZED: [&str; 2] =
    ["etcdserver: request is too large", "trying to send message larger than max"];
const BY_WEBHOOK_OR_POLICY: [&str; 2] = ["admission webhook \"", "ValidatingAdmissionPolicy '"];
/// Pod security, a LimitRange, a quota that demands limits, and a class that cannot expand.
const BY_PLUGIN: [&str; 5] =
    ["violates PodSecurity", " usage per ", " ratio per ", "must specify ", "can be resized"];

/// `code` is 0 if there was no reply, and `status` is the server's `Status`.
pub fn classify(code: u16, status: &Value) -> Refusal {
    let says = |words: &[&str]| words.iter().any(|it| text(status, "/message").contains(it));
    let causes = items(status, "/details/causes");
    match code {
        413 => Refusal::TooLarge,
        // A webhook that converts between versions may be down.
        500 if says(&["webhook"]) && says(&[" failed: "]) => Refusal::Passing,
        500 if says(&OVERSIZED) => Refusal::TooLarge,
        500 if says(&UNDECODABLE) => Refusal::Invalid,
        400..=406 | 422 if says(&BY_WEBHOOK_OR_POLICY) => Refusal::Denied,
        403 if says(&BY_PLUGIN) => Refusal::Denied,
        422 if !causes.is_empty() && causes.iter().all(is_taken) => Refusal::Denied,
        400 | 405 | 415 | 422 => Refusal::Invalid,
        _ => Refusal::Passing,
    }
}

/// Whether the cause of an `Invalid` Status is an address or a node port that a Service holds.
pub fn is_taken(cause: &Value) -> bool {
    text(cause, "/message").contains("already allocated")
}

/// Whether the object has a field that its kind lacks.
pub fn is_unknown_field(message: &str) -> bool {
    ["field not declared in schema", "unknown field"].iter().any(|words| message.contains(words))
}

/// The fields of an `Invalid` Status, each as an [outline](outline).
pub(super) fn fields(status: &Value) -> Vec<String> {
    items(status, "/details/causes").iter().map(|cause| outline(text(cause, "/field"))).collect()
}

/// As [`fields`], but only those that may not be null.
pub(super) fn null_fields(status: &Value) -> Vec<String> {
    let causes = items(status, "/details/causes").iter();
    let nulls = causes.filter(|cause| {
        cause["reason"] == "FieldValueTypeInvalid" && text(cause, "/message").ends_with("\"null\"")
    });
    nulls.map(|cause| outline(text(cause, "/field"))).collect()
}

/// The outline of a field of the map whose outline is `parent`.
pub(super) fn below(parent: &str, field: &str) -> String {
    if parent.is_empty() { outline(field) } else { format!("{parent}.{}", outline(field)) }
}

/// A dotted path without indexes or capitals. The server counts the items of the merged object,
/// which nobody else sees, and it spells some fields as Go does.
fn outline(path: &str) -> String {
    let parts = path.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest));
    parts.collect::<String>().to_lowercase()
}
