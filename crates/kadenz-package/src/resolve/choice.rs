//! Which of a source's versions may serve a request. The solver then takes the newest that fits.

use kadenz_render::version;

use super::offer::Offer;
use crate::format::Requirement;
use crate::lock::Lock;

/// How a source's versions are chosen among.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// Every version in the range.
    Packages,
    /// As Helm chooses in an index.
    Charts,
    /// As Helm chooses in a registry, where a range sees only tags that are strict semver.
    ChartTags,
    /// For a registry that may hold charts or packages: as for charts, or else as for packages.
    Tags,
}

/// Those of `all` that will do. If the lock file has some, no others are.
pub(super) fn choose(
    all: &[Offer],
    rule: Rule,
    wanted: &Requirement,
    lock: Option<&Lock>,
) -> Vec<Offer> {
    let wanted = &if rule == Rule::Packages { wanted.clone() } else { wanted.as_range() };
    let allowed =
        || all.iter().filter(|offer| wanted.allows(&offer.pin.version, &offer.pin.app_version));
    let is_locked = |offer: &&Offer| lock.is_some_and(|lock| lock.find(&offer.pin).is_some());
    let locked: Vec<_> = allowed().filter(is_locked).collect();

    let chosen = match rule {
        Rule::Packages if locked.is_empty() => allowed().collect(),
        Rule::Packages => locked,
        _ => {
            let exact = |offer: &&Offer| wanted.is_exactly(&offer.pin.version);
            let preferences = [
                locked.iter().copied().filter(exact).collect(),
                // A build can be asked for only by its text, so a lock of another gives way.
                if wanted.names_build() { Vec::new() } else { locked },
                allowed().filter(exact).collect(),
                as_helm_ranges(allowed(), rule, wanted),
                if rule == Rule::Tags { allowed().collect() } else { Vec::new() },
            ];
            preferences.into_iter().find(|offers| !offers.is_empty()).unwrap_or_default()
        }
    };
    chosen.into_iter().cloned().collect()
}

/// With no range, Helm takes no pre-release. Of versions that differ only in build, it takes the first.
fn as_helm_ranges<'a>(
    allowed: impl Iterator<Item = &'a Offer>,
    rule: Rule,
    wanted: &Requirement,
) -> Vec<&'a Offer> {
    let mut seen = std::collections::HashSet::new();
    let counts = |offer: &&Offer| {
        let text = &offer.pin.version;
        let version = if rule == Rule::Charts { version::parse(text) } else { text.parse().ok() };
        version.is_some_and(|version| {
            (version.pre.is_empty() || !wanted.is_any())
                && seen.insert((version.major, version.minor, version.patch, version.pre))
        })
    };
    allowed.filter(counts).collect()
}
