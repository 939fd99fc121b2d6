//! The tree of a root and its private children, as one of its parts sees it.
//!
//! The tree is the unit of ownership: an object moves between its parts with its UID, and nothing
//! is pruned in it until the root has succeeded. Other parts are read only when an object is
//! contested or something is to be pruned.

mod hand_over;
mod pruning;

use std::sync::Arc;

use kadenz_api::{ChildRecord, Instance, InventoryEntry, ObjectId, condition_type};

pub(crate) use self::hand_over::wanted_twice;
use crate::Query;
use crate::pass::{Flow, Notes, Pass, ask};

/// A part of a tree and those above it, the root last.
pub(crate) type Line = Vec<Arc<Instance>>;

pub(crate) fn id_of(instance: &Instance) -> ObjectId {
    ObjectId::instance(instance.namespace_name(), instance.name())
}

/// Whether a task renders the object to last, unlike a hook or what awaits pruning.
pub(crate) fn is_claimed(entry: &InventoryEntry) -> bool {
    !entry.incidental && !entry.tasks.is_empty()
}

fn record_of<'a>(parent: &'a Instance, child: &Instance) -> Option<&'a ChildRecord> {
    let mut records = parent.status.iter().flat_map(|status| &status.children);
    records.find(|it| {
        !it.shared && it.namespace == child.namespace_name() && it.instance == child.name()
    })
}

/// Each child of a line, with its parent and its record there.
fn links(line: &Line) -> impl Iterator<Item = (&Instance, &Instance, Option<&ChildRecord>)> {
    let pairs = line.iter().zip(line.iter().skip(1));
    pairs.map(|(child, parent)| (&**child, &**parent, record_of(parent, child)))
}

/// Whether the first of the line is to remain a part of its tree, as far as is known yet.
fn stays(line: &Line) -> bool {
    line.iter().all(|part| !part.is_leaving())
        && links(line).all(|(.., record)| record.is_some_and(|record| !record.dropped))
}

/// Whether the root's present spec has reached the first of the line.
fn has_had_its_turn(line: &Line) -> bool {
    let is_given = |(child, parent, record): (&Instance, &Instance, Option<&ChildRecord>)| {
        let accepted = parent.status.as_ref().and_then(|status| status.accepted.as_ref());
        parent.current_condition(condition_type::READY).is_some()
            && record.zip(accepted).is_some_and(|(record, accepted)| {
                record.revision == accepted.revision
                    && child.metadata.generation >= Some(record.generation)
            })
    };
    stays(line) && links(line).all(is_given)
}

impl Pass<'_> {
    pub(crate) fn id(&self) -> ObjectId {
        id_of(self.instance)
    }

    /// Empty if `start` does not exist. What may not be read counts as someone else's.
    pub(crate) fn line_of(&mut self, start: &ObjectId) -> Flow<Line> {
        let mut line = Line::from_iter(self.relative(start)?);
        while let Some(child) = line.last().cloned()
            && let Some((namespace, name)) = child.parent()
            && let above = ObjectId::instance(namespace, name)
            && line.iter().all(|part| id_of(part) != above)
            && let Some(parent) = self.relative(&above)?
        {
            // An Instance that was applied as a plain object names an owner too.
            let has_records = parent.status.as_ref().is_some_and(|it| it.accepted.is_some());
            if has_records && record_of(&parent, &child).is_none() {
                break;
            }
            line.push(parent);
        }
        Ok(line)
    }

    /// `None` also if it may not be read. This Instance is as far as the pass has got, and
    /// without its inventory.
    pub(crate) fn relative(&mut self, id: &ObjectId) -> Flow<Option<Arc<Instance>>> {
        if *id == self.id() {
            let (status, children) = (self.status.clone(), self.children.clone());
            let mut own = Instance::new(self.name(), self.instance.spec.clone());
            own.metadata = self.instance.metadata.clone();
            own.status =
                Some(Notes { status, inventory: Default::default(), children }.into_status());
            return Ok(Some(Arc::new(own)));
        }
        if id.namespace.is_empty() || self.may_not_read(id) {
            Ok(None)
        } else {
            self.other(&id.namespace, &id.name, true)
        }
    }

    fn may_not_read(&self, instance: &ObjectId) -> bool {
        let (namespace, name) = (instance.namespace.clone(), instance.name.clone());
        self.is_forbidden(&Query::Instance { namespace, name, sure: true })
    }

    /// An Instance's inventory, wherever it is kept; `None` if it may not be read.
    pub(crate) fn inventory_of(
        &mut self,
        other: &Instance,
    ) -> Flow<Option<Arc<Vec<InventoryEntry>>>> {
        let entries = match other.status.as_ref() {
            _ if id_of(other) == self.id() => self.inventory.values().cloned().collect(),
            Some(status) if !status.inventory_secret.is_empty() => {
                let (namespace, secret) =
                    (other.namespace_name().into(), status.inventory_secret.clone());
                let query = Query::Inventory { namespace, secret };
                return if self.is_forbidden(&query) {
                    Ok(None)
                } else {
                    ask!(self, Inventory, query).map(Some)
                };
            }
            status => status.map(|it| it.inventory.clone()).unwrap_or_default(),
        };
        Ok(Some(Arc::new(entries)))
    }
}
