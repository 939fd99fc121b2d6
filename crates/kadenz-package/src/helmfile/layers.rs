//! Splits a release's values into what all its environments have, and what differs in each.

use std::path::PathBuf;

use kadenz_object::leaves::{self, Layer};
use kadenz_object::yaml;
use serde_json::{Map, Value};

use super::marks;
use super::release::Release;
use crate::Error;

/// Starts a leaf that is Handlebars, and so belongs under `values` and not in a file.
pub(super) const TEMPLATE: &str = "\u{0}template:";

/// The values of `operator.yaml` or of one environment, in the order in which they count.
#[derive(Default)]
pub(super) struct Layers {
    /// Values files as their authors wrote them, comments and all.
    pub verbatim: Vec<String>,
    /// Beneath the encrypted files in `operator.yaml`, and over them in an environment.
    pub plain: Map<String, Value>,
    pub secret_files: Vec<PathBuf>,
    pub inline: Map<String, Value>,
}

/// What `secret_files` give together, with marks.
pub(super) fn of_secret_files(files: &[PathBuf]) -> Result<Value, Error> {
    let layers = files.iter().map(|file| marks::marked(file, marks::FIRST).map(Layer::plain));
    Ok(Layer::merged(&layers.collect::<Result<Vec<_>, _>>()?).values)
}

/// The layers that `releases` share, and then those of each.
pub(super) fn split(releases: &[&Release]) -> Result<(Layers, Vec<Layers>), Error> {
    let Some(first) = releases.first() else { return Ok(Default::default()) };
    let shares = |(index, text): &(usize, &String)| {
        releases.iter().all(|it| it.verbatim.get(*index) == Some(text))
    };
    let mut verbatim: Vec<_> =
        first.verbatim.iter().enumerate().take_while(shares).map(|it| it.1.clone()).collect();
    let parsed: Vec<_> =
        verbatim.iter().map(|it| Layer::plain(yaml::value(it).unwrap_or_default())).collect();
    let mut below = Layer::merged(&parsed).values;
    // No later layer could take a key away that helmfile lost by replacing its mapping.
    if !releases.iter().all(|it| has_keys_of(&it.values, &below)) {
        (verbatim, below) = (Vec::new(), Map::new().into());
    }

    let shared =
        releases.iter().fold(without_marks(&first.values), |all, it| common(&all, &it.values));
    let (plain, inline) = by_kind(lacking(&shared, &below));
    let has_same_secrets = releases.iter().all(|it| it.secret_files == first.secret_files);
    let secret_files = if has_same_secrets { first.secret_files.clone() } else { Vec::new() };
    leaves::merge(&mut below, plain.clone().into());
    leaves::merge(&mut below, of_secret_files(&secret_files)?);
    leaves::merge(&mut below, inline.clone().into());

    let mut own = Vec::new();
    for release in releases {
        let secret_files = if has_same_secrets { Vec::new() } else { release.secret_files.clone() };
        let mut below = below.clone();
        leaves::merge(&mut below, of_secret_files(&secret_files)?);
        let (plain, inline) = by_kind(lacking(&release.values, &below));
        own.push(Layers {
            plain,
            secret_files,
            inline: as_handlebars(inline),
            ..Layers::default()
        });
    }
    Ok((Layers { verbatim, plain, secret_files, inline: as_handlebars(inline) }, own))
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn has_keys_of(values: &Value, below: &Value) -> bool {
    !values.is_object()
        || fields(below).all(|(key, it)| values.get(key).is_some_and(|own| has_keys_of(own, it)))
}

fn without_marks(values: &Value) -> Value {
    let kept = |(key, it): (&String, &Value)| match it {
        _ if marks::files_in(it).is_empty() => Some((key.clone(), it.clone())),
        Value::Object(_) => {
            Some((key.clone(), without_marks(it))).filter(|it| fields(&it.1).next().is_some())
        }
        _ => None,
    };
    fields(values).filter_map(kept).collect::<Map<_, _>>().into()
}

fn common(left: &Value, right: &Value) -> Value {
    let kept = |(key, it): (&String, &Value)| match right.get(key)? {
        other if other == it => Some((key.clone(), it.clone())),
        other => Some((key.clone(), common(it, other))).filter(|it| fields(&it.1).next().is_some()),
    };
    fields(left).filter_map(kept).collect::<Map<_, _>>().into()
}

/// What must be laid over `below` to give `wanted`.
fn lacking(wanted: &Value, below: &Value) -> Map<String, Value> {
    let needed = |(key, it): (&String, &Value)| match below.get(key) {
        Some(other) if other == it => None,
        Some(other) if other.is_object() && it.is_object() => {
            Some(lacking(it, other)).filter(|it| !it.is_empty()).map(|it| (key.clone(), it.into()))
        }
        _ => Some((key.clone(), it.clone())),
    };
    fields(wanted).filter_map(needed).collect()
}

fn is_template(leaf: &Value) -> bool {
    leaf.as_str().is_some_and(|text| text.starts_with(TEMPLATE))
}

/// What a file can hold, and what must be Handlebars. A list goes whole.
fn by_kind(values: Map<String, Value>) -> (Map<String, Value>, Map<String, Value>) {
    let (mut plain, mut inline) = (Map::new(), Map::new());
    for (key, value) in values {
        match value {
            _ if !leaves::of(&value).iter().any(|it| is_template(it.1)) => {
                drop(plain.insert(key, value))
            }
            Value::Object(nested) => {
                let (for_file, for_values) = by_kind(nested);
                plain.extend((!for_file.is_empty()).then(|| (key.clone(), for_file.into())));
                inline.insert(key, for_values.into());
            }
            _ => drop(inline.insert(key, value)),
        }
    }
    (plain, inline)
}

/// Text as Handlebars that renders to it.
pub(super) fn escaped(text: &str) -> String {
    text.replace("{{", r"\{{")
}

fn as_handlebars(values: Map<String, Value>) -> Map<String, Value> {
    fn convert(value: Value) -> Value {
        match value {
            Value::String(text) => {
                text.strip_prefix(TEMPLATE).map_or_else(|| escaped(&text), Into::into).into()
            }
            Value::Array(items) => items.into_iter().map(convert).collect(),
            Value::Object(fields) => as_handlebars(fields).into(),
            other => other,
        }
    }
    values.into_iter().map(|(key, value)| (key, convert(value))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_common_and_what_is_lacking_give_the_whole_again() {
        let one = json!({"same": [1], "db": {"a": 1, "b": null, "none": {}}, "shape": {"x": 1}, "only": 1});
        let two = json!({"same": [1], "db": {"a": 2, "b": null, "none": {}}, "shape": "text"});
        let shared = common(&one, &two);
        assert_eq!(shared, json!({"same": [1], "db": {"b": null, "none": {}}}));

        for whole in [one, two] {
            let mut merged = shared.clone();
            leaves::merge(&mut merged, lacking(&whole, &shared).into());
            assert_eq!(merged, whole);
        }
    }
}
