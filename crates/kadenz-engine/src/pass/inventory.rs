//! The objects that an Instance has applied, or is about to.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kadenz_api::{InventoryEntry, ObjectId, parse_duration};

pub(crate) struct Inventory(BTreeMap<ObjectId, InventoryEntry>);

impl Inventory {
    pub(super) fn new(entries: Vec<InventoryEntry>) -> Self {
        Self(entries.into_iter().map(|entry| (entry.object.clone(), entry)).collect())
    }

    pub(super) fn into_vec(self) -> Vec<InventoryEntry> {
        self.0.into_values().collect()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&InventoryEntry> {
        self.0.get(id)
    }

    pub fn get_mut(&mut self, id: &ObjectId) -> Option<&mut InventoryEntry> {
        self.0.get_mut(id)
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.0.contains_key(id)
    }

    /// In the order of their ids.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &InventoryEntry> {
        self.0.values()
    }

    pub fn ids(&self, wanted: impl Fn(&ObjectId) -> bool) -> Vec<ObjectId> {
        self.0.keys().filter(|id| wanted(id)).cloned().collect()
    }

    /// Lists the object, unless it is listed already. Gives the entry that stands.
    pub fn add(&mut self, entry: InventoryEntry) -> &mut InventoryEntry {
        self.0.entry(entry.object.clone()).or_insert(entry)
    }

    /// Does nothing if the object is not listed.
    pub fn change(&mut self, id: &ObjectId, change: impl FnOnce(&mut InventoryEntry)) {
        if let Some(entry) = self.0.get_mut(id) {
            change(entry);
        }
    }

    pub fn change_all(&mut self, change: impl FnMut(&mut InventoryEntry)) {
        self.0.values_mut().for_each(change);
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.0.remove(id);
    }

    /// Starts the time of the one-off objects of a phase that has just completed.
    pub fn start_expiry(&mut self, plan: &str, phase: &str, now: Timestamp) {
        for entry in self.0.values_mut().filter(|it| it.site.plan == plan && it.site.phase == phase)
        {
            if !entry.expired && entry.expires_at.is_none() {
                let lifetime = parse_duration(&entry.expire_after);
                entry.expires_at = lifetime.and_then(|lifetime| now.checked_add(lifetime).ok());
            }
        }
    }

    /// Notes that `task` no longer renders the objects that `dropped` picks.
    pub fn disclaim(&mut self, task: &str, dropped: impl Fn(&ObjectId) -> bool) {
        for entry in self.0.values_mut().filter(|entry| dropped(&entry.object)) {
            entry.tasks.retain(|other| other != task);
        }
    }

    /// The objects that we took and still render.
    pub fn taken_objects(&self) -> Vec<InventoryEntry> {
        let is_taken = |it: &&InventoryEntry| !it.handed_from.is_empty() && !it.tasks.is_empty();
        self.entries().filter(is_taken).cloned().collect()
    }
}

/// Whether a task renders the object to last, unlike a hook or what awaits pruning.
pub(crate) fn is_claimed(entry: &InventoryEntry) -> bool {
    !entry.incidental && !entry.tasks.is_empty()
}
