//! How versions and the terms of ranges are spelled, in either dialect.

use semver::Version;

/// Reads a version loosely: a leading `v` is allowed, and minor and patch may be left out.
pub fn parse(text: &str) -> Option<Version> {
    let (numbers, suffix) = split(text.trim())?;
    let numbers: Vec<u64> = numbers.map(|part| part.parse().ok()).collect::<Option<_>>()?;
    padded(&numbers, suffix)
}

/// The dotted parts of a version, and its pre-release and build.
pub(super) fn split(text: &str) -> Option<(impl Iterator<Item = &str> + Clone, &str)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at_checked(text.find(['-', '+']).unwrap_or(text.len()))?;
    Some((core.split('.'), suffix))
}

pub(super) fn padded(numbers: &[u64], suffix: &str) -> Option<Version> {
    let mut all = [0; 3];
    all.get_mut(..numbers.len())?.copy_from_slice(numbers);
    let [major, minor, patch] = all;
    Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()
}

/// Whether a part of a version stands for any number.
pub(super) fn is_wildcard(part: &str) -> bool {
    matches!(part, "x" | "X" | "*")
}

/// The sign of a term, which may be empty, and its bound.
pub(super) fn split_sign(term: &str) -> (&str, &str) {
    let bound = term.trim_start_matches(['<', '>', '=', '!', '^', '~']);
    (term.strip_suffix(bound).unwrap_or_default(), bound)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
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

impl Operator {
    pub(super) fn of(sign: &str) -> Option<Self> {
        SIGNS.iter().find(|(known, _)| *known == sign).map(|(_, operator)| *operator)
    }

    pub(super) fn sign(self) -> &'static str {
        SIGNS.iter().find(|(_, operator)| *operator == self).map_or("", |(sign, _)| sign)
    }
}
