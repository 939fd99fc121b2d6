//! The part of a status that outlives it, and its form in an annotation.

use base64::prelude::{BASE64_STANDARD, Engine};
use kadenz_api::names::{self, annotation};
use kadenz_api::{
    ChildState, FormerIdentity, Instance, InstanceSpec, InstanceStatus, ObjectId, build,
};
use kadenz_object::{gzip, hash};
use serde::{Deserialize, Serialize};

/// Stands for the UID of an object that has not been seen since a restore.
pub const UNSEEN: &str = "restored";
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
    pub(crate) fn take(spec: &InstanceSpec, status: &InstanceStatus) -> Self {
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

    pub(crate) fn is_of(&self, spec: &InstanceSpec) -> bool {
        self.spec == hash::short(None, spec)
    }

    /// Reads the annotation: `<digest>.<gzipped JSON in base 64>`, or the digest alone.
    pub(crate) fn of(instance: &Instance) -> Option<Self> {
        instance.checkpointed_as()?;
        let (_, encoded) = instance.annotation(annotation::CHECKPOINT)?.split_once('.')?;
        let packed = BASE64_STANDARD.decode(encoded).ok()?;
        gzip::unpack(&packed, UNPACKED_BYTES)
    }

    /// The status for the Instance as it is now, perhaps in a namespace of another name.
    pub(crate) fn into_status(self, instance: &Instance) -> InstanceStatus {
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

/// The JSON of a checkpoint as its annotation holds it, unless it is too large to be read again.
pub(crate) fn pack(json: &[u8]) -> Option<String> {
    let packed = gzip::pack(json, gzip::Compression::fast()).ok()?;
    let is_readable = json.len() as u64 <= UNPACKED_BYTES;
    Some(BASE64_STANDARD.encode(packed)).filter(|_| is_readable)
}
