//! An object passes from one part of a tree to another.
//!
//! A part that comes early in a change cannot know whether a later one will still want the object.
//! It takes it, and notes from whom. Once the root has succeeded, that one must have let go.

use std::sync::Arc;

use kadenz_api::names::annotation;
use kadenz_api::{Instance, InventoryEntry, ObjectId, reason};
use kadenz_object::{Observed, Target, is_namespace, is_namespace_or_crd};

use super::{Ancestry, Tree, has_had_its_turn, stays};
use crate::fault::Fault;
use crate::ownership::{self, Owner};
use crate::pass::{Children, Inventory, Reads, RunMark, Subject, is_claimed};
use crate::stop::{Flow, all};

/// Another part of our tree, and how it stands to an object.
pub(crate) struct Holder {
    id: ObjectId,
    /// Empty if it was removed.
    ancestry: Ancestry,
    entry: Option<InventoryEntry>,
}

impl Holder {
    /// Whether it stays in the tree, and rendered the object when it last ran.
    pub fn wants_it(&self) -> bool {
        stays(&self.ancestry) && self.entry.as_ref().is_some_and(is_claimed)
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
        let Some(part) = self.ancestry.first() else { return false };
        let run = part.status.as_ref().and_then(|status| status.run.as_ref());
        let is_writing = run.is_some_and(|run| {
            !run.status.is_terminal() && live.annotation(annotation::PLAN_UID) == Some(&run.uid)
        });
        let has_seen_its_spec = part.current_condition(kadenz_api::condition_type::READY).is_some();
        has_had_its_turn(&self.ancestry)
            && ((part.is_ready() && self.wants_it()) || (is_writing && has_seen_its_spec))
    }
}

pub(crate) fn wanted_twice(id: &ObjectId, first: &ObjectId, second: &ObjectId) -> Fault {
    let message = format!("{id:#} belongs to {first:#}, and {} renders it too", second.name);
    Fault::new(reason::CONFLICT, message)
        .hint("leave it in one part only, or give one another name")
}

impl Tree<'_> {
    /// `None` if `other` is no part of our tree, and never was.
    pub(crate) fn holder(&self, other: &ObjectId, object: &ObjectId) -> Flow<Option<Holder>> {
        let (own, ancestry) = (self.ancestry_of(&self.subject.id()), self.ancestry_of(other));
        let (own, ancestry) = (own?, ancestry?);
        let Some(part) = ancestry.first().cloned() else {
            let remembers = |part: &Arc<Instance>| {
                part.status.as_ref().is_some_and(|status| status.former_children.contains(other))
            };
            return Ok(own.iter().any(remembers).then(|| Holder {
                id: other.clone(),
                ancestry,
                entry: None,
            }));
        };
        if own.last().map(|root| root.id()) != ancestry.last().map(|root| root.id()) {
            return Ok(None);
        }
        let Some(inventory) = self.inventory_of(&part)? else { return Ok(None) };
        let entry = inventory.iter().find(|entry| entry.object == *object).cloned();
        Ok(Some(Holder { id: other.clone(), ancestry, entry }))
    }

    /// The parts that had the object, if we may take it from `holder`.
    fn take_from(
        &self,
        holder: Holder,
        id: &ObjectId,
        live: &Observed,
    ) -> Result<Vec<ObjectId>, Fault> {
        // Two parts that run side by side would otherwise take it from each other for ever.
        let has_taken = self.subject.has_mark(RunMark::Took(id));
        let was_taken_back =
            has_taken && self.inventory.get(id).is_some_and(|it| !it.hash.is_empty());
        if holder.insists(live) || was_taken_back {
            return Err(wanted_twice(id, &holder.id, &self.subject.id()));
        }
        let mut earlier = holder.entry.map(|entry| entry.handed_from).unwrap_or_default();
        earlier.retain(|other| *other != self.subject.id() && *other != holder.id);
        earlier.push(holder.id);
        Ok(earlier)
    }

    /// Whether the root's present spec has reached this Instance.
    pub(crate) fn has_had_its_turn(&self) -> Flow<bool> {
        Ok(has_had_its_turn(&self.ancestry_of(&self.subject.id())?))
    }

    /// A part that had the object before us, and still wants it.
    pub(crate) fn earlier_claimant(&self, entry: &InventoryEntry) -> Flow<Option<ObjectId>> {
        let holders = all(entry.handed_from.iter().map(|other| self.holder(other, &entry.object)))?;
        Ok(holders.into_iter().flatten().find(Holder::wants_it).map(|holder| holder.id))
    }

    /// Whether another part of the tree now has one of our lasting objects.
    pub(crate) fn has_handed_over(&self) -> Flow<bool> {
        if self.subject.instance().parent().is_none() {
            return Ok(false);
        }
        let lasting = self.inventory.entries().filter(|it| is_claimed(it));
        let targets: Vec<_> = lasting.map(Target::of).collect();
        let found = all(targets.iter().map(|target| {
            let live = self.reads.object(target)?.filter(|_| !is_namespace_or_crd(&target.id));
            match live.map(|live| ownership::owner(self.subject, &target.id, &live)) {
                Some(Owner::Instance(other)) => Ok(self.holder(&other, &target.id)?.is_some()),
                _ => Ok(false),
            }
        }))?;
        Ok(found.contains(&true))
    }

    /// Refuses an object that is someone else's, unless the request takes it over. Gives the parts
    /// of our tree that had it, if it is handed over.
    pub(crate) fn check_owner(
        &self,
        id: &ObjectId,
        live: &Observed,
    ) -> Flow<Option<Vec<ObjectId>>> {
        let (owner, takes_over) =
            (ownership::owner(self.subject, id, live), self.subject.flags().take_over);
        match &owner {
            Owner::Us | Owner::Inherited => return Ok(None),
            _ if is_namespace(id) => return Ok(None),
            Owner::Instance(_) if is_namespace_or_crd(id) => return Ok(None),
            Owner::Instance(other) => {
                match self.holder(other, id)?.map(|holder| self.take_from(holder, id, live)) {
                    Some(Ok(earlier)) => return Ok(Some(earlier)),
                    Some(Err(fault)) if !takes_over => return Err(fault.into()),
                    _ => {}
                }
            }
            Owner::Foreign(_) => {}
        }
        if takes_over {
            return Ok(None);
        }
        let message = format!("cannot apply {id:#}: it already exists, and belongs to {owner}");
        Err(Fault::new(reason::CONFLICT, message)
            .hint("use another name, or pass --take-over to make it ours")
            .into())
    }
}

/// Notes, before the write, that a listed object is being taken from `earlier`.
pub(crate) fn note_hand_over(
    subject: &mut Subject,
    inventory: &mut Inventory,
    id: &ObjectId,
    earlier: Vec<ObjectId>,
) {
    let Some(entry) = inventory.get_mut(id) else { return };
    (entry.handed_from, entry.hash) = (earlier, String::new());
    subject.add_mark(RunMark::Took(id));
    subject.record_first();
}

/// Once every part has had its turn: those from which we took objects must have let go.
pub(crate) fn confirm_hand_overs(
    subject: &Subject,
    reads: &Reads,
    inventory: &mut Inventory,
    children: &Children,
) -> Flow {
    all(inventory.taken_objects().into_iter().map(|entry| {
        if let Some(other) = (Tree { subject, reads, inventory, children })
            .earlier_claimant(&entry)?
            .filter(|_| !entry.incidental)
        {
            return Err(wanted_twice(&entry.object, &other, &subject.id()).into());
        }
        // A dropped part that is not pruned may be switched on again.
        let mut dormant = Vec::new();
        for other in &entry.handed_from {
            let holder =
                (Tree { subject, reads, inventory, children }).holder(other, &entry.object)?;
            let is_dormant = |it: &Holder| !stays(&it.ancestry) && !it.has_forgotten_it();
            dormant.extend(holder.filter(is_dormant).map(|holder| holder.id));
        }
        dormant.retain(|_| subject.spec().policy.prune == Some(false));
        inventory.change(&entry.object, |entry| entry.handed_from = dormant);
        Ok(())
    }))
    .map(drop)
}
