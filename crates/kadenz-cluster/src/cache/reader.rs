//! One Instance's reads through the cache, each of which subscribes it to what it read.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use kadenz_api::{Instance, ObjectId};
use kadenz_object::{Observed, Target};

use super::informer::{Form, Informer, Item, WatchSpec};
use super::store::{Key, Lookup, Version};
use super::{Cache, as_instance, as_object, key_of, selects};
use crate::connect::Connection;
use crate::watch::resource_version;
use crate::{Result, discovery, lease, lock, objects, versions};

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
    subscriber: Arc<ObjectId>,
    subscriptions: Mutex<Vec<(Arc<Informer>, Key)>>,
}

impl Drop for Reader {
    fn drop(&mut self) {
        lock(&self.subscriptions)
            .iter()
            .for_each(|(informer, key)| informer.unsubscribe(key, &self.subscriber));
    }
}

impl Reader {
    pub(super) fn new(cache: Cache, subscriber: Arc<ObjectId>) -> Self {
        Self { cache, subscriber, subscriptions: Mutex::default() }
    }

    fn subscribe(&self, informer: Arc<Informer>, key: &Key) -> Arc<Informer> {
        informer.subscribe(key, &self.subscriber);
        lock(&self.subscriptions).push((Arc::clone(&informer), key.clone()));
        informer
    }

    /// Whether something was read that may not be watched, so that its changes wake nobody.
    pub fn must_poll(&self) -> bool {
        lock(&self.subscriptions).iter().any(|(informer, _)| informer.is_refused())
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

    async fn known(access: Access<'_>, informer: &Informer, key: &Key) -> Lookup<Item> {
        match access {
            Access::Shared(_) => informer.lookup(key).await,
            Access::Tenant(_) => Lookup::Stale,
        }
    }

    /// Asks the server, and tells `informer`. An object that it does not select is watched by name.
    async fn fetch(
        &self,
        access: Access<'_>,
        target: &Target,
        informer: Arc<Informer>,
    ) -> Result<Option<Item>> {
        let key = key_of(&target.id);
        let precondition = informer.precondition(&key);

        let object = if informer.spec.selection.metadata_only {
            objects::get_metadata(access.connection(), target).await?
        } else {
            objects::get(access.connection(), target).await?
        };
        let Some(object) = object else {
            informer.missing(&key, precondition, &self.subscriber);
            return Ok(None);
        };

        let (informer, precondition) = if selects(&informer.spec, &object) {
            (informer, precondition)
        } else {
            let informer =
                self.subscribe(self.cache.informer(Cache::by_name(target, Form::Slim)), &key);
            let precondition = informer.precondition(&key);
            (informer, precondition)
        };

        let (version, item) =
            (Version::parse(resource_version(&object)), informer.spec.form.keep(object));
        informer.found(&key, precondition, version, item.clone(), Some(&self.subscriber));
        Ok(Some(item))
    }

    async fn read(
        &self,
        access: Access<'_>,
        target: &Target,
        spec: WatchSpec,
        sure: bool,
    ) -> Result<Option<Item>> {
        let key = key_of(&target.id);
        let informer = self.subscribe(self.cache.informer(spec), &key);
        match Self::known(access, &informer, &key).await {
            Lookup::Present(item) => return Ok(Some(item)),
            Lookup::Unlisted if !sure => return Ok(None),
            Lookup::Unlisted | Lookup::Stale => {}
        }

        let unlabelled = (!informer.spec.selection.labels.is_empty())
            .then(|| Cache::by_name(target, Form::Slim));
        if let Some(named) = unlabelled.and_then(|spec| self.cache.running(&spec))
            && let Lookup::Present(item) =
                Self::known(access, &self.subscribe(named, &key), &key).await
        {
            return Ok(Some(item));
        }
        self.fetch(access, target, informer).await
    }

    /// An object that is ours or is about to be, slim.
    pub async fn object(
        &self,
        access: Access<'_>,
        target: &Target,
    ) -> Result<Option<Arc<Observed>>> {
        let Some(target) = Self::locate(access, target).await? else { return Ok(None) };
        let mut spec = self.cache.broad(&target);
        // A package may apply kadenz's own kinds too, whose broad watches keep another form.
        if spec.selection.labels.is_empty() {
            spec = Cache::by_name(&target, Form::Slim);
        }
        self.read(access, &target, spec, true).await.map(as_object)
    }

    /// Those of many objects that one list shows not to exist. It subscribes to them as
    /// [`object`](Self::object) would, and leaves the rest to that.
    pub async fn absent_among(&self, access: Access<'_>, targets: &[&Target]) -> HashSet<ObjectId> {
        let targets = objects::numerous(targets).concat();
        let watched = targets.iter().map(|target| (*target, self.cache.broad(target)));
        let watched = watched.filter(|(_, spec)| !spec.selection.labels.is_empty());
        let watched: Vec<_> = watched
            .map(|(target, spec)| {
                (target, self.subscribe(self.cache.informer(spec), &key_of(&target.id)))
            })
            .collect();

        let mut unknown = Vec::new();
        for (target, informer) in &watched {
            let key = key_of(&target.id);
            if !matches!(Self::known(access, informer, &key).await, Lookup::Present(_)) {
                unknown.push((*target, informer, informer.precondition(&key)));
            }
        }

        let asked: Vec<_> = unknown.iter().map(|(target, ..)| *target).collect();
        let absent = objects::absent_among(access.connection(), &asked).await;
        for (target, informer, precondition) in unknown {
            if absent.contains(&target.id) {
                informer.missing(&key_of(&target.id), precondition, &self.subscriber);
            }
        }
        absent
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
        let Some(target) = Self::locate(access, &versions::target(namespace, name)).await? else {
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
        Ok(as_object(
            self.cache.informers_of(&target).iter().find_map(|informer| informer.tombstone(&key)),
        ))
    }
}
