//! Builds nodes from the parser's events: anchors, merge keys, repeated keys and limits.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};
use serde_json::Value;

use super::{Key, Kind, Node, limits, scalar};
use crate::{Problem, size};

/// Every document of `text`. An empty document is a null.
pub fn documents(text: &str) -> Result<Vec<Node>, Problem> {
    // The parser takes a NUL for the end of its input, and would drop the rest in silence.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(Problem::new("invalid YAML: it holds a NUL character")
            .at_line(before.matches('\n').count() + 1)
            .hint("save the file as UTF-8 text"));
    }
    let options = granit_parser::options! {
        emit_comments: false,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
    };
    let mut loader = Loader::default();
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event.map_err(|error| invalid(&error, text))?;
        let (line, column) = (span.start.line(), span.start.col() + 1);
        loader.take(event, span.is_empty(), line, column).map_err(|problem| {
            if problem.line.is_some() { problem } else { problem.at(line, column) }
        })?;
    }
    Ok(loader.documents)
}

fn invalid(error: &ScanError, text: &str) -> Problem {
    let (line, column) = (error.marker().line(), error.marker().col() + 1);
    let written = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let hint = if written.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces, not tabs"
    } else {
        "check the indentation, and quote values that hold `: ` or start with a symbol"
    };
    Problem::new(format!("invalid YAML: {}", error.info())).at(line, column).hint(hint)
}

#[derive(Default)]
struct Loader {
    documents: Vec<Node>,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    nodes: usize,
    /// What the values so far would take as JSON, aliases aside.
    bytes: usize,
    copied_bytes: usize,
}

/// A list or a map whose end is still to come.
struct Open {
    node: Node,
    anchor: usize,
    /// In a map, the key that waits for its value.
    pending: Option<Pending>,
    positions: HashMap<String, Position>,
}

enum Pending {
    Key(Key),
    Merge,
}

struct Position {
    index: usize,
    merged: bool,
}

impl Loader {
    fn take(
        &mut self,
        event: Event,
        blank: bool,
        line: usize,
        column: usize,
    ) -> Result<(), Problem> {
        self.count(&event)?;
        let placed = |kind| Node { kind, line, column };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let text = if plain && blank { "" } else { &value };
                let merges = plain && tag.is_none() && text == "<<";
                self.add(placed(read_scalar(text, plain, tag.as_deref())?), anchor_id, merges)
            }
            Event::SequenceStart { anchor_id, .. } => {
                self.start(placed(Kind::List(Vec::new())), anchor_id)
            }
            Event::MappingStart { anchor_id, .. } => {
                self.start(placed(Kind::Map(Vec::new())), anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match self.open.pop() {
                Some(open) => self.add(open.node, open.anchor, false),
                None => Ok(()),
            },
            Event::Alias { anchor_id, .. } => {
                let target = self.anchors.get(&anchor_id).ok_or_else(|| {
                    Problem::new("invalid YAML: an alias stands inside its own anchor")
                })?;
                self.check_depth(target.depth())?;
                let copy = copy(target, &mut self.copied_bytes)?;
                self.add(placed(copy.kind), 0, false)
            }
            _ => Ok(()),
        }
    }

    fn count(&mut self, event: &Event) -> Result<(), Problem> {
        self.nodes += usize::from(event.is_node());
        self.bytes += match event {
            Event::Scalar { value, .. } => size::VALUE + value.len(),
            Event::SequenceStart { .. } => size::VALUE,
            Event::MappingStart { .. } => size::VALUE + size::MAP,
            _ => 0,
        };

        if self.nodes > limits::YAML_NODES {
            let limit = limits::YAML_NODES;
            return Err(Problem::new(format!("the YAML holds more than {limit} values"))
                .hint("split it into several files"));
        }
        size::check_text(self.bytes)
    }

    fn check_depth(&self, added: usize) -> Result<(), Problem> {
        let limit = limits::YAML_DEPTH;
        if self.open.len() + added > limit {
            return Err(Problem::new(format!("the YAML is nested more than {limit} levels deep")));
        }
        Ok(())
    }

    fn start(&mut self, node: Node, anchor: usize) -> Result<(), Problem> {
        self.check_depth(1)?;
        self.open.push(Open { node, anchor, pending: None, positions: HashMap::new() });
        Ok(())
    }

    fn add(&mut self, node: Node, anchor: usize, merges: bool) -> Result<(), Problem> {
        if anchor != 0 {
            self.anchors.insert(anchor, copy(&node, &mut self.copied_bytes)?);
        }
        let Some(open) = self.open.last_mut() else {
            self.documents.push(node);
            return Ok(());
        };
        match (&mut open.node.kind, open.pending.take()) {
            (Kind::List(items), _) => items.push(node),
            (_, None) if merges => open.pending = Some(Pending::Merge),
            (_, None) => open.pending = Some(Pending::Key(read_key(node)?)),
            (_, Some(Pending::Key(key))) => open.insert(key, node, false),
            (_, Some(Pending::Merge)) => open.merge(node)?,
        }
        Ok(())
    }
}

impl Open {
    fn insert(&mut self, mut key: Key, value: Node, merged: bool) {
        let Kind::Map(entries) = &mut self.node.kind else { return };
        let position = self
            .positions
            .entry(key.text.clone())
            .or_insert(Position { index: entries.len(), merged });
        match entries.get_mut(position.index) {
            Some(entry) => {
                if !merged && !position.merged {
                    key.repeats = Some(entry.0.line);
                }
                position.merged = merged;
                *entry = (key, value);
            }
            None => entries.push((key, value)),
        }
    }

    /// As in go-yaml v2, a merge replaces the keys above it. In a list of maps the first one wins.
    fn merge(&mut self, node: Node) -> Result<(), Problem> {
        let sources = match node.kind {
            Kind::List(items) => items,
            _ => vec![node],
        };
        for source in sources.into_iter().rev() {
            let Kind::Map(entries) = source.kind else {
                return Err(source.problem("invalid YAML: `<<` takes a map or a list of maps"));
            };
            entries.into_iter().for_each(|(key, value)| self.insert(key, value, true));
        }
        Ok(())
    }
}

fn copy(node: &Node, copied_bytes: &mut usize) -> Result<Node, Problem> {
    *copied_bytes += node.weight();
    if *copied_bytes > limits::YAML_ALIAS_BYTES {
        let limit = limits::YAML_ALIAS_BYTES >> 20;
        return Err(Problem::new(format!("the YAML's aliases expand to more than {limit} MiB"))
            .hint("use fewer aliases inside other anchors"));
    }
    Ok(node.clone())
}

fn read_key(node: Node) -> Result<Key, Problem> {
    let (line, column) = (node.line, node.column);
    match node.kind {
        Kind::Scalar { text, value } if !value.is_null() => {
            let read_as =
                (!value.is_string()).then(|| value.to_string()).filter(|as_| *as_ != text);
            Ok(Key { text, read_as, repeats: None, line, column })
        }
        _ => Err(node
            .problem(format!("invalid YAML: a key must be text, but here is {}", node.describe()))
            .hint("quote keys such as \"null\", and values that start with `{{`")),
    }
}

fn read_scalar(text: &str, plain: bool, tag: Option<&Tag>) -> Result<Kind, Problem> {
    let named = tag.and_then(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:"));
    let mismatch = |name| Problem::new(format!("invalid YAML: the value is not a valid !!{name}"));
    let value = match named.as_deref() {
        None if plain && tag.is_none() => scalar::resolve(text),
        Some(name @ ("null" | "bool" | "int" | "float")) => match (name, scalar::resolve(text)) {
            ("null", value @ Value::Null)
            | ("bool", value @ Value::Bool(_))
            | ("float", value @ Value::Number(_)) => value,
            ("int", Value::Number(number)) if !number.is_f64() => number.into(),
            _ => return Err(mismatch(name)),
        },
        Some("binary") => {
            let bytes = BASE64_STANDARD.decode(text.replace('\n', ""));
            let bytes = bytes.map_err(|_| mismatch("binary"))?;
            return Ok(Node::string(&String::from_utf8_lossy(&bytes)).kind);
        }
        _ => text.into(),
    };
    Ok(Kind::Scalar { text: text.to_owned(), value })
}
