//! The Instance that is being reconciled: its spec as it was given, and its status as it now stands.

mod leftovers;
mod marks;
mod revisions;
mod run;

use std::collections::BTreeMap;

use jiff::Timestamp;
use kadenz_api::{DriftPolicy, Instance, InstanceSpec, InstanceStatus, ObjectId, Request, Sharing};

pub(crate) use self::marks::reference_to;
pub use self::revisions::{HISTORY, revision_secret};
pub(crate) use self::run::RunMark;
use crate::mode::Capabilities;

pub(crate) struct Subject<'a> {
    instance: &'a Instance,
    /// Without its inventory and its children, which are parts of their own until the pass ends.
    status: InstanceStatus,
    capabilities: Capabilities,
    now: Timestamp,
    record_first: bool,
    is_repair_paused: bool,
}

impl<'a> Subject<'a> {
    pub(super) fn new(
        instance: &'a Instance,
        status: InstanceStatus,
        capabilities: Capabilities,
        now: Timestamp,
    ) -> Self {
        Self { instance, status, capabilities, now, record_first: false, is_repair_paused: false }
    }

    pub(super) fn swap_status(&mut self, other: &mut InstanceStatus) {
        std::mem::swap(&mut self.status, other);
    }

    /// The status, and whether it must be stored before the writes.
    pub(super) fn into_status(self) -> (InstanceStatus, bool) {
        (self.status, self.record_first)
    }

    /// As it was given, and so with the status that the pass began with.
    pub fn instance(&self) -> &'a Instance {
        self.instance
    }

    pub fn spec(&self) -> &'a InstanceSpec {
        &self.instance.spec
    }

    pub fn id(&self) -> ObjectId {
        self.instance.id()
    }

    pub fn name(&self) -> &'a str {
        self.instance.name()
    }

    pub fn namespace(&self) -> &'a str {
        self.instance.namespace_name()
    }

    pub fn uid(&self) -> &'a str {
        self.instance.metadata.uid.as_deref().unwrap_or_default()
    }

    /// Whether a user installed it, and not a parent, which may have made it to be shared.
    pub fn is_root(&self) -> bool {
        self.instance.parent().is_none() && Sharing::of(self.instance).standalone
    }

    pub fn is_leaving(&self) -> bool {
        self.instance.is_leaving()
    }

    pub fn status(&self) -> &InstanceStatus {
        &self.status
    }

    /// What its driver can do.
    pub fn driver(&self) -> Capabilities {
        self.capabilities
    }

    pub fn now(&self) -> Timestamp {
        self.now
    }

    /// The status as it now stands must be stored before the queued writes.
    pub fn record_first(&mut self) {
        self.record_first = true;
    }

    pub(super) fn cancel_record_first(&mut self) {
        self.record_first = false;
    }

    /// The one-shot flags that hold now.
    pub fn flags(&self) -> Request {
        let request = &self.instance.spec.request;
        let bound = self.accepted().is_some_and(|it| it.request == request.id);
        let holds = request.uninstall || (bound && !request.id.is_empty());
        if holds { request.clone() } else { Request::default() }
    }

    pub fn has_new_request(&self) -> bool {
        self.instance.spec.request.id != self.status.request_seen
    }

    /// The revision that a new request returns to, or 0.
    pub fn new_rollback(&self) -> u32 {
        if self.has_new_request() { self.instance.spec.request.rollback_to } else { 0 }
    }

    /// Binds the spec's request to the accepted revision, so that its flags hold.
    pub fn see_request(&mut self) {
        let id = &self.instance.spec.request.id;
        self.status.request_seen.clone_from(id);
        self.status.evicted.clear();
        self.change_accepted(|accepted| accepted.request.clone_from(id));
    }

    /// Someone else has changed the Helm release, and a repair would undo their work.
    pub fn pause_repair(&mut self) {
        self.is_repair_paused = true;
    }

    /// `secret` names the Secret with the outputs that are not `plain`, or is empty.
    pub fn set_outputs(&mut self, plain: BTreeMap<String, String>, secret: String) {
        (self.status.outputs, self.status.outputs_secret) = (plain, secret);
    }

    pub fn set_notes(&mut self, notes: String) {
        self.status.notes = notes;
    }

    /// Names the pruning that waits for the root; empty if there is none.
    pub fn set_pruning_due(&mut self, token: String) {
        self.status.pruning_due = token;
    }

    pub fn is_orphaning(&self) -> bool {
        self.instance.is_leaving() && self.instance.spec.request.orphan
    }

    /// A request that is limited to some parts leaves the Instance's own objects as they are.
    pub fn may_restore_objects(&self) -> bool {
        let spec = &self.instance.spec;
        self.may_restore() && (!spec.scope.is_limited() || spec.policy.drift == DriftPolicy::Repair)
    }

    /// Between plans, what someone deleted is drift, and is made again only on request.
    pub fn may_restore(&self) -> bool {
        let flags = self.flags();
        let repairs = self.instance.spec.policy.drift == DriftPolicy::Repair;
        self.is_running() || flags.repair || (repairs && !self.is_repair_paused)
    }
}
