//! Values as trees of leaves: merging them, and telling which leaves are secret.
//!
//! A leaf is a scalar, or an empty list or mapping, and is named by its JSON pointer.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub type Pointers = BTreeSet<String>;

/// The pointer of `key` beneath `parent`.
pub fn child(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The keys and indexes of which a pointer is made.
pub fn keys(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"))
}

/// Every leaf with its pointer.
pub fn of(value: &Value) -> Vec<(String, &Value)> {
    let (mut found, mut open) = (Vec::new(), vec![(String::new(), value)]);
    while let Some((pointer, value)) = open.pop() {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                open.extend(fields.iter().rev().map(|(key, it)| (child(&pointer, key), it)));
            }
            Value::Array(items) if !items.is_empty() => {
                let items = items.iter().enumerate().rev();
                open.extend(items.map(|(index, it)| (format!("{pointer}/{index}"), it)));
            }
            leaf => found.push((pointer, leaf)),
        }
    }
    found
}

/// A leaf as a template would write it.
pub fn text(leaf: &Value) -> String {
    leaf.as_str().map_or_else(|| leaf.to_string(), str::to_owned)
}

/// The leaves of `value` that `other` lacks, or has another value for.
pub fn differing(value: &Value, other: &Value) -> Pointers {
    let leaves = of(value).into_iter();
    leaves.filter(|(at, leaf)| other.pointer(at) != Some(leaf)).map(|(at, _)| at).collect()
}

/// As Helm merges values files: mappings merge, and anything else replaces. A null stays, since it
/// removes a chart's default.
pub fn merge(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                merge(under.entry(key).or_insert(Value::Null), value);
            }
        }
        (under, over) => *under = over,
    }
}

/// Values from one source, such as a file. It has no `Debug`, since some may be secret.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layer {
    pub values: Value,
    pub secret: Pointers,
    /// Known only to those who can decrypt the file, so that a package's digest gives no way to
    /// test guesses of a password.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub salt: String,
}

impl Layer {
    pub fn plain(values: Value) -> Self {
        Self { values, ..Self::default() }
    }

    /// Later layers win.
    pub fn merged(layers: &[Self]) -> Self {
        let mut values = Value::Object(Default::default());
        for layer in layers.iter().filter(|layer| !layer.values.is_null()) {
            merge(&mut values, layer.values.clone());
        }
        let secret = layers.iter().flat_map(|layer| layer.secret_leaves_in(&values)).collect();
        Self { values, secret, salt: String::new() }
    }

    /// Those of its secret leaves that `merged` still has.
    pub fn secret_leaves_in(&self, merged: &Value) -> Pointers {
        let survives = |at: &&String| merged.pointer(at) == self.values.pointer(at);
        self.secret.iter().filter(survives).cloned().collect()
    }
}

/// Which leaves of the parameters in a values Secret are secret. One that is not listed is secret
/// as a whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SecretLeaves(pub BTreeMap<String, Pointers>);

impl SecretLeaves {
    /// The entry that holds them, as JSON, beside the parameters.
    pub const KEY: &str = "kadenz.secret-leaves";

    pub fn among(entries: &BTreeMap<String, String>) -> Self {
        entries.get(Self::KEY).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    /// Notes them in `entries`, for the parameters that are there.
    pub fn store_in(mut self, entries: &mut BTreeMap<String, String>) {
        entries.remove(Self::KEY);
        self.0.retain(|name, _| entries.contains_key(name));
        if !self.0.is_empty() {
            entries.insert(Self::KEY.into(), serde_json::json!(self).to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_leaf_stays_secret_until_a_later_layer_replaces_it() {
        let secret = ["/db/password", "/db/pin", "/a~1b/0"].map(Into::into).into();
        let values = json!({"db": {"password": "p", "pin": 1, "host": "h"}, "a/b": ["x"]});
        let later = Layer::plain(json!({"db": {"pin": 2, "host": null}}));

        let merged = Layer::merged(&[Layer { values, secret, ..Layer::default() }, later]);
        assert_eq!(
            merged.values,
            json!({"db": {"password": "p", "pin": 2, "host": null}, "a/b": ["x"]})
        );
        assert_eq!(Vec::from_iter(merged.secret), ["/a~1b/0", "/db/password"]);
    }

    #[test]
    fn leaves_differ_by_value_or_by_absence() {
        let real = json!({"same": {}, "url": "a:pw@h", "list": [1, 2]});
        let decoy = json!({"same": {}, "url": "a:qq@h", "list": [1]});
        assert_eq!(Vec::from_iter(differing(&real, &decoy)), ["/list/1", "/url"]);
    }
}
