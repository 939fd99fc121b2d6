//! Keeps the checkpoint of an Instance that is at rest up to date.

use kadenz_api::names::annotation;
use kadenz_api::{Instance, Sharing};
use kadenz_object::hash;
use serde_json::{Value, json};

use crate::action_id::ActionId;
use crate::checkpoint::{self, Checkpoint, checkpoint_secret};
use crate::decision::{Action, Decision, Stored, Write};
use crate::world::{Outcome, World};

/// A longer checkpoint goes in a Secret, since every watcher of Instances is sent the annotation.
const INLINE_BYTES: usize = 32 << 10;

/// Adds the writes that bring the checkpoint up to a decision that has no others.
pub(crate) fn renew_checkpoint(instance: &Instance, world: &dyn World, decision: &mut Decision) {
    if !decision.lanes.is_empty() || decision.status.accepted.is_none() || instance.is_leaving() {
        return;
    }
    let checkpoint = Checkpoint::take(&instance.spec, &decision.status);
    let (namespace, name) = (instance.namespace_name(), instance.name());
    let identity =
        format!("{namespace}/{name}/{}", instance.metadata.uid.as_deref().unwrap_or_default());
    let json = serde_json::to_vec(&checkpoint).unwrap_or_default();
    let mut text = hash::short(None, &(&identity, hash::of(None, &json)));
    if instance.annotation(annotation::CHECKPOINT).is_some_and(|it| it.starts_with(&text)) {
        return;
    }
    let ids = [
        ActionId::StoreCheckpoint { digest: text.clone() },
        ActionId::NoteCheckpoint { digest: text.clone() },
    ];
    let outcomes = ids.each_ref().map(|id| world.outcome(id));
    if outcomes.iter().any(Option::is_some) {
        // Nothing waits for it, and the next pass tries again.
        decision.retry |= outcomes.iter().any(|it| matches!(it, Some(Outcome::Failed(_))));
        return;
    }

    let ([store, note], mut lane) = (ids, Vec::new());
    match checkpoint::pack(&json).filter(|packed| packed.len() <= INLINE_BYTES) {
        Some(packed) => text = format!("{text}.{packed}"),
        None => {
            let (name, instance) = (checkpoint_secret(name), name.into());
            let content = Stored::Checkpoint(Box::new(checkpoint));
            let write = Write::Store { namespace: namespace.into(), instance, name, content };
            lane.push(Action { id: store, write });
        }
    }
    lane.push(Action { id: note, write: Write::Mark(marks(instance, identity, text)) });
    decision.lanes.push(lane);
    // A parent goes on as soon as it sees the status. A command ends when it does, so for a root
    // the checkpoint goes first.
    decision.record_first = instance.parent().is_some();
}

fn marks(instance: &Instance, identity: String, checkpoint: String) -> Value {
    let annotations = json!({annotation::IDENTITY: identity, annotation::CHECKPOINT: checkpoint});
    let mut metadata = json!({"uid": instance.metadata.uid, "annotations": annotations});
    if instance.checkpointed_as().is_none_or(|(former, _)| former == instance.namespace_name()) {
        return metadata;
    }
    // With the old identity goes the only sign of which namespace these mean.
    metadata["resourceVersion"] = instance.metadata.resource_version.clone().into();
    if let Some((namespace, name)) = instance.parent() {
        metadata["annotations"][annotation::PARENT] = format!("{namespace}/{name}").into();
    }
    if instance.annotation(annotation::USERS).is_some() {
        metadata["annotations"][annotation::USERS] = Sharing::of(instance).to_annotation().into();
    }
    metadata
}
