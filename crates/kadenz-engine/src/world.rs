//! What the engine may ask about the world, and the answers that it gets.
//!
//! The engine performs no I/O. It asks a [`World`] for what is already known. If something is
//! not, it hands the [`Query`] to its driver, which finds the [`Answer`] and calls it again.

use std::hash::Hash;
use std::sync::Arc;

use kadenz_api::{Instance, InventoryEntry, ObjectId};
use kadenz_object::guard::Contents;
use kadenz_object::{self as object, Kind, Observed, PublishedVersion, RequestError, Target};
use serde_json::Value;

use crate::action_id::ActionId;
use crate::checkpoint::Checkpoint;
use crate::render::{RenderJob, Rendered};
use crate::revisions::RevisionRecord;

/// Stands for an output that does not exist until something has really been applied.
pub const UNKNOWN: &str = "known-after-apply";

/// The HTTP status of a request that the identity lacks the rights for.
pub(crate) const FORBIDDEN_CODE: u16 = 403;

/// A question. Unless it says otherwise, a change of its answer must wake the Instance that asked,
/// no answer is older than our own last write, and "absent" is the server's word, not a cache's.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Query {
    /// An OperatorVersion with its content: [`Answer::OperatorVersion`].
    OperatorVersion { namespace: String, name: String },
    /// Whether the server serves a kind in exactly this version: [`Answer::Kind`].
    /// "No" comes from fresh discovery, and wakes nobody.
    Kind { api_version: String, kind: String },
    /// A kind as a user names it to kubectl, such as `cm` or `Deployment.apps`: [`Answer::Kind`].
    NamedKind(String),
    /// What a custom kind's schema says of its status: [`Answer::StatusSchema`].
    StatusSchema { api_version: String, kind: String },
    /// An object that is ours or is about to be, [slim](Observed::slim): [`Answer::Object`].
    /// An object of a kind that the server lacks is absent.
    Object(Target),
    /// Anyone's object, [whole](Observed::whole): [`Answer::Object`].
    Content(Target),
    /// As `Content`, read afresh and not watched.
    Fresh(Target),
    /// The last state seen of a Job or Pod of ours that has since been deleted: [`Answer::Object`].
    Departed(ObjectId),
    /// [`Answer::Instance`]. Unless `sure`, a cache's "absent" will do: a create follows, and the
    /// server refuses it if the cache was wrong.
    Instance { namespace: String, name: String, sure: bool },
    /// Whether a namespace is being deleted, read afresh as the driver itself, since a tenant's
    /// account goes with its namespace: [`Answer::Flag`]. Forbidden is "no".
    NamespaceTerminating(String),
    /// An inventory that was too large for its status: [`Answer::Inventory`].
    Inventory { namespace: String, secret: String },
    /// Objects read afresh and not watched, each with its `apiVersion` and `kind`:
    /// [`Answer::Objects`]. A kind that the server lacks has none.
    List { api_version: String, kind: String, namespace: String },
    /// All that a Namespace or CRD holds, read afresh and not watched: [`Answer::Contents`].
    Contents(ObjectId),
    /// A checkpoint that was too large for its annotation: [`Answer::Checkpoint`].
    Checkpoint { namespace: String, instance: String },
    /// What a root stored of one of its revisions: [`Answer::Revision`].
    Revision { namespace: String, instance: String, revision: u32 },
    /// The Secrets in which Helm records a release, read afresh and not watched: [`Answer::Objects`].
    HelmRecords { namespace: String, release: String },
    /// An Instance's random key for hashes over secret data: [`Answer::Bytes`]. If it has none, one
    /// is made, and is kept only if `store`.
    Key { namespace: String, instance: String, store: bool },
    /// [`Answer::Rendered`]; see [`RenderJob`].
    Render(Arc<RenderJob>),
    /// A file in a running container: [`Answer::File`].
    File { namespace: String, pod: String, container: String, path: String, limit: u64 },
}

#[derive(Clone, Debug)]
pub enum Answer {
    OperatorVersion(Option<Arc<PublishedVersion>>),
    Kind(Option<Kind>),
    Flag(bool),
    StatusSchema(Arc<object::health::StatusSchema>),
    Object(Option<Arc<Observed>>),
    Instance(Option<Arc<Instance>>),
    Inventory(Arc<Vec<InventoryEntry>>),
    Objects(Arc<Vec<Value>>),
    Contents(Arc<Contents>),
    Checkpoint(Option<Arc<Checkpoint>>),
    Revision(Option<Arc<RevisionRecord>>),
    Bytes(Arc<Vec<u8>>),
    Rendered(Result<Arc<Rendered>, kadenz_object::Problem>),
    /// `Err` says why the file will never be had: it is missing, or too large.
    File(Result<Arc<Vec<u8>>, String>),
    /// The question could not be answered, for now. Forbidden is this, and never "absent".
    Failed(RequestError),
}

/// How a write ended.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// The reply to an `Apply`, `Create` or `Patch`; it may be slim.
    Written(Arc<Observed>),
    Done,
    Failed(RequestError),
}

/// What is known during one reconciliation of one Instance.
pub trait World {
    /// `None` if the driver has yet to find out.
    fn answer(&self, query: &Query) -> Option<Answer>;
    /// How the [`Action`](crate::Action) with this id ended, if it ran in this reconciliation.
    fn outcome(&self, action: &ActionId) -> Option<Outcome>;
    /// What the server warned of, if this reconciliation has applied the object.
    fn warnings(&self, _object: &ObjectId) -> Option<&[String]> {
        None
    }
}
