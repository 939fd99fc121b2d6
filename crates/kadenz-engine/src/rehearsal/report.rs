//! What a rehearsal finds.

use std::sync::Arc;

use kadenz_api::{Instance, ObjectId, TaskSite};
use kadenz_object::redact::Redactor;
use kadenz_object::{Compact, Target};

use crate::fault::Fault;
use crate::render::RenderJob;

/// How much of the real world a rehearsal looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// Nothing: the cluster is taken to be empty. It asks only for renders of charts.
    Offline,
    /// Instances, OperatorVersions and referenced values, but no other object and no child's chart. It
    /// finds bad input before anything is written.
    Check,
    /// Everything, to tell what would change.
    Preview,
}

#[derive(Debug, Default)]
pub struct Report {
    /// In the order in which they would happen; then what would stay.
    pub changes: Vec<Change>,
    /// Each with the Instance that it would stall. A parent's echo of its child's fault is left out.
    pub faults: Vec<(Arc<Instance>, Fault)>,
    /// The Warning events, such as a converted API version.
    pub warnings: Vec<String>,
    /// The tree as it would end, root first. Removed Instances are absent.
    pub instances: Vec<Arc<Instance>>,
    /// The renders of children's charts that a check left out, in the order in which a run asks for
    /// them. One that reads an output is not among them.
    pub charts_to_come: Vec<Arc<RenderJob>>,
    /// Knows the secret parameters and outputs of the tree.
    pub redactor: Redactor,
}

#[derive(Debug)]
pub struct Change {
    /// The Instance that makes the change.
    pub instance: ObjectId,
    /// An object, or a child Instance.
    pub target: Target,
    pub site: TaskSite,
    pub effect: Effect,
    /// It rests on a generated value, or on an output that does not exist yet.
    pub guessed: bool,
}

#[derive(Debug)]
pub enum Effect {
    /// `object` would be applied; for a child Instance, it is the whole Instance as it would be.
    Write {
        object: Compact,
        lenient: bool,
        exists: bool,
    },
    /// The object would be deleted and made anew, as a Job is.
    Replace {
        object: Compact,
    },
    Delete,
    Unchanged,
    /// It is no longer wanted but would stay, as a claim does; or it has expired.
    Skipped,
}
