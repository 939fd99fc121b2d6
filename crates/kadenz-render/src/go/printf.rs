//! Go's `fmt`: how a value prints, and `printf` with its verbs, flags and complaints.

use std::iter::Peekable;
use std::str::Chars;
use std::sync::LazyLock;

use kadenz_object::Problem;
use regex::Regex;

use super::run::Run;
use super::value::Value;
use super::{Result, layout};

/// The largest width or precision.
const WIDEST: usize = 10_000;

#[derive(Clone, Copy, Default)]
struct Spec {
    verb: char,
    left: bool,
    plus: bool,
    space: bool,
    sharp: bool,
    zero: bool,
    width: usize,
    precision: Option<usize>,
}

/// `%v`.
pub fn show(run: &Run, value: &Value) -> Result<String> {
    let mut out = String::new();
    write(run, &mut out, value, Spec { verb: 'v', ..Spec::default() }, 0)?;
    Ok(out)
}

pub fn printf(run: &Run, format: &str, args: &[Value]) -> Result<String> {
    let mut out = String::new();
    let mut reader = Reader { chars: format.chars().peekable(), args, next: 0, reordered: false };
    while let Some(c) = reader.chars.next() {
        if c != '%' {
            out.push(c);
            continue;
        }
        run.step()?;
        match reader.spec()? {
            None => out += "%!(NOVERB)",
            Some(Spec { verb: '%', .. }) => out.push('%'),
            Some(spec) => match reader.argument() {
                Some(value) => write(run, &mut out, value, spec, 0)?,
                None if reader.reordered => out += &format!("%!{}(BADINDEX)", spec.verb),
                None => out += &format!("%!{}(MISSING)", spec.verb),
            },
        }
    }

    let extra = args.get(reader.next..).filter(|extra| !extra.is_empty() && !reader.reordered);
    if let Some(extra) = extra {
        for (i, value) in extra.iter().enumerate() {
            out += if i == 0 { "%!(EXTRA " } else { ", " };
            run.push(&mut out, &typed(run, value)?)?;
        }
        out.push(')');
    }
    Ok(out)
}

struct Reader<'a> {
    chars: Peekable<Chars<'a>>,
    args: &'a [Value],
    next: usize,
    reordered: bool,
}

impl<'a> Reader<'a> {
    fn argument(&mut self) -> Option<&'a Value> {
        let value = self.args.get(self.next)?;
        self.next += 1;
        Some(value)
    }

    fn spec(&mut self) -> Result<Option<Spec>> {
        let mut spec = Spec::default();
        while let Some(flag) = self.chars.next_if(|c| "-+ #0".contains(*c)) {
            *match flag {
                '-' => &mut spec.left,
                '+' => &mut spec.plus,
                ' ' => &mut spec.space,
                '#' => &mut spec.sharp,
                _ => &mut spec.zero,
            } = true;
        }
        let (width, negative) = self.size()?;
        spec.width = width;
        spec.left |= negative;
        if self.chars.next_if_eq(&'.').is_some() {
            spec.precision = Some(self.size()?.0);
        }
        self.index();
        Ok(self.chars.next().map(|verb| Spec { verb, ..spec }))
    }

    /// `[n]`, which chooses the next argument.
    fn index(&mut self) {
        if self.chars.next_if_eq(&'[').is_some() {
            self.next = self.digits().wrapping_sub(1);
            self.reordered = true;
            self.chars.next_if_eq(&']');
        }
    }

    /// A width or precision, written out or `*`, and whether it is negative.
    fn size(&mut self) -> Result<(usize, bool)> {
        self.index();
        let size = match self.chars.next_if_eq(&'*') {
            Some(_) => self.argument().and_then(Value::as_int),
            None => self.digits().try_into().ok(),
        };
        size.filter(|size| size.unsigned_abs() <= WIDEST as u64)
            .map(|size| (size.unsigned_abs() as usize, size < 0))
            .ok_or_else(|| Problem::new(format!("a width must be an integer up to {WIDEST}")))
    }

    fn digits(&mut self) -> usize {
        let mut number = 0usize;
        while let Some(digit) = self.chars.next_if(char::is_ascii_digit) {
            number = number.saturating_mul(10).saturating_add(digit as usize - '0' as usize);
        }
        number
    }
}

fn typed(run: &Run, value: &Value) -> Result<String> {
    match value {
        Value::Nil => Ok("<nil>".into()),
        _ => Ok(format!("{}={}", value.type_name(), show(run, value)?)),
    }
}

fn write(run: &Run, out: &mut String, value: &Value, spec: Spec, depth: usize) -> Result<()> {
    run.visit(value, depth)?;
    let source = spec.sharp && spec.verb == 'v';
    let formatted = match value {
        _ if spec.verb == 'T' => Some(pad(value.type_name(), spec)),
        Value::Nil if depth > 0 && source => Some("interface {}(nil)".into()),
        Value::Nil if depth > 0 => Some("<nil>".into()),
        Value::Nil => (spec.verb == 'v').then(|| pad("<nil>", spec)),
        Value::Bool(b) => matches!(spec.verb, 'v' | 't').then(|| pad(&b.to_string(), spec)),
        Value::Int(n) | Value::Int64(n) => integer(*n, spec),
        Value::Whole(n) if matches!(spec.verb, 'v' | 'd') => integer(*n, spec),
        Value::Whole(n) => float(*n as f64, spec),
        Value::Float(n) => float(*n, spec),
        Value::Str(text) => string(text.as_bytes(), spec)?,
        Value::Bytes(bytes) => string(bytes, spec)?,
        Value::Time(time) => string(layout::show(time).as_bytes(), spec)?,
        Value::Version(version) => string(version.to_string().as_bytes(), spec)?,
        Value::Certificate(pair) => Some(format!("{{{} {}}}", pair.cert, pair.key)),
        Value::List(list) => {
            *out += &if source { format!("{}{{", value.type_name()) } else { "[".into() };
            for (i, item) in list.items.iter().enumerate() {
                *out += separator(i, source);
                write(run, out, item, spec, depth + 1)?;
            }
            Some(if source { "}" } else { "]" }.into())
        }
        Value::Map(map) => {
            *out += &if source { format!("{}{{", value.type_name()) } else { "map[".into() };
            for (i, (key, item)) in run.entries(map)?.into_iter().enumerate() {
                *out += separator(i, source);
                write(run, out, &Value::Str(key), spec, depth + 1)?;
                out.push(':');
                write(run, out, &item, spec, depth + 1)?;
            }
            Some(if source { "}" } else { "]" }.into())
        }
    };
    match formatted {
        Some(text) => run.push(out, &text),
        None => run.push(out, &format!("%!{}({})", spec.verb, typed(run, value)?)),
    }
}

fn separator(position: usize, source: bool) -> &'static str {
    match (position, source) {
        (0, _) => "",
        (_, true) => ", ",
        (_, false) => " ",
    }
}

fn pad(text: &str, spec: Spec) -> String {
    let missing = spec.width.saturating_sub(text.chars().count());
    if spec.left {
        return format!("{text}{}", " ".repeat(missing));
    }
    (if spec.zero { "0" } else { " " }).repeat(missing) + text
}

/// Puts the sign before any zeros.
fn signed(negative: bool, digits: &str, spec: Spec) -> String {
    let sign = match () {
        () if negative => "-",
        () if spec.plus && spec.verb != 'v' => "+",
        () if spec.space => " ",
        () => "",
    };
    if spec.zero && !spec.left {
        return format!("{sign}{digits:0>0$}", spec.width.saturating_sub(sign.len()));
    }
    pad(&format!("{sign}{digits}"), spec)
}

fn integer(n: i64, spec: Spec) -> Option<String> {
    let size = n.unsigned_abs();
    let character = || u32::try_from(n).ok().and_then(char::from_u32).unwrap_or('\u{fffd}');
    let (prefix, digits) = match spec.verb {
        'v' | 'd' => ("", size.to_string()),
        'b' => ("0b", format!("{size:b}")),
        'o' => ("0", format!("{size:o}")),
        'O' => ("", format!("0o{size:o}")),
        'x' => ("0x", format!("{size:x}")),
        'X' => ("0X", format!("{size:X}")),
        'c' => return Some(pad(&character().to_string(), spec)),
        'q' => {
            return Some(pad(&quoted(character().to_string().as_bytes(), '\'', spec.plus), spec));
        }
        'U' => return Some(pad(&format!("U+{n:04X}"), spec)),
        _ => return None,
    };

    let prefix = if spec.sharp { prefix } else { "" };
    let least = match spec.precision {
        Some(precision) => precision,
        None if spec.zero && !spec.left => {
            spec.width.saturating_sub(usize::from(n < 0 || spec.plus || spec.space))
        }
        None => 0,
    };
    Some(signed(n < 0, &format!("{prefix}{digits:0>least$}"), Spec { zero: false, ..spec }))
}

fn float(n: f64, spec: Spec) -> Option<String> {
    let size = n.abs();
    let digits = match spec.verb.to_ascii_lowercase() {
        'v' | 'f' | 'e' | 'g' if !n.is_finite() => {
            let name = if n.is_nan() {
                "NaN"
            } else if n < 0.0 {
                "-Inf"
            } else {
                "+Inf"
            };
            return Some(pad(name, Spec { zero: false, ..spec }));
        }
        'f' => format!("{size:.*}", spec.precision.unwrap_or(6)),
        'e' => {
            let (mantissa, exponent) = scientific(size, Some(spec.precision.unwrap_or(6)));
            format!("{mantissa}e{exponent:+03}")
        }
        'v' | 'g' => {
            let precision = spec.precision.map(|precision| precision.max(1));
            let (mantissa, exponent) = scientific(size, precision.map(|digits| digits - 1));
            let mantissa = mantissa.trim_end_matches('0').trim_end_matches('.');
            let large = precision.unwrap_or(if spec.sharp { 21 } else { 6 });
            if exponent < -4 || exponent >= large as i64 {
                format!("{mantissa}e{exponent:+03}")
            } else {
                let decimals = mantissa.len().saturating_sub(2) as i64 - exponent;
                format!("{size:.*}", decimals.max(0) as usize)
            }
        }
        _ => return None,
    };
    let digits = if spec.verb.is_uppercase() { digits.to_uppercase() } else { digits };
    Some(signed(n.is_sign_negative(), &digits, spec))
}

/// Mantissa and exponent; with no `decimals`, the shortest that reads back the same.
fn scientific(n: f64, decimals: Option<usize>) -> (String, i64) {
    let text = decimals.map_or_else(|| format!("{n:e}"), |decimals| format!("{n:.decimals$e}"));
    let (mantissa, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    (mantissa.into(), exponent.parse().unwrap_or(0))
}

fn string(bytes: &[u8], spec: Spec) -> Result<Option<String>> {
    let text = str::from_utf8(bytes).ok();
    let cut = |text: &str| text.char_indices().nth(spec.precision?).map(|(at, _)| at);
    let shown = &bytes[..text.and_then(cut).unwrap_or(bytes.len())];
    let formatted = match spec.verb {
        'v' if spec.sharp => quoted(shown, '"', false),
        'v' | 's' => String::from_utf8(shown.to_vec()).map_err(|_| {
            Problem::new("cannot print a string that is not UTF-8")
                .hint("encode binary data with `b64enc`")
        })?,
        'q' => quoted(shown, '"', spec.plus),
        'x' | 'X' => {
            let shown = bytes.get(..spec.precision.unwrap_or(bytes.len())).unwrap_or(bytes);
            let digits = format!("{}{}", if spec.sharp { "0x" } else { "" }, hex::encode(shown));
            if spec.verb == 'X' { digits.to_uppercase() } else { digits }
        }
        _ => return Ok(None),
    };
    Ok(Some(pad(&formatted, spec)))
}

/// A Go literal between `quote`s.
pub fn quoted(bytes: &[u8], quote: char, ascii_only: bool) -> String {
    static UNPRINTABLE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"[\pC\pZ]").ok());
    let printable = |c: char| {
        !ascii_only && UNPRINTABLE.as_ref().is_some_and(|r| !r.is_match(c.encode_utf8(&mut [0; 4])))
    };

    let mut out = String::from(quote);
    for chunk in bytes.utf8_chunks() {
        for c in chunk.valid().chars() {
            let code = u32::from(c);
            match c {
                c if c == quote || c == '\\' => out.extend(['\\', c]),
                ' '..='~' => out.push(c),
                '\x07'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[code as usize - 7])]),
                '\0'..='\x7f' => out += &format!("\\x{code:02x}"),
                c if printable(c) => out.push(c),
                '\0'..='\u{ffff}' => out += &format!("\\u{code:04x}"),
                _ => out += &format!("\\U{code:08x}"),
            }
        }
        out.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02x}")));
    }
    out.push(quote);
    out
}
