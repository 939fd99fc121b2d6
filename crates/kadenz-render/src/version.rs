//! Versions and ranges of them, with the meaning that Helm gives them (Masterminds/semver 3).
//!
//! A template's `semverCompare` has rules of its own, since Sprig 2 has Masterminds/semver 1.5:
//! there a space does not join terms, and `^0.3` allows 0.4.

use std::fmt;

use semver::Version;

/// Reads a version loosely: a leading `v` is allowed, and minor and patch may be left out.
pub fn parse(text: &str) -> Option<Version> {
    let (numbers, suffix) = split(text.trim())?;
    let numbers: Vec<u64> = numbers.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    padded(&numbers, suffix)
}

/// The dotted parts of a version, and its pre-release and build.
fn split(text: &str) -> Option<(impl Iterator<Item = &str> + Clone, &str)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at_checked(text.find(['-', '+']).unwrap_or(text.len()))?;
    Some((core.split('.'), suffix))
}

fn padded(numbers: &[u64], suffix: &str) -> Option<Version> {
    let mut all = [0; 3];
    all.get_mut(..numbers.len())?.copy_from_slice(numbers);
    let [major, minor, patch] = all;
    Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()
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
    ///
    /// # Errors
    /// Says what is wrong with the text.
    pub fn parse(text: &str) -> Result<Self, String> {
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

/// The terms of one alternative.
fn terms(text: &str) -> Result<Vec<Term>, String> {
    let words = text.split(|c: char| c == ',' || c.is_whitespace());
    let mut words = words.filter(|word| !word.is_empty()).peekable();
    let mut terms = Vec::new();
    while let Some(word) = words.next() {
        let bound = word.trim_start_matches(['<', '>', '=', '!', '^', '~']);
        let sign = word.strip_suffix(bound).unwrap_or_default();
        if sign.is_empty() && words.next_if_eq(&"-").is_some() {
            terms.push(Term::parse(">=", bound)?);
            terms.push(Term::parse("<=", words.next().unwrap_or_default())?);
        } else if bound.is_empty() {
            terms.push(Term::parse(sign, words.next().unwrap_or_default())?);
        } else {
            terms.push(Term::parse(sign, bound)?);
        }
    }
    if terms.is_empty() { Err("a version is missing".into()) } else { Ok(terms) }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Tilde,
    Caret,
}

/// The first sign of each operator is the one that is displayed.
const SIGNS: [(&str, Operator); 12] = [
    ("=", Operator::Equal),
    ("", Operator::Equal),
    ("!=", Operator::NotEqual),
    (">", Operator::Greater),
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<", Operator::Less),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("~", Operator::Tilde),
    ("~>", Operator::Tilde),
    ("^", Operator::Caret),
];

#[derive(Clone, Debug, PartialEq, Eq)]
struct Term {
    operator: Operator,
    /// With zeros for the numbers that were left open, and no build.
    bound: Version,
    /// How many of major, minor and patch were given: one in `1.x`, and none in `*`.
    given: usize,
}

impl Term {
    fn parse(sign: &str, bound: &str) -> Result<Self, String> {
        let known = SIGNS.iter().find(|(known, _)| *known == sign);
        let &(_, operator) = known.ok_or_else(|| format!("`{sign}` is not an operator"))?;
        if bound.is_empty() {
            return Err(format!("a version must follow `{sign}`"));
        }
        let read = || {
            let (parts, suffix) = split(bound)?;
            let is_part =
                |part: &str| matches!(part, "x" | "X" | "*") || part.parse::<u64>().is_ok();
            if parts.clone().count() > 3 || !parts.clone().all(is_part) {
                return None;
            }
            let numbers: Vec<u64> = parts.map_while(|part| part.parse().ok()).collect();
            let bound = Version { build: Default::default(), ..padded(&numbers, suffix)? };
            Some(Self { operator, bound, given: numbers.len() })
        };
        read().ok_or_else(|| format!("`{bound}` is not a version"))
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
        let sign = SIGNS.iter().find(|(_, operator)| *operator == self.operator);
        let sign = sign.map_or("", |(sign, _)| sign);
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
