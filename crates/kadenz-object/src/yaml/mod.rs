//! YAML as Kubernetes reads it (go-yaml v2, so YAML 1.1), keeping each scalar's text and place.
//!
//! Problems carry a line but no file, and never quote a value.

mod decode;
mod go_style;
pub mod limits;
mod load;
mod node;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

use serde::Serialize;
use serde_json::Value;

pub use self::decode::decode;
pub use self::go_style::{bounded as to_go_yaml_within, to_go_yaml};
pub use self::load::documents;
pub use self::node::{Key, Kind, Node};
pub use self::write::quote;
use crate::{Problem, size};

/// The one document of `text`; null if there is none. Empty documents do not count.
pub fn document(text: &str) -> Result<Node, Problem> {
    let mut found = documents(text)?.into_iter().filter(|node| !node.is_null());
    match (found.next(), found.next()) {
        (first, None) => Ok(first.unwrap_or_else(|| Node::plain(""))),
        (_, Some(second)) => Err(second
            .problem("expected one YAML document, but a second one starts here")
            .hint("remove the `---` above it")),
    }
}

/// The one document of `text`, as JSON.
pub fn value(text: &str) -> Result<Value, Problem> {
    Ok(document(text)?.to_value())
}

/// The objects of a manifest, each with its first line. Empty documents are skipped, and a `List`
/// gives its items.
pub fn objects(text: &str) -> Result<Vec<(usize, Value)>, Problem> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    for (lines_before, part) in parts(text) {
        let moved = |problem: Problem| Problem {
            line: problem.line.map(|line| line + lines_before),
            ..problem
        };
        let known = found.len();
        for document in documents(part).map_err(moved)? {
            flatten(&document, lines_before, &mut found).map_err(moved)?;
        }

        for (line, object) in found.iter().skip(known) {
            size::check_object(object).map_err(|problem| problem.at_line(*line))?;
            bytes += size::of(object);
            size::check_text(bytes).map_err(|problem| problem.at_line(*line))?;
        }
    }
    Ok(found)
}

/// Cuts `text` at the lines that start with `---` and that YAML does not take for a separator, such
/// as `-----` or `---kind: Pod`. Each part comes with the number of lines before it.
fn parts(text: &str) -> Vec<(usize, &str)> {
    let (mut parts, mut start, mut lines_before, mut offset) = (Vec::new(), 0, 0, 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let rest = line.strip_prefix("---");
        if rest.is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace())) {
            parts.push((lines_before, text.get(start..offset).unwrap_or_default()));
            start = offset + line.len() - line.trim_start_matches('-').len();
            lines_before = index;
        }
        offset += line.len();
    }
    parts.push((lines_before, text.get(start..).unwrap_or_default()));
    parts
}

fn flatten(node: &Node, shift: usize, found: &mut Vec<(usize, Value)>) -> Result<(), Problem> {
    if node.is_null() {
        return Ok(());
    }
    if node.as_map().is_none() {
        return Err(node
            .problem(format!("expected a Kubernetes object, found {}", node.describe()))
            .hint("each document must be a map with apiVersion, kind and metadata"));
    }
    let kind = node.get("kind").and_then(Node::text).unwrap_or_default();
    let items = node.get("items");
    match items.and_then(Node::as_list) {
        Some(items) if kind.ends_with("List") => {
            items.iter().try_for_each(|item| flatten(item, shift, found))?;
        }
        None if kind == "List" && items.is_none_or(Node::is_null) => {}
        _ => found.push((node.line + shift, node.to_value())),
    }
    Ok(())
}

/// Writes one document. Strings that YAML 1.1 would read as another type are quoted.
pub fn to_string(value: &(impl Serialize + ?Sized)) -> Result<String, Problem> {
    let mut options = serde_saphyr::SerializerOptions::default();
    options.folded_wrap_chars = usize::MAX / 2;
    serde_saphyr::to_string_with_options(&value, options)
        .map_err(|error| Problem::new(format!("cannot write YAML: {error}")))
}
