//! What each section of the page holds. Pure. `assets/sections.d.ts` has the same as types.

pub mod causes;
pub mod cluster;
pub mod history;
pub mod overview;
pub mod part;
pub mod plans;
pub mod stack;
pub mod tree;

use kadenz_api::ObjectId;
use kadenz_object::redact::Redactor;
use kadenz_ops::inspect::hint::{self, Hint, Piece};
use serde_json::{Value, json};

/// How the page writes the commands that it offers.
#[derive(Clone, Debug, Default)]
pub struct Commands {
    /// As the user types it: `kadenz` or `kubectl kudo`.
    pub program: String,
    /// What ends each command so that it reaches the same cluster, such as ` --context prod`.
    pub flags: String,
}

impl Commands {
    fn complete(&self, command: &str) -> String {
        format!("{command}{}", self.flags)
    }

    /// `words` are what follows the program's name.
    fn kadenz(&self, words: &str) -> String {
        self.complete(&format!("{} {words}", self.program))
    }

    fn on(&self, verb: &str, instance: &ObjectId) -> String {
        self.complete(&hint::command_for(&self.program, verb, instance))
    }

    fn hint(&self, hint: &Hint) -> Value {
        let piece = |piece: &Piece| match piece {
            Piece::Words(words) => json!({"words": words}),
            Piece::Command(it) | Piece::Quoted(it) => json!({"command": self.complete(it)}),
        };
        hint.0.iter().map(piece).collect()
    }
}

/// An Instance as the page names it.
pub fn key(id: &ObjectId) -> String {
    format!("{}/{}", id.namespace, id.name)
}

pub fn id_of_key(key: &str) -> Option<ObjectId> {
    key.split_once('/').map(|(namespace, name)| ObjectId::instance(namespace, name))
}

/// Without a redactor, nothing of it is shown.
pub fn redact_message(text: &str, redactor: Option<&Redactor>) -> String {
    match redactor {
        Some(redactor) => redactor.redact_whole(text),
        None if text.is_empty() => String::new(),
        None => "the message is withheld until the tree's Secrets can be read".into(),
    }
}

/// Redacts the texts of a section that come from statuses. Keys and names must stay as they are.
pub fn redact_messages(section: &mut Value, redactor: Option<&Redactor>) {
    const MESSAGES: [&str; 5] = ["detail", "drift", "message", "reason", "summary"];
    for (key, value) in section.as_object_mut().into_iter().flatten() {
        match value {
            Value::String(text) if MESSAGES.contains(&key.as_str()) => {
                *text = redact_message(text, redactor);
            }
            _ => redact_messages(value, redactor),
        }
    }
    section.as_array_mut().into_iter().flatten().for_each(|it| redact_messages(it, redactor));
}

/// `{"ok": …}`, or `{"error": "…"}`.
fn outcome<T>(result: Result<T, &kadenz_ops::Error>, shown: impl FnOnce(T) -> Value) -> Value {
    match result {
        Ok(found) => json!({"ok": shown(found)}),
        Err(error) => json!({"error": error.to_string()}),
    }
}
