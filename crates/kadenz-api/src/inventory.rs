//! The record of what an Instance made: objects and child Instances.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::api_struct;

api_struct! {
    /// Identifies an object, whatever its API version.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct ObjectId {
        /// Absent for the core group.
        pub group: String,
        pub kind: String,
        /// Absent for a cluster-scoped object.
        pub namespace: String,
        pub name: String,
    }
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn instance(namespace: &str, name: &str) -> Self {
        Self::new(crate::names::GROUP, "Instance", namespace, name)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    pub fn is_instance(&self) -> bool {
        self.is(crate::names::GROUP, "Instance")
    }
}

/// `Deployment web`; the alternate form, `{:#}`, gives `Deployment shop/web`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() && !self.namespace.is_empty() {
            write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
        } else {
            write!(f, "{} {}", self.kind, self.name)
        }
    }
}

api_struct! {
    /// A task, and where in a plan it ran.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct TaskSite {
        pub plan: String,
        pub phase: String,
        pub step: String,
        pub task: String,
    }
}

api_struct! {
    /// An object of an Instance. It is listed before it exists.
    pub struct InventoryEntry {
        pub object: ObjectId,
        /// The API version, without the group.
        pub version: String,
        /// Where it was last applied.
        pub site: TaskSite,
        /// The tasks that render it. With none left, it is pruned.
        pub tasks: Vec<String>,
        /// It is a backup, a hook or the like: never pruned, and no part of the Instance's health.
        pub incidental: bool,
        /// Removal goes from the highest stage to the lowest.
        pub stage: u32,
        /// Absent until the object has been written.
        pub uid: String,
        /// The hash of the desired form last applied.
        pub hash: String,
        /// The hash of our fields as the server then held them, `spec.replicas` aside.
        pub fingerprint: String,
        pub replicas: Option<i64>,
        /// Its input gives no `replicas`, and kadenz sends the live value so that it stays.
        pub carries_replicas: bool,
        /// The paths that `ignoreFields` gave for it when its fingerprint was taken.
        pub ignored: Vec<String>,
        /// What the server warned of at the last write, and the fields that were dropped from it.
        pub warnings: Vec<String>,
        /// The `resourceVersion` that our last change gave.
        pub written: String,
        /// It existed before this Instance first wrote it.
        pub adopted: bool,
        /// Stored renders that it came from.
        pub renders: Vec<String>,
        /// ConfigMaps and Secrets that its pods read.
        pub uses: Vec<ObjectId>,
        /// The plan run in which it ran to its end, if it is a Job, a hook or a Pipe's artifact.
        pub finished_in: String,
        /// It failed for good, and a retry replaces it.
        pub failed: bool,
        /// The value of `kadenz.dev/expire-after`.
        pub expire_after: String,
        pub expires_at: Option<Timestamp>,
        /// It was removed on purpose, and is not made again until its content changes.
        pub expired: bool,
        /// While it is being replaced: the old one, as JSON, for its addresses or its replicas.
        pub carried: String,
        /// Claims of a StatefulSet are named `<prefix><ordinal>`.
        pub claim_prefixes: Vec<String>,
        /// The parts of the tree that had it before, and may yet turn out to want it.
        pub handed_from: Vec<ObjectId>,
        /// The keys of a Secret that the last run gave new random values unasked.
        pub redrawn: Vec<String>,
        /// If it is idle on purpose, and so holds nothing up: how, as in `it is paused`.
        pub idle: String,
    }
}

api_struct! {
    /// A child Instance. It is listed before it exists.
    pub struct ChildRecord {
        /// The name of the dependency, or of the KudoOperator task.
        pub name: String,
        pub namespace: String,
        /// The child Instance's name.
        pub instance: String,
        /// The child's operator.
        pub operator: String,
        /// A KudoOperator task made it, not a `dependencies` entry.
        pub task: bool,
        pub shared: bool,
        /// The `name`s of the siblings that must be ready first, and that outlive it.
        pub needs: Vec<String>,
        /// For a task's child: its place in the order of removal, among the inventory's stages.
        pub stage: u32,
        /// A plan other than deploy, update and upgrade made it, so it is never pruned.
        pub incidental: bool,
        pub state: ChildState,
        /// The parent suspended it, and will unsuspend it.
        pub suspended: bool,
        /// When the parent began to wait for the child's current spec.
        pub started_at: Option<Timestamp>,
        pub ready_at: Option<Timestamp>,
        /// The last revision of the parent for which the child was seen to have its spec.
        pub revision: u32,
        /// The child's `metadata.generation` when that was first seen.
        pub generation: i64,
        /// The package no longer has it, or has switched it off.
        pub dropped: bool,
        /// Secret values were stored for it, or were about to be, before it existed.
        pub has_values: bool,
    }
}

impl ChildRecord {
    pub fn id(&self) -> ObjectId {
        ObjectId::instance(&self.namespace, &self.instance)
    }
}

/// How a parent sees its child.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum ChildState {
    /// Its turn has not come.
    #[default]
    Pending,
    Progressing,
    Ready,
    Failed,
    Removing,
}
