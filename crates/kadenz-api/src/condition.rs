//! Conditions of an Instance or a Stack.

use jiff::Timestamp;

use crate::wire::api_struct;

/// The values of [`Condition::kind`].
pub mod condition_type {
    /// Always present. True when the plan for the current spec completed and everything is healthy.
    pub const READY: &str = "Ready";
    /// Present while work is under way; never together with `Stalled`.
    pub const RECONCILING: &str = "Reconciling";
    /// Present while the Instance cannot go on without help.
    pub const STALLED: &str = "Stalled";
    /// Present while an object of the tree differs from what was applied.
    pub const DRIFTED: &str = "Drifted";
    /// Present while `spec.scope` names some parts, and those are ready.
    pub const PARTS_READY: &str = "PartsReady";
}

/// Stable values of [`Condition::reason`]. A failed plan gives `Stalled` the reason of its Warning event.
pub mod reason {
    pub const PLAN_IN_PROGRESS: &str = "PlanInProgress";
    pub const PLAN_IN_FATAL_ERROR: &str = "PlanInFatalError";
    pub const RESOURCES_READY: &str = "ResourcesReady";
    pub const RESOURCE_NOT_READY: &str = "ResourceNotReady";
    pub const UNINSTALLING: &str = "Uninstalling";
    pub const SUSPENDED: &str = "Suspended";
    /// The spec was refused, and nothing was touched.
    pub const INVALID_SPEC: &str = "InvalidSpec";
    pub const INVALID_OPERATOR_VERSION: &str = "InvalidOperatorVersion";
    pub const DEADLINE_EXCEEDED: &str = "DeadlineExceeded";
    pub const CANCELLED: &str = "Cancelled";
    pub const DEPENDENCY_FAILED: &str = "DependencyFailed";
    /// An object or Instance belongs to someone else, or users of a shared Instance disagree.
    pub const CONFLICT: &str = "Conflict";
    pub const IMMUTABLE_FIELD: &str = "ImmutableField";
    /// A shared Instance cannot be removed while it has users.
    pub const IN_USE: &str = "InUse";
    /// The status was lost, and what is left does not tell what it was.
    pub const RESTORE_INCOMPLETE: &str = "RestoreIncomplete";
    /// Of an event: see [`InventoryEntry::redrawn`](crate::InventoryEntry::redrawn).
    pub const GENERATED_ANEW: &str = "GeneratedAnew";
    /// Of an event: `policy.rollbackOnFailure` returns to an earlier revision.
    pub const ROLLING_BACK: &str = "RollingBack";
    pub const FIELDS_CHANGED: &str = "FieldsChanged";
    /// Of an event: see [`InventoryEntry::warnings`](crate::InventoryEntry::warnings).
    pub const SERVER_WARNING: &str = "ServerWarning";

    /// Of a Stack: its tree is ready at the revision that the source has.
    pub const SYNCED: &str = "Synced";
    /// Of a Stack: its tree has the revision, and is not yet ready.
    pub const PROGRESSING: &str = "Progressing";
    /// Of a Stack: its source, a dependency or a Secret cannot be had.
    pub const FETCH_FAILED: &str = "FetchFailed";
    /// Of a Stack: `kadenz apply` would refuse the revision as bad input.
    pub const INVALID_SOURCE: &str = "InvalidSource";
    /// Of a Stack: the cluster did not take the change.
    pub const APPLY_FAILED: &str = "ApplyFailed";
    /// Of a Stack: its tree has the revision, and has stalled.
    pub const TREE_FAILED: &str = "TreeFailed";
    pub const AWAITING_APPROVAL: &str = "AwaitingApproval";
    /// Of a Stack: its tree was rolled back, and stays so until the source moves on.
    pub const ROLLED_BACK: &str = "RolledBack";
}

api_struct! {
    /// A standard Kubernetes condition.
    pub struct Condition {
        #[serde(rename = "type")]
        pub kind: String,
        /// `True`, `False` or `Unknown`.
        pub status: String,
        pub reason: String,
        pub message: String,
        pub observed_generation: i64,
        pub last_transition_time: Option<Timestamp>,
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}
