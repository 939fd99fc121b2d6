//! The file that each of a root's values came from, as its annotation `kadenz.dev/origins` has it.
//!
//! A value is named by a JSON pointer that starts with its parameter, such as `/values/image/tag`.
//! An entry covers all beneath it.

use std::collections::BTreeMap;

use kadenz_api::Instance;
use kadenz_api::names::annotation;
use kadenz_object::leaves;
use serde_json::Value;

/// An Instance's annotations may take 256 KiB together.
const LARGEST: usize = 32 * 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origins(BTreeMap<String, String>);

impl Origins {
    pub fn of(instance: &Instance) -> Self {
        let text = instance.annotation(annotation::ORIGINS).unwrap_or_default();
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    /// The origins of `values`, given that of each leaf. A subtree of one origin is one entry.
    pub fn collect(
        pointer: &str,
        values: &Value,
        origin_of: &dyn Fn(&str) -> Option<String>,
    ) -> Self {
        let leaves = leaves::of(values).into_iter();
        let mut origins = leaves.map(|(at, _)| origin_of(&format!("{pointer}{at}")));
        let first = origins.next().flatten();
        let (false, Some(fields)) = (origins.all(|it| it == first), values.as_object()) else {
            return Self(first.map(|origin| (pointer.to_owned(), origin)).into_iter().collect());
        };

        let of_field = |(key, it): (&String, &Value)| {
            Self::collect(&leaves::child(pointer, key), it, origin_of).0
        };
        Self(fields.iter().flat_map(of_field).collect())
    }

    /// `None` for a value that no file gave.
    pub fn get(&self, mut pointer: &str) -> Option<&str> {
        loop {
            if let Some(origin) = self.0.get(pointer) {
                return Some(origin);
            }
            pointer = pointer.rsplit_once('/')?.0;
        }
    }

    /// `None` if there is nothing to tell, or too much.
    pub fn to_annotation(&self) -> Option<String> {
        let text = serde_json::json!(self.0).to_string();
        Some(text).filter(|text| !self.0.is_empty() && text.len() <= LARGEST)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_subtree_from_one_file_is_one_entry() {
        let values = json!({"db": {"a": 1, "b": [2, 3]}, "web": {"a": 1, "flag": 2}});
        let origin = |at: &str| (!at.ends_with("flag")).then(|| "f.yaml".to_owned());
        let origins = Origins::collect("", &values, &origin);

        assert_eq!(origins.to_annotation().unwrap(), r#"{"/db":"f.yaml","/web/a":"f.yaml"}"#);
        assert_eq!((origins.get("/db/b/1"), origins.get("/web/flag")), (Some("f.yaml"), None));
    }
}
