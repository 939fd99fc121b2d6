//! An object as it is held among many others.
//!
//! A CRD is nearly all schema, which as a tree of values takes several times its size, and which
//! few decisions look at. So it is kept as text, which copies share.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::size;

const VERSIONS: &str = "/spec/versions";

/// An object that dereferences to all but a CRD's schemas. What sends, patches, hashes or compares
/// it needs the [whole](Self::whole).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compact {
    outline: Value,
    /// Each with the place of its version.
    schemas: Vec<(usize, Arc<str>)>,
    /// The memory that they would take as values.
    schema_bytes: usize,
}

impl From<Value> for Compact {
    fn from(mut outline: Value) -> Self {
        // An older form of CRD is converted, which moves its schemas.
        let is_crd = outline["apiVersion"] == "apiextensions.k8s.io/v1"
            && outline["kind"] == "CustomResourceDefinition";
        let versions = outline.pointer_mut(VERSIONS).filter(|_| is_crd);
        let versions = versions.and_then(Value::as_array_mut).into_iter().flatten();

        let mut schema_bytes = 0;
        let schemas = versions.enumerate().filter_map(|(place, version)| {
            let schema = version.as_object_mut()?.remove("schema")?;
            schema_bytes += size::of(&schema);
            Some((place, schema.to_string().into()))
        });
        Self { schemas: schemas.collect(), schema_bytes, outline }
    }
}

impl Compact {
    /// The objects of a JSON array, of which only one at a time is whole.
    pub fn read_all(json: &[u8]) -> serde_json::Result<Vec<Self>> {
        let texts: Vec<&RawValue> = serde_json::from_slice(json)?;
        texts.into_iter().map(|it| Ok(serde_json::from_str::<Value>(it.get())?.into())).collect()
    }

    pub fn whole(&self) -> Cow<'_, Value> {
        if self.schemas.is_empty() {
            Cow::Borrowed(&self.outline)
        } else {
            Cow::Owned(self.clone().into_whole())
        }
    }

    pub fn into_whole(mut self) -> Value {
        let versions = self.outline.pointer_mut(VERSIONS).and_then(Value::as_array_mut);
        if let Some(versions) = versions {
            for (place, text) in self.schemas {
                if let Some(Value::Object(version)) = versions.get_mut(place) {
                    // It was written from a value no deeper than YAML may be.
                    version
                        .insert("schema".into(), serde_json::from_str(&text).unwrap_or_default());
                }
            }
        }
        self.outline
    }

    /// Runs `change` on the whole object.
    pub fn edit<T>(&mut self, change: impl FnOnce(&mut Value) -> T) -> T {
        let before = Self { schemas: self.schemas.clone(), ..Self::default() };
        let mut whole = std::mem::take(self).into_whole();
        let result = change(&mut whole);
        *self = Self::made_from(whole, &before);
        result
    }

    /// `whole`, which shares with its `origin` the schemas that are still the same.
    pub fn made_from(whole: Value, origin: &Self) -> Self {
        let mut made = Self::from(whole);
        let pairs = made.schemas.iter_mut().zip(&origin.schemas);
        pairs.filter(|(new, old)| *new == *old).for_each(|(new, old)| new.clone_from(old));
        made
    }

    /// Whether its JSON holds `text`, which is part of one string.
    pub fn mentions(&self, text: &str) -> bool {
        self.outline.to_string().contains(text) || self.schemas.iter().any(|it| it.1.contains(text))
    }

    /// Its [weight](size::weight), as it is held.
    pub fn size(&self) -> usize {
        size::weight(&self.outline) + self.schemas.iter().map(|(_, text)| text.len()).sum::<usize>()
    }

    /// Its weight when it is whole.
    pub fn whole_size(&self) -> usize {
        size::weight(&self.outline) + self.schema_bytes
    }
}

impl Deref for Compact {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.outline
    }
}

/// For metadata. A change of a CRD's versions goes through [`Compact::edit`].
impl DerefMut for Compact {
    fn deref_mut(&mut self) -> &mut Value {
        &mut self.outline
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn definition(api_version: &str) -> Value {
        let schema = |default| json!({"openAPIV3Schema": {"default": default}});
        let versions = json!([
            {"name": "v1", "schema": schema(json!([0.1, 1.0e300, 0.300_000_000_000_000_04, u64::MAX]))},
            "not a version",
            {"name": "v2"},
            {"name": "v3", "schema": null},
            {"name": "v4", "schema": schema(json!("é\n"))},
        ]);
        let kind = "CustomResourceDefinition";
        json!({"apiVersion": api_version, "kind": kind, "spec": {"versions": versions}})
    }

    #[test]
    fn a_definition_comes_back_as_it_was() {
        let whole = definition("apiextensions.k8s.io/v1");
        let compact = Compact::from(whole.clone());
        assert!(!compact.to_string().contains("schema"));
        assert_eq!(*compact.whole(), whole);
    }

    #[test]
    fn an_edit_sees_the_schemas_and_may_move_them() {
        let drop_first = |it: &mut Value| it["spec"]["versions"].as_array_mut().unwrap().remove(0);
        let mut whole = definition("apiextensions.k8s.io/v1");
        let mut compact = Compact::from(whole.clone());
        assert_eq!(compact.edit(drop_first), drop_first(&mut whole));
        assert_eq!(compact.into_whole(), whole);
    }

    #[test]
    fn other_objects_stay_whole() {
        for api_version in ["apiextensions.k8s.io/v1beta1", "example.org/v1"] {
            assert_eq!(*Compact::from(definition(api_version)), definition(api_version));
        }
    }
}
