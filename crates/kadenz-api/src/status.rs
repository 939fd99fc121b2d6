//! The status of an Instance: everything that the engine must remember.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::api_struct;
use crate::{ChildRecord, Condition, HelmRelease, InventoryEntry, ObjectId, SourceRevision};

api_struct! {
    /// What the engine has done for an Instance, and what it waits for.
    pub struct InstanceStatus {
        /// The revision of the stored format. Absent on a status that KUDO wrote.
        pub format_revision: u32,
        /// The last generation that became `Ready` or `Stalled`.
        pub observed_generation: i64,
        pub conditions: Vec<Condition>,
        /// The last run of each plan.
        pub plan_status: BTreeMap<String, PlanStatus>,
        /// The last spec that the engine accepted.
        pub accepted: Option<Accepted>,
        /// The running plan, or else the last one.
        pub run: Option<Run>,
        /// The `spec.request.id` last seen.
        pub request_seen: String,
        /// The `spec.planExecution` last started, as `<planName>/<uid>`.
        pub execution_seen: String,
        pub waiting_for: Vec<Wait>,
        /// Outputs that are not secret.
        pub outputs: BTreeMap<String, String>,
        /// The Secret that holds the secret outputs.
        pub outputs_secret: String,
        pub children: Vec<ChildRecord>,
        /// Every object that the Instance made, or is about to make.
        pub inventory: Vec<InventoryEntry>,
        /// The Secret that holds the inventory instead, when it is too large for the status.
        pub inventory_secret: String,
        /// Objects that the last run no longer renders but did not delete.
        pub retained: Vec<ObjectId>,
        /// Objects that the last request deleted although kadenz never applied them: those of a kind in
        /// `policy.exclusive`, and what only an earlier Helm revision had.
        pub evicted: Vec<ObjectId>,
        /// Secrets in which kadenz keeps state of this Instance.
        pub stored: Vec<StoredSecret>,
        /// The last ten revisions, oldest first. Children have none: their root's revisions pin them.
        pub history: Vec<Revision>,
        /// For a chart: the `NOTES.txt` of the last successful revision, with secret values hidden.
        pub notes: String,
        /// For a private child: names the pruning, here or below, that waits for the root to succeed.
        pub pruning_due: String,
        /// StatefulSets whose claims may outlive them, and claims: pruned ones, and those of
        /// children that are removed.
        pub former_sets: Vec<InventoryEntry>,
        /// Children that were removed, and theirs. What they left in place is still the tree's.
        pub former_children: Vec<ObjectId>,
        /// On removal: the generated values that may be needed again have been put by.
        pub bequeathed: bool,
        /// What the Instance was before each of its last restores, oldest first.
        pub restored_from: Vec<FormerIdentity>,
    }
}

impl InstanceStatus {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }
}

api_struct! {
    /// The spec that the engine works towards. A new spec is compared with it to choose a plan.
    pub struct Accepted {
        /// Counts the accepted specs, from 1.
        pub revision: u32,
        pub operator: String,
        pub version: String,
        pub app_version: String,
        /// The OperatorVersion's name.
        pub operator_version: String,
        pub operator_version_namespace: String,
        /// Values that were set and are not secret, and the defaults of immutable parameters.
        pub parameters: BTreeMap<String, String>,
        /// Keyed hashes of the secret values.
        pub secret_parameters: BTreeMap<String, String>,
        /// Immutable parameters that `parameters` holds only by default.
        pub defaulted: Vec<String>,
        /// A hash of `spec.patches`.
        pub patches: String,
        /// A hash of the dependencies' outputs that the package's own templates read.
        pub inputs: String,
        /// For a chart: the revision that rendered each recent version and set of values, by their hash.
        pub renders: BTreeMap<String, u32>,
        /// For a chart: this revision as Helm would count and record it.
        pub helm: HelmRelease,
        /// Counts the events after which no stored render holds: `regenerate`, and a new namespace.
        pub render_epoch: u32,
        /// The `spec.request.regenerate` last obeyed.
        pub regenerated: String,
        /// No plan has completed since then.
        pub regenerating: bool,
        /// The request whose flags hold for this revision.
        pub request: String,
        /// Whether a plan has ever brought the Instance up.
        pub deployed: bool,
        /// Whether a plan has brought the Instance to this OperatorVersion.
        pub upgraded: bool,
        /// Whether the plan for this revision completed.
        pub applied: bool,
        /// Whether pruning for this revision is over.
        pub pruned: bool,
        /// The Instance's own plans that wait until `spec.scope` no longer limits it.
        pub held_plans: Vec<String>,
    }
}

api_struct! {
    /// One run of a plan.
    pub struct Run {
        pub plan: String,
        pub uid: String,
        pub kind: RunKind,
        pub status: ExecutionStatus,
        /// Why the run failed, in PascalCase.
        pub reason: String,
        pub message: String,
        /// Tasks of this run that must not run twice, and are over.
        pub done: Vec<String>,
        /// Plans that the same change still has to run.
        pub queued: Vec<String>,
        /// A chart's post hooks that wait for its main objects to be ready.
        pub held_hooks: Vec<ObjectId>,
        pub started_at: Option<Timestamp>,
        pub finished_at: Option<Timestamp>,
    }
}

/// Why a plan runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RunKind {
    /// The spec, or an output that the package reads, changed.
    #[default]
    Change,
    /// `spec.planExecution` asked for it.
    Manual,
    /// The Instance is being removed.
    Cleanup,
}

/// How far a plan, phase or step has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ExecutionStatus {
    NeverRun,
    Pending,
    InProgress,
    /// A step met an error that is being retried.
    Error,
    Complete,
    FatalError,
    /// Absent, or a word that this release does not know.
    #[default]
    #[serde(other)]
    Unknown,
}

impl ExecutionStatus {
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Complete | Self::FatalError)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::NeverRun => "NEVER_RUN",
            Self::Pending => "PENDING",
            Self::InProgress => "IN_PROGRESS",
            Self::Error => "ERROR",
            Self::Complete => "COMPLETE",
            Self::FatalError => "FATAL_ERROR",
            Self::Unknown => "UNKNOWN",
        }
    }
}

impl fmt::Display for ExecutionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl JsonSchema for ExecutionStatus {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "ExecutionStatus".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

api_struct! {
    /// The last run of one plan.
    pub struct PlanStatus {
        pub name: String,
        pub status: ExecutionStatus,
        pub message: String,
        pub uid: String,
        pub last_updated_timestamp: Option<Timestamp>,
        /// When the plan's first phase began, after its dependencies had settled.
        pub started_at: Option<Timestamp>,
        pub phases: Vec<PhaseStatus>,
    }
}

api_struct! {
    /// The progress of a phase.
    pub struct PhaseStatus {
        pub name: String,
        pub status: ExecutionStatus,
        pub message: String,
        pub started_at: Option<Timestamp>,
        pub steps: Vec<StepStatus>,
    }
}

api_struct! {
    /// The progress of a step.
    pub struct StepStatus {
        pub name: String,
        pub status: ExecutionStatus,
        pub message: String,
        pub started_at: Option<Timestamp>,
    }
}

api_struct! {
    /// Something that holds an Instance up.
    pub struct Wait {
        /// The object or child Instance waited for. Absent when the wait is for no object.
        pub object: ObjectId,
        /// Such as `1 of 3 replicas are ready`.
        pub reason: String,
        /// The wait follows an error, which is being retried.
        pub error: bool,
        /// If nothing has attended to the object: what it lacks, and what the cluster may lack.
        pub missing: String,
        pub since: Option<Timestamp>,
    }
}

api_struct! {
    /// A Secret that holds state of an Instance.
    pub struct StoredSecret {
        pub name: String,
        /// The last revision that used it.
        pub revision: u32,
        /// For a render: its template, or `chart`.
        pub source: String,
        /// For a render: the `renderEpoch` that made it.
        pub epoch: u32,
    }
}

api_struct! {
    /// An Instance as it was before a restore.
    pub struct FormerIdentity {
        pub namespace: String,
        pub uid: String,
    }
}

api_struct! {
    /// A summary of one revision. Its spec and secret values are in a Secret.
    pub struct Revision {
        pub revision: u32,
        /// The OperatorVersion's name.
        pub operator_version: String,
        pub version: String,
        pub app_version: String,
        pub digest: String,
        pub plan: String,
        /// `COMPLETE`, `FATAL_ERROR`, or `IN_PROGRESS` if it is running or was superseded.
        pub status: ExecutionStatus,
        /// Names of the parameters that changed.
        pub changed: Vec<String>,
        /// The revision that this one restored.
        pub rollback_to: u32,
        /// The parts that it was limited to, if any.
        pub only: Vec<String>,
        /// What a Stack made it from, or made the revision that it restored from.
        pub source: Option<SourceRevision>,
        pub accepted_at: Option<Timestamp>,
    }
}
