//! What a pass changes in the cluster.

use kadenz_api::{Instance, ObjectId};
use kadenz_object::{Observed, Target, order};
use serde_json::{Value, json};

use crate::action_id::{ActionId, Purpose};
use crate::decision::{Action, Stored, Write};
use crate::stop::{Flow, Retryable, Stop};
use crate::world::{FORBIDDEN_CODE, Outcome, World};

/// The writes that are queued, in lanes, and the outcomes of those that earlier rounds made.
pub(crate) struct Writes<'a> {
    instance: &'a Instance,
    world: &'a dyn World,
    lanes: Vec<Vec<Action>>,
}

impl<'a> Writes<'a> {
    pub(super) fn new(instance: &'a Instance, world: &'a dyn World) -> Self {
        Self { instance, world, lanes: Vec::new() }
    }

    pub(super) fn into_lanes(mut self) -> Vec<Vec<Action>> {
        self.lanes.retain(|lane| !lane.is_empty());
        self.lanes
    }

    /// Takes all that is queued, as one lane.
    pub fn take_all(&mut self) -> Vec<Action> {
        self.lanes.drain(..).flatten().collect()
    }

    /// What is queued from now on does not wait for what was queued before.
    pub fn new_lane(&mut self) {
        if self.lanes.last().is_none_or(|lane| !lane.is_empty()) {
            self.lanes.push(Vec::new());
        }
    }

    pub fn queue(&mut self, action: Action) {
        match self.lanes.last_mut() {
            Some(lane) => lane.push(action),
            None => self.lanes.push(vec![action]),
        }
    }

    /// Whether a write is queued, so that another round follows.
    pub fn has_queued(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.is_empty())
    }

    /// How the write ended, if this reconciliation has made it.
    pub fn outcome(&self, id: &ActionId) -> Option<Outcome> {
        self.world.outcome(id)
    }

    /// Whether the server has refused this write for lack of rights.
    pub fn was_forbidden(&self, id: &ActionId) -> bool {
        matches!(self.outcome(id), Some(Outcome::Failed(cause)) if cause.code == FORBIDDEN_CODE)
    }

    /// What the server warned of, if this reconciliation has applied the object.
    pub fn warnings(&self, object: &ObjectId) -> Option<&'a [String]> {
        self.world.warnings(object)
    }

    /// Makes a write, once in a reconciliation. Done in the round after the one that queued it.
    pub fn perform(&mut self, id: ActionId, write: Write) -> Flow {
        match self.outcome(&id) {
            Some(Outcome::Failed(cause)) => Err(Retryable::Write { action: id, cause }.into()),
            Some(_) => Ok(()),
            None => {
                self.queue(Action { id, write });
                Err(Stop::Wait)
            }
        }
    }

    /// Changes the metadata of exactly the version of the object that was seen.
    pub fn patch_metadata(
        &mut self,
        target: &Target,
        live: &Observed,
        mut changes: Value,
        purpose: Purpose,
    ) -> Flow {
        changes["resourceVersion"] = live.resource_version().into();
        let id =
            ActionId::PatchMetadata { object: target.id.clone(), uid: live.uid().into(), purpose };
        self.perform(
            id,
            Write::Patch { target: target.clone(), patch: json!({"metadata": changes}) },
        )
    }

    /// Keeps state of this Instance, or of a child, in the Secret `name`.
    pub fn store(&mut self, namespace: &str, instance: &str, name: &str, content: Stored) -> Flow {
        let id = self.storing(namespace, name);
        let (namespace, instance, name) = (namespace.into(), instance.into(), name.into());
        self.perform(id, Write::Store { namespace, instance, name, content })
    }

    /// Whether this reconciliation has [stored](Self::store) that Secret.
    pub fn has_stored(&self, namespace: &str, name: &str) -> bool {
        matches!(self.outcome(&self.storing(namespace, name)), Some(Outcome::Done))
    }

    fn storing(&self, namespace: &str, name: &str) -> ActionId {
        let generation = self.instance.metadata.generation.unwrap_or_default();
        ActionId::StoreState { namespace: namespace.into(), name: name.into(), generation }
    }

    /// Deletes a Secret of this Instance's state.
    pub fn forget(&mut self, name: &str) -> Flow {
        let (namespace, instance) =
            (self.instance.namespace_name().into(), self.instance.name().into());
        let write = Write::Forget { namespace, instance, name: Some(name.into()) };
        self.perform(ActionId::ForgetState { name: name.into() }, write)
    }

    /// Moves the apply that was queued last before those of later tiers, which other tasks queued.
    pub fn bring_forward(&mut self, id: &ObjectId) {
        let Some(lane) = self.lanes.last_mut() else { return };
        let is_later = |action: &&Action| match &action.write {
            Write::Apply { target, .. } => order::tier(&target.id) > order::tier(id),
            _ => false,
        };
        let later = lane.iter().rev().skip(1).take_while(is_later).count();
        let start = lane.len().saturating_sub(later + 1);
        lane[start..].rotate_right(1);
    }

    /// Done once the server has taken the request. With `exactly`, it is refused if the object has
    /// changed since it was seen.
    pub fn start_deleting(&mut self, target: &Target, live: &Observed, exactly: bool) -> Flow {
        if live.is_terminating() {
            return Ok(());
        }
        let resource_version = exactly.then(|| live.resource_version().into());
        let write =
            Write::Delete { target: target.clone(), uid: live.uid().into(), resource_version };
        self.perform(ActionId::Delete { object: target.id.clone(), uid: live.uid().into() }, write)
    }

    /// Whether a queued write changes the object.
    pub fn is_applying(&self, id: &ObjectId) -> bool {
        let mut queued = self.lanes.iter().flatten();
        queued.any(|action| match &action.write {
            Write::Apply { target, .. }
            | Write::Patch { target, .. }
            | Write::MakeRoom { target, .. } => target.id == *id,
            _ => false,
        })
    }
}
