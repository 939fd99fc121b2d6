//! What would happen to one object.

use kadenz_api::{InstanceSpec, ObjectId};
use kadenz_object::Problem;
use serde_json::{Value, json};

use crate::change::actions::Action;
use crate::change::outcome::Note;

/// Its two forms may hold secret data, so only [`Preview::hunks`](super::Preview::hunks) shows them.
pub struct Item {
    pub id: ObjectId,
    pub action: Action,
    /// How the action is to be taken, if there is more to say.
    pub note: Option<Note>,
    /// `Null` where there is nothing to show.
    pub(super) before: Value,
    pub(super) after: Value,
    /// Why the server would refuse it.
    pub(super) refusal: Option<Problem>,
    /// The refusal is for what the object is, and not for who writes it, or when.
    pub(super) is_invalid: bool,
    /// What the server would warn of, and the fields that would be left out.
    pub(super) warnings: Vec<String>,
}

impl Item {
    pub fn is_worth_showing(&self) -> bool {
        self.action != Action::Unchanged
    }

    /// The action in words, as in `will be created`.
    pub fn describe(&self) -> String {
        match &self.note {
            None => format!("will be {}", self.action.as_str()),
            Some(note @ (Note::Replaced | Note::CreatedUnchecked)) => note.to_string(),
            Some(note) => format!("will be {}; {note}", self.action.as_str()),
        }
    }

    pub(super) fn new(id: &ObjectId, action: Action) -> Self {
        let (before, after) = (Value::Null, Value::Null);
        Self {
            id: id.clone(),
            action,
            note: None,
            before,
            after,
            refusal: None,
            is_invalid: false,
            warnings: Vec::new(),
        }
    }

    pub(super) fn of_instance(
        id: &ObjectId,
        before: Option<&InstanceSpec>,
        after: &InstanceSpec,
    ) -> Self {
        let shown = |spec: &InstanceSpec| {
            let mut spec = spec.clone();
            (spec.request, spec.plan_execution, spec.scope) = Default::default();
            json!({"spec": spec})
        };
        let (before, after) = (before.map_or(Value::Null, shown), shown(after));
        let action = match &before {
            Value::Null => Action::Created,
            before if *before == after => Action::Unchanged,
            _ => Action::Configured,
        };
        Self { before, after, ..Self::new(id, action) }
    }
}
