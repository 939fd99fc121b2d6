//! Returning to an earlier revision after a failure.

use kadenz_api::{
    ExecutionStatus, Instance, InstanceStatus, ParameterSource, Request, RollbackCause, RunKind,
    Scope, Sharing, build, names, reason,
};
use kadenz_object::hash;

use crate::action_id::ActionId;
use crate::decision::{Stored, Write};
use crate::fault::Fault;
use crate::pass::{Findings, Reads, Subject, Writes};
use crate::revisions::{RevisionRecord, good_revisions, is_within};
use crate::stop::{Flow, Stop};

/// The revision that `policy.rollbackOnFailure` returns to, should the change under way fail.
pub fn fallback_revision(instance: &Instance) -> Option<u32> {
    Some(fallback(instance, instance.status.as_ref()?)?.0)
}

/// A first install has none. Nor has a rollback, so that one failure moves the tree only once.
fn fallback(instance: &Instance, status: &InstanceStatus) -> Option<(u32, Scope)> {
    let (present, earlier) = status.history.split_last()?;
    let is_unfinished = status.accepted.as_ref().is_some_and(|accepted| !accepted.applied)
        && status.run.as_ref().is_some_and(|run| run.kind == RunKind::Change);
    let is_rollback = present.rollback_to != 0
        || instance.spec.request.rollback_cause.iter().any(|it| it.revision == present.revision);
    let is_root = instance.parent().is_none() && Sharing::of(instance).standalone;

    let applies =
        instance.spec.policy.rollback_on_failure && is_root && is_unfinished && !is_rollback;
    if !applies {
        return None;
    }

    // A revision brings its whole package. The other parts can stay held only if they are still
    // as that has them.
    let scope = &instance.spec.scope;
    let has_same_others =
        |to: &u32| status.history.iter().all(|it| it.revision <= *to || is_within(it, scope));
    let whole = Scope::default();
    match good_revisions(earlier, scope).next().filter(has_same_others) {
        Some(to) => Some((to, scope.clone())),
        None => Some((good_revisions(earlier, &whole).next()?, whole.clone())),
    }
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
    let Some((to, scope)) = fallback(subject.instance(), subject.status()).filter(|_| is_due)
    else {
        return Ok(());
    };
    let Some(record) = reads.revision(to)? else { return Ok(()) };

    let mut spec = subject.spec().clone();
    let values = RevisionRecord::clone(&record).restore(&mut spec);
    spec.scope = scope;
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
