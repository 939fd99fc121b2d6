//! The children that an Instance has recorded.

use std::collections::{BTreeMap, VecDeque};

use jiff::Timestamp;
use kadenz_api::{ChildRecord, ChildState, ObjectId};

use super::subject::Subject;
use crate::inputs::Inputs;

/// Each record with its place in the order in which the author listed them.
pub(crate) struct Children {
    records: BTreeMap<ObjectId, (usize, ChildRecord)>,
    backlog: Option<Backlog>,
}

impl Children {
    pub(super) fn new(records: Vec<ChildRecord>) -> Self {
        let placed = records.into_iter().enumerate();
        Self {
            records: placed.map(|(place, record)| (record.id(), (place, record))).collect(),
            backlog: None,
        }
    }

    /// As a status lists them.
    pub fn to_vec(&self) -> Vec<ChildRecord> {
        let mut records: Vec<_> = self.records.values().collect();
        records.sort_by_key(|(place, record)| (record.task, *place));
        records.into_iter().map(|(_, record)| record.clone()).collect()
    }

    pub fn set_backlog(&mut self, backlog: Option<Backlog>) {
        self.backlog = backlog;
    }

    pub fn take_backlog(&mut self) -> Option<Backlog> {
        self.backlog.take()
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&ChildRecord> {
        self.records.get(id).map(|(_, record)| record)
    }

    pub fn change(&mut self, id: &ObjectId, change: impl FnOnce(&mut ChildRecord)) {
        if let Some((_, record)) = self.records.get_mut(id) {
            change(record);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &ChildRecord> {
        self.records.values().map(|(_, record)| record)
    }

    pub fn select(&self, wanted: impl Fn(&ChildRecord) -> bool) -> Vec<ChildRecord> {
        self.iter().filter(|record| wanted(record)).cloned().collect()
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.records.remove(id);
    }

    /// Adds the record, or renews what the package says in it. Tells whether it is new.
    pub fn declare(&mut self, mut record: ChildRecord, place: Option<usize>) -> bool {
        let (id, last) = (record.id(), self.records.len());
        let old = self.records.get(&id);
        let place = place.or(old.map(|(place, _)| *place)).unwrap_or(last);
        if let Some((_, old)) = old {
            (record.state, record.suspended) = (old.state, old.suspended);
            (record.started_at, record.ready_at) = (old.started_at, old.ready_at);
            (record.revision, record.generation) = (old.revision, old.generation);
            record.incidental &= old.incidental;
            record.has_values = old.has_values;
            // Until the child is ready for its new spec, it may still use what the old one needed.
            let earlier = old.needs.iter().filter(|name| !record.needs.contains(name));
            record.needs.extend(Vec::from_iter(earlier.cloned()));
            if old.started_at.is_some() {
                record.shared = old.shared;
            }
        }
        self.records.insert(id, (place, record)).is_none()
    }

    /// Gives each child that is being waited for its whole time again.
    pub fn restart_clocks(&mut self, now: Timestamp) {
        for (_, record) in self.records.values_mut() {
            if matches!(record.state, ChildState::Progressing | ChildState::Failed) {
                (record.started_at, record.ready_at) = (Some(now), None);
            }
        }
    }

    /// Notes that the child has, from this generation on, the spec that our revision gives it.
    pub fn note_turn(&mut self, subject: &Subject, id: &ObjectId, generation: Option<i64>) {
        let revision = subject.revision();
        self.change(id, |record| {
            if record.revision != revision {
                (record.revision, record.generation) = (revision, generation.unwrap_or_default());
            }
        });
    }

    /// The wait for a new spec of the child starts now.
    pub fn begin_waiting(&mut self, subject: &Subject, id: &ObjectId) {
        let now = subject.now();
        self.change(id, |record| {
            (record.state, record.started_at, record.ready_at) =
                (ChildState::Progressing, Some(now), None);
        });
    }
}

/// A dependency that is switched on: its place as written, and those that it waits for.
pub(crate) struct Link {
    pub place: usize,
    pub needs: Vec<String>,
}

/// The dependencies that a walk left waiting, in order, with the outputs that it had by its end.
pub(crate) struct Backlog {
    pub inputs: Inputs,
    pub links: VecDeque<Link>,
    pub taken: Taken,
}

/// The Instances that dependencies have named, each with the place of the first that did.
pub(crate) type Taken = BTreeMap<ObjectId, usize>;
