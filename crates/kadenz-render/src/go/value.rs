//! Values as a Go template sees them: maps are shared and mutable, and strings may hold any bytes.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use crate::version::sprig::Version;

#[derive(Clone)]
pub enum Value {
    Nil,
    Bool(bool),
    Int(i64),
    /// What Sprig's arithmetic gives. Only reflection tells it from `Int`.
    Int64(i64),
    Float(f64),
    /// A whole number in a parameter. It is a float, as in KUDO, but never prints as `1e+06`.
    Whole(i64),
    Str(Rc<str>),
    /// A string that is not UTF-8, as `b64dec` may give.
    Bytes(Rc<[u8]>),
    List(Rc<List>),
    Map(Rc<Map>),
    Time(Rc<jiff::Zoned>),
    Version(Rc<Version>),
    Certificate(Rc<Certificate>),
}

pub struct List {
    pub items: Vec<Value>,
    pub kind: ListKind,
    /// How deeply lists nest in this one. It is bounded, because dropping a list recurses.
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ListKind {
    Any,
    Strings,
    Ints,
    /// Go's nil slice: empty, and `null` in JSON.
    Unset,
}

pub type Entries = BTreeMap<Rc<str>, Value>;

pub struct Map {
    pub entries: RefCell<Entries>,
    /// A `map[string]string`, where `index` gives `""` for an absent key.
    pub of_strings: bool,
}

/// A certificate and its private key, both as PEM.
#[derive(PartialEq)]
pub struct Certificate {
    pub cert: String,
    pub key: String,
}

impl Map {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }
}

impl Value {
    pub fn from_bytes(bytes: &[u8]) -> Self {
        str::from_utf8(bytes).map_or_else(|_| Self::Bytes(bytes.into()), Self::from)
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(n) | Self::Int64(n) => Some(*n),
            _ => None,
        }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Str(text) => Some(text.as_bytes()),
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn length(&self) -> Option<usize> {
        match self {
            Self::List(list) => Some(list.items.len()),
            Self::Map(map) => Some(map.entries.borrow().len()),
            other => other.as_bytes().map(<[u8]>::len),
        }
    }

    /// Whether `if` takes its first branch.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(n) | Self::Int64(n) | Self::Whole(n) => *n != 0,
            Self::Float(n) => *n != 0.0,
            other => other.length() != Some(0),
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Float(n) => Some(*n),
            Self::Whole(n) => Some(*n as f64),
            _ => None,
        }
    }

    /// Go's name for the type, as `%T` prints it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Nil => "<nil>",
            Self::List(list) => match list.kind {
                ListKind::Any | ListKind::Unset => "[]interface {}",
                ListKind::Strings => "[]string",
                ListKind::Ints => "[]int",
            },
            Self::Map(map) if map.of_strings => "map[string]string",
            Self::Map(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Version(_) => "*semver.Version",
            Self::Certificate(_) => "sprig.certificate",
            scalar => scalar.kind(),
        }
    }

    /// Go's `reflect.Kind`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "invalid",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Int64(_) => "int64",
            Self::Float(_) | Self::Whole(_) => "float64",
            Self::Str(_) | Self::Bytes(_) => "string",
            Self::List(_) => "slice",
            Self::Map(_) => "map",
            Self::Version(_) => "ptr",
            Self::Time(_) | Self::Certificate(_) => "struct",
        }
    }

    /// The type in words, for errors, which never quote a value because it may be secret.
    pub fn described(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Int64(_) => "an integer",
            Self::Float(_) | Self::Whole(_) => "a float",
            Self::Str(_) => "a string",
            Self::Bytes(_) => "a string that is not UTF-8",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
            Self::Time(_) => "a time",
            Self::Version(_) => "a version",
            Self::Certificate(_) => "a certificate",
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}
