//! The part of a status that outlives it, and its form in an annotation.

use std::io::{Read, Write as _};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use kadenz_api::names::{self, annotation};
use kadenz_api::{
    ChildState, FormerIdentity, Instance, InstanceSpec, InstanceStatus, ObjectId, Sharing, build,
};
use kadenz_object::hash;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Action, Decision, Outcome, Stored, World, Write};

/// Stands for the UID of an object that has not been seen since a restore.
pub const UNSEEN: &str = "restored";
/// A longer checkpoint goes in a Secret, since every watcher of Instances is sent the annotation.
const INLINE_BYTES: usize = 32 << 10;
const UNPACKED_BYTES: u64 = 16 << 20;
/// How many earlier identities a status lists.
const RESTORES_KEPT: usize = 10;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checkpoint {
    /// A hash of the spec for which the status holds.
    spec: String,
    status: InstanceStatus,
}

pub fn checkpoint_secret(instance: &str) -> String {
    names::state_secret(instance, "checkpoint")
}

impl Checkpoint {
    /// Leaves out what follows from the live objects, so that their changes cost no write.
    fn take(spec: &InstanceSpec, status: &InstanceStatus) -> Self {
        let mut status = status.clone();
        (status.conditions, status.waiting_for, status.observed_generation) = Default::default();
        (status.pruning_due, status.evicted) = Default::default();
        for entry in &mut status.inventory {
            (entry.fingerprint, entry.written, entry.replicas) = Default::default();
            (entry.warnings, entry.redrawn) = Default::default();
            if !entry.uid.is_empty() {
                entry.uid = UNSEEN.into();
            }
        }
        for child in &mut status.children {
            (child.state, child.started_at) = (ChildState::Pending, None);
            (child.revision, child.generation) = (0, 0);
        }
        Self { spec: hash::short(None, spec), status }
    }

    pub(super) fn is_of(&self, spec: &InstanceSpec) -> bool {
        self.spec == hash::short(None, spec)
    }

    /// Reads the annotation: `<digest>.<gzipped JSON in base 64>`, or the digest alone.
    pub(super) fn of(instance: &Instance) -> Option<Self> {
        instance.checkpointed_as()?;
        let (_, encoded) = instance.annotation(annotation::CHECKPOINT)?.split_once('.')?;
        let packed = BASE64_STANDARD.decode(encoded).ok()?;
        let json = GzDecoder::new(packed.as_slice()).take(UNPACKED_BYTES);
        serde_json::from_reader(std::io::BufReader::new(json)).ok()
    }

    /// The status for the Instance as it is now, perhaps in a namespace of another name.
    pub(super) fn into_status(self, instance: &Instance) -> InstanceStatus {
        let (mut status, home) = (self.status, instance.namespace_name());
        let (former, uid) = instance.checkpointed_as().unwrap_or((home, ""));
        status.restored_from.push(build!(FormerIdentity { namespace: former, uid }));
        let excess = status.restored_from.len().saturating_sub(RESTORES_KEPT);
        status.restored_from.drain(..excess);
        if former == home {
            return status;
        }

        let rename = |namespace: &mut String| {
            if namespace == former {
                *namespace = home.into();
            }
        };
        let relocate = |id: &mut ObjectId| rename(&mut id.namespace);
        for entry in status.inventory.iter_mut().chain(&mut status.former_sets) {
            entry.hash.clear();
            let named = entry.uses.iter_mut().chain(&mut entry.handed_from);
            named.chain([&mut entry.object]).for_each(relocate);
        }
        status.retained.iter_mut().chain(&mut status.former_children).for_each(relocate);
        status.children.iter_mut().for_each(|child| rename(&mut child.namespace));
        if let Some(accepted) = &mut status.accepted {
            if instance.version_key().0 == home {
                rename(&mut accepted.operator_version_namespace);
            }
            // A stored render names the old namespace.
            accepted.render_epoch += 1;
        }
        status
    }
}

/// Adds the writes that bring the checkpoint up to a decision that has no others.
pub(crate) fn renew(instance: &Instance, world: &dyn World, decision: &mut Decision) {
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
    let ids = ["store", "note"].map(|verb| format!("{verb} the checkpoint {text}"));
    let outcomes = ids.each_ref().map(|id| world.outcome(id));
    if outcomes.iter().any(Option::is_some) {
        // Nothing waits for it, and the next pass tries again.
        decision.retry |= outcomes.iter().any(|it| matches!(it, Some(Outcome::Failed(_))));
        return;
    }

    let ([store, note], mut lane) = (ids, Vec::new());
    match pack(&json).filter(|packed| packed.len() <= INLINE_BYTES) {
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

fn pack(json: &[u8]) -> Option<String> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(json).ok()?;
    let is_readable = json.len() as u64 <= UNPACKED_BYTES;
    Some(BASE64_STANDARD.encode(packer.finish().ok()?)).filter(|_| is_readable)
}

fn marks(instance: &Instance, identity: String, checkpoint: String) -> serde_json::Value {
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
