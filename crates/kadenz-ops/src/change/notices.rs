//! What a caller should know of a tree after a change, beside the actions. Pure.

use std::collections::BTreeSet;

use kadenz_api::{DriftPolicy, Instance, InventoryEntry, ObjectId, condition_type};
use kadenz_engine::describe_redrawn;

use super::actions::Actions;
use super::outcome::Remark;
use super::snapshot::{Snapshot, id_of};
use crate::tree::{Node, Tree};

/// What the server warned of, and the passwords that changed, for each object that was written.
pub fn warnings(after: &Snapshot, actions: &Actions) -> Vec<(ObjectId, String)> {
    let written: BTreeSet<_> =
        actions.iter().filter(|(_, action)| action.is_change()).map(|(id, _)| id).collect();
    let entries = after.entries().filter(|entry| written.contains(&entry.object));
    let of_entry = |entry: &InventoryEntry| {
        let redrawn = (!entry.redrawn.is_empty()).then(|| describe_redrawn(&entry.redrawn));
        let texts = entry.warnings.iter().cloned().chain(redrawn);
        texts.map(|text| (entry.object.clone(), text)).collect::<Vec<_>>()
    };
    entries.flat_map(of_entry).collect()
}

/// The charts with notes that have become ready for a revision since `before`.
pub fn new_chart_notes(before: &Snapshot, tree: &Tree) -> Vec<ObjectId> {
    let deployed = |instance: &Instance| instance.status.as_ref()?.accepted.as_ref()?.helm.deployed;
    let is_new = |node: &&Node| {
        let earlier = before.0.iter().find(|instance| id_of(instance) == node.id);
        let now = node.instance.as_deref().and_then(deployed);
        now.is_some() && now != earlier.and_then(|instance| deployed(instance))
    };
    let has_notes = |node: &&Node| node.status().is_some_and(|status| !status.notes.is_empty());
    tree.nodes().iter().filter(has_notes).filter(is_new).map(|node| node.id.clone()).collect()
}

/// What is left undone in a tree. `was_direct` is whether this process drove it.
pub fn remarks(tree: &Tree, was_direct: bool) -> Vec<Remark> {
    let Some(root) = tree.root().instance.as_deref() else { return Vec::new() };
    let statuses = || tree.instances().filter_map(|instance| instance.status.as_ref());
    let mut remarks = Vec::new();

    if let Some(drift) = root.current_condition(condition_type::DRIFTED).filter(|it| it.is_true()) {
        remarks.push(Remark::Drifted { root: root.into(), how: drift.message.clone() });
    }
    if root.spec.scope.is_limited() {
        remarks.push(Remark::OthersHeld(root.spec.scope.only.clone()));
    }
    let resting =
        tree.instances().skip(1).filter(|it| !root.spec.suspend && it.is_suspended_at_rest());
    remarks.extend(resting.map(|it| Remark::Suspended((&**it).into())));
    if root.spec.request.hold_prune {
        remarks.push(Remark::PruningHeld);
    }
    remarks.extend(tree.nodes().iter().flat_map(Node::idle_objects).map(Remark::Idle));
    if root.spec.policy.prune == Some(false) && statuses().any(|it| !it.retained.is_empty()) {
        remarks.push(Remark::PruningOff(root.into()));
    }

    let mut entries = statuses().flat_map(|status| &status.inventory);
    if was_direct && entries.any(|entry| !entry.expire_after.is_empty() && !entry.expired) {
        remarks.push(Remark::ExpiryNeedsController);
    }
    if was_direct && root.spec.policy.drift == DriftPolicy::Repair {
        remarks.push(Remark::RepairNeedsController);
    }
    remarks
}
