//! The shared view of a cluster: watches that start on first use and end with their last reader.
//!
//! - A [`Reader`] subscribes before it reads, so no later change is missed.
//! - What a watch cannot vouch for is asked of the server. That includes every absence.
//! - Our own writes pass through the cache, so no answer is older than they are.

mod feed;
mod shelf;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use kadenz_api::names::{self, label};
use kadenz_api::{Instance, ObjectId};
use kadenz_object as object;
use kadenz_object::{Observed, Target};
use serde_json::Value;
use tokio::sync::mpsc;

use self::feed::{Feed, Form, Item, Source};
use self::shelf::{Key, Lookup, Ticket, Version};
use crate::connect::Connection;
use crate::objects::{self, Selection};
use crate::watch::version_of;
use crate::{Error, Result, discovery, lease, lock, releases};

/// What the cache tells its driver.
#[derive(Debug)]
pub enum Signal {
    /// Something changed that this Instance read, or the Instance itself.
    Wake(Arc<ObjectId>),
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
    feeds: Mutex<HashMap<Source, Weak<Feed>>>,
}

/// Keeps a watch going.
pub struct Pin(Arc<Feed>);

impl Pin {
    /// Returns once the watch has listed its objects, and fails if it may not.
    pub async fn filled(&self) -> Result<()> {
        self.0.filled().await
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
            Self(Arc::new(Shared { connection, scope, span, signals, feeds: Mutex::default() })),
            receiver,
        )
    }

    /// The watch on many objects that `target` belongs in, if it is ours.
    fn broad(&self, target: &Target) -> Source {
        let id = &target.id;
        let namespace = if self.0.scope == Scope::Cluster { "" } else { &id.namespace };
        let mut selection = Selection::labelled(namespace, "");
        if id.is(names::GROUP, "OperatorVersion") {
            selection.metadata_only = true;
        } else if !id.is_instance() {
            selection.labels = format!("{}=true", label::MANAGED);
        }
        let form = if id.is_instance() { Form::Instance } else { Form::Slim };
        Source { api_version: target.api_version(), kind: id.kind.clone(), selection, form }
    }

    fn by_name(target: &Target, form: Form) -> Source {
        let selection = Selection {
            name: target.id.name.clone(),
            ..Selection::labelled(&target.id.namespace, "")
        };
        Source { api_version: target.api_version(), kind: target.id.kind.clone(), selection, form }
    }

    fn locks(&self, root: &ObjectId) -> Source {
        let mut source = self.broad(&lease::tree_target(root));
        source.selection.labels = format!("{}=tree", label::LEASE);
        source
    }

    fn running(&self, source: &Source) -> Option<Arc<Feed>> {
        lock(&self.0.feeds).get(source)?.upgrade()
    }

    fn feed(&self, source: Source) -> Arc<Feed> {
        let Shared { connection, span, signals, feeds, .. } = &*self.0;
        let mut feeds = lock(feeds);
        if let Some(feed) = feeds.get(&source).and_then(Weak::upgrade) {
            return feed;
        }
        if feeds.len() == feeds.capacity() {
            feeds.retain(|_, feed| feed.strong_count() > 0);
        }
        let feed =
            Arc::new(Feed::start(connection.clone(), source.clone(), *span, signals.clone()));
        feeds.insert(source, Arc::downgrade(&feed));
        feed
    }

    /// Watches the Instances of a namespace. Each that changes is woken.
    pub fn watch_instances(&self, namespace: &str) -> Pin {
        Pin(self.feed(self.broad(&Target::instance(namespace, ""))))
    }

    /// Watches the locks of direct runs in a namespace.
    pub fn watch_locks(&self, namespace: &str) -> Pin {
        Pin(self.feed(self.locks(&ObjectId::instance(namespace, ""))))
    }

    /// The last state seen of an Instance.
    pub fn last_instance(&self, id: &ObjectId) -> Option<Arc<Instance>> {
        let feed = self.running(&self.broad(&Target::instance(&id.namespace, &id.name)))?;
        as_instance(feed.last(&key_of(id))).ok().flatten()
    }

    /// The last state seen of the lock on the tree beneath `root`.
    pub fn last_lock(&self, root: &ObjectId) -> Option<Arc<Observed>> {
        as_object(self.running(&self.locks(root))?.last(&key_of(&lease::tree_target(root).id)))
    }

    /// Makes the next read of `target` ask the server.
    pub fn doubt(&self, target: &Target) {
        self.feeds_of(target).iter().for_each(|feed| feed.doubt(&key_of(&target.id)));
    }

    /// Takes in an object that the server just gave, and wakes all its readers but `by`.
    pub fn offer(&self, target: &Target, object: &Value, by: Option<&ObjectId>) {
        let key = key_of(&target.id);
        for feed in self.feeds_of(target) {
            if selects(&feed.source, object) {
                let (version, item) =
                    (Version::parse(version_of(object)), feed.source.form.keep(object.clone()));
                feed.found(&key, feed.ticket(&key), version, item, by);
            } else if feed.last(&key).is_some() {
                feed.doubt(&key);
            }
        }
    }

    fn feeds_of(&self, target: &Target) -> Vec<Arc<Feed>> {
        let sources = [
            self.broad(target),
            Self::by_name(target, Form::Slim),
            Self::by_name(target, Form::Whole),
        ];
        sources.iter().filter_map(|source| self.running(source)).collect()
    }

    /// A reader whose reads wake the Instance `asker`, for as long as the reader lives.
    pub fn reader(&self, asker: Arc<ObjectId>) -> Reader {
        Reader { cache: self.clone(), asker, subscriptions: Mutex::default() }
    }
}

fn key_of(id: &ObjectId) -> Key {
    (id.namespace.clone(), id.name.clone())
}

fn selects(source: &Source, object: &Value) -> bool {
    let label = source.selection.labels.split_once('=');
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

/// As whom a read is made.
#[derive(Clone, Copy)]
pub enum Access<'a> {
    /// As the cache's own identity, so what it holds may be shown.
    Shared(&'a Connection),
    /// As someone else, for whom the server decides each time.
    Tenant(&'a Connection),
}

impl<'a> Access<'a> {
    pub fn connection(self) -> &'a Connection {
        let (Self::Shared(connection) | Self::Tenant(connection)) = self;
        connection
    }
}

/// One Instance's reads.
pub struct Reader {
    cache: Cache,
    asker: Arc<ObjectId>,
    subscriptions: Mutex<Vec<(Arc<Feed>, Key)>>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        lock(&self.subscriptions).iter().for_each(|(feed, key)| feed.unsubscribe(key, &self.asker));
    }
}

impl Reader {
    fn subscribe(&self, feed: Arc<Feed>, key: &Key) -> Arc<Feed> {
        feed.subscribe(key, &self.asker);
        lock(&self.subscriptions).push((Arc::clone(&feed), key.clone()));
        feed
    }

    /// Whether something was read that may not be watched, so that its changes wake nobody.
    pub fn must_poll(&self) -> bool {
        lock(&self.subscriptions).iter().any(|(feed, _)| feed.is_refused())
    }

    /// The target as the server knows it; `None` if there can be no such object.
    async fn locate(access: Access<'_>, target: &Target) -> Result<Option<Target>> {
        let resource = discovery::nearest(access.connection(), target).await?;
        Ok(resource.filter(|resource| objects::can_exist(resource, target)).map(|resource| {
            let mut target = target.clone();
            if !resource.namespaced {
                target.id.namespace.clear();
            }
            target
        }))
    }

    async fn known(access: Access<'_>, feed: &Feed, key: &Key) -> Lookup<Item> {
        match access {
            Access::Shared(_) => feed.lookup(key).await,
            Access::Tenant(_) => Lookup::Doubtful,
        }
    }

    /// Asks the server, and tells `feed`. An object that it does not select is watched by name.
    async fn fetch(
        &self,
        access: Access<'_>,
        target: &Target,
        feed: Arc<Feed>,
    ) -> Result<Option<Item>> {
        let key = key_of(&target.id);
        let ticket = feed.ticket(&key);
        let object = if feed.source.selection.metadata_only {
            objects::get_metadata(access.connection(), target).await?
        } else {
            objects::get(access.connection(), target).await?
        };
        let Some(object) = object else {
            feed.missing(&key, ticket, &self.asker);
            return Ok(None);
        };
        let (feed, ticket) = if selects(&feed.source, &object) {
            (feed, ticket)
        } else {
            let feed = self.subscribe(self.cache.feed(Cache::by_name(target, Form::Slim)), &key);
            let ticket: Ticket = feed.ticket(&key);
            (feed, ticket)
        };
        let (version, item) = (Version::parse(version_of(&object)), feed.source.form.keep(object));
        feed.found(&key, ticket, version, item.clone(), Some(&self.asker));
        Ok(Some(item))
    }

    async fn read(
        &self,
        access: Access<'_>,
        target: &Target,
        source: Source,
        sure: bool,
    ) -> Result<Option<Item>> {
        let key = key_of(&target.id);
        let feed = self.subscribe(self.cache.feed(source), &key);
        match Self::known(access, &feed, &key).await {
            Lookup::Present(item) => return Ok(Some(item)),
            Lookup::Unlisted if !sure => return Ok(None),
            Lookup::Unlisted | Lookup::Doubtful => {}
        }
        let unlabelled =
            (!feed.source.selection.labels.is_empty()).then(|| Cache::by_name(target, Form::Slim));
        if let Some(named) = unlabelled.and_then(|source| self.cache.running(&source))
            && let Lookup::Present(item) =
                Self::known(access, &self.subscribe(named, &key), &key).await
        {
            return Ok(Some(item));
        }
        self.fetch(access, target, feed).await
    }

    /// An object that is ours or is about to be, slim.
    pub async fn object(
        &self,
        access: Access<'_>,
        target: &Target,
    ) -> Result<Option<Arc<Observed>>> {
        let Some(target) = Self::locate(access, target).await? else { return Ok(None) };
        let mut source = self.cache.broad(&target);
        // A package may apply kadenz's own kinds too, whose broad watches keep another form.
        if source.selection.labels.is_empty() {
            source = Cache::by_name(&target, Form::Slim);
        }
        self.read(access, &target, source, true).await.map(as_object)
    }

    /// Anyone's object, whole.
    pub async fn content(
        &self,
        access: Access<'_>,
        target: &Target,
    ) -> Result<Option<Arc<Observed>>> {
        let Some(target) = Self::locate(access, target).await? else { return Ok(None) };
        self.read(access, &target, Cache::by_name(&target, Form::Whole), true).await.map(as_object)
    }

    /// Unless `sure`, the watch's word that there is none will do.
    pub async fn instance(
        &self,
        access: Access<'_>,
        id: &ObjectId,
        sure: bool,
    ) -> Result<Option<Arc<Instance>>> {
        let target = Target::instance(&id.namespace, &id.name);
        let Some(target) = Self::locate(access, &target).await? else { return Ok(None) };
        as_instance(self.read(access, &target, self.cache.broad(&target), sure).await?)
    }

    /// The metadata of an OperatorVersion.
    pub async fn version(
        &self,
        access: Access<'_>,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<Observed>>> {
        let Some(target) = Self::locate(access, &releases::target(namespace, name)).await? else {
            return Ok(None);
        };
        self.read(access, &target, self.cache.broad(&target), true).await.map(as_object)
    }

    /// The lock on the tree beneath `root`.
    pub async fn lock(
        &self,
        connection: &Connection,
        root: &ObjectId,
    ) -> Result<Option<Arc<Observed>>> {
        let target = lease::tree_target(root);
        self.read(Access::Shared(connection), &target, self.cache.locks(root), false)
            .await
            .map(as_object)
    }

    /// The last state seen of a Job or Pod that has been deleted.
    pub async fn departed(
        &self,
        access: Access<'_>,
        id: &ObjectId,
    ) -> Result<Option<Arc<Observed>>> {
        let target = Target::new(id.clone(), "v1");
        if let Access::Tenant(connection) = access {
            objects::get_metadata(connection, &target).await?;
        }
        let key = key_of(id);
        Ok(as_object(self.cache.feeds_of(&target).iter().find_map(|feed| feed.departed(&key))))
    }
}
