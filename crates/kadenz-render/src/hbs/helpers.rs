//! The helpers. Arguments come in Sprig's order, with the subject last. Errors never quote a value.

use std::cmp::Ordering;

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_object::yaml;
use kadenz_object::yaml::{Key, Kind, Node};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Number, Value};

use crate::limits;

type Result<T = Node> = std::result::Result<T, String>;
type Function = fn(&[Node]) -> Result;

pub(super) struct Helper {
    /// The name, then a word for each argument: `[optional]`, or `any...` for any number.
    pub usage: &'static str,
    pub action: Action,
}

pub(super) enum Action {
    Compute(Function),
    Random(Function),
    // These decide which of their arguments are evaluated, and which may be absent.
    And,
    Or,
    Not,
    Default,
    Required,
    Lookup,
}

impl Helper {
    pub fn name(&self) -> &'static str {
        self.usage.split(' ').next().unwrap_or_default()
    }

    pub fn takes(&self, count: usize) -> bool {
        let words = || self.usage.split(' ').skip(1);
        let least = words().filter(|word| !word.starts_with('[') && !word.ends_with("...")).count();
        count >= least && (count <= words().count() || self.usage.ends_with("..."))
    }
}

const fn compute(usage: &'static str, function: Function) -> Helper {
    Helper { usage, action: Action::Compute(function) }
}

static HELPERS: &[Helper] = &[
    Helper { usage: "and a b more...", action: Action::And },
    Helper { usage: "or a b more...", action: Action::Or },
    Helper { usage: "not value", action: Action::Not },
    Helper { usage: "default fallback value", action: Action::Default },
    Helper { usage: "required message value", action: Action::Required },
    Helper { usage: "lookup collection key", action: Action::Lookup },
    compute("ternary yes no test", |a| Ok(at(a, usize::from(!is_true(at(a, 2)?)))?.clone())),
    compute("eq a b", |a| Ok(flag(equal(at(a, 0)?, at(a, 1)?)))),
    compute("ne a b", |a| Ok(flag(!equal(at(a, 0)?, at(a, 1)?)))),
    compute("lt a b", |a| Ok(flag(order(at(a, 0)?, at(a, 1)?)?.is_lt()))),
    compute("lte a b", |a| Ok(flag(order(at(a, 0)?, at(a, 1)?)?.is_le()))),
    compute("gt a b", |a| Ok(flag(order(at(a, 0)?, at(a, 1)?)?.is_gt()))),
    compute("gte a b", |a| Ok(flag(order(at(a, 0)?, at(a, 1)?)?.is_ge()))),
    compute("add a b more...", |a| fold(a, i64::checked_add, |x, y| x + y)),
    compute("sub a b", |a| fold(a, i64::checked_sub, |x, y| x - y)),
    compute("mul a b more...", |a| fold(a, i64::checked_mul, |x, y| x * y)),
    compute("div a b", |a| fold(a, i64::checked_div, |x, y| x / y)),
    compute("mod a b", |a| fold(a, i64::checked_rem, |x, y| x % y)),
    compute("min a b more...", |a| fold(a, |x, y| Some(x.min(y)), f64::min)),
    compute("max a b more...", |a| fold(a, |x, y| Some(x.max(y)), f64::max)),
    compute("range [start] end [step]", range),
    compute("list items...", |a| Ok(Kind::List(a.to_vec()).into())),
    compute("dict keys-and-values...", dict),
    compute("len value", len),
    compute("contains part whole", contains),
    compute("join separator list", join),
    compute("split separator text", split),
    compute("quote text", |a| string(&yaml::quote(text_at(a, 0)?))),
    compute("toJson value", |a| string(&at(a, 0)?.to_json())),
    compute("toYaml value", |a| string(at(a, 0)?.to_yaml().trim_end_matches('\n'))),
    compute("indent width text", |a| indent("", a)),
    compute("nindent width text", |a| indent("\n", a)),
    compute("concat texts...", |a| string(&a.iter().map(text).collect::<Result<String>>()?)),
    compute("upper text", |a| string(&text_at(a, 0)?.to_uppercase())),
    compute("lower text", |a| string(&text_at(a, 0)?.to_lowercase())),
    compute("trim text", |a| string(text_at(a, 0)?.trim())),
    compute("trunc length text", |a| {
        string(&text_at(a, 1)?.chars().take(count(at(a, 0)?)?).collect::<String>())
    }),
    compute("replace old new text", replace),
    compute("b64enc text", |a| string(&BASE64_STANDARD.encode(text_at(a, 0)?))),
    compute("b64dec text", |a| {
        let bytes = BASE64_STANDARD.decode(text_at(a, 0)?).map_err(|_| "it is not base64")?;
        string(str::from_utf8(&bytes).map_err(|_| "it does not decode to text")?)
    }),
    compute("sha256 text", |a| string(&kadenz_object::hash::of(None, text_at(a, 0)?.as_bytes()))),
    Helper { usage: "randAlphaNum length", action: Action::Random(random_text) },
];

pub(super) fn find(name: &str) -> Option<&'static Helper> {
    HELPERS.iter().find(|helper| helper.name() == name)
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    HELPERS.iter().map(Helper::name)
}

pub(super) fn flag(value: bool) -> Node {
    (&Value::Bool(value)).into()
}

/// A scalar as it is printed: as written, and null as nothing.
pub(super) fn text(node: &Node) -> Result<&str> {
    match node.text() {
        Some(_) if node.is_null() => Ok(""),
        Some(text) => Ok(text),
        None => Err(format!("expected text, found {}", node.describe())),
    }
}

pub(super) fn is_empty(node: &Node) -> bool {
    match &node.kind {
        Kind::Scalar { text, value } => text.is_empty() || value.is_null(),
        Kind::List(items) => items.is_empty(),
        Kind::Map(entries) => entries.is_empty(),
    }
}

pub(super) fn is_true(node: &Node) -> bool {
    match node.scalar() {
        Some(Value::Bool(value)) => *value,
        Some(Value::Number(number)) => number.as_f64() != Some(0.0),
        _ => !is_empty(node),
    }
}

fn at(arguments: &[Node], index: usize) -> Result<&Node> {
    arguments.get(index).ok_or_else(|| "an argument is missing".to_owned())
}

fn text_at(arguments: &[Node], index: usize) -> Result<&str> {
    text(at(arguments, index)?)
}

fn string(text: &str) -> Result {
    fits(text.len())?;
    Ok(Node::string(text))
}

fn fits(bytes: usize) -> Result<()> {
    if bytes > limits::RENDERED_BYTES {
        return Err(format!("the result is larger than {} MiB", limits::RENDERED_BYTES >> 20));
    }
    Ok(())
}

/// Text that spells a number counts as one, since outputs and untyped parameters are text.
fn number(node: &Node) -> Result<Number> {
    match node.text().map(Node::plain).as_ref().and_then(Node::scalar) {
        Some(Value::Number(number)) => Ok(number.clone()),
        _ => Err(format!("expected a number, found {}", node.describe())),
    }
}

fn integer(node: &Node) -> Result<i64> {
    number(node)?.as_i64().ok_or_else(|| "expected a whole number".to_owned())
}

fn count(node: &Node) -> Result<usize> {
    usize::try_from(integer(node)?).map_err(|_| "the number cannot be negative".to_owned())
}

fn order(a: &Node, b: &Node) -> Result<Ordering> {
    let (a, b) = (number(a)?, number(b)?);
    Ok(match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => a.cmp(&b),
        _ => a.as_f64().partial_cmp(&b.as_f64()).unwrap_or(Ordering::Equal),
    })
}

/// Scalars of different types are equal when they print the same.
fn equal(a: &Node, b: &Node) -> bool {
    a.to_value() == b.to_value() || text(a).is_ok_and(|a| text(b) == Ok(a))
}

fn fold(
    arguments: &[Node],
    whole: fn(i64, i64) -> Option<i64>,
    real: fn(f64, f64) -> f64,
) -> Result {
    let mut result = number(at(arguments, 0)?)?;
    for next in arguments.iter().skip(1) {
        let next = number(next)?;
        let combined = match (result.as_i64(), next.as_i64()) {
            (Some(a), Some(b)) => whole(a, b).map(Number::from),
            _ => result.as_f64().zip(next.as_f64()).and_then(|(a, b)| Number::from_f64(real(a, b))),
        };
        result = combined.ok_or("the result is too large, or divides by zero")?;
    }
    Ok(Node::plain(&Node::plain(&result.to_string()).to_value().to_string()))
}

fn range(arguments: &[Node]) -> Result {
    let numbers = arguments.iter().map(integer).collect::<Result<Vec<_>>>()?;
    let (start, end, step) = match *numbers.as_slice() {
        [end] => (0, end, 1),
        [start, end] => (start, end, 1),
        [start, end, step] if step != 0 => (start, end, step),
        _ => return Err("the step cannot be 0".to_owned()),
    };
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step))
        .take_while(|number| if step > 0 { *number < end } else { *number > end });
    list(numbers.map(|number| (&Value::from(number)).into()))
}

fn list(items: impl Iterator<Item = Node>) -> Result {
    let items: Vec<_> = items.take(limits::RANGE_ITEMS + 1).collect();
    if items.len() > limits::RANGE_ITEMS {
        return Err(format!("the list would have more than {} items", limits::RANGE_ITEMS));
    }
    Ok(Kind::List(items).into())
}

fn dict(arguments: &[Node]) -> Result {
    let (pairs, []) = arguments.as_chunks::<2>() else {
        return Err("the last key has no value".to_owned());
    };
    let entries = pairs.iter().map(|[key, value]| Ok((text(key)?, value)));
    let entries = entries.collect::<Result<std::collections::BTreeMap<_, _>>>()?;
    Ok(Kind::Map(entries.into_iter().map(|(key, value)| (Key::new(key), value.clone())).collect())
        .into())
}

fn len(arguments: &[Node]) -> Result {
    let subject = at(arguments, 0)?;
    let length = match &subject.kind {
        Kind::List(items) => items.len(),
        Kind::Map(entries) => entries.len(),
        Kind::Scalar { .. } => text(subject)?.chars().count(),
    };
    Ok((&Value::from(length)).into())
}

fn contains(arguments: &[Node]) -> Result {
    let (part, whole) = (text_at(arguments, 0)?, at(arguments, 1)?);
    Ok(flag(match &whole.kind {
        Kind::List(items) => items.iter().any(|item| text(item) == Ok(part)),
        Kind::Map(_) => whole.get(part).is_some(),
        Kind::Scalar { .. } => text(whole)?.contains(part),
    }))
}

fn join(arguments: &[Node]) -> Result {
    let (separator, subject) = (text_at(arguments, 0)?, at(arguments, 1)?);
    let items = match subject.as_list() {
        Some(items) => items,
        None if subject.is_null() => &[],
        None => return Err(format!("expected a list, found {}", subject.describe())),
    };
    fits(separator.len().saturating_mul(items.len()))?;
    string(&items.iter().map(text).collect::<Result<Vec<_>>>()?.join(separator))
}

fn split(arguments: &[Node]) -> Result {
    match (text_at(arguments, 0)?, text_at(arguments, 1)?) {
        ("", _) => Err("the separator cannot be empty".to_owned()),
        (_, "") => list(std::iter::empty()),
        (separator, subject) => list(subject.split(separator).map(Node::string)),
    }
}

/// YAML also ends a line at CR, NEL, LS and PS, so text after those is indented too.
fn indent(lead: &str, arguments: &[Node]) -> Result {
    const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];
    let (width, subject) = (count(at(arguments, 0)?)?, text_at(arguments, 1)?);
    fits(width.saturating_mul(subject.matches(BREAKS).count() + 1))?;
    let (margin, mut out) = (" ".repeat(width), lead.to_owned());
    for line in subject.split_inclusive(BREAKS) {
        out.extend([if line.starts_with(BREAKS) { "" } else { &margin }, line]);
    }
    string(&out)
}

fn replace(arguments: &[Node]) -> Result {
    let (old, new) = (text_at(arguments, 0)?, text_at(arguments, 1)?);
    let subject = text_at(arguments, 2)?;
    fits(new.len().saturating_mul(subject.matches(old).count()))?;
    string(&subject.replace(old, new))
}

fn random_text(arguments: &[Node]) -> Result {
    let length = count(at(arguments, 0)?)?;
    fits(length)?;
    let mut text = String::new();
    while text.len() < length {
        let mut bytes = [0u8; 256];
        SystemRandom::new().fill(&mut bytes).map_err(|_| "the system gave no random bytes")?;
        // Dropping the other bytes leaves every letter and digit equally likely.
        text.extend(bytes.into_iter().filter(u8::is_ascii_alphanumeric).map(char::from));
    }
    text.truncate(length);
    string(&text)
}
