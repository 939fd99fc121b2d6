//! A child that belongs to one parent.

use std::sync::Arc;

use kadenz_api::names::{annotation, label};
use kadenz_api::{ChildState, Instance, Request, Sharing, build, condition_type, reason};

use super::wanted::{self, Wanted};
use super::{Parent, change, readiness};
use crate::fault::Fault;
use crate::kudo::is_left_by_kudo;
use crate::pass::{Children, Reads, Subject, Writes};
use crate::stop::{Flow, Stop, all};

impl Parent<'_, '_> {
    /// Gives the child once it has the spec that is wanted.
    pub(super) fn ensure_private(
        &mut self,
        wanted: &Wanted,
        live: Arc<Instance>,
    ) -> Flow<Arc<Instance>> {
        let id = wanted.record.id();

        let has_users = !Sharing::of(&live).users.is_empty();
        if !self.subject.is_parent_of(&live) && (has_users || !self.subject.flags().take_over) {
            self.children.remove(&id);
            let owner = match live.parent() {
                Some((namespace, name)) => format!("is a child of Instance {namespace}/{name}"),
                None if has_users => "is shared".into(),
                None => "was installed on its own".into(),
            };
            let fault = Fault::new(reason::CONFLICT, format!("{id:#} already exists, and {owner}"));
            return Err(fault
                .hint("give the child another instanceName, or pass --take-over to make it ours")
                .into());
        }
        if is_left_by_kudo(&live) {
            return Err(self.findings.wait(&id, "it is being taken over from KUDO"));
        }
        // Each pass does this for every child, and the status is most of an Instance.
        let mut child = Instance::new(live.name(), live.spec.clone());
        child.metadata = live.metadata.clone();
        self.fill_spec(wanted, &mut child.spec)?;
        if child.spec != live.spec {
            child.spec.request = wanted::inherited_request(self.subject);
            self.children.begin_waiting(self.subject, &id);
        }
        child
            .metadata
            .labels
            .get_or_insert_default()
            .extend(wanted::child_labels(self.subject, wanted));
        claim(self.subject, &mut child);
        update_child(self.subject, self.writes, &live, child)?;
        Ok(live)
    }

    /// While we are stalled: keeps the children's states true, and passes a cancellation on.
    pub(crate) fn watch_children(&mut self) -> Flow {
        let flags = self.subject.flags();
        all(self.children.select(|_| true).into_iter().map(|record| {
            // A pending one may have begun, if the status that told of that was lost.
            let is_pending = record.state == ChildState::Pending;
            let live = match self.reads.instance(&record.namespace, &record.instance, false) {
                Err(Stop::Retry(_)) if is_pending => None,
                live => live?.filter(|live| !is_pending || self.subject.is_parent_of(live)),
            };
            let Some(live) = live else { return Ok(()) };
            let _ = readiness::judge_child(
                self.subject,
                self.writes,
                self.children,
                self.findings,
                &record,
                &live,
                "",
            );
            let is_busy = !live.is_ready() && live.stalled().is_none() && !live.is_leaving();
            if !flags.cancel || !is_busy || !self.subject.is_parent_of(&live) {
                return Ok(());
            }
            let mut child = Instance::clone(&live);
            child.spec.request = build!(Request { id: &*flags.id, cancel: true });
            self.writes.new_lane();
            change::change_child(self.writes, &live, &child)
        }))
        .map(drop)
    }
}

pub(super) fn claim(subject: &Subject, child: &mut Instance) {
    let parent = format!("{}/{}", subject.namespace(), subject.name());
    child.metadata.annotations.get_or_insert_default().insert(annotation::PARENT.into(), parent);
    let mut owners = child.metadata.owner_references.clone().unwrap_or_default();
    if child.namespace_name() == subject.namespace()
        && owners.iter().all(|owner| owner.uid != subject.uid())
    {
        owners.retain(|owner| owner.kind != "Instance");
        owners.extend(serde_json::from_value(subject.owner_reference(false)).ok());
        child.metadata.owner_references = Some(owners);
    }
}

pub(super) fn inherit(subject: &Subject, child: &mut Instance) {
    let (own, spec) = (&subject.spec(), &mut child.spec);
    (spec.policy.drift, spec.policy.prune) = (own.policy.drift, own.policy.prune);
    spec.service_account_name = own.service_account_name.clone();
    let shard =
        subject.instance().metadata.labels.as_ref().and_then(|labels| labels.get(label::SHARD));
    match (shard, &mut child.metadata.labels) {
        (Some(shard), labels) => {
            drop(labels.get_or_insert_default().insert(label::SHARD.into(), shard.clone()))
        }
        (None, labels) => drop(labels.as_mut().and_then(|labels| labels.remove(label::SHARD))),
    }
}

/// Makes `live` into `child`, with our lasting choices, and with our request if it has a use for it.
pub(super) fn update_child(
    subject: &Subject,
    writes: &mut Writes,
    live: &Instance,
    mut child: Instance,
) -> Flow {
    inherit(subject, &mut child);
    let (flags, id) = (subject.flags(), &subject.spec().request.id);
    let has_drifted = live.current_condition(condition_type::DRIFTED).is_some();
    let has_use = (flags.retry && live.stalled().is_some())
        || (flags.repair && has_drifted)
        || (live.spec.request.hold_prune && !flags.hold_prune);
    if has_use && live.spec.request.id != *id {
        child.spec.request = wanted::inherited_request(subject);
        child.spec.request.id = id.clone();
    }
    if let Some(asked) = subject.regeneration() {
        child.spec.request.regenerate = asked;
    }
    change::change_child(writes, live, &child)
}

/// Suspends the private children with us, and wakes those that we suspended.
pub(crate) fn pass_suspension_on(
    subject: &mut Subject,
    reads: &Reads,
    writes: &mut Writes,
    children: &mut Children,
) -> Flow {
    let suspend = subject.spec().suspend;
    let was_suspended = subject
        .status()
        .condition(condition_type::READY)
        .is_some_and(|it| it.reason == reason::SUSPENDED);
    if was_suspended && !suspend && subject.is_running() {
        subject.restart_clocks();
        children.restart_clocks(subject.now());
    }
    let due = children.select(|record| !record.shared && (suspend || record.suspended));
    all(due.into_iter().map(|record| {
        let live = reads
            .instance(&record.namespace, &record.instance, false)?
            .filter(|it| subject.is_parent_of(it));
        if let Some(live) = live.filter(|live| live.spec.suspend != suspend) {
            children.change(&record.id(), |record| record.suspended = true);
            subject.record_first();
            writes.new_lane();
            let mut child = Instance::clone(&live);
            child.spec.suspend = suspend;
            change::change_child(writes, &live, &child)?;
        }
        children.change(&record.id(), |record| record.suspended &= suspend);
        Ok(())
    }))
    .map(drop)
}
