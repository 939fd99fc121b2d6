//! A live object, reduced to what decisions need.

use kadenz_api::names::annotation;
use serde_json::Value;

use crate::{fields, is_config, is_crd, pods};

#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    pub value: Value,
    /// See [`fields::fingerprint`].
    pub fingerprint: String,
    /// For a ConfigMap or Secret, see [`pods::content_digest`].
    pub content: String,
}

impl Observed {
    /// Keeps everything. `value` must have its `apiVersion`, `kind` and `managedFields`.
    pub fn whole(value: Value) -> Self {
        let is_config = is_config(&crate::id_of(&value));
        let content = if is_config { pods::content_digest(&value) } else { String::new() };
        Self { fingerprint: fields::fingerprint(&value), content, value }
    }

    /// As [`whole`](Self::whole), then drops `managedFields`, data, schemas and pod specs.
    pub fn slim(value: Value) -> Self {
        let mut observed = Self::whole(value);
        let value = &mut observed.value;
        let id = crate::id_of(value);
        remove(value.get_mut("metadata"), &["managedFields"]);
        let copies = [annotation::LAST_APPLIED, crate::KUBECTL_LAST_APPLIED];
        remove(value.pointer_mut("/metadata/annotations"), &copies);
        remove(pods::template_mut(value), &["spec"]);
        if is_config(&id) {
            remove(Some(value), &["data", "binaryData"]);
        } else if is_crd(&id) {
            let versions = value.pointer_mut("/spec/versions").and_then(Value::as_array_mut);
            versions.into_iter().flatten().for_each(|version| remove(Some(version), &["schema"]));
        }
        observed
    }

    pub fn uid(&self) -> &str {
        crate::text(&self.value, "/metadata/uid")
    }

    pub fn resource_version(&self) -> &str {
        crate::text(&self.value, "/metadata/resourceVersion")
    }

    pub fn is_terminating(&self) -> bool {
        !crate::text(&self.value, "/metadata/deletionTimestamp").is_empty()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        crate::annotation(&self.value, key)
    }

    pub fn replicas(&self) -> Option<i64> {
        self.value.pointer("/spec/replicas")?.as_i64()
    }
}

fn remove(map: Option<&mut Value>, keys: &[&str]) {
    if let Some(Value::Object(map)) = map {
        map.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
