//! What kadenz adds to the objects that it applies.

use serde_json::Value;

/// Removes kadenz's labels, annotations and owner reference, and any field that this leaves empty.
pub fn drop_marks(object: &mut Value) {
    let Some(metadata) = object["metadata"].as_object_mut() else { return };
    let is_ours = |name: &str| ["kadenz.dev/", "kudo.dev/"].iter().any(|it| name.starts_with(it));
    metadata.retain(|field, value| match (field.as_str(), value) {
        ("labels" | "annotations", Value::Object(marks)) => {
            marks.retain(|key, _| !is_ours(key));
            !marks.is_empty()
        }
        ("ownerReferences", Value::Array(owners)) => {
            owners.retain(|owner| !owner["apiVersion"].as_str().is_some_and(is_ours));
            !owners.is_empty()
        }
        _ => true,
    });
}
