//! The values that an Instance's spec sets, directly and through `parametersFrom`.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_api::{KeyReference, ParameterSource};
use kadenz_object::leaves::{self, Layer, Pointers, SecretLeaves};
use kadenz_object::yaml;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Values {
    pub texts: BTreeMap<String, String>,
    /// The names whose texts are secret.
    pub secret: BTreeSet<String>,
    /// For those of them that are lists or mappings, the leaves that are, where that is known.
    pub secret_leaves: BTreeMap<String, Pointers>,
}

impl Values {
    pub fn set(&mut self, name: &str, text: String, secret: bool) {
        self.texts.insert(name.into(), text);
        self.secret_leaves.remove(name);
        if secret {
            self.secret.insert(name.into());
        } else {
            self.secret.remove(name);
        }
    }

    /// A value that is kept as a secret one, although only these leaves of it are.
    pub fn set_with_secret_leaves(&mut self, name: &str, text: String, leaves: Pointers) {
        self.set(name, text, true);
        self.secret_leaves.insert(name.into(), leaves);
    }

    /// A rendered value. It is secret as far as it differs from `decoy`, which is the same render
    /// with other secrets, or `None` if that failed.
    pub fn set_rendered(&mut self, name: &str, text: String, decoy: Option<&str>) {
        let structure =
            |text: &str| yaml::value(text).ok().filter(|it| it.is_object() || it.is_array());
        match decoy {
            Some(decoy) if decoy == text => self.set(name, text, false),
            _ => match structure(&text).zip(decoy.and_then(structure)) {
                Some((real, decoy)) => {
                    self.set_with_secret_leaves(name, text, leaves::differing(&real, &decoy))
                }
                None => self.set(name, text, true),
            },
        }
    }

    /// A value as a layer of a chart's values; an empty one if it is not set. `None` if it is no YAML.
    pub fn layer(&self, name: &str) -> Option<Layer> {
        let values = yaml::value(self.texts.get(name).map_or("", String::as_str)).ok()?;
        let secret = match self.secret_leaves.get(name) {
            Some(listed) => listed.clone(),
            None if self.secret.contains(name) => {
                leaves::of(&values).into_iter().map(|it| it.0).collect()
            }
            None => Pointers::new(),
        };
        Some(Layer { values, secret, ..Layer::default() })
    }

    /// Adds to the `entries` of a values Secret which of their leaves are secret.
    pub fn note_secret_leaves(&self, entries: &mut BTreeMap<String, String>) {
        SecretLeaves(self.secret_leaves.clone()).store_in(entries);
    }

    /// The plain values and the secret ones.
    pub fn split(&self) -> (BTreeMap<String, String>, BTreeMap<String, String>) {
        self.texts.clone().into_iter().partition(|(name, _)| !self.secret.contains(name))
    }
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
