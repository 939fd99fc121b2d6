//! The order of versions.

use std::cmp::Ordering;

pub use kadenz_render::version::{Range, parse};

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

#[cfg(test)]
mod tests {
    use super::*;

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
