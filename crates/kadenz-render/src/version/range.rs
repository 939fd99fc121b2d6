//! Ranges of versions, with the meaning that Helm gives them (Masterminds/semver 3).

use std::fmt;

use semver::Version;

use super::syntax::{Operator, is_wildcard, padded, parse, split, split_sign};

/// Why a text is no [`Range`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RangeError {
    #[error("a version is missing")]
    EmptyAlternative,
    #[error("`{0}` is not an operator")]
    UnknownOperator(String),
    #[error("a version must follow `{0}`")]
    NothingAfter(String),
    #[error("`{0}` is not a version")]
    BadVersion(String),
}

/// The versions that a dependency allows. The default allows any.
///
/// It displays in one spelling, which [`Range::parse`] reads back.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range {
    /// A version must meet every term of one of these.
    alternatives: Vec<Vec<Term>>,
}

impl Range {
    /// Reads a range such as `^1.2 !=1.3.0`, `1.2 - 1.4` or `1.x || ~>3.1`. Empty text allows any
    /// version.
    pub fn parse(text: &str) -> Result<Self, RangeError> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        Ok(Self { alternatives: text.split("||").map(terms).collect::<Result<_, _>>()? })
    }

    /// Whether any version will do.
    pub fn is_any(&self) -> bool {
        self.alternatives.is_empty()
    }

    /// Whether `version` lies in the range. A pre-release does only if its alternative names one.
    pub fn matches(&self, version: &str) -> bool {
        let Some(version) = parse(version) else { return self.is_any() };
        let admits = |terms: &Vec<Term>| {
            let names_pre_release = terms.iter().any(|term| !term.bound.pre.is_empty());
            (version.pre.is_empty() || names_pre_release)
                && terms.iter().all(|term| term.admits(&version))
        };
        self.is_any() || self.alternatives.iter().any(admits)
    }
}

/// Whether the range written as `range` admits `version`, which need not be semver: `*` admits any
/// text, and an alternative admits its own.
pub fn admits(range: &str, version: &str) -> bool {
    let admits = |part: &str| {
        part.trim() == version || Range::parse(part).is_ok_and(|part| part.matches(version))
    };
    range.trim() == "*" || range.split("||").any(admits)
}

/// The terms of one alternative.
fn terms(text: &str) -> Result<Vec<Term>, RangeError> {
    let words = text.split(|c: char| c == ',' || c.is_whitespace());
    let mut words = words.filter(|word| !word.is_empty()).peekable();
    let mut terms = Vec::new();
    while let Some(word) = words.next() {
        let (sign, bound) = split_sign(word);
        if sign.is_empty() && words.next_if_eq(&"-").is_some() {
            terms.push(Term::parse(">=", bound)?);
            terms.push(Term::parse("<=", words.next().unwrap_or_default())?);
        } else if bound.is_empty() {
            terms.push(Term::parse(sign, words.next().unwrap_or_default())?);
        } else {
            terms.push(Term::parse(sign, bound)?);
        }
    }
    if terms.is_empty() { Err(RangeError::EmptyAlternative) } else { Ok(terms) }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Term {
    operator: Operator,
    /// With zeros for the numbers that were left open, and no build.
    bound: Version,
    /// How many of major, minor and patch were given: one in `1.x`, and none in `*`.
    given: usize,
}

impl Term {
    fn parse(sign: &str, bound: &str) -> Result<Self, RangeError> {
        let operator =
            Operator::of(sign).ok_or_else(|| RangeError::UnknownOperator(sign.into()))?;
        if bound.is_empty() {
            return Err(RangeError::NothingAfter(sign.into()));
        }

        let read = || {
            let (parts, suffix) = split(bound)?;
            let is_part = |part: &str| is_wildcard(part) || part.parse::<u64>().is_ok();
            if parts.clone().count() > 3 || !parts.clone().all(is_part) {
                return None;
            }
            let numbers: Vec<u64> = parts.map_while(|part| part.parse().ok()).collect();
            let bound = Version { build: Default::default(), ..padded(&numbers, suffix)? };
            Some(Self { operator, bound, given: numbers.len() })
        };
        read().ok_or_else(|| RangeError::BadVersion(bound.into()))
    }

    fn admits(&self, version: &Version) -> bool {
        let order = version.cmp_precedence(&self.bound);
        // The order by the first `count` numbers alone.
        let by = |count| numbers(version).take(count).cmp(numbers(&self.bound).take(count));
        match (self.operator, self.given) {
            (Operator::Equal, 3) => order.is_eq(),
            // Helm reads `~0.0.0` as it reads `*`.
            (Operator::Equal | Operator::Tilde, 0 | 3) if numbers(&self.bound).all(|n| n == 0) => {
                order.is_ge()
            }
            (Operator::Equal | Operator::Tilde, given) => order.is_ge() && by(given.min(2)).is_eq(),
            (Operator::NotEqual, 1) => by(1).is_ne(),
            (Operator::NotEqual, 2) => by(2).is_ne() || version.pre != self.bound.pre,
            (Operator::NotEqual, _) => order.is_ne(),
            (Operator::Greater, given @ (1 | 2)) => by(given).is_gt(),
            (Operator::Greater, _) => order.is_gt(),
            (Operator::AtLeast, _) => order.is_ge(),
            (Operator::Less, _) => order.is_lt(),
            (Operator::AtMost, 3) => order.is_le(),
            (Operator::AtMost, 1) => by(1).is_le(),
            (Operator::AtMost, _) => by(2).is_le(),
            // The numbers are fixed up to the first that is not zero, or else the last that is given.
            (Operator::Caret, given) => {
                let zeros = numbers(&self.bound).take_while(|number| *number == 0).count();
                order.is_ge() && by(if given == 0 { 3 } else { given.min(zeros + 1) }).is_eq()
            }
        }
    }
}

fn numbers(version: &Version) -> impl Iterator<Item = u64> {
    [version.major, version.minor, version.patch].into_iter()
}

impl fmt::Display for Term {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = self.operator.sign();
        let given: Vec<_> = numbers(&self.bound).take(self.given).map(|n| n.to_string()).collect();
        match (self.operator, self.given) {
            (Operator::Equal, 0) => write!(out, "*"),
            (_, 0) => write!(out, "{sign}*"),
            _ => write!(out, "{sign}{}", given.join(".")),
        }?;
        if self.bound.pre.is_empty() { Ok(()) } else { write!(out, "-{}", self.bound.pre) }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joined =
            |terms: &Vec<Term>| terms.iter().map(Term::to_string).collect::<Vec<_>>().join(", ");
        out.write_str(&self.alternatives.iter().map(joined).collect::<Vec<_>>().join(" || "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_as_in_helm() {
        for (range, inside, outside) in [
            ("^0.3", "0.3.9", "0.4.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.9.0", "1.0.0"),
            ("1.2.3", "v1.2.3+build", "1.2.4"),
            ("1.10", "1.10.7", "1.11.0"),
            ("1.x", "1.9", "2.0.0"),
            (">= 1.2 <2", "1.2.0", "2.0.0"),
            ("=>v1.2, =<2", "2.9.9", "1.1.0"),
            (">1.2", "1.3.0", "1.2.9"),
            ("1.2 - 1.4 !=1.3.x", "1.4.5", "1.3.1"),
            ("^1.0 !=1.1.0", "1.1.1", "1.1.0"),
            ("~>1.1", "1.1.9", "1.2.0"),
            ("~1.2 || ^3", "3.1.0", "2.0.0"),
            ("*", "9.0.0", "1.0.0-rc.1"),
            (">=1.0.0-0 <3", "2.0.0-alpha.1", "latest"),
            ("1.x-0 || 2.x", "1.5.0-rc.1", "2.5.0-rc.1"),
        ] {
            let parsed = Range::parse(range).unwrap();
            assert!(parsed.matches(inside), "{range} {inside}");
            assert!(!parsed.matches(outside), "{range} {outside}");
            assert_eq!(Range::parse(&parsed.to_string()).unwrap(), parsed);
        }
        for bad in ["newest", ">=", "1 ||", "1.2.3.4", "1 -", "<>1", "1..2"] {
            assert!(Range::parse(bad).is_err(), "{bad}");
        }
    }

    /// The spelling is part of a package's digest.
    #[test]
    fn a_range_is_stored_in_one_spelling() {
        for (written, stored) in [
            ("v1.2.3+b", "=1.2.3"),
            ("1.x", "=1"),
            ("x", "*"),
            (">=1.2 <2||~3.1.0-rc.1", ">=1.2, <2 || ~3.1.0-rc.1"),
            ("1.2 - 1.4", ">=1.2, <=1.4"),
        ] {
            assert_eq!(Range::parse(written).unwrap().to_string(), stored);
        }
    }
}
