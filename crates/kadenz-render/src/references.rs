//! What a template reads, found without rendering it.

use kadenz_object::Problem;
use serde_json::Value;

use crate::hbs::{self, Template};
pub use crate::reads::{OutputReference, References};
use crate::template;

/// What the template `file` reads. It fails if the template cannot be parsed.
pub fn of(file: &str, text: &str) -> Result<References, Problem> {
    let found = if template::is_handlebars(file) {
        Template::parse(text).map(|template| hbs::references(&template))
    } else {
        crate::go::references(file, text)
    };
    found.map_err(|problem| problem.in_file(file))
}

/// What the strings of a value of `operator.yaml` read, at any depth.
pub fn of_value(value: &Value) -> Result<References, Problem> {
    let inner: Vec<_> = match value {
        Value::String(text) if text.contains("{{") => {
            return Ok(hbs::references(&Template::parse_value(text)?));
        }
        Value::Array(items) => items.iter().collect(),
        Value::Object(entries) => entries.values().collect(),
        _ => Vec::new(),
    };
    let mut found = References::default();
    for value in inner {
        found.extend(of_value(value)?);
    }
    Ok(found)
}
