//! Changing the case of letters and the way that words are joined.

use super::{Call, Function, Result, Value, fixed};

pub const FUNCTIONS: &[Function] = &[
    fixed("upper", 1, |c| each(c, |_, ch| Some(upper(ch)))),
    fixed("lower", 1, |c| each(c, |_, ch| Some(lower(ch)))),
    fixed("title", 1, |c| {
        let separates =
            |ch: char| ch.is_whitespace() || (ch.is_ascii() && !ch.is_alphanumeric() && ch != '_');
        each(c, |before, ch| Some(if separates(before) { upper(ch) } else { ch }))
    }),
    fixed("untitle", 1, |c| {
        each(c, |before, ch| Some(if before.is_whitespace() { lower(ch) } else { ch }))
    }),
    fixed("swapcase", 1, |c| {
        each(c, |_, ch| Some(if ch.is_uppercase() { lower(ch) } else { upper(ch) }))
    }),
    fixed("initials", 1, |c| {
        each(c, |before, ch| (before.is_whitespace() && !ch.is_whitespace()).then_some(ch))
    }),
    fixed("camelcase", 1, |c| Ok(camel_case(c.str(0)?).into())),
    fixed("snakecase", 1, |c| Ok(joined_by(c.str(0)?, '_').into())),
    fixed("kebabcase", 1, |c| Ok(joined_by(c.str(0)?, '-').into())),
];

/// Maps each character, given the one before it.
fn each(c: &Call, map: impl Fn(char, char) -> Option<char>) -> Result<Value> {
    let text = c.str(0)?;
    let pairs = std::iter::once(' ').chain(text.chars()).zip(text.chars());
    Ok(pairs.filter_map(|(before, ch)| map(before, ch)).collect::<String>().into())
}

/// Go maps one character to one, so `ß` stays.
fn upper(ch: char) -> char {
    let mut mapped = ch.to_uppercase();
    if mapped.len() == 1 { mapped.next().unwrap_or(ch) } else { ch }
}

fn lower(ch: char) -> char {
    ch.to_lowercase().next().unwrap_or(ch)
}

fn connects(ch: char) -> bool {
    ch == '-' || ch == '_' || ch.is_whitespace()
}

/// Drops the connector before each word but the first, and capitalises the word.
fn camel_case(text: &str) -> String {
    let words = text.trim_start_matches(connects);
    let mut out = text[..text.len() - words.len()].to_string();
    let mut before = None;
    for ch in words.chars() {
        let starts_word = !connects(ch) && before.is_none_or(connects);
        if starts_word && before.is_some() {
            out.pop();
        }
        out.push(if starts_word { upper(ch) } else { lower(ch) });
        before = Some(ch);
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Upper,
    Lower,
    Number,
    Connector,
    Punctuation,
    Other,
}

fn class(ch: char) -> Class {
    match ch {
        _ if connects(ch) => Class::Connector,
        _ if ch.is_uppercase() => Class::Upper,
        _ if ch.is_alphabetic() && ch < '\u{3400}' => Class::Lower,
        _ if ch.is_numeric() => Class::Number,
        _ if ch.is_ascii_punctuation() && !"$+<=>^`|~".contains(ch) => Class::Punctuation,
        _ => Class::Other,
    }
}

/// Takes the next word off `rest`: `HTTPServer2` is `HTTP`, `Server` and `2`.
fn next_word<'a>(rest: &mut &'a str) -> Option<(Class, &'a str)> {
    let kind = class(rest.chars().next()?);
    let run = |text: &str, kind| text.find(|ch| class(ch) != kind).unwrap_or(text.len());
    let mut end = run(rest, kind);
    if kind == Class::Upper && rest[end..].starts_with(|ch| class(ch) == Class::Lower) {
        end = match rest[..end].char_indices().next_back() {
            Some((last, _)) if last > 0 => last,
            _ => end + run(&rest[end..], Class::Lower),
        };
    }
    let (word, after) = rest.split_at(end);
    *rest = after;
    Some((kind, word))
}

/// A number stays with the word before it (`http2`), unless lower case follows it (`http_2xx`).
fn joined_by(mut text: &str, connector: char) -> String {
    let mut out = String::new();
    let mut before = Class::Connector;
    let mut in_number = false;
    while let Some((kind, word)) = next_word(&mut text) {
        let apart = match (before, kind) {
            (Class::Connector | Class::Punctuation, _)
            | (_, Class::Connector | Class::Punctuation) => false,
            (_, Class::Lower | Class::Number) if in_number => false,
            (_, Class::Number) => text.starts_with(|ch| class(ch) == Class::Lower),
            _ => true,
        };
        out.extend(apart.then_some(connector));
        out.extend(word.chars().map(|ch| if connects(ch) { connector } else { lower(ch) }));
        in_number = kind == Class::Number || (in_number && kind == Class::Lower);
        before = kind;
    }
    out
}
