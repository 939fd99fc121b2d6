//! What a change did in one cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use kadenz_api::{Instance, ObjectId};
use kadenz_object::guard::Spared;

use super::actions::Actions;
use crate::Result;
use crate::error::InstanceRef;
use crate::tree::Tree;

/// A run that fails may have changed something, so all of this is there beside an error too.
#[derive(Debug)]
#[must_use = "the run may have failed"]
pub struct Outcome {
    /// The cluster's kubeconfig context.
    pub context: String,
    pub result: Result<Conclusion>,
    pub changes: ChangeSet,
    /// The Instance as the change left it, if the run came so far.
    pub written: Option<Box<Instance>>,
    /// The tree as it was last seen, if the run came to wait for it.
    pub tree: Option<Tree>,
    /// What the server warned of, and the passwords that changed, for each object that was written.
    pub warnings: Vec<(ObjectId, String)>,
    pub remarks: Vec<Remark>,
    /// The Instances of `tree` whose charts have a `NOTES.txt`, and reached a new revision.
    pub new_chart_notes: Vec<ObjectId>,
}

impl Outcome {
    /// Of a run that has changed nothing so far.
    pub(super) fn new(context: &str, result: Result<Conclusion>) -> Self {
        let (changes, tree, warnings, remarks, new_chart_notes) = Default::default();
        Self {
            context: context.into(),
            result,
            changes,
            written: None,
            tree,
            warnings,
            remarks,
            new_chart_notes,
        }
    }
}

/// How a run that did not fail ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// The very change that was asked is live.
    Reached { goal: Goal, took: Duration },
    /// There was nothing to uninstall.
    NotInstalled,
    /// There was no plan to cancel.
    NoPlanRunning,
    /// The change is written, and a live controller carries it out.
    LeftToController(InstanceRef),
    /// The change is written, and nothing is running to carry it out.
    LeftForResume(InstanceRef),
    /// Nothing was written, and the change set says what would be.
    DryRun,
    /// Nothing was written, since an earlier wave failed.
    NotStarted,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Goal {
    Ready,
    /// These parts are ready. The others were not judged.
    PartsReady(Vec<String>),
    Uninstalled,
    Suspended,
    PlanComplete(String),
    PlanCancelled,
}

/// What happened, or would happen, to each object of a tree.
#[derive(Debug, Default)]
pub struct ChangeSet {
    /// The root Instance itself changed. It is not among the actions.
    pub root_changed: bool,
    /// The root is gone, so what was skipped was kept.
    pub is_removal: bool,
    pub actions: Actions,
    pub notes: BTreeMap<ObjectId, Note>,
}

impl ChangeSet {
    pub fn has_change(&self) -> bool {
        self.root_changed || self.actions.has_change()
    }
}

/// What there is to say of the action on one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// It would be deleted, and created anew.
    Replaced,
    /// It would be created, and the server can judge it only once something else exists.
    CreatedUnchecked,
    /// It would be changed, and the server can judge that only once something else exists.
    Unchecked,
    /// The server did not answer the check.
    Unanswered,
    Refused,
    /// Stand-ins took the place of values that only a real run makes.
    Guessed,
    /// An Instance whose spec stays would still write a new revision of its Helm release.
    HelmReleaseChanged,
    /// A purge has left it.
    Spared(Spared),
}

impl fmt::Display for Note {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Replaced => "will be replaced",
            Self::CreatedUnchecked => "will be created, not yet checkable",
            Self::Unchecked => "not yet checkable",
            Self::Unanswered => "not checked",
            Self::Refused => "the server would refuse it",
            Self::Guessed => "some values are known only once it runs",
            Self::HelmReleaseChanged => "someone else has changed its Helm release",
            Self::Spared(why) => return why.fmt(out),
        })
    }
}

/// Something that is left undone in a tree, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remark {
    /// `how` is the message of the root's condition `Drifted`.
    Drifted { root: InstanceRef, how: String },
    /// All but these parts are held, until a change of the whole tree.
    OthersHeld(Vec<String>),
    /// This part is suspended, and was left as it is.
    Suspended(InstanceRef),
    /// Nothing is pruned until the change has succeeded in every cluster.
    PruningHeld,
    /// This object, with the reason that it is idle on purpose, was not waited for.
    Idle(String),
    /// Objects that are no longer rendered stay, by the policy of this root.
    PruningOff(InstanceRef),
    /// No controller is live to delete objects when they expire.
    ExpiryNeedsController,
    /// No controller is live to repair drift when it happens.
    RepairNeedsController,
}
