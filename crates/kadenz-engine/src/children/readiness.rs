//! Brings a child to its spec, and tells whether it is ready for that very spec.

use std::sync::Arc;

use kadenz_api::{ChildRecord, ChildState, Instance, ObjectId, condition_type, reason};

use super::shared;
use super::wanted::Wanted;
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::pass::{Children, Findings, Pass, Subject, Writes};
use crate::stop::{Flow, Stop};

/// Gives the child once it is ready. `place` is its position among the dependencies.
pub(super) fn ensure_child(
    pass: &mut Pass,
    inputs: &Inputs,
    wanted: &Wanted,
    place: Option<usize>,
) -> Flow<Arc<Instance>> {
    let id = wanted.record.id();
    if pass
        .children
        .get(&id)
        .is_some_and(|old| old.shared != wanted.record.shared && old.started_at.is_some())
    {
        let fault = Fault::new(
            reason::CONFLICT,
            format!("{id:#} cannot change between shared and private"),
        );
        return Err(fault.hint("give the dependency another instanceName").into());
    }
    if pass.children.declare(wanted.record.clone(), place) {
        pass.subject.record_first();
    }
    let record = pass.children.get(&id).cloned().unwrap_or_default();
    let live = pass.reads.instance(&id.namespace, &id.name, record.ready_at.is_some())?;
    pass.writes.new_lane();
    // A restore may yet bring a child that has not been seen since.
    let is_awaited =
        record.started_at.is_none() && !pass.subject.flags().repair && !pass.subject.is_running();
    if live.is_none() {
        pass.children.note_turn(&pass.subject, &id, None);
    }
    let child = match live {
        None if record.ready_at.is_some() && (is_awaited || !pass.subject.may_restore()) => {
            return Err(note_missing_child(&mut pass.children, &mut pass.findings, &id));
        }
        Some(live) if live.is_leaving() => {
            return Err(pass.findings.wait(&id, "it is being removed"));
        }
        Some(live) if record.shared => pass.parent().ensure_shared(wanted, live)?,
        Some(live) => pass.parent().ensure_private(wanted, live)?,
        None => {
            let user = if record.shared {
                Some(shared::as_user(&pass.subject, &pass.reads, wanted)?)
            } else {
                None
            };
            if id.namespace != pass.subject.namespace() {
                pass.applier().ensure_namespace(inputs, &id.namespace)?;
            }
            pass.parent().create_child(wanted, user)?
        }
    };
    pass.children.note_turn(&pass.subject, &id, child.metadata.generation);
    judge_child(
        &pass.subject,
        &pass.writes,
        &mut pass.children,
        &mut pass.findings,
        &record,
        &child,
        &wanted.timeout,
    )?;
    pass.children.change(&id, |record| record.needs.clone_from(&wanted.record.needs));
    Ok(child)
}

pub(super) fn note_missing_child(
    children: &mut Children,
    findings: &mut Findings,
    id: &ObjectId,
) -> Stop {
    children.change(id, |record| record.state = ChildState::Progressing);
    findings.note_missing(id)
}

pub(super) fn judge_child(
    subject: &Subject,
    writes: &Writes,
    children: &mut Children,
    findings: &mut Findings,
    record: &ChildRecord,
    child: &Instance,
    timeout: &str,
) -> Flow {
    let (id, now) = (record.id(), subject.now());
    if let Some(drifted) =
        child.current_condition(condition_type::DRIFTED).filter(|_| !record.shared)
    {
        findings.note_drift(format!("{id}: {}", drifted.message));
    }
    let stalled = child.stalled();
    let state = match stalled {
        Some(_) => ChildState::Failed,
        None if child.is_ready() || child.is_suspended_at_rest() => ChildState::Ready,
        None if child.has_parts_ready() && subject.spec().scope.is_limited() => ChildState::Ready,
        None => ChildState::Progressing,
    };
    // The status that told of the child's new spec may have been lost.
    let is_behind =
        child.status.as_ref().map(|it| it.observed_generation) < child.metadata.generation;
    if is_behind
        && state == ChildState::Progressing
        && record.ready_at.is_some()
        && subject.is_running()
    {
        children.begin_waiting(subject, &id);
    }
    let mut waiting_since = None;
    children.change(&id, |record| {
        record.state = state;
        record.started_at.get_or_insert(now);
        if state == ChildState::Ready {
            record.ready_at.get_or_insert(now);
        }
        waiting_since = record.started_at.filter(|_| record.ready_at.is_none());
    });
    if let Some(stalled) = stalled {
        findings.wait(&id, "it has failed");
        // A deadline stays one all the way up, since it has its own exit code.
        let why = if stalled.reason == reason::DEADLINE_EXCEEDED {
            &stalled.reason
        } else {
            reason::DEPENDENCY_FAILED
        };
        return Err(Fault::new(why, format!("{} failed: {}", id.name, stalled.message)).into());
    }
    if state == ChildState::Ready {
        return Ok(());
    }
    let stop =
        findings.wait(&id, if child.spec.suspend { "it is suspended" } else { "it is not ready" });
    if !findings.is_overdue(writes, waiting_since, timeout) {
        return Err(stop);
    }
    let cause = child.current_condition(condition_type::READY).map_or("", |ready| &ready.message);
    let message = format!("{} was not ready within {timeout}: {cause}", id.name);
    Err(Fault::new(reason::DEADLINE_EXCEEDED, message).hint("`kadenz resume` waits again").into())
}
