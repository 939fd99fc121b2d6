//! Paths to a field, such as `.spec.ports[0].port` and `.data["tls.crt"]`.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(r#"path `{path}` {syntax}; write it like .spec.ports[0].port or .data["tls.crt"]"#)]
pub struct PathError {
    pub path: String,
    pub syntax: SyntaxError,
}

/// How a path is malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    #[error("has an unclosed quote or bracket")]
    UnclosedQuote,
    #[error("has an unclosed bracket")]
    UnclosedBracket,
    #[error("has an index that is not a number")]
    Index,
    #[error("lacks a dot after `]`")]
    MissingDot,
    #[error("has a field name that is empty or needs quotes")]
    FieldName,
}

/// The value at `path`; `None` if it is absent or null. A malformed path is an error whatever the
/// value, so reading from `Value::Null` checks a path. The leading dot is optional.
pub fn get<'a>(value: &'a Value, path: &str) -> Result<Option<&'a Value>, PathError> {
    let fault = |syntax| PathError { path: path.into(), syntax };
    let dotted = if path.starts_with(['.', '[']) { path.to_owned() } else { format!(".{path}") };
    let (mut rest, mut found) = (dotted.as_str(), value);
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[').or_else(|| rest.strip_prefix(".[")) {
            if let Some(quote) = inside.chars().next().filter(|c| matches!(c, '"' | '\'')) {
                let (key, after) = inside
                    .strip_prefix(quote)
                    .and_then(|inside| inside.split_once(&format!("{quote}]")))
                    .ok_or_else(|| fault(SyntaxError::UnclosedQuote))?;
                (found, rest) = (&found[key], after);
            } else {
                let (index, after) =
                    inside.split_once(']').ok_or_else(|| fault(SyntaxError::UnclosedBracket))?;
                let index: usize = index.parse().map_err(|_| fault(SyntaxError::Index))?;
                (found, rest) = (&found[index], after);
            }
        } else {
            let name = rest.strip_prefix('.').ok_or_else(|| fault(SyntaxError::MissingDot))?;
            let end = name.find(['.', '[']).unwrap_or(name.len());
            let (field, after) = name.split_at_checked(end).unwrap_or((name, ""));
            if !is_plain(field) {
                return Err(fault(SyntaxError::FieldName));
            }
            (found, rest) = (&found[field], after);
        }
    }
    Ok(Some(found).filter(|found| !found.is_null()))
}

/// The path of a field of the map at `parent`.
pub(super) fn join(parent: &str, field: &str) -> String {
    match (parent, is_plain(field)) {
        ("", true) => field.into(),
        (_, true) => format!("{parent}.{field}"),
        (_, false) => format!("{parent}[{field:?}]"),
    }
}

fn is_plain(field: &str) -> bool {
    !field.is_empty() && field.chars().all(|c| c.is_alphanumeric() || "_-$/".contains(c))
}
