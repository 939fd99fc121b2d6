//! Who owns each part of a live object, read from its `managedFields`.
//!
//! A manager's field set is a tree whose keys are steps: `f:name` for a field, `k:{…}` and `v:…`
//! for an item of a list, and `.` for the map or item itself.

use kadenz_api::names::FIELD_MANAGER;
use serde_json::Value;

use super::is_ours;
use crate::{items, text};

/// The field sets at one place of an object.
#[derive(Clone, Default)]
pub(super) struct Owners<'a> {
    /// That of kadenz's apply.
    ours: Option<&'a Value>,
    /// Each with its manager.
    others: Vec<(&'a str, &'a Value)>,
}

impl<'a> Owners<'a> {
    pub fn of(live: &'a Value) -> Self {
        let mut owners = Self::default();
        for entry in items(live, "/metadata/managedFields") {
            match &entry["fieldsV1"] {
                set if steps(set).next().is_none() => {}
                set if is_ours(entry) => owners.ours = Some(set),
                set => owners.others.push((text(entry, "/manager"), set)),
            }
        }
        owners
    }

    pub fn field(&self, name: &str) -> Self {
        self.follow(&format!("f:{name}"))
    }

    pub fn item(&self, item: &Value) -> Self {
        self.follow(self.step_to(item).unwrap_or_default())
    }

    /// The step that names an item of the list here.
    pub fn step_to(&self, item: &Value) -> Option<&'a str> {
        self.sets().flat_map(steps).find(|step| names(step, item))
    }

    /// Whoever owns a map or a list as a whole owns all that it holds.
    fn follow(&self, step: &str) -> Self {
        if self.is_whole() {
            return self.clone();
        }
        let others = self.others.iter().filter_map(|(name, set)| Some((*name, set.get(step)?)));
        Self { ours: self.ours.and_then(|set| set.get(step)), others: others.collect() }
    }

    fn sets(&self) -> impl Iterator<Item = &'a Value> {
        self.ours.into_iter().chain(self.others.iter().map(|(_, set)| *set))
    }

    /// Whether this has owners, and its parts have none of their own.
    pub fn is_whole(&self) -> bool {
        self.sets().next().is_some() && !self.has_parts()
    }

    pub fn has_parts(&self) -> bool {
        self.sets().flat_map(steps).next().is_some()
    }

    /// Whether we own this, or some of it.
    pub fn include_us(&self) -> bool {
        self.ours.is_some()
    }

    /// Whether others own this, or some of it.
    pub fn include_others(&self) -> bool {
        !self.others.is_empty()
    }

    /// Whether others own this item itself, and not just some field of it.
    pub fn others_hold_item(&self) -> bool {
        self.others.iter().any(|(_, set)| set.get(".").is_some() || steps(set).next().is_none())
    }

    /// Whether a program other than kadenz and kubectl set this.
    pub fn include_a_controller(&self) -> bool {
        self.others.iter().any(|(name, _)| *name != FIELD_MANAGER && !name.starts_with("kubectl"))
    }
}

fn steps(set: &Value) -> impl Iterator<Item = &str> {
    let keys = set.as_object().into_iter().flat_map(|set| set.keys());
    keys.map(String::as_str).filter(|step| *step != ".")
}

/// Whether `step` names this item, whose defaults need not have been filled in.
pub(super) fn names(step: &str, item: &Value) -> bool {
    let Some((how, what)) = step.split_once(':') else { return false };
    match (how, serde_json::from_str(what).unwrap_or_default()) {
        ("k", Value::Object(keys)) => keys.iter().all(|(key, wanted)| match item.get(key) {
            Some(own) => own == wanted,
            None => key != "protocol" || *wanted == "TCP",
        }),
        ("v", wanted) => *item == wanted,
        _ => false,
    }
}
