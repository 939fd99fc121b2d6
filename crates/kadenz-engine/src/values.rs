//! The values that an Instance's spec sets, directly and through `parametersFrom`.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_api::{KeyReference, ParameterSource};
use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Values {
    pub texts: BTreeMap<String, String>,
    /// The names whose texts are secret.
    pub secret: BTreeSet<String>,
}

impl Values {
    pub fn set(&mut self, name: &str, text: String, secret: bool) {
        self.texts.insert(name.into(), text);
        if secret {
            self.secret.insert(name.into());
        } else {
            self.secret.remove(name);
        }
    }

    /// The plain values and the secret ones.
    pub fn split(&self) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
        self.texts.clone().into_iter().partition(|(name, _)| !self.secret.contains(name))
    }
}

/// The entries of a Secret or ConfigMap that are text.
pub(crate) fn entries(object: &Value) -> BTreeMap<String, String> {
    let encoded = object["kind"] == "Secret";
    let read = |(key, value): (&String, &Value)| {
        let text = value.as_str()?;
        Some((key.clone(), if encoded { decode(text)? } else { text.into() }))
    };
    object["data"].as_object().into_iter().flatten().filter_map(read).collect()
}

pub(crate) fn decode(base64: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(base64).ok()?).ok()
}

/// The kind that a source names, its reference, and whether that is to one key.
pub(crate) fn reference(source: &ParameterSource) -> Option<(&'static str, &KeyReference, bool)> {
    let choices = [
        ("Secret", &source.secret_key_ref, true),
        ("ConfigMap", &source.config_map_key_ref, true),
        ("Secret", &source.secret_ref, false),
        ("ConfigMap", &source.config_map_ref, false),
    ];
    let mut given =
        choices.into_iter().filter_map(|(kind, it, one)| Some((kind, it.as_ref()?, one)));
    given.next().filter(|(_, it, _)| !it.name.is_empty() && given.next().is_none())
}
