//! YAML exactly as `sigs.k8s.io/yaml` (go-yaml v2) writes it.
//!
//! The bytes matter: KUDO's dependency hash covers them, so another choice of quotes, key order or
//! folding would restart pods. No Rust emitter makes the same choices.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Number, Value};

/// A scalar is folded at its first single space past this column.
const WIDTH: usize = 80;
/// A longer key is written in the `? key` form.
const SIMPLE_KEY_BYTES: usize = 128;

/// Writes `value` as one document, with its final newline.
pub fn to_go_yaml(value: &Value) -> String {
    bounded(value, usize::MAX)
}

/// As [`to_go_yaml`], but gives up soon after the text passes `limit` bytes.
pub fn bounded(value: &Value, limit: usize) -> String {
    let mut out =
        Emitter { text: String::new(), column: 0, after_space: true, in_margin: true, limit };
    out.node(value, None, false);
    out.margin(0);
    out.text
}

struct Emitter {
    text: String,
    column: usize,
    after_space: bool,
    /// The line holds only indentation and `-`, `?` or `:` so far.
    in_margin: bool,
    limit: usize,
}

impl Emitter {
    fn put(&mut self, c: char) {
        self.text.push(c);
        self.column += 1;
    }

    fn line_break(&mut self, c: char) {
        self.text.push(c);
        self.column = 0;
        self.in_margin = true;
    }

    fn margin(&mut self, indent: usize) {
        if self.text.len() > self.limit {
            return;
        }
        if !self.in_margin || self.column > indent || (self.column == indent && !self.after_space) {
            self.line_break('\n');
        }
        while self.column < indent {
            self.put(' ');
        }
        self.after_space = true;
        self.in_margin = true;
    }

    fn word(&mut self, word: &str, keeps_margin: bool) {
        if !self.after_space {
            self.put(' ');
        }
        word.chars().for_each(|c| self.put(c));
        self.after_space = false;
        self.in_margin &= keeps_margin;
    }

    fn node(&mut self, value: &Value, parent: Option<usize>, in_map: bool) {
        let inner = parent.map_or(0, |indent| indent + 2);
        match value {
            Value::Null => self.word("null", false),
            Value::Bool(flag) => self.word(&flag.to_string(), false),
            Value::Number(n) => self.word(&number(n), false),
            Value::String(text) => self.string(text, inner.max(2), false),
            Value::Array(items) if items.is_empty() => self.word("[]", false),
            Value::Object(map) if map.is_empty() => self.word("{}", false),
            Value::Array(items) => {
                let indent = if in_map && !self.in_margin { parent.unwrap_or(0) } else { inner };
                for item in items {
                    self.margin(indent);
                    self.word("-", true);
                    self.node(item, Some(indent), false);
                }
            }
            Value::Object(map) => {
                for (key, item) in sorted(map.iter().collect()) {
                    self.margin(inner);
                    if key.len() <= SIMPLE_KEY_BYTES && !key.contains(is_break) {
                        self.string(key, inner + 2, true);
                        self.put(':');
                    } else {
                        self.word("?", true);
                        self.string(key, inner + 2, false);
                        self.margin(inner);
                        self.word(":", true);
                    }
                    self.node(item, Some(inner), true);
                }
            }
        }
    }

    fn string(&mut self, text: &str, indent: usize, is_key: bool) {
        let chars: Vec<char> = text.chars().collect();
        let pair = |first: fn(char) -> bool, second: fn(char) -> bool| {
            chars.windows(2).any(|w| matches!(w, [a, b] if first(*a) && second(*b)))
        };
        let needs_escapes = !chars.iter().all(|c| is_printable(*c)) || pair(|c| c == ' ', is_break);
        let width = if is_key { usize::MAX } else { WIDTH };
        if text.contains('\n') {
            if needs_escapes || text.ends_with(' ') {
                self.double_quoted(&chars, indent, width);
            } else {
                self.literal(text, indent);
            }
        } else if needs_escapes || pair(is_break, |c| c == ' ') || reads_as_another_type(text) {
            self.double_quoted(&chars, indent, width);
        } else if can_be_plain(text) {
            self.word("", false);
            self.folded(&chars, indent, width, false);
        } else {
            self.word("'", false);
            self.folded(&chars, indent, width, true);
            self.put('\'');
        }
        if !text.contains('\n') {
            self.after_space = false;
            self.in_margin = false;
        }
    }

    /// The body of a plain or single-quoted scalar.
    fn folded(&mut self, chars: &[char], indent: usize, width: usize, quoted: bool) {
        let mut previous = ' ';
        for (i, &c) in chars.iter().enumerate() {
            let lone_space =
                c == ' ' && previous != ' ' && chars.get(i + 1).is_some_and(|next| *next != ' ');
            if lone_space && self.column > width {
                self.margin(indent);
            } else if is_break(c) {
                self.line_break(c);
            } else {
                if is_break(previous) {
                    self.margin(indent);
                }
                if quoted && c == '\'' {
                    self.put(c);
                }
                self.put(c);
                self.in_margin = false;
            }
            previous = c;
        }
    }

    fn double_quoted(&mut self, chars: &[char], indent: usize, width: usize) {
        self.word("\"", false);
        // go-yaml looks for a byte order mark at the start of the text, not at each character.
        let escape_all = chars.first() == Some(&'\u{feff}');
        let mut previous = ' ';
        for (i, &c) in chars.iter().enumerate() {
            let next = chars.get(i + 1);
            if escape_all || !is_printable(c) || is_break(c) || c == '"' || c == '\\' {
                escape(c).chars().for_each(|c| self.put(c));
            } else if c == ' ' && previous != ' ' && next.is_some() && self.column > width {
                self.margin(indent);
                if next == Some(&' ') {
                    self.put('\\');
                }
            } else {
                self.put(c);
            }
            self.in_margin = false;
            previous = c;
        }
        self.put('"');
        self.after_space = false;
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.word("|", false);
        if text.starts_with(|c| c == ' ' || is_break(c)) {
            self.put('2');
        }
        let mut tail = text.chars().rev().map(is_break);
        match (tail.next(), tail.next()) {
            (Some(true), Some(false)) => {}
            (Some(true), _) => self.put('+'),
            _ => self.put('-'),
        }
        self.line_break('\n');
        self.after_space = true;
        for c in text.chars() {
            if is_break(c) {
                self.line_break(c);
            } else {
                if self.in_margin {
                    self.margin(indent);
                }
                self.put(c);
                self.in_margin = false;
            }
        }
    }
}

fn is_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_printable(c: char) -> bool {
    matches!(c, '\n' | ' '..='~' | '\u{a0}'..='\u{fffd}') && c != '\u{feff}'
}

fn escape(c: char) -> String {
    let short = match c {
        '\0' => '0',
        '\x07' => 'a',
        '\x08' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\x0b' => 'v',
        '\x0c' => 'f',
        '\r' => 'r',
        '\x1b' => 'e',
        '"' | '\\' => c,
        '\u{85}' => 'N',
        '\u{a0}' => '_',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{ff}' => return format!("\\x{:02X}", u32::from(c)),
        '\u{100}'..='\u{ffff}' => return format!("\\u{:04X}", u32::from(c)),
        _ => return format!("\\U{:08X}", u32::from(c)),
    };
    format!("\\{short}")
}

fn can_be_plain(text: &str) -> bool {
    !(text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["---", "...", "- ", "? "].iter().any(|start| text.starts_with(start))
        || matches!(text, "-" | "?")
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(is_break))
}

/// Whether go-yaml would read the unquoted text as a null, boolean, number or time.
fn reads_as_another_type(text: &str) -> bool {
    const WORDS: &str = "~ null Null NULL y Y yes Yes YES n N no No NO true True TRUE false False FALSE \
        on On ON off Off OFF .nan .NaN .NAN .inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF";
    static BASE_60: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"^[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?$").ok());
    if text.is_empty() || (text.len() <= 5 && WORDS.split(' ').any(|word| word == text)) {
        return true;
    }
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return false;
    }
    let bare = text.replace('_', "");
    let is_float = bare.parse::<f64>().is_ok_and(f64::is_finite);
    if text.starts_with('.') {
        let digit = |c: char| c.is_ascii_digit();
        let between_digits = |(i, _)| {
            text.get(..i).is_some_and(|s| s.ends_with(digit))
                && text.get(i + 1..).is_some_and(|s| s.starts_with(digit))
        };
        return is_float && text.match_indices('_').all(between_digits);
    }
    is_float
        || is_prefixed_integer(&bare)
        || is_timestamp(text)
        || (text.contains(':') && BASE_60.as_ref().is_some_and(|re| re.is_match(text)))
}

fn is_prefixed_integer(text: &str) -> bool {
    if text.strip_prefix("0b").is_some_and(|digits| i64::from_str_radix(digits, 2).is_ok()) {
        return true;
    }
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let largest = match text.chars().next() {
        Some('-') => 1 << 63,
        Some('+') => (1 << 63) - 1,
        _ => u64::MAX,
    };
    [("0x", 16), ("0o", 8), ("0b", 2)].iter().any(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|digits| !digits.starts_with('+'));
        digits
            .and_then(|digits| u64::from_str_radix(digits, *radix).ok())
            .is_some_and(|n| n <= largest)
    })
}

fn is_timestamp(text: &str) -> bool {
    static SHAPE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let clock = "([01]?[0-9]|2[0-3]):[0-5]?[0-9]:[0-5]?[0-9]([.,][0-9]+)?";
        let zone = "(Z|[-+]([01][0-9]|2[0-4]):([0-5][0-9]|60))";
        Regex::new(&format!(
            "^([0-9]{{4}})-([0-9][0-9]?)-([0-9][0-9]?)([Tt]{clock}{zone}| +{clock})?$"
        ))
        .ok()
    });
    let date = || {
        let parts = SHAPE.as_ref()?.captures(text)?;
        let part = |i| parts.get(i).map_or("", |m| m.as_str());
        jiff::civil::Date::new(part(1).parse().ok()?, part(2).parse().ok()?, part(3).parse().ok()?)
            .ok()
    };
    text.as_bytes().get(4) == Some(&b'-') && date().is_some()
}

fn number(n: &Number) -> String {
    match n.as_f64().filter(|_| n.is_f64()) {
        // The value passes through JSON first, where a whole float becomes an integer.
        Some(f)
            if f.fract() == 0.0
                && (-9.223_372_036_854_775e18..1.844_674_407_370_955e19).contains(&f) =>
        {
            (f + 0.0).to_string()
        }
        Some(f) => shortest_float(f),
        None => n.to_string(),
    }
}

/// Go's `%g` with the fewest digits that read back as the same number.
pub(super) fn shortest_float(f: f64) -> String {
    let scientific = format!("{f:e}");
    match scientific.split_once('e').and_then(|(digits, e)| Some((digits, e.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => {
            format!("{digits}e{exponent:+03}")
        }
        _ => f.to_string(),
    }
}

/// A merge sort, because [`natural`] is not a total order and the standard sort may panic on that.
fn sorted<'a>(mut entries: Vec<(&'a String, &'a Value)>) -> Vec<(&'a String, &'a Value)> {
    if entries.len() < 2 {
        return entries;
    }
    let mut right = sorted(entries.split_off(entries.len() / 2)).into_iter().peekable();
    let mut merged = Vec::new();
    for entry in sorted(entries) {
        while let Some(earlier) = right.next_if(|other| natural(other.0, entry.0).is_lt()) {
            merged.push(earlier);
        }
        merged.push(entry);
    }
    merged.extend(right);
    merged
}

/// go-yaml's key order: runs of digits compare as numbers, and letters follow everything else.
fn natural(a: &str, b: &str) -> Ordering {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len().cmp(&b.len());
    };
    match (x.is_alphabetic(), y.is_alphabetic()) {
        (true, true) => x.cmp(&y),
        (false, false) => {
            let shared_digits = a.bytes().take(at).rev().take_while(u8::is_ascii_digit);
            let inside_number =
                (x == '0' || y == '0') && shared_digits.into_iter().any(|d| d != b'0');
            let run = |text: &str| {
                let digits = text.bytes().skip(at).take_while(u8::is_ascii_digit);
                digits.fold((i64::from(inside_number), 0), |(n, count), d| {
                    (n.wrapping_mul(10).wrapping_add(i64::from(d - b'0')), count + 1)
                })
            };
            run(a).cmp(&run(b)).then(x.cmp(&y))
        }
        (x_is_letter, y_is_letter) => x_is_letter.cmp(&y_is_letter),
    }
}
