//! The order of versions, and of packages, which have two.

use std::cmp::Ordering;
use std::fmt;

use semver::Version;

use super::syntax::parse;

/// A package's place among its versions, oldest first: by `appVersion`, then by `operatorVersion`.
///
/// Text that is no version is older than any version. App versions that are not semver rank alike,
/// so the operator version decides between them. It displays as the operator version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    app: Option<Version>,
    operator: Option<Version>,
    operator_text: String,
    app_text: String,
}

impl Rank {
    pub fn new(app_version: &str, operator_version: &str) -> Self {
        Self {
            app: parse(app_version),
            operator: parse(operator_version),
            operator_text: operator_version.into(),
            app_text: app_version.into(),
        }
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.operator_text)
    }
}

/// Orders `(appVersion, operatorVersion)` pairs by their [`Rank`].
pub fn compare_pairs(left: (&str, &str), right: (&str, &str)) -> Ordering {
    Rank::new(left.0, left.1).cmp(&Rank::new(right.0, right.1))
}

/// The `items` that have a valid version, newest first. As in Helm, those that differ only in their
/// build keep their order.
pub fn newest_first<T>(
    items: impl IntoIterator<Item = T>,
    version_of: impl Fn(&T) -> &str,
) -> Vec<T> {
    let parsed = items.into_iter().filter_map(|item| Some((parse(version_of(&item))?, item)));
    let mut parsed: Vec<_> = parsed.collect();
    parsed.sort_by(|(left, _), (right, _)| right.cmp_precedence(left));
    parsed.into_iter().map(|(_, item)| item).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_are_ordered_by_both_versions() {
        let ordered =
            [("edge", "0.2.0"), ("", "0.9.0"), ("", "0.10.0"), ("5.7", "0.1.0"), ("5.10", "0.0.1")];
        let mut sorted = ordered;
        sorted.reverse();
        sorted.sort_by(|left, right| compare_pairs(*left, *right));
        assert_eq!(sorted, ordered);
    }
}
