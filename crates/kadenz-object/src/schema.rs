//! Reads a kind's schema, from a `/openapi/v3/apis/<group>/<version>` document.

use serde_json::Value;

use super::{group_kind, items, path, text, version_of};

/// Drops the fields that the kind's schema lacks, as a typed client would, and returns their
/// paths. An object whose kind the document does not describe is left alone.
pub fn prune_unknown(object: &mut Value, openapi_v3: &Value) -> Vec<String> {
    let (group, kind) = group_kind(object);
    let mut dropped = Vec::new();
    if let Some(schema) = find(openapi_v3, group, version_of(object), kind) {
        prune(object, schema, openapi_v3, "", &mut dropped);
    }
    dropped
}

/// Whether the document has a schema for the object's kind.
pub fn describes(openapi_v3: &Value, object: &Value) -> bool {
    let (group, kind) = group_kind(object);
    find(openapi_v3, group, version_of(object), kind).is_some()
}

/// The schema of the kind's `status`, which is null if it has none; `None` if the document lacks the kind.
pub(super) fn of_status<'a>(
    doc: &'a Value,
    group: &str,
    version: &str,
    kind: &str,
) -> Option<&'a Value> {
    find(doc, group, version, kind).map(|schema| resolve(&schema["properties"]["status"], doc))
}

fn find<'a>(doc: &'a Value, group: &str, version: &str, kind: &str) -> Option<&'a Value> {
    doc["components"]["schemas"].as_object()?.values().find(|schema| {
        items(schema, "/x-kubernetes-group-version-kind").iter().any(|served| {
            served["kind"] == kind
                && served["version"] == version
                && text(served, "/group") == group
        })
    })
}

/// Follows references, which the server wraps in `allOf` when they have siblings.
fn resolve<'a>(mut schema: &'a Value, doc: &'a Value) -> &'a Value {
    const MAX_HOPS: usize = 8;
    for _ in 0..MAX_HOPS {
        let reference = schema["$ref"].as_str().or_else(|| schema["allOf"][0]["$ref"].as_str());
        let Some(reference) = reference else { return schema };
        let name = reference.trim_start_matches("#/components/schemas/");
        schema = &doc["components"]["schemas"][name];
    }
    &Value::Null
}

fn prune(value: &mut Value, schema: &Value, doc: &Value, at: &str, dropped: &mut Vec<String>) {
    let schema = resolve(schema, doc);
    match value {
        Value::Array(list) => {
            for (index, item) in list.iter_mut().enumerate() {
                prune(item, &schema["items"], doc, &format!("{at}[{index}]"), dropped);
            }
        }
        Value::Object(fields) => {
            let (known, others) = (&schema["properties"], &schema["additionalProperties"]);
            let is_closed = known.is_object()
                && (others.is_null() || *others == false)
                && schema["x-kubernetes-preserve-unknown-fields"] != true;
            let is_resource = at.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
            fields.retain(|field, inner| {
                let at = path::join(at, field);
                let is_header =
                    is_resource && matches!(field.as_str(), "apiVersion" | "kind" | "metadata");
                match known.get(field) {
                    // A CRD may describe the name alone, and that hides nothing else of metadata.
                    Some(own) if is_header && own["properties"].is_object() => {}
                    Some(own) => prune(inner, own, doc, &at, dropped),
                    None if is_header => {}
                    None if is_closed => {
                        dropped.push(at);
                        return false;
                    }
                    None => prune(inner, others, doc, &at, dropped),
                }
                true
            });
        }
        _ => {}
    }
}
