//! Trimming, cutting, quoting and splitting text. Positions count bytes, as in Go.

use kadenz_object::Problem;

use super::{Call, Function, Result, Value, fixed, printf, variadic};

pub const FUNCTIONS: &[Function] = &[
    fixed("hello", 0, |_| Ok("Hello!".into())),
    fixed("toString", 1, |c| match c.value(0) {
        text @ (Value::Str(_) | Value::Bytes(_)) => Ok(text.clone()),
        other => Ok(c.show(other)?.into()),
    }),
    fixed("trim", 1, |c| Ok(c.str(0)?.trim().into())),
    fixed("trimAll", 2, trim_all),
    fixed("trimall", 2, trim_all),
    fixed("trimPrefix", 2, |c| Ok(c.str(1)?.strip_prefix(c.str(0)?).unwrap_or(c.str(1)?).into())),
    fixed("trimSuffix", 2, |c| Ok(c.str(1)?.strip_suffix(c.str(0)?).unwrap_or(c.str(1)?).into())),
    fixed("nospace", 1, |c| Ok(c.str(0)?.replace(char::is_whitespace, "").into())),
    fixed("contains", 2, |c| Ok(c.str(1)?.contains(c.str(0)?).into())),
    fixed("hasPrefix", 2, |c| Ok(c.bytes(1)?.starts_with(c.bytes(0)?).into())),
    fixed("hasSuffix", 2, |c| Ok(c.bytes(1)?.ends_with(c.bytes(0)?).into())),
    fixed("trunc", 2, |c| {
        let text = c.bytes(1)?;
        Ok(Value::from_bytes(text.get(..c.count(0)?).unwrap_or(text)))
    }),
    fixed("substr", 3, substring),
    fixed("abbrev", 2, |c| abbreviated(c.bytes(1)?, 0, c.int(0)?)),
    fixed("abbrevboth", 3, |c| abbreviated(c.bytes(2)?, c.int(0)?, c.int(1)?)),
    fixed("repeat", 2, |c| {
        let (count, text) = (c.count(0)?, c.str(1)?);
        c.run.fits(text.len().saturating_mul(count))?;
        Ok(text.repeat(count).into())
    }),
    fixed("replace", 3, |c| Ok(replace(c, c.str(2)?, c.str(0)?, c.str(1)?)?.into())),
    fixed("indent", 2, |c| Ok(indent(c)?.into())),
    fixed("nindent", 2, |c| Ok(format!("\n{}", indent(c)?).into())),
    fixed("wrap", 2, |c| wrap(c, c.bytes(1)?, "\n", false)),
    fixed("wrapWith", 3, |c| wrap(c, c.bytes(2)?, c.str(1)?, true)),
    fixed("plural", 3, |c| Ok(c.str(usize::from(c.int(2)? != 1))?.into())),
    variadic("cat", 0, |c| words(c, |arg| c.show(arg))),
    variadic("squote", 0, |c| words(c, |arg| Ok(format!("'{}'", c.show(arg)?)))),
    variadic("quote", 0, |c| {
        words(c, |arg| match arg.as_bytes() {
            Some(bytes) => Ok(printf::quoted(bytes, '"', false)),
            None => Ok(printf::quoted(c.show(arg)?.as_bytes(), '"', false)),
        })
    }),
    fixed("splitList", 2, |c| c.run.strings(split(c.str(1)?, c.str(0)?, usize::MAX))),
    fixed("split", 2, |c| numbered(c, c.str(1)?, usize::MAX)),
    fixed("splitn", 3, |c| numbered(c, c.str(2)?, c.int(1)?.try_into().unwrap_or(usize::MAX))),
];

fn trim_all(c: &Call) -> Result<Value> {
    let unwanted: std::collections::BTreeSet<char> = c.str(0)?.chars().collect();
    Ok(c.str(1)?.trim_matches(|ch| unwanted.contains(&ch)).into())
}

fn words(c: &Call, word: impl Fn(&Value) -> Result<String>) -> Result<Value> {
    c.join(c.args.iter().filter(|arg| !arg.is_nil()).map(word), " ")
}

fn substring(c: &Call) -> Result<Value> {
    let text = c.bytes(2)?;
    let end = usize::try_from(c.int(1)?).unwrap_or(usize::MAX);
    let part = match usize::try_from(c.int(0)?) {
        Ok(start) => text.get(start..end.min(text.len())),
        Err(_) => text.get(..end),
    };
    part.map(Value::from_bytes)
        .ok_or_else(|| Problem::new(format!("bounds out of range: the length is {}", text.len())))
}

/// At most `width` bytes that include the one at `offset`, with dots for what is left out.
fn abbreviated(text: &[u8], offset: i64, width: i64) -> Result<Value> {
    if width < 4 || (offset > 0 && width < 7) || text.len() as i64 <= width {
        return Ok(Value::from_bytes(text));
    }
    let kept = width as usize - 3;
    let last = text.len() - kept;
    let parts: &[&[u8]] = match (offset.max(0) as usize).min(last) {
        0..=4 => &[&text[..kept], b"..."],
        offset if offset < last => &[b"...", &text[offset..offset + kept - 3], b"..."],
        _ => &[b"...", &text[last..]],
    };
    Ok(Value::from_bytes(&parts.concat()))
}

fn replace(c: &Call, text: &str, old: &str, new: &str) -> Result<String> {
    c.run.fits(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new))
}

fn indent(c: &Call) -> Result<String> {
    c.run.fits(c.count(0)?)?;
    let margin = " ".repeat(c.count(0)?);
    Ok(format!("{margin}{}", replace(c, c.str(1)?, "\n", &format!("\n{margin}"))?))
}

fn wrap(c: &Call, mut text: &[u8], line_end: &str, break_words: bool) -> Result<Value> {
    let width = c.int(0)?.max(1) as usize;
    let line_end = if line_end.is_empty() { "\n" } else { line_end };
    let is_space = |byte: &u8| *byte == b' ';
    let mut out = Vec::new();

    while text.len() > width {
        if let Some(rest) = text.strip_prefix(b" ") {
            text = rest;
            continue;
        }
        let (end, next) = match text[..=width].iter().rposition(is_space) {
            Some(space) => (space, space + 1),
            None if break_words => (width, width),
            None => match text.iter().position(is_space) {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        out.extend_from_slice(&text[..end]);
        out.extend_from_slice(line_end.as_bytes());
        c.run.fits(out.len())?;
        text = &text[next..];
    }

    out.extend_from_slice(text);
    Ok(Value::from_bytes(&out))
}

/// At most `most` parts. An empty separator splits into characters.
fn split<'a>(text: &'a str, at: &'a str, most: usize) -> impl Iterator<Item = &'a str> {
    let around = usize::from(at.is_empty());
    let parts = text.splitn(most.saturating_add(around), at);
    parts.filter(move |part| around == 0 || !part.is_empty())
}

fn numbered(c: &Call, text: &str, most: usize) -> Result<Value> {
    let map = c.run.new_map(true)?;
    for (i, part) in split(text, c.str(0)?, most).take(most).enumerate() {
        c.run.insert(&map, format!("_{i}").into(), part.into())?;
    }
    Ok(Value::Map(map))
}
