//! What a change reports while it is under way.

use std::fmt;

use kadenz_api::ObjectId;

use crate::tree::Tree;

#[derive(Clone, Debug)]
pub enum Event {
    /// A wait begins, during which the run may hold Leases.
    Waiting(Awaited),
    /// The newest state of the tree. It may be the same as the last.
    Tree(Tree),
    /// Something holds the run itself up, such as another command's Lease.
    Blocked(String),
    /// A Warning event of an Instance that this process drives.
    InstanceWarning {
        instance: ObjectId,
        message: String,
    },
    Warning(Warning),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// This namespace, which someone else creates.
    Namespace(String),
    /// The engine's taking over of an Instance that KUDO left.
    Takeover,
    /// The deletion of what an earlier uninstall left behind.
    Collection,
    /// The tree, now that the change is written.
    Tree,
    /// The tree again, now that every cluster has succeeded and it may prune.
    Pruning,
    /// The tree again, now that its change has failed. The deadline starts over.
    Rollback,
}

/// Something that the user should know, and that stops nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    /// A rollback pins the values that the user's own `parametersFrom` gave in that revision.
    ParametersFromReplaced { revision: u32 },
    /// These values stay in force, although the change does not give them.
    NoLongerGiven(Vec<String>),
    /// The Instance was last applied with this environment, and now with another.
    OtherEnvironment(String),
    /// The user may not write, so the server was not asked to check anything.
    NotCheckedByServer,
    /// The engine warned while it rehearsed the change.
    Rehearsal(String),
    /// The server would warn of this object, or leave some of its fields out.
    Object { id: ObjectId, message: String },
    /// A dry run ended early for this reason, although nothing failed.
    NotPreviewed(String),
    /// A part of the tree could not be checked for drift, for this reason.
    DriftMayRemain(String),
    /// This object still differs after several repairs.
    DriftRemains(ObjectId),
}

/// Takes each warning as it arises, since an error may follow it.
pub type OnWarning<'a> = &'a (dyn Fn(Warning) + Sync);

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ParametersFromReplaced { revision } => write!(
                out,
                "parametersFrom is replaced by the values that it gave in revision {revision}"
            ),
            Self::NoLongerGiven(names) => {
                const NAMED: usize = 20;
                let more = names.len().checked_sub(NAMED).filter(|more| *more > 0);
                let more = more.map(|more| format!(", and {more} more")).unwrap_or_default();
                let names = names.iter().take(NAMED).cloned().collect::<Vec<_>>().join(", ");
                write!(out, "these values are no longer given, and stay in force: {names}{more}; --reset-values drops them")
            }
            Self::OtherEnvironment(last) => write!(out, "the Instance was last applied with --env {last}"),
            Self::NotCheckedByServer => out.write_str(
                "you may not change the Instance, so this was compared on the client, and the server did not check it",
            ),
            Self::Rehearsal(message) | Self::NotPreviewed(message) => out.write_str(message),
            Self::Object { id, message } => write!(out, "{id:#}: {message}"),
            Self::DriftMayRemain(cause) => write!(out, "drift may remain: {cause}"),
            Self::DriftRemains(id) => write!(out, "{id} still differs from what was applied"),
        }
    }
}
