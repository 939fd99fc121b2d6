//! A root's revisions, and what differs between two of them.

use kadenz_api::{ExecutionStatus, Revision};
use kadenz_ops::inspect::comparison::Comparison;
use kadenz_ops::stack::short;
use kadenz_ops::tree::Node;
use serde_json::{Value, json};

use super::{Commands, outcome};

/// The newest first.
pub fn of(root: &Node, commands: &Commands) -> Value {
    let history = root.status().map_or(&[][..], |status| &status.history);
    let revision = |(age, revision): (usize, &Revision)| {
        let outcome = match revision.status {
            ExecutionStatus::Complete => "complete",
            ExecutionStatus::FatalError => "failed",
            _ if age > 0 => "superseded",
            _ => "running",
        };
        json!({
            "revision": revision.revision,
            "outcome": outcome,
            "acceptedAt": revision.accepted_at,
            "version": revision.version,
            "appVersion": revision.app_version,
            "plan": revision.plan,
            "changed": revision.changed,
            "rollbackTo": revision.rollback_to,
            "only": revision.only,
            "source": revision.source.as_ref().map(|source| short(&source.revision)),
            "rollback": commands.on(&format!("rollback --to {}", revision.revision), &root.id),
        })
    };
    history.iter().rev().enumerate().map(revision).collect()
}

pub fn comparison((from, to): (u32, u32), compared: kadenz_ops::Result<Comparison>) -> Value {
    let shown = |it: &Comparison| {
        let parts = it.parts.iter();
        let parts =
            parts.map(|it| json!({"part": it.part, "before": it.before, "after": it.after}));
        let values = it.values.iter().map(
            |it| json!({"part": it.part, "key": it.key, "before": it.before, "after": it.after}),
        );
        json!({"parts": Vec::from_iter(parts), "values": Vec::from_iter(values)})
    };
    json!({"from": from, "to": to, "result": outcome(compared.as_ref(), shown)})
}
