//! An object passes from one part of a tree to another.
//!
//! A part that comes early in a change cannot know whether a later one will still want the object.
//! It takes it, and notes from whom. Once the root has succeeded, that one must have let go.

use std::sync::Arc;

use kadenz_api::names::annotation;
use kadenz_api::{Instance, InventoryEntry, ObjectId, reason};
use kadenz_object::Observed;

use super::{Line, has_had_its_turn, id_of, is_claimed, stays};
use crate::Fault;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass, all};

/// Another part of our tree, and how it stands to an object.
pub(crate) struct Holder {
    id: ObjectId,
    /// Empty if it was removed.
    line: Line,
    entry: Option<InventoryEntry>,
}

impl Holder {
    /// Whether it stays in the tree, and rendered the object when it last ran.
    pub fn wants_it(&self) -> bool {
        stays(&self.line) && self.entry.as_ref().is_some_and(is_claimed)
    }

    /// Whether it has no record of the object, and so will never remove it.
    pub fn has_forgotten_it(&self) -> bool {
        self.entry.is_none()
    }

    pub fn took_it_from(&self, other: &ObjectId) -> bool {
        self.entry.as_ref().is_some_and(|entry| entry.handed_from.contains(other))
    }

    /// Whether it wants the object for the root's present spec.
    fn insists(&self, live: &Observed) -> bool {
        let Some(part) = self.line.first() else { return false };
        let run = part.status.as_ref().and_then(|status| status.run.as_ref());
        let is_writing = run.is_some_and(|run| {
            !run.status.is_terminal() && live.annotation(annotation::PLAN_UID) == Some(&run.uid)
        });
        let has_seen_its_spec = part.current_condition(kadenz_api::condition_type::READY).is_some();
        has_had_its_turn(&self.line)
            && ((part.is_ready() && self.wants_it()) || (is_writing && has_seen_its_spec))
    }
}

pub(crate) fn wanted_twice(id: &ObjectId, first: &ObjectId, second: &ObjectId) -> Fault {
    let message = format!("{id:#} belongs to {first:#}, and {} renders it too", second.name);
    Fault::new(reason::CONFLICT, message)
        .hint("leave it in one part only, or give one another name")
}

impl Pass<'_> {
    /// `None` if `other` is no part of our tree, and never was.
    pub(crate) fn holder(&mut self, other: &ObjectId, object: &ObjectId) -> Flow<Option<Holder>> {
        let (own, line) = (self.line_of(&self.id()), self.line_of(other));
        let (own, line) = (own?, line?);
        let Some(part) = line.first().cloned() else {
            let remembers = |part: &Arc<Instance>| {
                part.status.as_ref().is_some_and(|status| status.former_children.contains(other))
            };
            return Ok(own.iter().any(remembers).then(|| Holder {
                id: other.clone(),
                line,
                entry: None,
            }));
        };
        if own.last().map(|root| id_of(root)) != line.last().map(|root| id_of(root)) {
            return Ok(None);
        }
        let Some(inventory) = self.inventory_of(&part)? else { return Ok(None) };
        let entry = inventory.iter().find(|entry| entry.object == *object).cloned();
        Ok(Some(Holder { id: other.clone(), line, entry }))
    }

    /// The parts that had the object, if we may take it from `holder`.
    pub(crate) fn take_from(
        &self,
        holder: Holder,
        id: &ObjectId,
        live: &Observed,
    ) -> Result<Vec<ObjectId>, Fault> {
        // Two parts that run side by side would otherwise take it from each other for ever.
        let has_taken = self.status.run.iter().any(|run| run.done.contains(&taken(id)));
        let was_taken_back =
            has_taken && self.inventory.get(id).is_some_and(|it| !it.hash.is_empty());
        if holder.insists(live) || was_taken_back {
            return Err(wanted_twice(id, &holder.id, &self.id()));
        }
        let mut earlier = holder.entry.map(|entry| entry.handed_from).unwrap_or_default();
        earlier.retain(|other| *other != self.id() && *other != holder.id);
        earlier.push(holder.id);
        Ok(earlier)
    }

    /// Notes, before the write, that a listed object is being taken from `earlier`.
    pub(crate) fn note_hand_over(&mut self, id: &ObjectId, earlier: Vec<ObjectId>) {
        let Some(entry) = self.inventory.get_mut(id) else { return };
        (entry.handed_from, entry.hash) = (earlier, String::new());
        if let Some(run) = self.status.run.as_mut().filter(|run| !run.done.contains(&taken(id))) {
            run.done.push(taken(id));
        }
        self.record();
    }

    /// Whether the root's present spec has reached this Instance.
    pub(crate) fn has_had_its_turn(&mut self) -> Flow<bool> {
        Ok(has_had_its_turn(&self.line_of(&self.id())?))
    }

    /// A part that had the object before us, and still wants it.
    pub(crate) fn earlier_claimant(&mut self, entry: &InventoryEntry) -> Flow<Option<ObjectId>> {
        let holders = all(entry.handed_from.iter().map(|other| self.holder(other, &entry.object)))?;
        Ok(holders.into_iter().flatten().find(Holder::wants_it).map(|holder| holder.id))
    }

    /// The objects that we took and still render.
    pub(crate) fn taken_objects(&self) -> Vec<InventoryEntry> {
        let is_taken = |it: &&InventoryEntry| !it.handed_from.is_empty() && !it.tasks.is_empty();
        self.inventory.values().filter(is_taken).cloned().collect()
    }

    /// Once every part has had its turn: those from which we took objects must have let go.
    pub(crate) fn confirm_hand_overs(&mut self) -> Flow {
        all(self.taken_objects().into_iter().map(|entry| {
            if let Some(other) = self.earlier_claimant(&entry)?.filter(|_| !entry.incidental) {
                return Err(wanted_twice(&entry.object, &other, &self.id()).into());
            }
            // A dropped part that is not pruned may be switched on again.
            let mut dormant = Vec::new();
            for other in &entry.handed_from {
                let holder = self.holder(other, &entry.object)?;
                let is_dormant = |it: &Holder| !stays(&it.line) && !it.has_forgotten_it();
                dormant.extend(holder.filter(is_dormant).map(|holder| holder.id));
            }
            dormant.retain(|_| self.instance.spec.policy.prune == Some(false));
            self.inventory.entry(entry.object).and_modify(|entry| entry.handed_from = dormant);
            Ok(())
        }))
        .map(drop)
    }

    /// Whether another part of the tree now has one of our lasting objects.
    pub(crate) fn has_handed_over(&mut self) -> Flow<bool> {
        if self.instance.parent().is_none() {
            return Ok(false);
        }
        let lasting = self.inventory.values().filter(|it| is_claimed(it));
        let targets: Vec<_> = lasting.map(kadenz_object::Target::of).collect();
        let found = all(targets.iter().map(|target| {
            let live =
                self.object(target)?.filter(|_| !kadenz_object::is_namespace_or_crd(&target.id));
            match live.map(|live| self.owner(&target.id, &live)) {
                Some(Owner::Instance(other)) => Ok(self.holder(&other, &target.id)?.is_some()),
                _ => Ok(false),
            }
        }))?;
        Ok(found.contains(&true))
    }
}

fn taken(id: &ObjectId) -> String {
    format!("took {id:#}")
}
