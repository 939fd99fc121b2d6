//! Marks a restored object as ours again: its owner, its owner reference and its fields.

use kadenz_api::names::annotation;
use kadenz_api::{InventoryEntry, ObjectId, Sharing};
use kadenz_object::guard::{RELEASE_NAMESPACE, helm_release_of};
use kadenz_object::{Observed, Target, fields, is_namespace_or_crd, owner_references};
use serde_json::{Value, json};

use super::UNSEEN;
use crate::inputs::Inputs;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass};

impl Pass<'_> {
    /// Does nothing unless the object is seen for the first time since a restore.
    pub(crate) fn reclaim(
        &mut self,
        inputs: Option<&Inputs>,
        entry: &InventoryEntry,
        live: &Observed,
    ) -> Flow {
        let (id, target) = (&entry.object, Target::of(entry));
        if entry.uid != UNSEEN || live.is_terminating() {
            return Ok(());
        }
        let changes = match is_namespace_or_crd(id) {
            true => self.user_marks(live),
            false => self.owner_marks(id, live)?,
        };
        if let Some(mut changes) = changes {
            // A restorer that does not bring the managers back owns every field itself.
            if let Some(inputs) =
                inputs.filter(|_| live.fingerprint.is_empty() && !entry.incidental)
                && let Some(desired) = self.render_again(inputs, entry)?
                && let Some(whole) = self.glance(&target)?
                && let Some(managers) = fields::restored_managers(&whole.value, &desired.object)
            {
                changes["managedFields"] = managers;
            }
            self.new_lane();
            self.patch_metadata(&target, live, changes, "reclaim")?;
        }
        self.inventory.entry(id.clone()).and_modify(|entry| entry.uid = live.uid().into());
        Ok(())
    }

    /// The changes of metadata that an object needs, if it is ours and needs any.
    fn owner_marks(&mut self, id: &ObjectId, live: &Observed) -> Flow<Option<Value>> {
        let is_ours = match self.owner(id, live) {
            Owner::Instance(other) => self.succeeds(&other)?,
            owner => owner.is_ours(),
        };
        if !is_ours || live.annotation(annotation::OWNER) == Some(&self.owner_mark()) {
            return Ok(None);
        }
        let mut changes = json!({"annotations": {annotation::OWNER: self.owner_mark()}});
        if helm_release_of(&live.value).is_some_and(|(_, release)| release == self.name()) {
            changes["annotations"][RELEASE_NAMESPACE] = self.namespace().into();
        }
        if self.may_be_collected(id, &live.value) {
            let others = self.references_without_ours(&live.value);
            let mut references = others.unwrap_or_else(|| owner_references(&live.value).to_vec());
            let is_controlled = references.iter().any(|it| it["controller"] == true);
            references.push(self.owner_reference(!is_controlled));
            changes["ownerReferences"] = references.into();
        }
        Ok(Some(changes))
    }

    /// Whether `other` is what we were in another namespace, and is no more. While the original
    /// lives, what lies outside both namespaces stays its own.
    fn succeeds(&mut self, other: &ObjectId) -> Flow<bool> {
        let was_us = other.name == self.name()
            && self.status.restored_from.iter().any(|former| former.namespace == other.namespace);
        Ok(was_us && self.other(&other.namespace, &other.name, true)?.is_none())
    }

    /// Lists us, as we are now, among the users of a Namespace or CRD that listed us before.
    fn user_marks(&self, live: &Observed) -> Option<Value> {
        let mut sharing = Sharing::parse(live.annotation(annotation::USERS));
        sharing.users.iter().find(|user| self.was_ours(&user.uid))?;
        if sharing.users.contains(&self.user()) {
            return None;
        }
        sharing.users.retain(|user| !self.is_us(user));
        sharing.users.push(self.user());
        Some(json!({"annotations": {annotation::USERS: sharing.to_annotation()}}))
    }
}
