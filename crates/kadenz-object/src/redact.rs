//! Keeps secret data out of messages.
//!
//! A [`Redactor`] removes the values that it was told of, in the forms in which programs quote
//! them. [`strip_values`] needs no such knowledge, and removes whatever may be a value.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use kadenz_api::ObjectId;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::group_kind;
use crate::leaves::{self, Pointers, SecretLeaves};
use crate::yaml;
use crate::yaml::{Kind, Node};

/// What stands in place of a secret value.
pub const HIDDEN: &str = "[redacted]";
/// Hiding shorter pieces would garble every message, and show what they are.
const SHORTEST: usize = 4;
/// A piece of this length is in no word by chance.
const LONG: usize = 8;
/// What Go's `urlquery` escapes.
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// The secret values known so far.
#[derive(Clone, Default)]
pub struct Redactor {
    pieces: BTreeSet<String>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl<S: AsRef<str>> FromIterator<S> for Redactor {
    fn from_iter<I: IntoIterator<Item = S>>(secrets: I) -> Self {
        let mut redactor = Self::default();
        secrets.into_iter().for_each(|secret| redactor.add(secret.as_ref()));
        redactor
    }
}

impl Redactor {
    /// Hides the value, each of its lines, and its scalars if it is a YAML list or map.
    pub fn add(&mut self, secret: &str) {
        self.add_forms(secret);
        for line in secret.lines() {
            self.add_forms(line.trim());
        }
        if secret.contains([':', '-', '[', '"', '\'']) {
            for document in yaml::documents(secret).unwrap_or_default() {
                self.add_leaves(&document);
            }
        }
    }

    /// Hides a parameter: only these `leaves` of it, if they are known.
    pub fn add_parameter(&mut self, text: &str, leaves: Option<&Pointers>) {
        let Some((leaves, value)) = leaves.and_then(|it| Some((it, yaml::value(text).ok()?)))
        else {
            return self.add(text);
        };
        let secret = leaves.iter().filter_map(|at| value.pointer(at)).filter(|it| !it.is_boolean());
        secret.for_each(|leaf| self.add(&leaves::text(leaf)));
    }

    /// Hides the entries of a values Secret.
    pub fn add_parameters(&mut self, entries: &BTreeMap<String, String>) {
        let listed = SecretLeaves::among(entries);
        for (name, text) in entries.iter().filter(|(name, _)| *name != SecretLeaves::KEY) {
            self.add_parameter(text, listed.0.get(name));
        }
    }

    /// Hides the values of a Secret. Other kinds hold none.
    pub fn add_object(&mut self, object: &Value) {
        if group_kind(object) != ("", "Secret") {
            return;
        }
        if let Some(data) =
            object["data"].as_object().filter(|it| it.contains_key(SecretLeaves::KEY))
        {
            let entry = |(name, value): (&String, &Value)| {
                let bytes = BASE64_STANDARD.decode(value.as_str()?).ok()?;
                Some((name.clone(), String::from_utf8(bytes).ok()?))
            };
            return self.add_parameters(&data.iter().filter_map(entry).collect());
        }

        for field in ["data", "stringData"] {
            for value in object[field].as_object().into_iter().flat_map(|map| map.values()) {
                let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                match BASE64_STANDARD.decode(written.replace(['\r', '\n'], "")) {
                    Ok(bytes) if field == "data" => {
                        self.add_forms(&written);
                        if let Ok(text) = str::from_utf8(&bytes) {
                            self.add(text);
                        }
                    }
                    _ if value.is_null() => {}
                    _ => self.add(&written),
                }
            }
        }
    }

    /// Stops hiding what these objects show anyway, outside of the data of Secrets.
    pub fn spare_what_is_shown_by(&mut self, objects: &[Value]) {
        let shown = objects.iter().map(|it| match group_kind(it) {
            ("", "Secret") => it["metadata"].to_string(),
            _ => it.to_string(),
        });
        let shown: String = shown.collect();
        self.pieces.retain(|piece| !shown.contains(piece.as_str()));
    }

    pub fn redact(&self, message: &str) -> String {
        self.replace(message, HIDDEN, &|_, _| true)
    }

    /// For values of which only some may be secret. A short one is hidden only where it stands as
    /// a word, since it would otherwise garble the message.
    pub fn redact_words(&self, message: &str) -> String {
        self.replace_words(message, "***")
    }

    /// As [`redact`](Self::redact), but it leaves a short value where that is part of a longer word.
    pub fn redact_whole(&self, message: &str) -> String {
        self.replace_words(message, HIDDEN)
    }

    fn replace_words(&self, message: &str, mark: &str) -> String {
        self.replace(message, mark, &|start, end| {
            let before = message.get(..start).unwrap_or_default();
            let after = message.get(end..).unwrap_or_default();
            let in_word =
                before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
            end - start >= LONG || !in_word
        })
    }

    /// `counts` is asked of the start and the end of each match.
    fn replace(&self, message: &str, mark: &str, counts: &dyn Fn(usize, usize) -> bool) -> String {
        // All matches are found first, so that hiding one secret cannot split an overlapping one.
        let mut spans: Vec<_> = self
            .pieces
            .iter()
            .filter(|piece| piece.len() <= message.len())
            .flat_map(|piece| matches(message, piece))
            .filter(|(start, end)| counts(*start, *end))
            .collect();
        spans.sort_unstable();

        let (mut shown, mut done) = (String::new(), 0);
        for (start, end) in spans {
            if start > done || done == 0 {
                shown.push_str(message.get(done..start).unwrap_or_default());
                shown.push_str(mark);
            }
            done = done.max(end);
        }
        shown + message.get(done..).unwrap_or_default()
    }

    fn add_leaves(&mut self, node: &Node) {
        match &node.kind {
            Kind::Scalar { value: Value::Bool(_) | Value::Null, .. } => {}
            Kind::Scalar { text, value } => {
                self.add_forms(text);
                text.lines().for_each(|line| self.add_forms(line.trim()));
                if value.is_number() {
                    self.add_forms(&value.to_string());
                }
            }
            Kind::List(list) => list.iter().for_each(|item| self.add_leaves(item)),
            Kind::Map(map) => map.iter().for_each(|(_, value)| self.add_leaves(value)),
        }
    }

    fn add_forms(&mut self, piece: &str) {
        if piece.trim().chars().count() < SHORTEST {
            return;
        }
        let json = Value::from(piece).to_string();
        let json = json.strip_prefix('"').and_then(|json| json.strip_suffix('"')).unwrap_or(piece);
        let escaped = utf8_percent_encode(piece, IN_QUERY).to_string();
        // Unquoted, such a value is an alias or a tag to YAML, whose errors then quote the rest.
        let name = Some(piece.trim_start_matches(['*', '!'])).filter(|it| it.len() >= SHORTEST);
        self.pieces.extend(name.map(String::from));
        self.pieces.extend([
            escaped.replace("%20", "+"),
            escaped,
            piece.to_owned(),
            BASE64_STANDARD.encode(piece),
            BASE64_STANDARD_NO_PAD.encode(piece),
            json.to_owned(),
            json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026"),
            json.replace('\\', "\\\\").replace('"', "\\\""),
            piece.replace('\'', "''"),
            go_quoted(piece),
            // As Helm's check of a values schema quotes it.
            go_quoted(piece).replace("\\\"", "\"").replace('\'', "\\'"),
        ]);
    }
}

/// The start and the end of each place where `piece` stands, also with its spaces folded into new
/// lines, as YAML writes long texts.
fn matches<'a>(message: &'a str, piece: &'a str) -> impl Iterator<Item = (usize, usize)> + 'a {
    let exact = message.match_indices(piece).map(|(start, found)| (start, start + found.len()));

    let mut words = piece.split_whitespace();
    let first = words.next().filter(|_| piece.contains(' ') && message.contains('\n'));
    let starts = first.into_iter().flat_map(|first| message.match_indices(first));
    let folded = starts.filter_map(move |(start, first)| {
        let rest = words.clone().try_fold(message.get(start + first.len()..)?, |rest, word| {
            rest.strip_prefix(char::is_whitespace)?.trim_start().strip_prefix(word)
        })?;
        Some((start, message.len() - rest.len()))
    });
    exact.chain(folded)
}

/// For a value that cannot be declared secret, as in a chart or a KUDO package: its name has to tell.
pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-', '.'], "");
    let endings = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "credentials",
        "apikey",
        "accesskey",
        "secretkey",
        "privatekey",
    ];
    endings.iter().any(|ending| name.ends_with(ending))
}

/// As Go's `%q` writes it, without the outer quotes.
fn go_quoted(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            '\x07' => quoted += "\\a",
            '\x08' => quoted += "\\b",
            '\x0b' => quoted += "\\v",
            '\x0c' => quoted += "\\f",
            c if c.is_ascii_control() => quoted += &format!("\\x{:02x}", u32::from(c)),
            c if c.is_control() || (c.is_whitespace() && c != ' ') => {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            c => quoted.push(c),
        }
    }
    quoted
}

/// After these comes free text, or a dump, with no reliable end.
const OPEN_ENDED: [&str; 7] = [
    "denied the request: ",
    "denied request: ",
    ", got ",
    "error found in #",
    "unrecognized type: ",
    "duplicate entries for key ",
    "unable to parse ",
];
/// After these comes one value.
const BEFORE_VALUE: [&str; 3] = [" value: ", "Not found: ", "cannot unmarshal number "];
/// After these, a quoted word is the name of something.
const BEFORE_NAME: [&str; 10] = [
    "Secret ",
    "secrets ",
    "namespace ",
    "namespaces ",
    "webhook ",
    "User ",
    "resource ",
    "group ",
    "unknown field ",
    "version ",
];

/// What may be shown of an API server's message about this object.
pub fn about(id: &ObjectId, message: &str) -> String {
    if id.is("", "Secret") { strip_values(message) } else { message.into() }
}

/// An API server's message about a Secret, with its field paths and causes but nothing that could
/// be data.
pub fn strip_values(message: &str) -> String {
    let (mut shown, mut rest) = (String::new(), message);
    while let Some(next) = rest.chars().next() {
        if OPEN_ENDED.iter().any(|lead| shown.ends_with(lead)) {
            return shown + HIDDEN;
        }
        let in_word = shown.ends_with(|c: char| c.is_alphanumeric());
        let opens = matches!(next, '"' | '`' | '{') || (next == '\'' && !in_word);
        let is_value = BEFORE_VALUE.iter().any(|lead| shown.ends_with(lead))
            && !shown.ends_with("Required value: ")
            && !rest.starts_with("into ");
        if !opens && !is_value {
            shown.push(next);
            rest = rest.get(next.len_utf8()..).unwrap_or_default();
            continue;
        }
        let after = skip_value(rest);
        let skipped = rest.strip_suffix(after).unwrap_or_default();
        let is_name = next == '"' && BEFORE_NAME.iter().any(|lead| shown.ends_with(lead));
        shown.push_str(if is_name { skipped } else { HIDDEN });
        rest = after;
    }
    shown
}

/// What follows the value at the start of `text`: a quoted string, a word, or a dump in brackets
/// such as `core.PodSpec{…}`. Nothing follows one that never closes.
pub(super) fn skip_value(text: &str) -> &str {
    let (mut depth, mut quote, mut escaped) = (0usize, None, false);
    for (at, c) in text.char_indices() {
        let from = |offset: usize| text.get(at + offset..).unwrap_or_default();
        match (quote, c) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) if c == open && depth == 0 => return from(1),
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '"') => quote = Some(c),
            (None, '\'' | '`') if depth == 0 => quote = Some(c),
            (None, '{' | '[' | '(') => depth += 1,
            (None, '}' | ']' | ')') if depth > 0 => depth -= 1,
            // Go writes the type `interface {}` with a space.
            (None, ' ') if from(1).starts_with('{') => {}
            (None, ':' | ',' | ' ' | '\n' | ']' | ')') if depth == 0 && at > 0 => return from(0),
            (None, _) => {}
        }
    }
    ""
}
