//! The scalar values of a render or of live objects, each by a place that survives edits.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_object::{self as object, is_secret};
use kadenz_render::Draw;
use serde_json::Value;

use crate::render::Rendered;

/// It has no namespace, which a restore may change. A parameter has only a path.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    kind: String,
    name: String,
    /// An item of a list goes by its `name`, if it has one.
    path: Vec<String>,
}

impl Place {
    /// The Secret's name and the key, if it is one.
    pub fn secret_key(&self) -> Option<(String, String)> {
        match self.path.as_slice() {
            [data, key] if self.kind == "Secret" && data == "data" => {
                Some((self.name.clone(), key.clone()))
            }
            _ => None,
        }
    }

    fn parameter(name: &str) -> Self {
        Self { path: vec![name.into()], ..Self::default() }
    }
}

/// A Secret's values are decoded, and so need not be text.
#[derive(Clone, Default)]
pub(super) struct Leaves(BTreeMap<Place, Vec<u8>>);

/// Where `text` has a part of the draw, and which part.
pub(super) fn position(text: &[u8], draw: &Draw) -> Option<(usize, usize)> {
    let text = std::str::from_utf8(text).ok()?;
    // A block scalar may drop the line break that ends a certificate.
    let mut parts = draw.texts.iter().map(|part| part.trim_end_matches('\n')).enumerate();
    parts.find_map(|(index, part)| Some((text.find(part).filter(|_| !part.is_empty())?, index)))
}

pub(super) fn shows(text: &[u8], draw: &Draw) -> bool {
    position(text, draw).is_some()
}

impl Leaves {
    pub fn of<'a>(
        objects: impl Iterator<Item = &'a Value>,
        parameters: &BTreeMap<String, String>,
    ) -> Self {
        let named =
            parameters.iter().map(|(name, text)| (Place::parameter(name), text.clone().into()));
        let mut leaves: BTreeMap<_, _> = named.collect();
        for object in objects.filter(|object| object["kind"] != "CustomResourceDefinition") {
            visit(&mut object.clone(), &mut |place, value, is_encoded| {
                let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
                let bytes =
                    if is_encoded { BASE64_STANDARD.decode(text).ok() } else { Some(text.into()) };
                leaves.extend(bytes.map(|bytes| (place.clone(), bytes)));
            });
        }
        Self(leaves)
    }

    pub fn of_render(rendered: &Rendered) -> Self {
        Self::of(rendered.objects.iter(), &rendered.parameters)
    }

    pub fn get(&self, place: &Place) -> Option<&[u8]> {
        self.0.get(place).map(Vec::as_slice)
    }

    pub fn set(&mut self, place: &Place, text: Vec<u8>) {
        self.0.insert(place.clone(), text);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Place, &[u8])> {
        self.0.iter().map(|(place, text)| (place, text.as_slice()))
    }

    pub fn retain(&mut self, stays: impl Fn(&Place) -> bool) {
        self.0.retain(|place, _| stays(place));
    }

    /// Adds the places that it lacks.
    pub fn fill_in(&mut self, older: Self) {
        for (place, text) in older.0 {
            self.0.entry(place).or_insert(text);
        }
    }

    pub fn shows(&self, draw: &Draw) -> bool {
        self.iter().any(|(_, text)| shows(text, draw))
    }

    /// The places at which both have a value, and not the same: with ours, and then the other.
    pub fn differing<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a Place, &'a [u8], &'a [u8])> {
        let both = self.iter().filter_map(|(place, text)| Some((place, text, other.get(place)?)));
        both.filter(|(_, ours, theirs)| ours != theirs)
    }

    pub fn write_into(&self, rendered: &mut Rendered) {
        for (name, text) in &mut rendered.parameters {
            if let Some(kept) = self.get(&Place::parameter(name)) {
                *text = String::from_utf8_lossy(kept).into();
            }
        }
        for object in &mut rendered.objects {
            visit(object, &mut |place, value, is_encoded| {
                let Some(kept) = self.get(place) else { return };
                *value = match serde_json::from_slice(kept) {
                    _ if is_encoded => BASE64_STANDARD.encode(kept).into(),
                    Ok(number) if !value.is_string() => number,
                    _ => String::from_utf8_lossy(kept).into(),
                };
            });
        }
    }
}

/// Is given each scalar, and whether it is in base 64.
type Visitor<'a> = dyn FnMut(&Place, &mut Value, bool) + 'a;

fn visit(object: &mut Value, visitor: &mut Visitor) {
    let id = object::id_of(object);
    let holds_secrets = is_secret(&id);
    let mut place = Place { kind: id.kind, name: id.name, path: Vec::new() };
    let Some(fields) = object.as_object_mut() else { return };
    // The server lets `stringData` win over `data`.
    let mut fields: Vec<_> = fields.iter_mut().filter(|(key, _)| *key != "status").collect();
    fields.sort_by_key(|(key, _)| *key == "stringData");
    for (key, value) in fields {
        let is_data = holds_secrets && (key == "data" || key == "stringData");
        place.path = vec![if is_data { "data".into() } else { key.clone() }];
        descend(value, &mut place, is_data && key == "data", visitor);
    }
}

fn descend(value: &mut Value, place: &mut Place, is_encoded: bool, visitor: &mut Visitor) {
    let members: Vec<_> = match value {
        Value::Null => return,
        Value::Object(map) => map.iter_mut().map(|(key, inner)| (key.clone(), inner)).collect(),
        Value::Array(items) => {
            let step = |index: usize, item: &Value| {
                item["name"].as_str().map_or_else(|| index.to_string(), Into::into)
            };
            items.iter_mut().enumerate().map(|(index, item)| (step(index, item), item)).collect()
        }
        scalar => return visitor(place, scalar, is_encoded),
    };
    for (step, inner) in members {
        place.path.push(step);
        descend(inner, place, is_encoded, visitor);
        place.path.pop();
    }
}
