//! Returning to an earlier revision: which one, what it restores, and doing so after a failure.

use std::collections::BTreeMap;

use kadenz_api::{
    ExecutionStatus, Instance, InstanceSpec, InstanceStatus, ParameterSource, Request, Revision,
    RollbackCause, RunKind, Scope, Sharing, build, names, reason,
};
use kadenz_object::hash;

use crate::action_id::ActionId;
use crate::decision::{RevisionRecord, Stored, Write};
use crate::fault::Fault;
use crate::pass::{Findings, Reads, Subject, Writes};
use crate::stop::{Flow, Stop};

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

        let failed = build!(Scope { only: revision.only.clone() });
        let in_both = parts_of(&failed.only).filter(|it| scope.covers(it));
        let mut in_both = in_both.chain(parts_of(&scope.only).filter(|it| failed.covers(it)));
        if !mended.is_limited() || in_both.any(|path| !mended.covers(path)) {
            return false;
        }
    }
    true
}

/// The paths of a scope. The empty one stands for the whole tree.
pub(crate) fn parts_of(only: &[String]) -> impl Iterator<Item = &str> {
    only.iter().map(String::as_str).chain(only.is_empty().then_some(""))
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

/// The revision that `policy.rollbackOnFailure` returns to, should the change under way fail.
pub fn fallback_revision(instance: &Instance) -> Option<u32> {
    fallback(instance, instance.status.as_ref()?)
}

/// A first install has none. Nor has a rollback, so that one failure moves the tree only once.
fn fallback(instance: &Instance, status: &InstanceStatus) -> Option<u32> {
    let (present, earlier) = status.history.split_last()?;
    let is_unfinished = status.accepted.as_ref().is_some_and(|accepted| !accepted.applied)
        && status.run.as_ref().is_some_and(|run| run.kind == RunKind::Change);
    let is_rollback = present.rollback_to != 0
        || instance.spec.request.rollback_cause.iter().any(|it| it.revision == present.revision);
    let is_root = instance.parent().is_none() && Sharing::of(instance).standalone;

    let applies =
        instance.spec.policy.rollback_on_failure && is_root && is_unfinished && !is_rollback;
    good_revisions(earlier, &instance.spec.scope).next().filter(|_| applies)
}

/// Changes the Instance's own spec, as `kadenz rollback` would. Done if no rollback is due.
pub(crate) fn after_failure(
    subject: &mut Subject,
    reads: &Reads,
    writes: &mut Writes,
    findings: &mut Findings,
    fault: &Fault,
) -> Flow {
    let has_failed = subject.run().is_some_and(|run| run.status == ExecutionStatus::FatalError);
    let is_due = has_failed && fault.reason != reason::CANCELLED && subject.driver().stores_state;
    let Some(to) = fallback(subject.instance(), subject.status()).filter(|_| is_due) else {
        return Ok(());
    };
    let Some(record) = reads.revision(to)? else { return Ok(()) };

    let mut spec = subject.spec().clone();
    let values = RevisionRecord::clone(&record).restore(&mut spec);
    subject.record_first();
    if !values.is_empty() {
        let name = names::values_secret(subject.name(), &hash::short(Some(&reads.key()?), &values));
        subject.keep(&name);
        writes.store(subject.namespace(), subject.name(), &name, Stored::Values(values))?;
        spec.parameters_from.push(ParameterSource::of_secret(name));
    }

    let revision = subject.revision();
    let cause =
        build!(RollbackCause { revision, reason: &*fault.reason, message: &*fault.message });
    let id = format!("rollback-of-{revision}");
    spec.request = build!(Request { id, retry: true, rollback_to: to, rollback_cause: cause });
    findings.warn(
        reason::ROLLING_BACK,
        &format!("revision {revision} failed, so the tree returns to revision {to}"),
    );
    writes.perform(ActionId::RollBack, Write::ChangeSpec(Box::new(spec)))?;
    Err(Stop::Wait)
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
