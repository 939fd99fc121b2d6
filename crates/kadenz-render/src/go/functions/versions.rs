//! `semver` and `semverCompare`, with the rules of Masterminds/semver 1.5, which Sprig 2 uses.

use std::cmp::Ordering;
use std::fmt;
use std::rc::Rc;

use kadenz_object::Problem;

use super::{Call, Function, Result, Value, fixed};

/// The longest version or constraint.
const BYTES: usize = 1024;

pub const FUNCTIONS: &[Function] = &[
    fixed("semver", 1, |c| Ok(Value::Version(Rc::new(argument(c, 0)?)))),
    fixed("semverCompare", 2, |c| {
        let version = argument(c, 1)?;
        let constraints = Some(c.str(0)?).filter(|text| text.len() <= BYTES);
        let allowed = constraints.and_then(|text| allows(text, &version));
        Ok(allowed.ok_or_else(|| c.wrong(0, "a constraint such as `>=1.2, <2`"))?.into())
    }),
];

#[derive(Clone)]
pub struct Version {
    numbers: [i64; 3],
    prerelease: String,
    metadata: String,
    pub original: String,
}

fn argument(c: &Call, i: usize) -> Result<Version> {
    Version::parse(c.str(i)?)
        .ok_or_else(|| Problem::new(format!("argument {} is not a semantic version", i + 1)))
}

/// Splits off what follows `mark`, which must be dotted identifiers.
fn suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((before, after)) = text.split_once(mark) else { return Some((text, "")) };
    let valid = |part: &str| {
        !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
    };
    after.split('.').all(valid).then_some((before, after))
}

impl Version {
    /// A leading `v` is allowed, and the minor and patch numbers may be left out.
    fn parse(text: &str) -> Option<Self> {
        if text.len() > BYTES {
            return None;
        }
        let (rest, metadata) = suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (rest, prerelease) = suffix(rest, '-')?;
        let mut numbers = [0; 3];
        for (i, part) in rest.split('.').enumerate() {
            *numbers.get_mut(i)? = part.parse().ok()?;
        }
        let (prerelease, metadata) = (prerelease.into(), metadata.into());
        Some(Self { numbers, prerelease, metadata, original: text.into() })
    }

    fn compare(&self, other: &Self) -> Ordering {
        // A numeric identifier sorts before any other.
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
        }
        (self.numbers, self.prerelease.is_empty())
            .cmp(&(other.numbers, other.prerelease.is_empty()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }

    fn bumped(&self, place: usize) -> Value {
        let mut next = Self { prerelease: String::new(), metadata: String::new(), ..self.clone() };
        if place < 2 || self.prerelease.is_empty() {
            next.numbers[place] = next.numbers[place].wrapping_add(1);
        }
        next.numbers[place + 1..].fill(0);
        next.original = format!("{}{next}", if self.original.starts_with('v') { "v" } else { "" });
        Value::Version(Rc::new(next))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        [('-', &self.prerelease), ('+', &self.metadata)]
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .try_for_each(|(mark, text)| write!(f, "{mark}{text}"))
    }
}

pub fn method(version: &Version, name: &str, c: &Call) -> Result<Option<Value>> {
    let order = || match c.value(0) {
        Value::Version(other) => Ok(version.compare(other)),
        _ => Err(c.wrong(0, "a version")),
    };
    Ok(Some(match name {
        "Major" => Value::Int64(version.numbers[0]),
        "Minor" => Value::Int64(version.numbers[1]),
        "Patch" => Value::Int64(version.numbers[2]),
        "Prerelease" => version.prerelease.as_str().into(),
        "Metadata" => version.metadata.as_str().into(),
        "Original" => version.original.as_str().into(),
        "String" => version.to_string().into(),
        "IncMajor" => version.bumped(0),
        "IncMinor" => version.bumped(1),
        "IncPatch" => version.bumped(2),
        "Compare" => Value::Int(order()? as i64),
        "LessThan" => order()?.is_lt().into(),
        "GreaterThan" => order()?.is_gt().into(),
        "Equal" => order()?.is_eq().into(),
        _ => return Ok(None),
    }))
}

/// `None` if the constraints cannot be read.
fn allows(constraints: &str, version: &Version) -> Option<bool> {
    constraints.split("||").try_fold(false, |any, group| {
        let all = group.split(',').try_fold(true, |all, term| {
            let met = match term.split_once(" - ") {
                Some((low, high)) => meets(">=", low, version)? & meets("<=", high, version)?,
                None => {
                    let term = term.trim();
                    let bound = term.trim_start_matches(['=', '!', '<', '>', '~', '^']);
                    meets(&term[..term.len() - bound.len()], bound, version)?
                }
            };
            Some(all & met)
        })?;
        Some(any | all)
    })
}

fn meets(operator: &str, bound: &str, version: &Version) -> Option<bool> {
    let bound = bound.trim();
    let bound = bound.strip_prefix('v').unwrap_or(bound);
    let (numbers, tail) = bound.split_at(bound.find(['-', '+']).unwrap_or(bound.len()));
    let parts: Vec<&str> = numbers.split('.').collect();
    // The place of the first wildcard. A lone major number leaves the minor one open.
    let wild = parts.iter().position(|part| matches!(*part, "x" | "X" | "*"));
    let wild = wild.or((parts.len() == 1).then_some(1));
    let bound = match wild {
        Some(0) => Version::parse("0")?,
        _ => Version::parse(&(parts[..wild.unwrap_or(parts.len())].join(".") + tail))?,
    };

    let order = version.compare(&bound);
    let ([major, minor, _], [bound_major, bound_minor, _]) = (version.numbers, bound.numbers);
    let any_minor = wild == Some(1);
    let same_line = major == bound_major && (any_minor || minor == bound_minor);
    let anything = bound.numbers == [0; 3] && matches!(wild, None | Some(0));
    let tilde = order.is_ge() && (anything || same_line);
    let met = match (operator, wild) {
        ("!=", None) => return Some(order.is_ne()),
        ("!=", Some(_)) => !same_line,
        ("" | "=", None) => order.is_eq(),
        ("" | "=" | "~" | "~>", _) => tilde,
        (">", _) => order.is_gt(),
        (">=" | "=>", _) => order.is_ge(),
        ("<", None) => order.is_lt(),
        ("<=" | "=<", None) => order.is_le(),
        ("<" | "<=" | "=<", Some(_)) => major <= bound_major && (any_minor || minor <= bound_minor),
        ("^", _) => order.is_ge() && major == bound_major,
        _ => return None,
    };
    Some(met && (version.prerelease.is_empty() || !bound.prerelease.is_empty()))
}
