//! Reads YAML against a [`Shape`] into JSON, and remembers the line of every part.
//!
//! All faults of a file are collected. Text keeps its written form, and null counts as absent.

use std::collections::HashMap;

use kadenz_object::leaves::child;
use kadenz_object::yaml::{Key, Kind, Node};
use kadenz_object::{Problem, yaml};
use kadenz_render::{params, references};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::shape::{Field, KADENZ_V1, KUDO_V1BETA1, OVERRIDES, Shape};
use crate::Place;
use crate::error::listed;

/// How much a file may get wrong.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Mode {
    /// As KUDO reads: keys match without case, and unknown or repeated ones are only warned of.
    #[default]
    Lenient,
    Strict,
}

impl Mode {
    /// The mode that a file's `apiVersion` asks for.
    pub(super) fn declared(file: &str, root: &Node) -> Result<Self, Problem> {
        match peek(root, "apiVersion") {
            Some((version, _)) if version == KADENZ_V1 => Ok(Self::Strict),
            Some((version, line)) if version != KUDO_V1BETA1 => {
                Err(Problem::new(format!("apiVersion {version:?} is not known"))
                    .in_file(file)
                    .at_line(line)
                    .hint(format!("write {KADENZ_V1} or {KUDO_V1BETA1}")))
            }
            _ => Ok(Self::Lenient),
        }
    }
}

/// The one document of a file.
pub(super) fn root(file: &str, bytes: &[u8]) -> Result<Node, Problem> {
    yaml::decode(bytes)
        .and_then(|text| yaml::document(&text))
        .map_err(|problem| problem.in_file(file))
}

/// The text and line of a top-level key, before the file is read in full.
pub(super) fn peek(root: &Node, name: &str) -> Option<(String, usize)> {
    let (key, value) =
        root.as_map()?.iter().rfind(|(key, _)| key.text.eq_ignore_ascii_case(name))?;
    let text = value.text().filter(|text| !value.is_null() && !text.is_empty())?;
    Some((text.to_owned(), key.line))
}

/// A file that has been read. Its parts are addressed by JSON pointer.
#[derive(Debug, Default)]
pub(super) struct Document {
    pub value: Value,
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    file: String,
    mode: Mode,
    lines: HashMap<String, usize>,
}

impl Document {
    pub(super) fn read(file: &str, root: &Node, shape: Shape, mode: Mode) -> Self {
        let mut document = Self { file: file.to_owned(), mode, ..Self::default() };
        document.value = document.convert(root, shape, "", "the file").unwrap_or_default();
        document
    }

    /// The part at `pointer`; the default if it is absent.
    pub(super) fn get<T: DeserializeOwned + Default>(&self, pointer: &str) -> Result<T, Problem> {
        let Some(value) = self.value.pointer(pointer).filter(|value| !value.is_null()) else {
            return Ok(T::default());
        };
        T::deserialize(value).map_err(|cause| self.place(pointer).problem(cause.to_string()))
    }

    pub(super) fn place(&self, pointer: &str) -> Place {
        Place { file: self.file.clone(), line: self.lines.get(pointer).copied() }
    }

    /// The keys of the mapping at `pointer`, each with its own pointer.
    pub(super) fn keys(&self, pointer: &str) -> Vec<(String, String)> {
        let keys =
            self.value.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(Map::keys);
        keys.map(|key| (key.clone(), child(pointer, key))).collect()
    }

    /// The names of the items of the list at `pointer`, each with its own pointer.
    pub(super) fn named(&self, pointer: &str) -> impl Iterator<Item = (String, String)> {
        let items = self.value.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
        items.enumerate().map(move |(index, item)| {
            (item["name"].as_str().unwrap_or_default().to_owned(), format!("{pointer}/{index}"))
        })
    }

    fn error(&mut self, problem: Problem) {
        self.errors.push(problem.in_file(&self.file));
    }

    /// A fault that KUDO lets pass.
    fn error_if_strict(&mut self, problem: Problem) {
        let list = if self.mode == Mode::Strict { &mut self.errors } else { &mut self.warnings };
        list.push(problem.in_file(&self.file));
    }

    /// `what` is what messages call the node.
    fn convert(&mut self, node: &Node, shape: Shape, pointer: &str, what: &str) -> Option<Value> {
        let converted = match shape {
            Shape::Record(fields) if node.is_null() => {
                Ok(self.record(node, &[], fields, pointer, what))
            }
            Shape::Removable(_) if node.is_null() => return Some(Value::Null),
            _ if node.is_null() => return None,
            Shape::Removable(inner) => return self.convert(node, *inner, pointer, what),
            Shape::Overrides => return self.convert(node, OVERRIDES, pointer, what),
            Shape::Text => node.text().map(Value::from).ok_or("text"),
            Shape::Written => Ok(params::text_of(node).into()),
            Shape::Passed => Ok(node.text().map_or_else(|| node.to_value(), Value::from)),
            Shape::Data => node.as_map().map(|_| node.to_value()).ok_or("a map"),
            Shape::Values => node.as_map().map(|_| self.values(node)).ok_or("a map"),
            Shape::Bool => {
                node.scalar().filter(|value| value.is_boolean()).cloned().ok_or("true or false")
            }
            Shape::Integer => {
                node.scalar().filter(|value| value.is_i64()).cloned().ok_or("an integer")
            }
            Shape::Duration => {
                let text = node.text().filter(|text| kadenz_api::parse_duration(text).is_some());
                text.map(Value::from).ok_or("a duration such as 90s or 5m")
            }
            Shape::Word(words) => {
                node.text().map(|text| self.word(node, text, words, what)).ok_or("text")
            }
            Shape::List(item) => {
                node.as_list().map(|items| self.list(items, *item, pointer, what)).ok_or("a list")
            }
            Shape::Map(item) => {
                node.as_map().map(|entries| self.map(entries, *item, pointer)).ok_or("a map")
            }
            Shape::Record(fields) => node
                .as_map()
                .map(|entries| self.record(node, entries, fields, pointer, what))
                .ok_or("a map"),
        };
        converted.map_err(|wanted| self.mismatch(node, shape, wanted, what)).ok()
    }

    /// A scalar has a type only if it would reach a template as it was written: not `1.10`, `0644` or `no`.
    fn values(&mut self, node: &Node) -> Value {
        match &node.kind {
            Kind::List(items) => items.iter().map(|item| self.values(item)).collect(),
            Kind::Map(entries) => {
                entries.iter().map(|(key, value)| (key.text.as_str(), self.values(value))).collect()
            }
            Kind::Scalar { value: value @ Value::String(text), .. } if text.contains("{{") => {
                if let Err(cause) = references::of_value(value) {
                    let message = format!(
                        "this string is read as Handlebars, and is none: {}",
                        cause.message
                    );
                    let mut hint =
                        "if the braces are meant for the chart, move the value to a file \
                                    under `valuesFiles`, which is never a template"
                            .to_owned();
                    hint.extend(cause.hint.map(|other| format!("; otherwise, {other}")));
                    self.error(node.problem(message).hint(hint));
                }
                value.clone()
            }
            Kind::Scalar { value: value @ (Value::Null | Value::String(_)), .. } => value.clone(),
            Kind::Scalar { text, value } if value.to_string().eq_ignore_ascii_case(text) => {
                value.clone()
            }
            Kind::Scalar { text, value } => {
                if value == false {
                    let message = format!(
                        "`{text}` reaches the chart as text, which a template takes for true"
                    );
                    let hint = format!("write false for the boolean, or \"{text}\" for the text");
                    self.warnings.push(node.problem(message).hint(hint).in_file(&self.file));
                }
                text.as_str().into()
            }
        }
    }

    fn mismatch(&mut self, node: &Node, shape: Shape, wanted: &str, what: &str) {
        let problem = node.problem(format!("{what} must be {wanted}, not {}", node.describe()));
        self.error(match shape {
            Shape::Text | Shape::Word(_) => {
                problem.hint("put quotes around text that starts with { or [, or holds \": \"")
            }
            Shape::List(_) => problem.hint("write [a, b], or start each item with \"- \""),
            Shape::Data | Shape::Values | Shape::Map(_) | Shape::Record(_) => {
                problem.hint("write `key: value` lines, indented alike")
            }
            _ => problem.hint(format!("write {wanted}, without quotes")),
        });
    }

    fn word(&mut self, node: &Node, text: &str, words: &[&str], what: &str) -> Value {
        if !words.contains(&text) && !text.is_empty() {
            let problem =
                node.problem(format!("{what} is {text:?}, which is not one of {}", listed(words)));
            self.error_if_strict(problem.suggesting(text, words.iter().copied()));
        }
        text.into()
    }

    fn list(&mut self, items: &[Node], shape: Shape, pointer: &str, what: &str) -> Value {
        let what = format!("an item of {what}");
        let mut list = Vec::new();
        for item in items {
            if item.is_null() {
                self.error_if_strict(
                    item.problem(format!("{what} is empty")).hint("remove it, or write \"\""),
                );
                continue;
            }
            let pointer = format!("{pointer}/{}", list.len());
            list.extend(self.convert(item, shape, &pointer, &what));
            self.lines.insert(pointer, item.line);
        }
        list.into()
    }

    fn map(&mut self, entries: &[(Key, Node)], shape: Shape, pointer: &str) -> Value {
        let mut map = Map::new();
        for (key, node) in entries {
            if node.is_null() && matches!(shape, Shape::Passed) {
                let problem = key.problem(format!("no value is given for {}", key.text));
                self.error(problem.hint("write \"\" for an empty value"));
            }
            self.entry(&mut map, &key.text, (key, node), shape, pointer);
        }
        map.into()
    }

    fn entry(
        &mut self,
        map: &mut Map<String, Value>,
        name: &str,
        (key, node): (&Key, &Node),
        shape: Shape,
        pointer: &str,
    ) {
        let pointer = child(pointer, name);
        if let Some(line) = self.lines.insert(pointer.clone(), key.line).or(key.repeats) {
            self.error_if_strict(
                key.problem(format!("`{name}` is also set on line {line}")).hint("remove one"),
            );
        }
        map.extend(
            self.convert(node, shape, &pointer, &format!("`{name}`"))
                .map(|value| (name.into(), value)),
        );
    }

    fn record(
        &mut self,
        node: &Node,
        entries: &[(Key, Node)],
        fields: &[Field],
        pointer: &str,
        what: &str,
    ) -> Value {
        let mut map = Map::new();
        let (faults_before, strict) = (self.errors.len(), self.mode == Mode::Strict);
        for (key, value) in entries {
            let fits = |field: &&Field| {
                field.name == key.text || !strict && field.name.eq_ignore_ascii_case(&key.text)
            };
            match fields.iter().find(fits) {
                Some(field) if field.added && !strict => self.error(
                    key.problem(format!("`{}` is not part of KUDO's format", field.name))
                        .hint(format!("add `apiVersion: {KADENZ_V1}` to operator.yaml")),
                ),
                Some(field) if value.is_null() && matches!(field.shape, Shape::Record(_)) => {}
                Some(field) => self.entry(&mut map, field.name, (key, value), field.shape, pointer),
                // Room for anchors, as in Compose files.
                None if key.text.starts_with("x-") => {}
                None => {
                    let names = fields
                        .iter()
                        .filter(|field| strict || !field.added)
                        .map(|field| field.name);
                    let problem = key.problem(format!("unknown key `{}`", key.text));
                    let known = format!(
                        "the keys here are {}",
                        names.clone().collect::<Vec<_>>().join(", ")
                    );
                    self.error_if_strict(problem.hint(known).suggesting(&key.text, names));
                }
            }
        }

        // A misspelt key or a wrong value has been reported, and explains what is missing.
        if self.errors.len() == faults_before {
            let is_absent = |field: &&Field| map.get(field.name).is_none_or(|value| value == "");
            for field in fields.iter().filter(|field| field.required).filter(is_absent) {
                let problem = node.problem(format!("{what} has no `{}`", field.name));
                self.error(problem.hint(format!("add it. {}", field.about)));
            }
        }
        map.into()
    }
}
