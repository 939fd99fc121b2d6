//! Parameter values. A value is always text, exactly as it was written; lists and maps are YAML.

use std::collections::BTreeMap;

use kadenz_api::{Parameter, ParameterType, parse_bool};
use kadenz_object::yaml::{Kind, Node};
use kadenz_object::{Problem, suggest, yaml};

use crate::Param;

/// Checks a value against its parameter's type and `enum`. An empty value always passes.
///
/// The message names the parameter, and quotes the value unless the parameter is secret.
pub fn check(parameter: &Parameter, text: &str) -> Result<(), String> {
    check_value(parameter, text).map_err(|why| format!("parameter {} {why}", parameter.name))
}

/// As [`check`], with the message as the end of a sentence that starts with the parameter.
pub fn check_value(parameter: &Parameter, text: &str) -> Result<(), String> {
    if text.is_empty() {
        return Ok(());
    }
    let refuse = |wanted: &str| {
        let found = if parameter.secret { String::new() } else { format!(", not {}", shown(text)) };
        format!("must be {wanted}{found}")
    };

    let kind = parameter.kind();
    let value = typed(text, kind).map_err(|wanted| match yaml::document(text) {
        Err(cause) if is_structure(kind) && !parameter.secret => {
            format!("{} ({cause})", refuse(wanted))
        }
        _ => refuse(wanted),
    })?;

    let allowed = parameter.allowed.as_deref().unwrap_or_default();
    let same_structure = |entry: &str| {
        is_structure(kind)
            && typed(entry, kind).is_ok_and(|entry| entry.to_value() == value.to_value())
    };
    if allowed.is_empty() || allowed.iter().any(|entry| entry == text || same_structure(entry)) {
        return Ok(());
    }

    if parameter.secret {
        return Err(refuse("one of the values of its enum"));
    }
    let choices: Vec<_> = allowed.iter().map(|entry| shown(entry)).collect();
    let close = suggest(text, allowed.iter().map(String::as_str))
        .map(|close| format!("; did you mean {}?", shown(close)));
    Err(refuse(&format!("one of {}", choices.join(", "))) + &close.unwrap_or_default())
}

/// Reads a `-P` file or a rendered `parameterFile`: a map from names to values.
pub fn read_file(text: &str) -> Result<BTreeMap<String, String>, Problem> {
    read_node(&yaml::document(text)?)
}

/// As [`read_file`], once it is parsed.
pub fn read_node(document: &Node) -> Result<BTreeMap<String, String>, Problem> {
    if document.is_null() {
        return Ok(BTreeMap::new());
    }
    let entries = document.as_map().ok_or_else(|| {
        document
            .problem(format!("expected a map of parameters, found {}", document.describe()))
            .hint("write one `NAME: value` on each line")
    })?;
    let empty: Vec<_> = entries.iter().filter(|(_, value)| value.is_null()).collect();
    if let Some((first, _)) = empty.first() {
        let names: Vec<_> = empty.iter().map(|(key, _)| key.text.as_str()).collect();
        return Err(first
            .problem(format!("no value is given for {}", names.join(", ")))
            .hint("write \"\" for an empty value"));
    }
    Ok(entries.iter().map(|(key, value)| (key.text.clone(), text_of(value))).collect())
}

/// A scalar's written text; for a list or a map, YAML with sorted keys and a final newline.
pub fn text_of(node: &Node) -> String {
    node.text().map_or_else(|| node.to_yaml(), str::to_owned)
}

pub(crate) fn is_structure(kind: ParameterType) -> bool {
    matches!(kind, ParameterType::Array | ParameterType::Map)
}

/// The value with its declared type. The error never quotes it.
pub(crate) fn node_of(name: &str, param: &Param) -> Result<Node, Problem> {
    typed(&param.text, param.kind)
        .map_err(|wanted| Problem::new(format!("parameter {name} must be {wanted}")))
}

/// Reads `text` as `kind`, or says what it should have been. An empty value is null, unless it is
/// a string.
fn typed(text: &str, kind: ParameterType) -> Result<Node, &'static str> {
    let number = |fits: bool| Some(Node::plain(text)).filter(|node| fits && node.is_number());
    let structure = |fits: fn(&Kind) -> bool| {
        yaml::document(text).ok().filter(|node| node.is_null() || fits(&node.kind))
    };
    match kind {
        _ if text.is_empty() && kind != ParameterType::String => Ok(Node::plain("")),
        ParameterType::Integer => number(text.parse::<i64>().is_ok()).ok_or("an integer"),
        ParameterType::Number => number(text.parse::<f64>().is_ok()).ok_or("a number"),
        ParameterType::Boolean => {
            parse_bool(text).map(|flag| Node::plain(&flag.to_string())).ok_or("true or false")
        }
        ParameterType::Array => {
            structure(|kind| matches!(kind, Kind::List(_))).ok_or("a YAML list such as [a, b]")
        }
        ParameterType::Map => {
            structure(|kind| matches!(kind, Kind::Map(_))).ok_or("a YAML map such as {a: b}")
        }
        _ => Ok(Node::string(text)),
    }
}

fn shown(text: &str) -> String {
    const LONGEST: usize = 60;
    let start: String = text.chars().take(LONGEST).collect();
    let cut = if start.len() < text.len() { "…" } else { "" };
    format!("{start:?}{cut}")
}
