//! A child that belongs to one parent.

use std::sync::Arc;

use kadenz_api::names::{annotation, label};
use kadenz_api::{ChildState, Instance, Request, Sharing, build, condition_type, reason};

use super::Wanted;
use crate::Fault;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, all};

impl Pass<'_> {
    pub(crate) fn is_parent_of(&self, child: &Instance) -> bool {
        child.parent() == Some((self.namespace(), self.name()))
    }

    /// Gives the child once it has the spec that is wanted.
    pub(super) fn ensure_private(
        &mut self,
        inputs: &Inputs,
        wanted: &Wanted,
        live: Option<Arc<Instance>>,
    ) -> Flow<Arc<Instance>> {
        let id = wanted.record.id();
        let Some(live) = live else {
            let mut child = self.new_child(inputs, wanted)?;
            self.claim(&mut child);
            self.inherit(&mut child);
            return self.create_child(&id, &child);
        };
        let has_users = !Sharing::of(&live).users.is_empty();
        if !self.is_parent_of(&live) && (has_users || !self.flags().take_over) {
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
        if crate::is_left_by_kudo(&live) {
            return Err(self.wait(&id, "it is being taken over from KUDO"));
        }
        let mut child = Instance::clone(&live);
        self.specify(wanted, &mut child.spec)?;
        if child.spec != live.spec {
            child.spec.request = self.inherited_request();
            self.child_begins(&id);
        }
        child.metadata.labels.get_or_insert_default().extend(self.child_labels(wanted));
        self.claim(&mut child);
        self.steer(&live, child)?;
        Ok(live)
    }

    fn claim(&self, child: &mut Instance) {
        let parent = format!("{}/{}", self.namespace(), self.name());
        child
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(annotation::PARENT.into(), parent);
        let mut owners = child.metadata.owner_references.clone().unwrap_or_default();
        if child.namespace_name() == self.namespace()
            && owners.iter().all(|owner| owner.uid != self.uid())
        {
            owners.retain(|owner| owner.kind != "Instance");
            owners.extend(serde_json::from_value(self.owner_reference(false)).ok());
            child.metadata.owner_references = Some(owners);
        }
    }

    fn inherit(&self, child: &mut Instance) {
        let (own, spec) = (&self.instance.spec, &mut child.spec);
        (spec.policy.drift, spec.policy.prune) = (own.policy.drift, own.policy.prune);
        spec.service_account_name = own.service_account_name.clone();
        let shard =
            self.instance.metadata.labels.as_ref().and_then(|labels| labels.get(label::SHARD));
        match (shard, &mut child.metadata.labels) {
            (Some(shard), labels) => {
                drop(labels.get_or_insert_default().insert(label::SHARD.into(), shard.clone()))
            }
            (None, labels) => drop(labels.as_mut().and_then(|labels| labels.remove(label::SHARD))),
        }
    }

    /// Makes `live` into `child`, with our lasting choices, and with our request if it has a use for it.
    pub(super) fn steer(&mut self, live: &Instance, mut child: Instance) -> Flow {
        self.inherit(&mut child);
        let (flags, id) = (self.flags(), &self.instance.spec.request.id);
        let has_drifted = live.current_condition(condition_type::DRIFTED).is_some();
        let has_use = (flags.retry && live.stalled().is_some())
            || (flags.repair && has_drifted)
            || (live.spec.request.hold_prune && !flags.hold_prune);
        if has_use && live.spec.request.id != *id {
            child.spec.request = self.inherited_request();
            child.spec.request.id = id.clone();
        }
        if let Some(asked) = self.regeneration() {
            child.spec.request.regenerate = asked;
        }
        self.change_child(live, &child)
    }

    /// Suspends the private children with us, and wakes those that we suspended.
    pub(crate) fn pass_suspension_on(&mut self) -> Flow {
        let suspend = self.instance.spec.suspend;
        let was_suspended = self
            .status
            .condition(condition_type::READY)
            .is_some_and(|it| it.reason == reason::SUSPENDED);
        if was_suspended && !suspend && self.is_running() {
            self.restart_clocks();
            self.children.restart_clocks(self.now);
        }
        let due = self.children.select(|record| !record.shared && (suspend || record.suspended));
        all(due.into_iter().map(|record| {
            let live = self
                .other(&record.namespace, &record.instance, false)?
                .filter(|it| self.is_parent_of(it));
            if let Some(live) = live.filter(|live| live.spec.suspend != suspend) {
                self.children.change(&record.id(), |record| record.suspended = true);
                self.record();
                self.new_lane();
                let mut child = Instance::clone(&live);
                child.spec.suspend = suspend;
                self.change_child(&live, &child)?;
            }
            self.children.change(&record.id(), |record| record.suspended &= suspend);
            Ok(())
        }))
        .map(drop)
    }

    /// While we are stalled: keeps the children's states true, and passes a cancellation on.
    pub(crate) fn watch_children(&mut self) -> Flow {
        let flags = self.flags();
        all(self.children.select(|_| true).into_iter().map(|record| {
            // A pending one may have begun, if the status that told of that was lost.
            let is_pending = record.state == ChildState::Pending;
            let live = match self.other(&record.namespace, &record.instance, false) {
                Err(Stop::Retry(_)) if is_pending => None,
                live => live?.filter(|live| !is_pending || self.is_parent_of(live)),
            };
            let Some(live) = live else { return Ok(()) };
            let _ = self.judge_child(&record, &live, "");
            let is_busy = !live.is_ready() && live.stalled().is_none() && !live.is_leaving();
            if !flags.cancel || !is_busy || !self.is_parent_of(&live) {
                return Ok(());
            }
            let mut child = Instance::clone(&live);
            child.spec.request = build!(Request { id: &*flags.id, cancel: true });
            self.new_lane();
            self.change_child(&live, &child)
        }))
        .map(drop)
    }
}
