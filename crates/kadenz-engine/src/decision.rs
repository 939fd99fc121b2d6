//! What the engine asks its driver to do.
//!
//! One reconciliation of an Instance is this loop:
//!
//! 1. Call [`decide`](crate::decide). On [`Next::Ask`], find the answers and call it again.
//! 2. If the decision says `record_first`, store its status.
//! 3. If it has no actions, store its status if that changed, publish the events of all rounds,
//!    and stop. [Mere progress](crate::is_mere_progress) may wait a moment for the next change.
//! 4. Run the lanes side by side, each in order, apart from applies of one tier, and up to its
//!    first failure that is not of an `Apply`. Keep each outcome, let later answers reflect the writes, and go to 1 with the
//!    decision's status in the Instance.
//!
//! A driver may crash at any point: the stored status is always enough to carry on.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kadenz_api::{InstanceSpec, InstanceStatus};
use kadenz_object::order::Tier;
use kadenz_object::{Compact, Target};
use serde_json::Value;

use crate::action_id::ActionId;
use crate::checkpoint::Checkpoint;
use crate::fault::Fault;
use crate::revisions::RevisionRecord;
use crate::world::Query;

#[derive(Debug)]
pub enum Next {
    Ask(Vec<Query>),
    Act(Box<Decision>),
}

#[derive(Debug, Default)]
pub struct Decision {
    /// With the whole inventory, however large.
    pub status: InstanceStatus,
    /// The status records something that the actions rely on, so it is stored before them.
    pub record_first: bool,
    pub lanes: Vec<Vec<Action>>,
    pub events: Vec<Event>,
    /// The next deadline or expiry.
    pub wake_at: Option<Timestamp>,
    /// Something failed for now, or is not watched: reconcile again after a back-off.
    pub retry: bool,
    /// What stalled the Instance, in the round in which it did.
    pub fault: Option<Fault>,
}

#[derive(Debug)]
pub struct Action {
    pub id: ActionId,
    pub write: Write,
}

/// A write. An object or patch that has a `resourceVersion` or `uid` is thereby conditional.
///
/// A 409 means that the engine's view was stale. The driver then keeps no outcome, reads the
/// object afresh and decides again; only a conflict that keeps coming back is a failure.
#[derive(Debug)]
pub enum Write {
    /// A forced server-side apply. If `lenient` and the server refuses fields that the kind lacks,
    /// they are dropped and the rest is applied, as KUDO's typed client would.
    Apply {
        target: Target,
        object: Compact,
        lenient: bool,
        /// Neighbours in a lane that have the same tier may be written side by side. Custom
        /// resources must be of one kind too.
        tier: Option<Tier>,
    },
    Create {
        target: Target,
        object: Value,
    },
    /// A JSON merge patch.
    Patch {
        target: Target,
        patch: Value,
    },
    /// In the foreground if the kind [has dependents](kadenz_object::builtin::has_dependents).
    /// Not found is success.
    Delete {
        target: Target,
        uid: String,
        resource_version: Option<String>,
    },
    /// As `Delete`, but only once a dry run shows that the server would accept `replacement`.
    MakeRoom {
        target: Target,
        uid: String,
        replacement: Value,
        /// A StatefulSet's pods and claims stay, for the replacement to adopt.
        keep_pods: bool,
    },
    /// Keeps state of `instance` in the Secret `name`, in place of what that held.
    Store {
        namespace: String,
        instance: String,
        name: String,
        content: Stored,
    },
    /// Deletes the named state of `instance`, or with no name all but its bequest.
    Forget {
        namespace: String,
        instance: String,
        name: Option<String>,
    },
    /// Keeps [what matters](crate::Rendered::into_bequest) of these stored renders in the
    /// Instance's [bequest](kadenz_object::bequest_secret), which goes when its `owners` have.
    Bequeath {
        renders: Vec<String>,
        owners: Vec<Value>,
    },
    /// Publishes an OperatorVersion and its descendants in the namespace `to`, under
    /// [its names](kadenz_object::PublishedVersion::names).
    CopyOperatorVersion {
        namespace: String,
        name: String,
        to: String,
    },
    /// Deletes a namespace's collectable OperatorVersions that nothing refers to.
    Collect {
        namespace: String,
    },
    /// Adds the finalizer to the Instance itself.
    Hold,
    /// A merge patch of the metadata of the Instance itself.
    Mark(Value),
    /// Gives the Instance itself this spec, unless its spec has changed meanwhile.
    ChangeSpec(Box<InstanceSpec>),
    /// Ends the Instance itself: forgets all its state, releases the finalizer, deletes it,
    /// collects its namespace, and then deletes that Namespace if its UID is given.
    /// It is made last, and only if the round's other writes succeeded, none of which may store
    /// state. The reconciliation ends with it.
    Finish {
        namespace_uid: Option<String>,
    },
}

#[derive(Debug)]
pub enum Stored {
    /// One key for each value, so that [`Query::Content`] and `parametersFrom` can read it.
    Values(BTreeMap<String, String>),
    /// Compressed and chunked.
    Revision(Box<RevisionRecord>),
    /// Likewise, if it is too large for its annotation.
    Checkpoint(Box<Checkpoint>),
}

/// A Kubernetes event on the Instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub warning: bool,
    pub reason: String,
    pub message: String,
}
