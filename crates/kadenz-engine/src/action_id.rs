//! What makes two writes the same one.

use std::fmt;
use std::hash::Hash;

use kadenz_api::ObjectId;

/// Names a write, so that a later round can ask [how it ended](crate::World::outcome).
///
/// A reconciliation makes the write with a given id at most once. So each variant holds just what
/// would make another write necessary: an object that was made anew has another `uid`, for example.
///
/// It displays as the words that complete "cannot …".
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ActionId {
    Apply {
        object: ObjectId,
        /// Empty if the object does not exist.
        uid: String,
        run: String,
        phase: String,
        step: String,
        hash: String,
        /// The digests of the configuration that its pods read.
        config: String,
    },
    PatchMetadata {
        object: ObjectId,
        uid: String,
        purpose: Purpose,
    },
    /// Has a workload follow the configuration with these digests.
    Restart {
        workload: ObjectId,
        config: String,
    },
    RetainClaims {
        set: ObjectId,
        uid: String,
    },
    Replace {
        object: ObjectId,
        uid: String,
    },
    Delete {
        object: ObjectId,
        uid: String,
    },
    DeleteFailedHook(ObjectId),

    CreateChild(ObjectId),
    /// `patch` is a hash of the change.
    ChangeChild {
        child: ObjectId,
        patch: String,
    },
    ForgetChildState(ObjectId),
    CopyOperatorVersion {
        name: String,
        to: String,
    },
    CollectOperatorVersions,

    /// `generation` is that of the Instance that writes.
    StoreState {
        namespace: String,
        name: String,
        generation: i64,
    },
    ForgetState {
        name: String,
    },
    Bequeath,
    StoreCheckpoint {
        digest: String,
    },
    NoteCheckpoint {
        digest: String,
    },

    WriteHelmRecord(ObjectId),
    MarkHelmRecord {
        record: ObjectId,
        status: &'static str,
    },
    HandRecordToHelm(ObjectId),

    AddFinalizer,
    RollBack,
    Finish,
}

/// Why an object's metadata is patched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// Its fields move from an earlier installer to our field manager.
    Adopt,
    /// A claim is cut loose from an owner that is about to go.
    Free,
    /// Its fields go back to Helm.
    HandToHelm,
    /// Our marks come off.
    LetGo,
    /// Our marks are renewed after a restore.
    Reclaim,
    /// We join the users of a CRD.
    StartUsing,
}

impl fmt::Display for ActionId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Apply { object, .. } => write!(out, "apply {object:#}"),
            Self::PatchMetadata { object, purpose, .. } => write!(out, "{purpose} {object:#}"),
            Self::Restart { workload, .. } => write!(out, "restart {workload:#}"),
            Self::RetainClaims { set, .. } => write!(out, "retain the claims of {set:#}"),
            Self::Replace { object, .. } => write!(out, "replace {object:#}"),
            Self::Delete { object, .. } => write!(out, "delete {object:#}"),
            Self::DeleteFailedHook(hook) => write!(out, "delete failed {hook:#}"),

            Self::CreateChild(child) => write!(out, "create {child:#}"),
            Self::ChangeChild { child, .. } => write!(out, "change {child:#}"),
            Self::ForgetChildState(child) => write!(out, "delete the state of {child:#}"),
            Self::CopyOperatorVersion { name, to } => {
                write!(out, "publish {name} in namespace {to}")
            }
            Self::CollectOperatorVersions => out.write_str("collect OperatorVersions"),

            Self::StoreState { namespace, name, .. } => {
                write!(out, "write Secret {namespace}/{name}")
            }
            Self::ForgetState { name } => write!(out, "delete Secret {name}"),
            Self::Bequeath => out.write_str("put the generated values by"),
            Self::StoreCheckpoint { .. } => out.write_str("store the checkpoint"),
            Self::NoteCheckpoint { .. } => out.write_str("note the checkpoint"),

            Self::WriteHelmRecord(record) => write!(out, "write {record:#}"),
            Self::MarkHelmRecord { record, status } => write!(out, "mark {record:#} as {status}"),
            Self::HandRecordToHelm(record) => write!(out, "give Helm {record:#}"),

            Self::RollBack => out.write_str("roll the spec back"),
            Self::AddFinalizer => out.write_str("add the finalizer"),
            Self::Finish => out.write_str("delete the Instance"),
        }
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Adopt => "adopt",
            Self::Free => "free",
            Self::HandToHelm => "give Helm",
            Self::LetGo => "let go of",
            Self::Reclaim => "reclaim",
            Self::StartUsing => "start using",
        })
    }
}
