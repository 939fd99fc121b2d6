//! A YAML value that remembers how and where it was written.

use serde_json::Value;

use super::scalar;
use crate::{Problem, size};

/// A value, with aliases and merge keys expanded. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub kind: Kind,
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// `text` is what was written, without quotes or escapes; `value` is what Kubernetes reads.
    Scalar {
        text: String,
        value: Value,
    },
    List(Vec<Node>),
    /// In written order. Of a repeated key, only the last value is kept.
    Map(Vec<(Key, Node)>),
}

/// The key of a map entry.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// As written.
    pub text: String,
    /// What Kubernetes reads, where that differs: `true` for an unquoted `on`.
    pub read_as: Option<String>,
    /// The line of an earlier entry of the same map that had this key.
    pub repeats: Option<usize>,
    pub line: usize,
    pub column: usize,
}

impl Key {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), read_as: None, repeats: None, line: 1, column: 1 }
    }

    /// The key as Kubernetes reads it.
    pub fn name(&self) -> &str {
        self.read_as.as_deref().unwrap_or(&self.text)
    }

    /// A problem at this key's place.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.line, self.column)
    }
}

impl From<Kind> for Node {
    fn from(kind: Kind) -> Self {
        Self { kind, line: 1, column: 1 }
    }
}

impl From<&Value> for Node {
    fn from(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::string(text),
            Value::Array(items) => Kind::List(items.iter().map(Self::from).collect()).into(),
            Value::Object(map) => {
                Kind::Map(map.iter().map(|(key, value)| (Key::new(key), value.into())).collect())
                    .into()
            }
            _ => Kind::Scalar { text: value.to_string(), value: value.clone() }.into(),
        }
    }
}

impl Node {
    /// A string, whatever it looks like.
    pub fn string(text: &str) -> Self {
        Kind::Scalar { text: text.to_owned(), value: text.into() }.into()
    }

    /// What `text` means when it stands without quotes.
    pub fn plain(text: &str) -> Self {
        Kind::Scalar { text: text.to_owned(), value: scalar::resolve(text) }.into()
    }

    /// A scalar's written text.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// A scalar's meaning.
    pub fn scalar(&self) -> Option<&Value> {
        match &self.kind {
            Kind::Scalar { value, .. } => Some(value),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.scalar().is_some_and(Value::is_null)
    }

    pub fn is_number(&self) -> bool {
        self.scalar().is_some_and(Value::is_number)
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&[(Key, Node)]> {
        match &self.kind {
            Kind::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The value of the map entry whose key is written `key`.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.as_map()?.iter().find(|(found, _)| found.text == key).map(|(_, value)| value)
    }

    /// The JSON that Kubernetes would read.
    pub fn to_value(&self) -> Value {
        match &self.kind {
            Kind::Scalar { value, .. } => value.clone(),
            Kind::List(items) => items.iter().map(Self::to_value).collect(),
            Kind::Map(entries) => {
                entries.iter().map(|(key, value)| (key.name(), value.to_value())).collect()
            }
        }
    }

    /// Its type for a message, such as `a list`.
    pub fn describe(&self) -> &'static str {
        match &self.kind {
            Kind::Scalar { value: Value::Null, .. } => "nothing",
            Kind::Scalar { value: Value::Bool(_), .. } => "a boolean",
            Kind::Scalar { value: Value::Number(_), .. } => "a number",
            Kind::Scalar { .. } => "text",
            Kind::List(_) => "a list",
            Kind::Map(_) => "a map",
        }
    }

    /// A problem at this node's place.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.line, self.column)
    }

    /// Roughly the bytes of memory that it takes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + match &self.kind {
                Kind::Scalar { text, .. } => 2 * text.len(),
                Kind::List(items) => items.iter().map(Self::weight).sum(),
                Kind::Map(entries) => {
                    let entry = |(key, value): &(Key, Self)| {
                        size_of::<Key>() + key.text.len() + value.weight()
                    };
                    size::MAP + entries.iter().map(entry).sum::<usize>()
                }
            }
    }

    /// The number of lists and maps around its deepest value.
    pub fn depth(&self) -> usize {
        match &self.kind {
            Kind::Scalar { .. } => 0,
            Kind::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Kind::Map(entries) => 1 + entries.iter().map(|(_, v)| v.depth()).max().unwrap_or(0),
        }
    }
}
