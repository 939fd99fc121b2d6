//! Marks a restored object as ours again: its owner, its owner reference and its fields.

use kadenz_api::names::annotation;
use kadenz_api::{InventoryEntry, ObjectId, Sharing};
use kadenz_object::guard::{RELEASE_NAMESPACE, helm_release_of};
use kadenz_object::{Observed, Target, fields, is_namespace_or_crd, owner_references};
use serde_json::{Value, json};

use super::Applier;
use crate::action_id::Purpose;
use crate::checkpoint::UNSEEN;
use crate::inputs::Inputs;
use crate::ownership::{self, Owner};
use crate::pass::{Reads, Subject};
use crate::stop::Flow;

impl Applier<'_, '_> {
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
            true => user_marks(self.subject, live),
            false => owner_marks(self.subject, self.reads, id, live)?,
        };
        if let Some(mut changes) = changes {
            // A restorer that does not bring the managers back owns every field itself.
            if let Some(inputs) =
                inputs.filter(|_| live.fingerprint.is_empty() && !entry.incidental)
                && let Some(desired) = self.renderer().render_again(inputs, entry)?
                && let Some(whole) = self.reads.fresh(&target)?
                && let Some(managers) =
                    fields::restored_managers(&whole.value, &desired.object.whole())
            {
                changes["managedFields"] = managers;
            }
            self.writes.new_lane();
            self.writes.patch_metadata(&target, live, changes, Purpose::Reclaim)?;
        }
        self.inventory.change(id, |entry| entry.uid = live.uid().into());
        Ok(())
    }
}

/// The changes of metadata that an object needs, if it is ours and needs any.
fn owner_marks(
    subject: &Subject,
    reads: &Reads,
    id: &ObjectId,
    live: &Observed,
) -> Flow<Option<Value>> {
    let is_ours = match ownership::owner(subject, id, live) {
        Owner::Instance(other) => succeeds(subject, reads, &other)?,
        owner => owner.is_ours(),
    };
    if !is_ours || live.annotation(annotation::OWNER) == Some(&subject.owner_mark()) {
        return Ok(None);
    }
    let mut changes = json!({"annotations": {annotation::OWNER: subject.owner_mark()}});
    if helm_release_of(&live.value).is_some_and(|(_, release)| release == subject.name()) {
        changes["annotations"][RELEASE_NAMESPACE] = subject.namespace().into();
    }
    if subject.may_be_collected(id, &live.value) {
        let others = subject.references_without_ours(&live.value);
        let mut references = others.unwrap_or_else(|| owner_references(&live.value).to_vec());
        let is_controlled = references.iter().any(|it| it["controller"] == true);
        references.push(subject.owner_reference(!is_controlled));
        changes["ownerReferences"] = references.into();
    }
    Ok(Some(changes))
}

/// Whether `other` is what we were in another namespace, and is no more. While the original
/// lives, what lies outside both namespaces stays its own.
fn succeeds(subject: &Subject, reads: &Reads, other: &ObjectId) -> Flow<bool> {
    let was_us = other.name == subject.name()
        && subject.status().restored_from.iter().any(|former| former.namespace == other.namespace);
    Ok(was_us && reads.instance(&other.namespace, &other.name, true)?.is_none())
}

/// Lists us, as we are now, among the users of a Namespace or CRD that listed us before.
fn user_marks(subject: &Subject, live: &Observed) -> Option<Value> {
    let mut sharing = Sharing::parse(live.annotation(annotation::USERS));
    sharing.users.iter().find(|user| subject.was_ours(&user.uid))?;
    if sharing.users.contains(&subject.user()) {
        return None;
    }
    sharing.users.retain(|user| !subject.is_us(user));
    sharing.users.push(subject.user());
    Some(json!({"annotations": {annotation::USERS: sharing.to_annotation()}}))
}
