//! Merges `-f` files and `--set` flags into a chart's values.
//!
//! Each flag is one assignment. Everything after its first `=` is the value, so commas, dots,
//! braces and newlines need no escaping. Messages never quote a value.

use kadenz_object::{Problem, leaves};
use serde_json::{Map, Value};

use crate::Error;

/// The largest list index in a key, as in Helm.
const INDEX: usize = 65_536;
/// The most parts in a key, as in Helm.
const DEPTH: usize = 30;

/// `base`, then each file, then each `--set`, then each `--set-string`. Later ones win.
///
/// Mappings merge and anything else replaces. A null stays, since it removes a chart's default.
pub fn combine(
    base: Value,
    files: &[Value],
    sets: &[String],
    set_strings: &[String],
) -> Result<Value, Error> {
    let mut values = if base.is_null() { Value::Object(Map::new()) } else { base };
    files.iter().filter(|it| !it.is_null()).for_each(|it| leaves::merge(&mut values, it.clone()));

    let mut problems = Vec::new();
    let as_text: fn(&str) -> Value = |text| text.into();
    for (flag, assignments, read) in
        [("--set", sets, typed as fn(&str) -> Value), ("--set-string", set_strings, as_text)]
    {
        for (assignment, number) in assignments.iter().zip(1..) {
            match parse(assignment) {
                Ok((path, text)) => assign(&mut values, &path, read(text)),
                Err(cause) => problems.push(
                    Problem::new(format!("{flag} number {number} {cause}"))
                        .hint(format!("write `{flag} image.tag=1.2` or `{flag} 'hosts[0]=a'`; a dot inside a key is `\\.`")),
                ),
            }
        }
    }

    Error::unless_empty(problems).map(|()| values)
}

/// Values as the text of a chart's `values` parameter.
pub fn parameter_text(values: &Value) -> String {
    // JSON is YAML too, should the writer ever refuse.
    kadenz_object::yaml::to_string(values).unwrap_or_else(|_| values.to_string())
}

/// Every value in `values` that is neither a list nor a mapping.
pub(super) fn scalars(values: &Value) -> Box<dyn Iterator<Item = &Value> + '_> {
    match values {
        Value::Array(items) => Box::new(items.iter().flat_map(scalars)),
        Value::Object(fields) => Box::new(fields.values().flat_map(scalars)),
        scalar => Box::new(std::iter::once(scalar)),
    }
}

/// As in Helm: booleans, null and whole numbers have their type, and `1.10` and `0644` stay text.
fn typed(text: &str) -> Value {
    match (text.to_ascii_lowercase().as_str(), text.parse::<i64>()) {
        ("true", _) => true.into(),
        ("false", _) => false.into(),
        ("null", _) => Value::Null,
        (_, Ok(number)) if number.to_string() == text => number.into(),
        _ => text.into(),
    }
}

enum Part {
    Key(String),
    Index(usize),
}

fn parse(assignment: &str) -> Result<(Vec<Part>, &str), String> {
    let mut path = Vec::new();
    let mut key = String::new();
    let mut characters = assignment.chars();
    let mut after_index = false;

    while let Some(character) = characters.next() {
        if !matches!(character, '.' | '[' | '=') {
            if after_index {
                return Err("has text straight after `]`".into());
            }
            key.extend(if character == '\\' { characters.next() } else { Some(character) });
            continue;
        }

        if !after_index && key.is_empty() {
            return Err("has an empty key".into());
        } else if !after_index {
            path.push(Part::Key(std::mem::take(&mut key)));
        }
        if path.len() > DEPTH {
            return Err(format!("has a key with more than the limit of {DEPTH} parts"));
        }

        after_index = character == '[';
        if after_index {
            let (digits, rest) =
                characters.as_str().split_once(']').ok_or("has `[` without `]`")?;
            let index = digits.parse().ok().filter(|index| *index <= INDEX);
            path.push(Part::Index(
                index.ok_or(format!("has an index that is not a number from 0 to {INDEX}"))?,
            ));
            characters = rest.chars();
        } else if character == '=' {
            return Ok((path, characters.as_str()));
        }
    }
    Err("has no `=`".into())
}

fn assign(target: &mut Value, path: &[Part], value: Value) {
    match (path.split_first(), target) {
        (None, target) => *target = value,
        (Some((Part::Key(key), rest)), Value::Object(fields)) => {
            assign(fields.entry(key).or_insert(Value::Null), rest, value)
        }
        (Some((Part::Index(index), rest)), Value::Array(items)) => {
            items.resize(items.len().max(index + 1), Value::Null);
            if let Some(item) = items.get_mut(*index) {
                assign(item, rest, value);
            }
        }
        (Some((part, _)), target) => {
            *target = if matches!(part, Part::Key(_)) {
                Map::new().into()
            } else {
                Value::Array(Vec::new())
            };
            assign(target, path, value);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<leaves::Layer, Problem> {
        crate::values::read_values("values.yaml", text.as_bytes(), &crate::HostEnv::default())
    }

    #[test]
    fn a_flag_is_one_assignment_whose_value_stays_data() {
        for (flag, expected) in [
            ("a.b=x,y=z", json!({"a": {"b": "x,y=z"}})),
            ("a=--post-renderer=x", json!({"a": "--post-renderer=x"})),
            ("a=one\n---\ntwo: \\n", json!({"a": "one\n---\ntwo: \\n"})),
            ("a={x,y}", json!({"a": "{x,y}"})),
            (r"kadenz\.dev/keep=true", json!({"kadenz.dev/keep": true})),
            ("a[1].b[0][0]=-7", json!({"a": [null, {"b": [[-7]]}]})),
            ("a=1.10", json!({"a": "1.10"})),
            ("a=0644", json!({"a": "0644"})),
            ("a=no", json!({"a": "no"})),
            ("a=null", json!({"a": null})),
            ("a=", json!({"a": ""})),
        ] {
            let values = combine(Value::Null, &[], &[flag.into()], &[]).unwrap();
            assert_eq!(values, expected, "{flag}");
            assert_eq!(kadenz_object::yaml::value(&parameter_text(&values)).unwrap(), expected);
        }
    }

    #[test]
    fn later_sources_win_and_mappings_merge() {
        let files = ["a: {x: 1, z: [1, 2]}\nb: 1", "", "\u{feff}a: {z: [3], gone: null}\r\n"];
        let files = files.map(|text| read(text).unwrap().values);
        let values = combine(json!({"a": {"w": 0}}), &files, &["b.c=2".into()], &["a.x=5".into()]);
        assert_eq!(
            values.unwrap(),
            json!({"a": {"w": 0, "x": "5", "z": [3], "gone": null}, "b": {"c": 2}})
        );
    }

    #[test]
    fn every_bad_flag_is_reported_without_its_value() {
        let flags = [
            "hunter2",
            "=hunter2",
            "a..b=hunter2",
            "a[x]=hunter2",
            "a[99999999]=hunter2",
            "a[0=hunter2",
            "a[0]b=hunter2",
        ];
        let error = combine(Value::Null, &[], &flags.map(String::from), &[]).unwrap_err();
        assert_eq!(error.problems().len(), flags.len());
        assert!(!format!("{:?}", read("- hunter2").err().unwrap()).contains("hunter2"));
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}
