//! Versions and constraints with the rules of Masterminds/semver 1.5, which Sprig 2 uses.

use std::cmp::Ordering;
use std::fmt;

use super::syntax::{Operator, is_wildcard, split, split_sign};

/// The longest version or constraint.
const BYTES: usize = 1024;

/// Unlike strict semver, it allows leading zeros in a pre-release.
#[derive(Clone)]
pub struct Version {
    pub numbers: [i64; 3],
    pub prerelease: String,
    pub metadata: String,
    pub original: String,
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
    pub fn parse(text: &str) -> Option<Self> {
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

    pub fn compare(&self, other: &Self) -> Ordering {
        // A numeric identifier sorts before any other.
        fn identifiers(version: &Version) -> impl Iterator<Item = Result<u64, &str>> {
            version.prerelease.split('.').map(|part| part.parse().map_err(|_| part))
        }
        (self.numbers, self.prerelease.is_empty())
            .cmp(&(other.numbers, other.prerelease.is_empty()))
            .then_with(|| identifiers(self).cmp(identifiers(other)))
    }

    /// The next major (0), minor (1) or patch (2) version.
    pub fn bumped(&self, place: usize) -> Self {
        let mut next = Self { prerelease: String::new(), metadata: String::new(), ..self.clone() };
        if place < 2 || self.prerelease.is_empty() {
            next.numbers[place] = next.numbers[place].wrapping_add(1);
        }
        next.numbers[place + 1..].fill(0);
        next.original = format!("{}{next}", if self.original.starts_with('v') { "v" } else { "" });
        next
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

/// `None` if the constraints cannot be read.
pub fn allows(constraints: &str, version: &Version) -> Option<bool> {
    if constraints.len() > BYTES {
        return None;
    }
    constraints.split("||").try_fold(false, |any, group| {
        let all = group.split(',').try_fold(true, |all, term| {
            let met = match term.split_once(" - ") {
                Some((low, high)) => {
                    meets(Operator::AtLeast, low, version)?
                        & meets(Operator::AtMost, high, version)?
                }
                None => {
                    let (sign, bound) = split_sign(term.trim());
                    meets(Operator::of(sign)?, bound, version)?
                }
            };
            Some(all & met)
        })?;
        Some(any | all)
    })
}

fn meets(operator: Operator, bound: &str, version: &Version) -> Option<bool> {
    use Operator::{AtLeast, AtMost, Caret, Equal, Greater, Less, NotEqual, Tilde};

    let (parts, tail) = split(bound.trim())?;
    let parts: Vec<&str> = parts.collect();
    // The place of the first wildcard. A lone major number leaves the minor one open.
    let wild = parts.iter().position(|part| is_wildcard(part));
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
        (NotEqual, None) => return Some(order.is_ne()),
        (NotEqual, Some(_)) => !same_line,
        (Equal, None) => order.is_eq(),
        (Equal | Tilde, _) => tilde,
        (Greater, _) => order.is_gt(),
        (AtLeast, _) => order.is_ge(),
        (Less, None) => order.is_lt(),
        (AtMost, None) => order.is_le(),
        (Less | AtMost, Some(_)) => major <= bound_major && (any_minor || minor <= bound_minor),
        (Caret, _) => order.is_ge() && major == bound_major,
    };
    Some(met && (version.prerelease.is_empty() || !bound.prerelease.is_empty()))
}
