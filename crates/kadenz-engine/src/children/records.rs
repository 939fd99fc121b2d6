//! The children that an Instance has recorded.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kadenz_api::{ChildRecord, ChildState, ObjectId};

/// Each record with its place in the order in which the author listed them.
#[derive(Clone)]
pub(crate) struct Records(BTreeMap<ObjectId, (usize, ChildRecord)>);

impl Records {
    pub fn new(records: Vec<ChildRecord>) -> Self {
        Self(
            records
                .into_iter()
                .enumerate()
                .map(|(place, record)| (record.id(), (place, record)))
                .collect(),
        )
    }

    pub fn into_vec(self) -> Vec<ChildRecord> {
        let mut records: Vec<_> = self.0.into_values().collect();
        records.sort_by_key(|(place, record)| (record.task, *place));
        records.into_iter().map(|(_, record)| record).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&ChildRecord> {
        self.0.get(id).map(|(_, record)| record)
    }

    pub fn change(&mut self, id: &ObjectId, change: impl FnOnce(&mut ChildRecord)) {
        if let Some((_, record)) = self.0.get_mut(id) {
            change(record);
        }
    }

    pub fn select(&self, wanted: impl Fn(&ChildRecord) -> bool) -> Vec<ChildRecord> {
        self.0.values().map(|(_, record)| record).filter(|record| wanted(record)).cloned().collect()
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.0.remove(id);
    }

    /// Adds the record, or renews what the package says in it. Tells whether it is new.
    pub fn declare(&mut self, mut record: ChildRecord, place: Option<usize>) -> bool {
        let (id, last) = (record.id(), self.0.len());
        let old = self.0.get(&id);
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
        self.0.insert(id, (place, record)).is_none()
    }

    /// Gives each child that is being waited for its whole time again.
    pub fn restart_clocks(&mut self, now: Timestamp) {
        for (_, record) in self.0.values_mut() {
            if matches!(record.state, ChildState::Progressing | ChildState::Failed) {
                (record.started_at, record.ready_at) = (Some(now), None);
            }
        }
    }
}
