//! A root's revisions: what is kept of each, and which are good to return to.

use std::collections::BTreeMap;

use kadenz_api::{ExecutionStatus, InstanceSpec, Revision, Scope, build};
use serde::{Deserialize, Serialize};

/// What a rollback restores. It is in the Secret that [`revision_secret`](crate::revision_secret) names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RevisionRecord {
    pub format_revision: u32,
    pub spec: InstanceSpec,
    /// The values that `spec.parametersFrom` then gave, secret or not.
    pub referenced: BTreeMap<String, String>,
}

impl RevisionRecord {
    /// Gives `spec` this revision's package, parameters and patches. Policy and suspension stay.
    ///
    /// The values that are returned must go in a Secret for `spec.parametersFrom`. They take the
    /// place of whatever that named.
    pub fn restore(self, spec: &mut InstanceSpec) -> BTreeMap<String, String> {
        spec.operator_version = self.spec.operator_version;
        spec.parameters = self.spec.parameters;
        spec.patches = self.spec.patches;
        spec.parameters_from.clear();
        self.referenced
    }
}

/// The revisions among these at which the parts in `scope` were well, the last first.
pub fn good_revisions(history: &[Revision], scope: &Scope) -> impl Iterator<Item = u32> {
    let ends = (1..=history.len()).rev().filter_map(|length| history.get(..length));
    ends.filter(|it| ends_well(it, scope)).filter_map(|it| Some(it.last()?.revision))
}

/// A change of some parts succeeds whatever the others do. So its revision is good only if each
/// earlier failure in `scope` has been made good since.
fn ends_well(history: &[Revision], scope: &Scope) -> bool {
    let has_succeeded = |it: &Revision| it.status == ExecutionStatus::Complete;
    let mut mended = Scope::default();
    for revision in history.iter().rev() {
        if has_succeeded(revision) && revision.only.is_empty() {
            break;
        }
        if has_succeeded(revision) {
            mended.only.extend(revision.only.iter().cloned());
            continue;
        }

        if !mended.is_limited() || in_both(revision, scope).any(|path| !mended.covers(path)) {
            return false;
        }
    }
    true
}

/// The paths of a scope. The empty one stands for the whole tree.
fn parts_of(only: &[String]) -> impl Iterator<Item = &str> {
    only.iter().map(String::as_str).chain(only.is_empty().then_some(""))
}

/// Whether the revision may have changed a part in `scope`.
pub fn revision_touches(revision: &Revision, scope: &Scope) -> bool {
    in_both(revision, scope).next().is_some()
}

/// Whether it has changed no other.
pub(crate) fn is_within(revision: &Revision, scope: &Scope) -> bool {
    parts_of(&revision.only).all(|path| scope.covers(path))
}

fn in_both<'a>(revision: &'a Revision, scope: &'a Scope) -> impl Iterator<Item = &'a str> {
    let own = build!(Scope { only: revision.only.clone() });
    let wider = parts_of(&scope.only).filter(move |it| own.covers(it));
    parts_of(&revision.only).filter(|it| scope.covers(it)).chain(wider)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_of_some_parts_is_good_only_where_no_failure_is_left() {
        let parts = |text: &str| text.split_terminator(',').map(String::from).collect::<Vec<_>>();
        // Each revision is `+` if it succeeded or else `-`, and then its parts.
        for (history, only, expected) in [
            ("+ - +", "", vec![3, 1]),
            ("+ +a", "", vec![2, 1]),
            ("+ - +a", "", vec![1]),
            ("+ - +a", "a", vec![3, 1]),
            ("+ - +a", "a/x", vec![3, 1]),
            ("+ - +a/x", "a", vec![1]),
            ("+ -a +b +a", "", vec![4, 1]),
            ("+ -a +b", "b", vec![3, 1]),
        ] {
            let revision = |(text, revision): (&str, u32)| {
                let (end, only) = text.split_at(1);
                let status = if end == "+" {
                    ExecutionStatus::Complete
                } else {
                    ExecutionStatus::FatalError
                };
                build!(Revision { revision, status, only: parts(only) })
            };
            let revisions: Vec<_> = history.split(' ').zip(1..).map(revision).collect();
            let scope = build!(Scope { only: parts(only) });
            assert_eq!(
                Vec::from_iter(good_revisions(&revisions, &scope)),
                expected,
                "{history} for {only}"
            );
        }
    }
}
