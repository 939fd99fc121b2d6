//! What the status remembers of objects and children that the Instance no longer has.

use kadenz_api::{InventoryEntry, ObjectId, build};

use super::Subject;
use crate::pass::inventory::Inventory;

/// How many removed children a status remembers.
const FORMER_KEPT: usize = 200;

impl Subject<'_> {
    /// Takes what `is_gone` picks off the list of what stays.
    pub fn forget_retained(&mut self, is_gone: impl Fn(&ObjectId) -> bool) {
        self.status.retained.retain(|id| !is_gone(id));
    }

    /// Notes an object that is deleted although no earlier status lists it, so that a report can.
    pub fn note_evicted(&mut self, id: &ObjectId) {
        self.status.evicted.push(id.clone());
        self.record_first();
    }

    /// Notes a part of the tree that is about to go, whose objects another part may yet take.
    pub fn remember_child(&mut self, id: ObjectId) {
        let former = &mut self.status.former_children;
        former.retain(|other| *other != id);
        former.push(id);
        former.drain(..former.len().saturating_sub(FORMER_KEPT));
    }

    /// Notes something that stays although it is no longer wanted.
    pub fn retain(&mut self, id: &ObjectId) {
        self.status.evicted.retain(|other| other != id);
        if !self.status.retained.contains(id) {
            self.status.retained.push(id.clone());
        }
    }

    /// Notes how the claims of a StatefulSet are named, which outlive it and its entry.
    pub fn remember_claims(&mut self, inventory: &Inventory, set: &InventoryEntry) {
        let (object, claim_prefixes) = (set.object.clone(), set.claim_prefixes.clone());
        let former = build!(InventoryEntry { object, claim_prefixes });
        let is_a_childs_claim =
            set.object.is("", "PersistentVolumeClaim") && !inventory.contains(&set.object);
        if (is_a_childs_claim || !former.claim_prefixes.is_empty())
            && !self.status.former_sets.contains(&former)
        {
            self.status.former_sets.push(former);
        }
    }
}
