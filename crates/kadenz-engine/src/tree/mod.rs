//! The tree of a root and its private children, as one of its parts sees it.
//!
//! The tree is the unit of ownership: an object moves between its parts with its UID, and nothing
//! is pruned in it until the root has succeeded. Other parts are read only when an object is
//! contested or something is to be pruned.

pub(crate) mod hand_over;

use std::sync::Arc;

use kadenz_api::{ChildRecord, Instance, InventoryEntry, ObjectId, condition_type};

pub(crate) use self::hand_over::wanted_twice;
use crate::pass::{Children, Inventory, Pass, Reads, Subject};
use crate::stop::Flow;

/// A part of a tree and those above it, the root last.
pub(crate) type Ancestry = Vec<Arc<Instance>>;

fn record_of<'a>(parent: &'a Instance, child: &Instance) -> Option<&'a ChildRecord> {
    let mut records = parent.status.iter().flat_map(|status| &status.children);
    records.find(|it| {
        !it.shared && it.namespace == child.namespace_name() && it.instance == child.name()
    })
}

/// Each child of an ancestry, with its parent and its record there.
fn links(
    ancestry: &Ancestry,
) -> impl Iterator<Item = (&Instance, &Instance, Option<&ChildRecord>)> {
    let pairs = ancestry.iter().zip(ancestry.iter().skip(1));
    pairs.map(|(child, parent)| (&**child, &**parent, record_of(parent, child)))
}

/// Whether the first of the ancestry is to remain a part of its tree, as far as is known yet.
fn stays(ancestry: &Ancestry) -> bool {
    ancestry.iter().all(|part| !part.is_leaving())
        && links(ancestry).all(|(.., record)| record.is_some_and(|record| !record.dropped))
}

/// Whether the root's present spec has reached the first of the ancestry.
fn has_had_its_turn(ancestry: &Ancestry) -> bool {
    let is_given = |(child, parent, record): (&Instance, &Instance, Option<&ChildRecord>)| {
        let accepted = parent.status.as_ref().and_then(|status| status.accepted.as_ref());
        parent.current_condition(condition_type::READY).is_some()
            && record.zip(accepted).is_some_and(|(record, accepted)| {
                record.revision == accepted.revision
                    && child.metadata.generation >= Some(record.generation)
            })
    };
    stays(ancestry) && links(ancestry).all(is_given)
}

/// The parts of a pass through which an Instance sees its tree. It changes nothing.
pub(crate) struct Tree<'p> {
    pub subject: &'p Subject<'p>,
    pub reads: &'p Reads<'p>,
    pub inventory: &'p Inventory,
    pub children: &'p Children,
}

impl Pass<'_> {
    pub fn tree(&self) -> Tree<'_> {
        let Self { subject, reads, inventory, children, .. } = self;
        Tree { subject, reads, inventory, children }
    }
}

impl Tree<'_> {
    /// Empty if `start` does not exist. What may not be read counts as someone else's.
    pub(crate) fn ancestry_of(&self, start: &ObjectId) -> Flow<Ancestry> {
        let mut ancestry = Ancestry::from_iter(self.relative(start)?);
        while let Some(child) = ancestry.last().cloned()
            && let Some((namespace, name)) = child.parent()
            && let above = ObjectId::instance(namespace, name)
            && ancestry.iter().all(|part| part.id() != above)
            && let Some(parent) = self.relative(&above)?
        {
            // An Instance that was applied as a plain object names an owner too.
            let has_records = parent.status.as_ref().is_some_and(|it| it.accepted.is_some());
            if has_records && record_of(&parent, &child).is_none() {
                break;
            }
            ancestry.push(parent);
        }
        Ok(ancestry)
    }

    /// `None` also if it may not be read. This Instance is as far as the pass has got, and
    /// without its inventory.
    pub(crate) fn relative(&self, id: &ObjectId) -> Flow<Option<Arc<Instance>>> {
        if *id == self.subject.id() {
            let mut status = self.subject.status().clone();
            status.children = self.children.to_vec();
            let mut own = Instance::new(self.subject.name(), self.subject.spec().clone());
            own.metadata = self.subject.instance().metadata.clone();
            own.status = Some(status);
            return Ok(Some(Arc::new(own)));
        }
        if id.namespace.is_empty() || !self.reads.may_read_instance(id) {
            Ok(None)
        } else {
            self.reads.instance(&id.namespace, &id.name, true)
        }
    }

    /// An Instance's inventory, wherever it is kept; `None` if it may not be read.
    pub(crate) fn inventory_of(&self, other: &Instance) -> Flow<Option<Arc<Vec<InventoryEntry>>>> {
        let entries = match other.status.as_ref() {
            _ if other.id() == self.subject.id() => self.inventory.entries().cloned().collect(),
            Some(status) if !status.inventory_secret.is_empty() => {
                return self
                    .reads
                    .stored_inventory(other.namespace_name(), &status.inventory_secret);
            }
            status => status.map(|it| it.inventory.clone()).unwrap_or_default(),
        };
        Ok(Some(Arc::new(entries)))
    }
}
