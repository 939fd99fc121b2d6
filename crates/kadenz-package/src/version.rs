//! Versions, their order, and ranges of them.
//!
//! Ranges read as in Helm and npm: `^1.2`, `~1.2.3`, `1.x`, `>=1.2 <2`, `1.2 - 1.4`, alternatives
//! joined by `||`, and a bare `1.2.3` for exactly that version.

use std::cmp::Ordering;
use std::fmt;

use semver::{Version, VersionReq};

/// Reads a version loosely: a leading `v` is allowed, and minor and patch may be left out.
pub fn parse(text: &str) -> Option<Version> {
    let text = text.trim();
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at_checked(text.find(['-', '+']).unwrap_or(text.len()))?;
    let numbers: Vec<u64> = core.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (major, minor, patch) = match numbers[..] {
        [major] => (major, 0, 0),
        [major, minor] => (major, minor, 0),
        [major, minor, patch] => (major, minor, patch),
        _ => return None,
    };
    Version::parse(&format!("{major}.{minor}.{patch}{suffix}")).ok()
}

/// Orders versions, oldest first. Text that is no version is older than any version.
pub fn compare(left: &str, right: &str) -> Ordering {
    parse(left).cmp(&parse(right)).then_with(|| left.cmp(right))
}

/// Orders `(appVersion, operatorVersion)` pairs, oldest first: by the first, then by the second.
///
/// App versions that are not semver rank alike, so the operator version decides between them.
pub fn compare_pairs(left: (&str, &str), right: (&str, &str)) -> Ordering {
    (parse(left.0).cmp(&parse(right.0)))
        .then_with(|| compare(left.1, right.1))
        .then_with(|| left.0.cmp(right.0))
}

/// The versions that a dependency allows. The default allows any.
///
/// It displays as alternatives joined by ` || `, each of which [`VersionReq`] reads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Range(Vec<VersionReq>);

impl Range {
    /// Reads a range; empty text allows any version.
    ///
    /// # Errors
    /// Says what is wrong with the text.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let read = |part| VersionReq::parse(&comparators(part)).map_err(|cause| cause.to_string());
        text.split("||").map(read).collect::<Result<_, _>>().map(Self)
    }

    /// Whether any version will do.
    pub fn is_any(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `version` lies in the range. A pre-release does only if the range names one.
    pub fn matches(&self, version: &str) -> bool {
        self.is_any()
            || parse(version).is_some_and(|version| self.0.iter().any(|req| req.matches(&version)))
    }
}

/// Rewrites one alternative in the syntax of [`VersionReq`].
fn comparators(text: &str) -> String {
    let plain = |version: &str| version.trim().trim_start_matches('v').to_owned();
    if let Some((low, high)) = text.split_once(" - ") {
        return format!(">={}, <={}", plain(low), plain(high));
    }
    let mut parts = Vec::new();
    let mut operator = String::new();
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let version = word.trim_start_matches(['<', '>', '=', '^', '~']);
        operator.push_str(word.strip_suffix(version).unwrap_or_default());
        if !version.is_empty() {
            let exact = operator.is_empty() && !matches!(version, "*" | "x" | "X");
            parts.push(format!("{}{}", if exact { "=" } else { &operator }, plain(version)));
            operator.clear();
        }
    }
    parts.extend((!operator.is_empty()).then_some(operator));
    parts.join(", ")
}

impl fmt::Display for Range {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alternatives: Vec<_> = self.0.iter().map(VersionReq::to_string).collect();
        out.write_str(&alternatives.join(" || "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_read_as_in_helm() {
        for (range, inside, outside) in [
            ("^0.3", "0.3.9", "0.4.0"),
            ("1.2.3", "v1.2.3", "1.2.4"),
            ("1.10", "1.10.7", "1.11.0"),
            ("1.x", "1.9", "2.0.0"),
            (">= 1.2 <2", "1.2.0", "2.0.0"),
            (">=v1.2, <2", "1.9.9", "1.1.0"),
            ("1.2 - 1.4", "1.4.5", "1.5.0"),
            ("~1.2 || ^3", "3.1.0", "2.0.0"),
            ("*", "9.0.0", "1.0.0-rc.1"),
            (">=1.0.0-rc.1", "1.0.0-rc.2", "latest"),
        ] {
            let parsed = Range::parse(range).unwrap();
            assert!(parsed.matches(inside), "{range} {inside}");
            assert!(!parsed.matches(outside), "{range} {outside}");
            assert_eq!(Range::parse(&parsed.to_string()).unwrap(), parsed);
        }
        for bad in ["newest", ">=", "1 ||", "1.2.3.4"] {
            assert!(Range::parse(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn d24_pairs_are_ordered_by_both_versions() {
        let ordered =
            [("edge", "0.2.0"), ("", "0.9.0"), ("", "0.10.0"), ("5.7", "0.1.0"), ("5.10", "0.0.1")];
        let mut sorted = ordered;
        sorted.reverse();
        sorted.sort_by(|left, right| compare_pairs(*left, *right));
        assert_eq!(sorted, ordered);
    }
}
