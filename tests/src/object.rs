//! Kubernetes objects as plain JSON, and short ways to read them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

/// Paths are JSON pointers, such as `/spec/replicas`. What is missing reads as empty.
pub trait Object {
    fn at(&self, pointer: &str) -> &Value;

    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }

    fn label(&self, key: &str) -> &str {
        self.at("/metadata/labels")[key].as_str().unwrap_or_default()
    }

    fn annotation(&self, key: &str) -> &str {
        self.at("/metadata/annotations")[key].as_str().unwrap_or_default()
    }

    /// A key of a ConfigMap, or the decoded key of a Secret.
    fn data(&self, key: &str) -> String {
        let text = self.at("/data")[key].as_str().unwrap_or_default();
        match self.text("/kind") {
            "Secret" => String::from_utf8_lossy(&STANDARD.decode(text).unwrap()).into(),
            _ => text.into(),
        }
    }

    fn condition(&self, kind: &str) -> &Value {
        let found = self.items("/status/conditions").iter().find(|found| found["type"] == kind);
        found.unwrap_or(&Value::Null)
    }

    /// Whether the condition is true, and not left over from an older generation.
    fn is(&self, kind: &str) -> bool {
        let condition = self.condition(kind);
        let current = |seen: &Value| seen == self.at("/metadata/generation");
        condition["status"] == "True" && condition.get("observedGeneration").is_none_or(current)
    }

    fn is_ready(&self) -> bool {
        self.is("Ready")
    }
}

impl Object for Value {
    fn at(&self, pointer: &str) -> &Value {
        assert!(pointer.is_empty() || pointer.starts_with('/'), "{pointer} is no JSON pointer");
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}

/// The documents of a YAML text, read by another parser than the product's.
#[track_caller]
pub fn yaml(text: &str) -> Vec<Value> {
    match serde_saphyr::from_multiple(text) {
        Ok(documents) => documents,
        Err(error) => panic!("not YAML: {error}\n{text}"),
    }
}

/// YAML text, or a `json!` value.
pub trait Documents {
    fn source(&self) -> String;
}

impl Documents for &str {
    fn source(&self) -> String {
        (*self).into()
    }
}

impl Documents for String {
    fn source(&self) -> String {
        self.clone()
    }
}

impl Documents for Value {
    fn source(&self) -> String {
        self.to_string()
    }
}

impl<T: Documents> Documents for &T {
    fn source(&self) -> String {
        T::source(self)
    }
}

/// An object for a failure message.
pub(crate) fn show(object: &Value) -> String {
    let mut object = object.clone();
    if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.remove("managedFields");
    }
    serde_saphyr::to_string(&object).unwrap()
}
