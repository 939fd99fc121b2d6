//! The Instances of a tree at one moment, to be compared with another. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use kadenz_api::{Instance, InstanceStatus, InventoryEntry, ObjectId};
use kadenz_object::Target;

/// Each Instance has its whole inventory, and parents come first.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(pub Vec<Arc<Instance>>);

pub fn id_of(instance: &Instance) -> ObjectId {
    ObjectId::instance(instance.namespace_name(), instance.name())
}

impl Snapshot {
    fn statuses(&self) -> impl Iterator<Item = &InstanceStatus> {
        self.0.iter().filter_map(|instance| instance.status.as_ref())
    }

    pub fn has_stalled(&self) -> bool {
        self.0.iter().any(|instance| instance.stalled().is_some())
    }

    pub fn entries(&self) -> impl Iterator<Item = &InventoryEntry> {
        self.statuses().flat_map(|status| &status.inventory)
    }

    /// The StatefulSets that were pruned earlier, and may have left claims.
    pub fn former_sets(&self) -> impl Iterator<Item = &InventoryEntry> {
        self.statuses().flat_map(|status| &status.former_sets)
    }

    /// The objects of this snapshot that existed, and that `later` no longer lists.
    pub fn dropped_by<'a>(&'a self, later: &Self) -> Vec<&'a InventoryEntry> {
        let listed: BTreeSet<_> = later.entries().map(|entry| &entry.object).collect();
        let existed = self.entries().filter(|entry| !entry.uid.is_empty() && !entry.expired);
        existed.filter(|entry| !listed.contains(&entry.object)).collect()
    }

    /// The Instances of this snapshot that `later` lacks.
    pub fn left_out_of<'a>(&'a self, later: &Self) -> Vec<&'a Arc<Instance>> {
        let listed: BTreeSet<_> = later.0.iter().map(|instance| id_of(instance)).collect();
        self.0.iter().filter(|instance| !listed.contains(&id_of(instance))).collect()
    }

    /// Whatever this snapshot holds and `later` does not, apart from `root`.
    pub fn missing_from(&self, later: &Self, root: &ObjectId) -> Vec<Target> {
        let instances = self.left_out_of(later).into_iter().filter(|it| id_of(it) != *root);
        let instances = instances.map(|it| Target::instance(it.namespace_name(), it.name()));
        self.dropped_by(later).into_iter().map(Target::of).chain(instances).collect()
    }
}
