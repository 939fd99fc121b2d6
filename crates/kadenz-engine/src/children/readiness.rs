//! Brings a child to its spec, and tells whether it is ready for that very spec.

use std::sync::Arc;

use kadenz_api::{
    ChildRecord, ChildState, DriftPolicy, Instance, ObjectId, condition_type, reason,
};

use super::Wanted;
use crate::Fault;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop};

impl Pass<'_> {
    /// Gives the child once it is ready. `place` is its position among the dependencies.
    pub(super) fn ensure_child(
        &mut self,
        inputs: &Inputs,
        wanted: &Wanted,
        place: Option<usize>,
    ) -> Flow<Arc<Instance>> {
        let id = wanted.record.id();
        if self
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
        if self.children.declare(wanted.record.clone(), place) {
            self.record();
        }
        let record = self.children.get(&id).cloned().unwrap_or_default();
        let live = self.other(&id.namespace, &id.name, record.ready_at.is_some())?;
        self.new_lane();
        // A restore may yet bring a child that has not been seen since.
        let is_awaited = record.started_at.is_none() && !self.flags().repair && !self.is_running();
        if live.is_none() {
            self.note_turn(&id, None);
        }
        let child = match live {
            None if record.ready_at.is_some() && (is_awaited || !self.may_restore()) => {
                return Err(self.misses(&id));
            }
            Some(live) if live.is_leaving() => return Err(self.wait(&id, "it is being removed")),
            live if record.shared => self.ensure_shared(inputs, wanted, live)?,
            live => self.ensure_private(inputs, wanted, live)?,
        };
        self.note_turn(&id, child.metadata.generation);
        self.judge_child(&record, &child, &wanted.timeout)?;
        self.children.change(&id, |record| record.needs.clone_from(&wanted.record.needs));
        Ok(child)
    }

    /// Notes that the child has, from this generation on, the spec that our revision gives it.
    pub(super) fn note_turn(&mut self, id: &ObjectId, generation: Option<i64>) {
        let revision = self.revision();
        self.children.change(id, |record| {
            if record.revision != revision {
                (record.revision, record.generation) = (revision, generation.unwrap_or_default());
            }
        });
    }

    /// Between plans, what someone deleted is drift, and is made again only on request.
    pub(crate) fn may_restore(&self) -> bool {
        let flags = self.flags();
        let repairs = self.instance.spec.policy.drift == DriftPolicy::Repair;
        self.is_running() || flags.repair || (repairs && !self.is_repair_paused)
    }

    pub(crate) fn misses(&mut self, id: &ObjectId) -> Stop {
        self.drift.push(format!("{id} is missing"));
        self.children.change(id, |record| record.state = ChildState::Progressing);
        self.wait(id, "it is missing; `kadenz apply` or `kadenz resume` makes it again")
    }

    /// The wait for a new spec of the child starts now.
    pub(super) fn child_begins(&mut self, id: &ObjectId) {
        let now = self.now;
        self.children.change(id, |record| {
            (record.state, record.started_at, record.ready_at) =
                (ChildState::Progressing, Some(now), None);
        });
    }

    pub(super) fn judge_child(
        &mut self,
        record: &ChildRecord,
        child: &Instance,
        timeout: &str,
    ) -> Flow {
        let (id, now) = (record.id(), self.now);
        if let Some(drifted) =
            child.current_condition(condition_type::DRIFTED).filter(|_| !record.shared)
        {
            self.drift.push(format!("{id}: {}", drifted.message));
        }
        let stalled = child.stalled();
        let state = match stalled {
            Some(_) => ChildState::Failed,
            None if child.is_ready() => ChildState::Ready,
            None => ChildState::Progressing,
        };
        // The status that told of the child's new spec may have been lost.
        let is_behind =
            child.status.as_ref().map(|it| it.observed_generation) < child.metadata.generation;
        if is_behind
            && state == ChildState::Progressing
            && record.ready_at.is_some()
            && self.is_running()
        {
            self.child_begins(&id);
        }
        let mut waiting_since = None;
        self.children.change(&id, |record| {
            record.state = state;
            record.started_at.get_or_insert(now);
            if state == ChildState::Ready {
                record.ready_at.get_or_insert(now);
            }
            waiting_since = record.started_at.filter(|_| record.ready_at.is_none());
        });
        if let Some(stalled) = stalled {
            self.wait(&id, "it has failed");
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
            self.wait(&id, if child.spec.suspend { "it is suspended" } else { "it is not ready" });
        if !self.overdue(waiting_since, timeout) {
            return Err(stop);
        }
        let cause =
            child.current_condition(condition_type::READY).map_or("", |ready| &ready.message);
        let message = format!("{} was not ready within {timeout}: {cause}", id.name);
        Err(Fault::new(reason::DEADLINE_EXCEEDED, message)
            .hint("`kadenz resume` waits again")
            .into())
    }
}
