//! What a pass asks about the cluster.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use kadenz_api::{Instance, InventoryEntry, ObjectId};
use kadenz_object::guard::Contents;
use kadenz_object::{Kind, Observed, PublishedVersion, Target, health, pipe};
use serde_json::Value;

use crate::checkpoint::Checkpoint;
use crate::fault::Fault;
use crate::mode::Capabilities;
use crate::render::{RenderJob, Rendered};
use crate::revisions::RevisionRecord;
use crate::stop::{Flow, Retryable, Stop};
use crate::world::{Answer, FORBIDDEN_CODE, Query, World};

/// Each read gives the driver's answer, or notes the question and stops with [`Stop::Ask`].
/// [`Query`] says what each promises.
pub(crate) struct Reads<'a> {
    instance: &'a Instance,
    world: &'a dyn World,
    stores_key: bool,
    /// In a cell, since to ask changes nothing that the rest of the pass could see.
    questions: RefCell<Vec<Query>>,
}

/// Asks a question whose answer has the given variant.
macro_rules! ask {
    ($reads:expr, $variant:ident, $query:expr) => {
        match $reads.ask($query)? {
            Answer::$variant(answer) => Ok(answer),
            _ => Err(Stop::from(Retryable::WrongAnswer)),
        }
    };
}

impl<'a> Reads<'a> {
    pub(super) fn new(
        instance: &'a Instance,
        world: &'a dyn World,
        capabilities: Capabilities,
    ) -> Self {
        Self {
            instance,
            world,
            stores_key: capabilities.stores_state,
            questions: RefCell::default(),
        }
    }

    fn ask(&self, query: Query) -> Flow<Answer> {
        match self.world.answer(&query) {
            Some(Answer::Failed(cause)) => Err(Retryable::Read(cause).into()),
            Some(answer) => Ok(answer),
            None => {
                self.questions.borrow_mut().push(query);
                Err(Stop::Ask)
            }
        }
    }

    /// How often the pass has met a question with no answer.
    pub fn question_count(&self) -> usize {
        self.questions.borrow().len()
    }

    pub fn has_questions(&self) -> bool {
        self.question_count() > 0
    }

    /// The open questions, each once.
    pub fn into_questions(self) -> Vec<Query> {
        let (mut questions, mut seen) = (self.questions.into_inner(), HashSet::new());
        questions.retain(|query| seen.insert(query.clone()));
        questions
    }

    /// Whether the server has refused to answer.
    pub fn is_forbidden(&self, query: &Query) -> bool {
        matches!(self.world.answer(query), Some(Answer::Failed(cause)) if cause.code == FORBIDDEN_CODE)
    }

    /// An object that is ours or is about to be, without its data and its managers.
    pub fn object(&self, target: &Target) -> Flow<Option<Arc<Observed>>> {
        ask!(self, Object, Query::Object(target.clone()))
    }

    /// Anyone's object, whole.
    pub fn content(&self, target: &Target) -> Flow<Option<Arc<Observed>>> {
        ask!(self, Object, Query::Content(target.clone()))
    }

    /// Anyone's object, whole, from the server and with no watch.
    pub fn fresh(&self, target: &Target) -> Flow<Option<Arc<Observed>>> {
        ask!(self, Object, Query::Fresh(target.clone()))
    }

    /// The last state seen of a Job or Pod that has been deleted.
    pub fn departed(&self, id: &ObjectId) -> Flow<Option<Arc<Observed>>> {
        ask!(self, Object, Query::Departed(id.clone()))
    }

    pub fn list(&self, api_version: &str, kind: &str, namespace: &str) -> Flow<Arc<Vec<Value>>> {
        ask!(self, Objects, list_query(api_version, kind, namespace))
    }

    /// False once the server has refused this list.
    pub fn may_list(&self, api_version: &str, kind: &str, namespace: &str) -> bool {
        !self.is_forbidden(&list_query(api_version, kind, namespace))
    }

    /// As [`list`](Self::list), for a precaution that rights in a namespace need not cover.
    pub fn list_if_allowed(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
    ) -> Flow<Arc<Vec<Value>>> {
        if !self.may_list(api_version, kind, namespace) {
            return Ok(Arc::default());
        }
        self.list(api_version, kind, namespace)
    }

    /// All that a Namespace or CRD holds; `None` if it cannot be looked into.
    pub fn contents(&self, holder: &ObjectId) -> Flow<Option<Arc<Contents>>> {
        let query = Query::Contents(holder.clone());
        if matches!(self.world.answer(&query), Some(Answer::Failed(_))) {
            return Ok(None);
        }
        ask!(self, Contents, query).map(Some)
    }

    pub fn kind(&self, api_version: &str, kind: &str) -> Flow<Option<Kind>> {
        ask!(self, Kind, Query::Kind { api_version: api_version.into(), kind: kind.into() })
    }

    /// A kind as a user names it to kubectl.
    pub fn named_kind(&self, name: &str) -> Flow<Option<Kind>> {
        ask!(self, Kind, Query::NamedKind(name.into()))
    }

    pub fn status_schema(&self, target: &Target) -> Flow<Arc<health::StatusSchema>> {
        let (api_version, kind) = (target.api_version(), target.id.kind.clone());
        ask!(self, StatusSchema, Query::StatusSchema { api_version, kind })
    }

    pub fn operator_version(
        &self,
        namespace: &str,
        name: &str,
    ) -> Flow<Option<Arc<PublishedVersion>>> {
        let (namespace, name) = (namespace.into(), name.into());
        ask!(self, OperatorVersion, Query::OperatorVersion { namespace, name })
    }

    /// Unless `sure`, a cache's "absent" will do.
    pub fn instance(&self, namespace: &str, name: &str, sure: bool) -> Flow<Option<Arc<Instance>>> {
        let (namespace, name) = (namespace.into(), name.into());
        ask!(self, Instance, Query::Instance { namespace, name, sure })
    }

    /// False once the server has refused to show this Instance.
    pub fn may_read_instance(&self, id: &ObjectId) -> bool {
        let (namespace, name) = (id.namespace.clone(), id.name.clone());
        !self.is_forbidden(&Query::Instance { namespace, name, sure: true })
    }

    /// An inventory that was too large for its status; `None` if it may not be read.
    pub fn stored_inventory(
        &self,
        namespace: &str,
        secret: &str,
    ) -> Flow<Option<Arc<Vec<InventoryEntry>>>> {
        let query = Query::Inventory { namespace: namespace.into(), secret: secret.into() };
        if self.is_forbidden(&query) {
            return Ok(None);
        }
        ask!(self, Inventory, query).map(Some)
    }

    pub fn render(&self, job: Arc<RenderJob>) -> Flow<Arc<Rendered>> {
        Ok(ask!(self, Rendered, Query::Render(job))?.map_err(Fault::rendering)?)
    }

    /// A file in a Pipe's pod, or why it will never be had.
    pub fn pipe_file(&self, pod: &ObjectId, path: &str) -> Flow<Result<Arc<Vec<u8>>, String>> {
        let query = Query::File {
            namespace: pod.namespace.clone(),
            pod: pod.name.clone(),
            container: pipe::WAITER.into(),
            path: path.into(),
            limit: pipe::MAX_FILE,
        };
        ask!(self, File, query)
    }

    /// The Instance's own key, for hashes over secret data.
    pub fn key(&self) -> Flow<Arc<Vec<u8>>> {
        let (namespace, instance) = self.own_names();
        ask!(self, Bytes, Query::Key { namespace, instance, store: self.stores_key })
    }

    /// The Instance's own checkpoint, if it was too large for its annotation.
    pub fn stored_checkpoint(&self) -> Flow<Option<Arc<Checkpoint>>> {
        let (namespace, instance) = self.own_names();
        ask!(self, Checkpoint, Query::Checkpoint { namespace, instance })
    }

    pub fn revision(&self, revision: u32) -> Flow<Option<Arc<RevisionRecord>>> {
        let (namespace, instance) = self.own_names();
        ask!(self, Revision, Query::Revision { namespace, instance, revision })
    }

    /// Whether the Instance's own namespace is being deleted.
    pub fn is_namespace_terminating(&self) -> Flow<bool> {
        ask!(self, Flag, Query::NamespaceTerminating(self.instance.namespace_name().into()))
    }

    /// The Secrets that record the Helm release of the Instance's own name.
    pub fn helm_secrets(&self) -> Flow<Arc<Vec<Value>>> {
        ask!(self, Objects, self.helm_query())
    }

    /// False once the server has refused to list [those](Self::helm_secrets).
    pub fn may_list_helm_secrets(&self) -> bool {
        !self.is_forbidden(&self.helm_query())
    }

    /// Whether this reconciliation has listed [those](Self::helm_secrets) already.
    pub fn has_listed_helm_secrets(&self) -> bool {
        matches!(self.world.answer(&self.helm_query()), Some(Answer::Objects(_)))
    }

    fn helm_query(&self) -> Query {
        let (namespace, release) = self.own_names();
        Query::HelmRecords { namespace, release }
    }

    fn own_names(&self) -> (String, String) {
        (self.instance.namespace_name().into(), self.instance.name().into())
    }
}

fn list_query(api_version: &str, kind: &str, namespace: &str) -> Query {
    Query::List { api_version: api_version.into(), kind: kind.into(), namespace: namespace.into() }
}
