//! Writes nodes back with each number and boolean spelled as it was written, which a serializer
//! that starts from values cannot do.

use std::fmt::Write;

use serde_json::{Number, Value};

use super::{Key, Kind, Node, scalar, to_go_yaml};

/// YAML allows 1024 characters in a key that has no `? ` before it.
const SIMPLE_KEY_BYTES: usize = 1000;

/// `text` in double quotes, on one line. YAML and JSON both read it back unchanged.
pub fn quote(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len() + 2);
    quoted.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            c if needs_escape(c) => drop(write!(quoted, "\\u{:04x}", u32::from(c))),
            c => quoted.push(c),
        }
    }
    quoted + "\""
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | '\u{FFFE}' | '\u{FFFF}')
}

impl Node {
    /// Block YAML with sorted keys and a final newline. Every scalar stays on one line.
    pub fn to_yaml(&self) -> String {
        let mut out = String::new();
        block(self, 0, &mut out);
        out
    }

    /// JSON on one line, with sorted keys. Numbers keep their spelling where JSON allows it.
    pub fn to_json(&self) -> String {
        match &self.kind {
            Kind::Scalar { text, value: Value::String(_) } => quote(text),
            Kind::Scalar { text, value: Value::Number(_) } if text.parse::<Number>().is_ok() => {
                text.clone()
            }
            Kind::Scalar { value, .. } => value.to_string(),
            Kind::List(items) => {
                format!("[{}]", items.iter().map(Self::to_json).collect::<Vec<_>>().join(","))
            }
            Kind::Map(entries) => {
                let entries = sorted(entries)
                    .map(|(key, value)| format!("{}:{}", quote(&key.text), value.to_json()));
                format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
            }
        }
    }
}

fn sorted(entries: &[(Key, Node)]) -> impl Iterator<Item = &(Key, Node)> {
    let mut entries: Vec<_> = entries.iter().collect();
    entries.sort_by_key(|(key, _)| &key.text);
    entries.into_iter()
}

/// Writes `node` from the current place, indenting its later lines by `indent`.
fn block(node: &Node, indent: usize, out: &mut String) {
    let margin = |out: &mut String, width| {
        if out.ends_with('\n') {
            out.extend(std::iter::repeat_n(' ', width));
        }
    };
    match &node.kind {
        Kind::List(items) if !items.is_empty() => {
            for item in items {
                margin(out, indent);
                out.push_str("- ");
                block(item, indent + 2, out);
            }
        }
        Kind::Map(entries) if !entries.is_empty() => {
            for (key, value) in sorted(entries) {
                margin(out, indent);
                let name = string(&key.text);
                if name.len() > SIMPLE_KEY_BYTES {
                    out.extend(["? ", &name, "\n"]);
                    margin(out, indent);
                } else {
                    out.push_str(&name);
                }
                let (after, inner) = match &value.kind {
                    Kind::List(items) if !items.is_empty() => (":\n", indent),
                    Kind::Map(entries) if !entries.is_empty() => (":\n", indent + 2),
                    _ => (": ", indent),
                };
                out.push_str(after);
                block(value, inner, out);
            }
        }
        Kind::List(_) => out.push_str("[]\n"),
        Kind::Map(_) => out.push_str("{}\n"),
        Kind::Scalar { value: Value::Null, .. } => out.push_str("null\n"),
        Kind::Scalar { text, value: Value::String(_) } => out.extend([&string(text), "\n"]),
        Kind::Scalar { text, .. } => out.extend([text, "\n"]),
    }
}

/// Bare where go-yaml would leave it bare, and quoted otherwise.
fn string(text: &str) -> String {
    let bare = text != "<<"
        && !text.contains(needs_escape)
        && scalar::resolve(text).is_string()
        && to_go_yaml(&text.into()).strip_suffix('\n') == Some(text);
    if bare { text.to_owned() } else { quote(text) }
}
