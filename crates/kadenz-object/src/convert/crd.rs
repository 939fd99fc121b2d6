//! Converts a v1beta1 CustomResourceDefinition, and makes its schemas structural.
//!
//! Such a definition kept unknown fields unless it said otherwise. The current version prunes
//! them, so every object of the schema is marked to keep them.

use serde_json::{Map, Value, json};

use super::{MissingField, rename};
use crate::{items, items_mut, put, put_default, take, text};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const APPROVAL: &str = "api-approved.kubernetes.io";

pub(super) fn convert(crd: &mut Value) -> Result<(), MissingField> {
    mark_unapproved(crd);
    let spec = crd.get_mut("spec").ok_or(MissingField::Spec)?;
    let preserve = take(spec, &["preserveUnknownFields"]) != Some(Value::Bool(false));

    let version = take(spec, &["version"]).filter(Value::is_string);
    if items(spec, "/versions").is_empty() {
        let name = version.ok_or(MissingField::Version)?;
        put(spec, &["versions"], json!([{"name": name, "served": true, "storage": true}]));
    }
    put_default(spec, &["scope"], "Namespaced");
    for (from, to) in [
        ("validation", "schema"),
        ("subresources", "subresources"),
        ("additionalPrinterColumns", "additionalPrinterColumns"),
    ] {
        if let Some(shared) = take(spec, &[from]).filter(|shared| !shared.is_null()) {
            for version in items_mut(spec, "/versions") {
                put_default(version, &[to], shared.clone());
            }
        }
    }

    for version in items_mut(spec, "/versions") {
        put_default(version, &["served"], false);
        put_default(version, &["storage"], false);
        for column in items_mut(version, "/additionalPrinterColumns") {
            rename(column, &["JSONPath"], &["jsonPath"]);
        }
        put_default(version, &["schema", "openAPIV3Schema", "type"], "object");
        if let Some(schema) = version.pointer_mut("/schema/openAPIV3Schema") {
            structural(schema, preserve);
            if let Some(metadata) = schema.pointer_mut("/properties/metadata") {
                restrict_metadata(metadata);
            }
        }
    }

    if let Some(conversion) = spec.get_mut("conversion") {
        let reviews = take(conversion, &["conversionReviewVersions"]);
        if conversion["strategy"] == "Webhook" {
            rename(conversion, &["webhookClientConfig"], &["webhook", "clientConfig"]);
            let reviews = reviews.unwrap_or_else(|| json!(["v1beta1"]));
            put(conversion, &["webhook", "conversionReviewVersions"], reviews);
        }
    }
    Ok(())
}

/// Only the current version asks a definition in one of Kubernetes' own groups to state its approval.
fn mark_unapproved(crd: &mut Value) {
    let group = format!(".{}", text(crd, "/spec/group"));
    if group.ends_with(".k8s.io") || group.ends_with(".kubernetes.io") {
        let reason = "unapproved, converted from apiextensions.k8s.io/v1beta1";
        put_default(crd, &["metadata", "annotations", APPROVAL], reason);
    }
}

/// Of an object's metadata, a schema may constrain only the name.
fn restrict_metadata(schema: &mut Value) {
    let mut allowed = json!({"type": "object"});
    for field in ["name", "generateName"] {
        if let Some(rule) = take(schema, &["properties", field]) {
            put(&mut allowed, &["properties", field], rule);
        }
    }
    *schema = allowed;
}

fn structural(schema: &mut Value, preserve: bool) {
    if schema.is_null() {
        *schema = json!({});
    }
    if !schema.is_object() {
        return;
    }

    let alternatives = [items(schema, "/anyOf"), items(schema, "/oneOf")].concat();
    let mut types: Vec<_> = alternatives.iter().map(|one| text(one, "/type")).collect();
    types.sort_unstable();
    if types == ["integer", "string"] && schema["type"].is_null() {
        take(schema, &["anyOf"]);
        take(schema, &["oneOf"]);
        put(schema, &[INT_OR_STRING], true.into());
    }

    // Dropping an alternative that cannot be structural accepts more, and loses no data.
    for junctor in ["allOf", "anyOf", "oneOf", "not"] {
        if !only_validates(&schema[junctor], schema) {
            take(schema, &[junctor]);
        }
    }

    if text(schema, "/type").is_empty() && schema[INT_OR_STRING] != true {
        if schema["properties"].is_object() || schema["additionalProperties"].is_object() {
            put(schema, &["type"], "object".into());
        } else if schema["items"].is_object() {
            put(schema, &["type"], "array".into());
        } else {
            put(schema, &[PRESERVE], true.into());
        }
    }

    if schema["type"] == "array" && !schema["items"].is_object() {
        put(schema, &["items"], json!({}));
    }
    let has_properties = schema["properties"].as_object().is_some_and(|map| !map.is_empty());
    if has_properties || schema["additionalProperties"].is_boolean() {
        let open = take(schema, &["additionalProperties"]).is_some_and(|more| more != false);
        if open {
            put(schema, &[PRESERVE], true.into());
        }
    }
    if preserve && schema["type"] == "object" && !schema["additionalProperties"].is_object() {
        put(schema, &[PRESERVE], true.into());
    }

    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| structural(field, preserve));
            }
            ("items" | "additionalProperties", inner @ Value::Object(_)) => {
                structural(inner, preserve);
            }
            _ => {}
        }
    }
}

/// Whether the content of `anyOf` or the like only constrains what `outer` declares.
fn only_validates(inner: &Value, outer: &Value) -> bool {
    let fields = |map: &Map<String, Value>| {
        map.iter().all(|(name, field)| {
            outer["properties"].get(name).is_some_and(|outer| only_validates(field, outer))
        })
    };
    match inner {
        Value::Array(list) => list.iter().all(|one| only_validates(one, outer)),
        Value::Object(map) => map.iter().all(|(keyword, value)| match keyword.as_str() {
            "type" | "description" | "title" | "default" | "additionalProperties" | "nullable" => {
                false
            }
            "properties" => value.as_object().is_some_and(fields),
            "items" => outer.get("items").is_some_and(|outer| only_validates(value, outer)),
            "allOf" | "anyOf" | "oneOf" | "not" => only_validates(value, outer),
            other => !other.starts_with("x-kubernetes-"),
        }),
        _ => true,
    }
}
