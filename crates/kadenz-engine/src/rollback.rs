//! Returning to an earlier revision: which one, what it restores, and doing so after a failure.

use std::collections::BTreeMap;

use kadenz_api::{
    ExecutionStatus, Instance, InstanceSpec, InstanceStatus, ParameterSource, Request, Revision,
    RollbackCause, RunKind, Sharing, build, names, reason,
};
use kadenz_object::hash;

use crate::action_id::ActionId;
use crate::decision::{RevisionRecord, Stored, Write};
use crate::fault::Fault;
use crate::pass::{Findings, Reads, Subject, Writes};
use crate::stop::{Flow, Stop};

/// The revisions among these that succeeded, the last first.
pub fn good_revisions(history: &[Revision]) -> impl Iterator<Item = u32> {
    history.iter().rev().filter(|it| it.status == ExecutionStatus::Complete).map(|it| it.revision)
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
    good_revisions(earlier).next().filter(|_| applies)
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
