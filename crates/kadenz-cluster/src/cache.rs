//! The shared view of a cluster: watches that start on first use and end with their last reader.
//!
//! - A [`Reader`] subscribes before it reads, so no later change is missed.
//! - What a watch cannot vouch for is asked of the server. That includes every absence.
//! - Our own writes pass through the cache, so no answer is older than they are.

mod informer;
mod reader;
mod store;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use kadenz_api::names::{self, label};
use kadenz_api::{Instance, ObjectId};
use kadenz_object as object;
use kadenz_object::{Observed, Target};
use serde_json::Value;
use tokio::sync::mpsc;

use self::informer::{Form, Informer, Item, WatchSpec};
pub use self::reader::{Access, Reader};
use self::store::{Key, Version};
use crate::connect::Connection;
use crate::list::Selection;
use crate::watch::resource_version;
use crate::{Error, Result, lease, lock};

/// What the cache tells its driver.
#[derive(Debug)]
pub enum Signal {
    /// Something changed that this Instance read, or the Instance itself.
    Wake(Arc<ObjectId>),
    /// A child of this Instance has come further, and is still at work. That news can wait.
    ChildProgressed(Arc<ObjectId>),
    /// The new state of an Instance, whoever changed it.
    Instance(Arc<ObjectId>, Option<Arc<Instance>>),
}

/// How wide each watch is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Cluster,
    Namespace,
}

#[derive(Clone)]
pub struct Cache(Arc<Shared>);

struct Shared {
    connection: Connection,
    scope: Scope,
    span: Duration,
    signals: mpsc::UnboundedSender<Signal>,
    informers: Mutex<HashMap<WatchSpec, Weak<Informer>>>,
}

/// Keeps a watch going.
pub struct Pin(Arc<Informer>);

impl Pin {
    /// Returns once the watch has listed its objects, and fails if it may not.
    pub async fn filled(&self) -> Result<()> {
        self.0.synced().await
    }
}

impl Cache {
    /// Each watch is opened anew after `span`, which bounds how long a stalled one goes unnoticed.
    pub fn new(
        connection: &Connection,
        scope: Scope,
        span: Duration,
    ) -> (Self, mpsc::UnboundedReceiver<Signal>) {
        let (signals, receiver) = mpsc::unbounded_channel();
        let connection = connection.gated(Arc::new(|| false));
        (
            Self(Arc::new(Shared {
                connection,
                scope,
                span,
                signals,
                informers: Mutex::default(),
            })),
            receiver,
        )
    }

    /// The watch on many objects that `target` belongs in, if it is ours.
    fn broad(&self, target: &Target) -> WatchSpec {
        let id = &target.id;
        let namespace = if self.0.scope == Scope::Cluster { "" } else { &id.namespace };
        let mut selection = Selection::labelled(namespace, "");
        if id.is(names::GROUP, "OperatorVersion") {
            selection.metadata_only = true;
        } else if !id.is_instance() {
            selection.labels = format!("{}=true", label::MANAGED);
        }

        let form = if id.is_instance() { Form::Instance } else { Form::Slim };
        WatchSpec { api_version: target.api_version(), kind: id.kind.clone(), selection, form }
    }

    fn by_name(target: &Target, form: Form) -> WatchSpec {
        let selection = Selection::named(&target.id);
        WatchSpec {
            api_version: target.api_version(),
            kind: target.id.kind.clone(),
            selection,
            form,
        }
    }

    fn locks(&self, root: &ObjectId) -> WatchSpec {
        let mut spec = self.broad(&lease::tree_target(root));
        spec.selection.labels = format!("{}=tree", label::LEASE);
        spec
    }

    fn running(&self, spec: &WatchSpec) -> Option<Arc<Informer>> {
        lock(&self.0.informers).get(spec)?.upgrade()
    }

    fn informer(&self, spec: WatchSpec) -> Arc<Informer> {
        let Shared { connection, span, signals, informers, .. } = &*self.0;
        let mut informers = lock(informers);
        if let Some(informer) = informers.get(&spec).and_then(Weak::upgrade) {
            return informer;
        }

        if informers.len() == informers.capacity() {
            informers.retain(|_, informer| informer.strong_count() > 0);
        }
        let informer =
            Arc::new(Informer::start(connection.clone(), spec.clone(), *span, signals.clone()));
        informers.insert(spec, Arc::downgrade(&informer));
        informer
    }

    /// Watches the Instances of a namespace. Each that changes is woken.
    pub fn watch_instances(&self, namespace: &str) -> Pin {
        Pin(self.informer(self.broad(&Target::instance(namespace, ""))))
    }

    /// Watches our objects of the target's kind, in its namespace.
    pub fn watch_kind_of(&self, target: &Target) -> Pin {
        Pin(self.informer(self.broad(target)))
    }

    /// Watches the locks of direct runs in a namespace.
    pub fn watch_locks(&self, namespace: &str) -> Pin {
        Pin(self.informer(self.locks(&ObjectId::instance(namespace, ""))))
    }

    /// The last state seen of an Instance.
    pub fn last_instance(&self, id: &ObjectId) -> Option<Arc<Instance>> {
        let informer = self.running(&self.broad(&Target::instance(&id.namespace, &id.name)))?;
        as_instance(informer.last(&key_of(id))).ok().flatten()
    }

    /// The last state seen of the lock on the tree beneath `root`.
    pub fn last_lock(&self, root: &ObjectId) -> Option<Arc<Observed>> {
        as_object(self.running(&self.locks(root))?.last(&key_of(&lease::tree_target(root).id)))
    }

    /// Makes the next read of `target` ask the server.
    pub fn invalidate(&self, target: &Target) {
        self.informers_of(target)
            .iter()
            .for_each(|informer| informer.invalidate(&key_of(&target.id)));
    }

    /// Takes in an object that the server just gave, and wakes all its readers but `by`.
    pub fn offer(&self, target: &Target, object: &Value, by: Option<&ObjectId>) {
        let key = key_of(&target.id);
        for informer in self.informers_of(target) {
            if selects(&informer.spec, object) {
                let (version, item) = (
                    Version::parse(resource_version(object)),
                    informer.spec.form.keep(object.clone()),
                );
                informer.found(&key, informer.precondition(&key), version, item, by);
            } else if informer.last(&key).is_some() {
                informer.invalidate(&key);
            }
        }
    }

    fn informers_of(&self, target: &Target) -> Vec<Arc<Informer>> {
        let specs = [
            self.broad(target),
            Self::by_name(target, Form::Slim),
            Self::by_name(target, Form::Whole),
        ];
        specs.iter().filter_map(|spec| self.running(spec)).collect()
    }

    /// A reader whose reads wake the Instance `subscriber`, for as long as the reader lives.
    pub fn reader(&self, subscriber: Arc<ObjectId>) -> Reader {
        Reader::new(self.clone(), subscriber)
    }
}

fn key_of(id: &ObjectId) -> Key {
    (id.namespace.clone(), id.name.clone())
}

fn selects(spec: &WatchSpec, object: &Value) -> bool {
    let label = spec.selection.labels.split_once('=');
    label.is_none_or(|(key, value)| object::label(object, key) == Some(value))
}

fn as_object(item: Option<Item>) -> Option<Arc<Observed>> {
    match item? {
        Item::Object(object) => Some(object),
        Item::Instance(_) => None,
    }
}

fn as_instance(item: Option<Item>) -> Result<Option<Arc<Instance>>> {
    match item {
        Some(Item::Instance(instance)) => instance.map(Some).map_err(|error| Error::clone(&error)),
        _ => Ok(None),
    }
}
