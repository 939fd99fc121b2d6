//! Regular expressions in Go's syntax.

use kadenz_object::Problem;
use regex::{Captures, Regex, RegexBuilder};

use super::{Call, Function, Result, Value, fixed};
use crate::go::value::ListKind;

/// Sizes that a compiled pattern may have, with the cost of a searched byte at each.
const SIZES: [(usize, usize); 3] = [(8 << 10, 4), (128 << 10, 64), (2 << 20, 1024)];
const PATTERN_BYTES: usize = 16 << 10;

pub const FUNCTIONS: &[Function] = &[
    fixed("regexMatch", 2, |c| {
        let text = c.str(1)?;
        // Sprig takes a pattern that is not valid for one that does not match.
        Ok(compile(c)?.is_ok_and(|regex| regex.is_match(text)).into())
    }),
    fixed("regexFind", 2, |c| Ok(compile(c)??.find(c.str(1)?).map_or("", |m| m.as_str()).into())),
    fixed("regexFindAll", 3, |c| {
        let found = matches(c, most(c)?)?;
        if found.is_empty() {
            return c.run.list_of(ListKind::Unset, []);
        }
        c.run.strings(found.iter().map(regex::Match::as_str))
    }),
    fixed("regexSplit", 3, split),
    fixed("regexReplaceAll", 3, |c| replace(c, false)),
    fixed("regexReplaceAllLiteral", 3, |c| replace(c, true)),
];

/// The outer error is a limit, the inner one a fault in the pattern.
fn compile(c: &Call) -> Result<Result<Regex>> {
    let too_large = || Problem::new("the regular expression is too large");
    if c.str(0)?.len() > PATTERN_BYTES {
        return Err(too_large());
    }
    let pattern = translate(c.str(0)?);
    for (size, cost) in SIZES {
        c.run.work(size)?;
        match RegexBuilder::new(&pattern).octal(true).size_limit(size).build() {
            Ok(regex) => {
                c.run.work(c.str(1)?.len().saturating_mul(cost))?;
                return Ok(Ok(regex));
            }
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(error) => {
                // Only the last line: the others quote the pattern, which may hold a secret.
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                return Ok(Err(Problem::new(format!("bad regular expression: {cause}"))));
            }
        }
    }
    Err(too_large())
}

/// Rewrites what the `regex` crate reads differently: in Go `\w`, `\d`, `\s` and `\b` are ASCII,
/// `\Q…\E` quotes, a brace that counts nothing is itself, and classes have no set operations.
fn translate(pattern: &str) -> String {
    let mut out = String::new();
    let mut chars = pattern.chars();
    let mut in_class = false;

    while let Some(ch) = chars.next() {
        let rest = chars.as_str();
        match ch {
            '\\' => match chars.next() {
                Some('d') => out += "[0-9]",
                Some('D') => out += "[^0-9]",
                Some('w') => out += "[0-9A-Za-z_]",
                Some('W') => out += "[^0-9A-Za-z_]",
                Some('s') => out += r"[\t\n\f\r ]",
                Some('S') => out += r"[^\t\n\f\r ]",
                Some(edge @ ('b' | 'B')) => out += &format!(r"(?-u:\{edge})"),
                Some(plain @ ('<' | '>')) => out.push(plain),
                Some('Q') => {
                    let (quoted, after) = rest[1..].split_once(r"\E").unwrap_or((&rest[1..], ""));
                    out += &regex::escape(quoted);
                    chars = after.chars();
                }
                Some('p' | 'P' | 'x') if rest[1..].starts_with('{') => {
                    let (name, after) = rest.split_at(rest.find('}').map_or(1, |end| end + 1));
                    out += &format!(r"\{name}");
                    chars = after.chars();
                }
                escaped => out.extend(std::iter::once('\\').chain(escaped)),
            },
            '[' if !in_class => {
                in_class = true;
                let opening = ["^]", "]", ""].into_iter().find(|start| rest.starts_with(start));
                let (opening, after) = rest.split_at(opening.map_or(0, str::len));
                out += &format!("[{opening}");
                chars = after.chars();
            }
            '[' if rest.starts_with(':') && rest.contains(":]") => {
                let (name, after) = rest.split_once(":]").unwrap_or_default();
                out += &format!("[{name}:]");
                chars = after.chars();
            }
            '[' | '&' | '~' if in_class => out.extend(['\\', ch]),
            '-' if in_class && out.ends_with(['-', ']']) => out += r"\-",
            '{' if !in_class && !is_count(rest) => out += r"\{",
            _ => {
                in_class &= ch != ']';
                out.push(ch);
            }
        }
    }
    out
}

/// Whether `{` before this text starts `{n}`, `{n,}` or `{n,m}`.
fn is_count(text: &str) -> bool {
    let digit = |ch: char| ch.is_ascii_digit();
    let rest = text.trim_start_matches(digit);
    let rest = rest.strip_prefix(',').unwrap_or(rest).trim_start_matches(digit);
    text.starts_with(digit) && rest.starts_with('}')
}

/// The third argument; a negative one means all.
fn most(c: &Call) -> Result<usize> {
    Ok(c.int(2)?.try_into().unwrap_or(usize::MAX))
}

fn matches<'a>(c: &Call<'a>, most: usize) -> Result<Vec<regex::Match<'a>>> {
    compile(c)??.find_iter(c.str(1)?).take(most).map(|m| c.run.step().map(|()| m)).collect()
}

fn split(c: &Call) -> Result<Value> {
    let (text, most) = (c.str(1)?, most(c)?);
    if most == 0 {
        return c.run.list_of(ListKind::Unset, []);
    }
    let mut parts = Vec::new();
    let (mut start, mut end) = (0, 0);
    for found in matches(c, most)? {
        if parts.len() + 1 >= most {
            break;
        }
        end = found.start();
        if found.end() != 0 {
            parts.push(&text[start..end]);
        }
        start = found.end();
    }
    if end != text.len() || (text.is_empty() && !c.str(0)?.is_empty()) {
        parts.push(&text[start..]);
    }
    c.run.strings(parts)
}

fn replace(c: &Call, literal: bool) -> Result<Value> {
    let (text, replacement) = (c.str(1)?, c.str(2)?);
    let references = if literal { 0 } else { replacement.matches('$').count() };
    let expand = |found: &Captures, out: &mut String| {
        if literal { out.push_str(replacement) } else { found.expand(replacement, out) }
    };
    let mut out = String::new();
    let mut start = 0;
    for found in compile(c)??.captures_iter(text) {
        let whole = found.get_match();
        c.run.step()?;
        c.run.work(replacement.len() + whole.len().saturating_mul(references))?;
        c.run.push(&mut out, &text[start..whole.start()])?;
        expand(&found, &mut out);
        start = whole.end();
    }
    Ok((out + &text[start..]).into())
}
