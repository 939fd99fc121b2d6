//! The OperatorVersions that a process has read. Each is read once, and again if its spec changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kadenz_cluster::cache::{Access, Reader};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{Result, lock, objects, versions};
use kadenz_object::PublishedVersion;
use serde_json::Value;
use tokio::time::Instant;

use crate::IDLE;

type Key = (String, String);
/// An OperatorVersion with its content, and the UID and generation of the object that it was read from.
type Slot = tokio::sync::Mutex<Option<([Value; 2], Arc<PublishedVersion>)>>;

#[derive(Default)]
pub struct VersionCache {
    /// What this process has just published. With a digest, it cannot change.
    published: HashMap<Key, Arc<PublishedVersion>>,
    slots: Mutex<HashMap<Key, (Arc<Slot>, Instant)>>,
}

fn stamp(version: &Value) -> [Value; 2] {
    ["uid", "generation"].map(|field| version["metadata"][field].clone())
}

impl VersionCache {
    pub fn with_published(versions: Vec<Arc<PublishedVersion>>) -> Self {
        let fixed = versions.into_iter().filter(|version| !version.spec.digest.is_empty());
        let published =
            fixed.map(|version| ((version.namespace.clone(), version.name.clone()), version));
        Self { published: published.collect(), ..Self::default() }
    }

    pub async fn get(
        &self,
        reader: &Reader,
        access: Access<'_>,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<PublishedVersion>>> {
        let key = (namespace.to_owned(), name.to_owned());
        if let (Access::Shared(_), Some(known)) = (access, self.published.get(&key)) {
            return Ok(Some(Arc::clone(known)));
        }

        let Some(metadata) = reader.version(access, namespace, name).await? else {
            return Ok(None);
        };
        let Access::Shared(connection) = access else {
            return Ok(versions::read(access.connection(), namespace, name).await?.map(Arc::new));
        };

        self.read(connection, key, Some(stamp(&metadata.value))).await
    }

    pub(crate) fn has_published(&self, namespace: &str, name: &str) -> bool {
        self.published.contains_key(&(namespace.into(), name.into()))
    }

    /// Reads a version that will soon be asked for.
    pub(crate) async fn read_ahead(&self, connection: &Connection, key: Key) -> Result<()> {
        self.read(connection, key, None).await.map(drop)
    }

    /// Asks the server, unless the version that was read last has the stamp `wanted`.
    async fn read(
        &self,
        connection: &Connection,
        key: Key,
        wanted: Option<[Value; 2]>,
    ) -> Result<Option<Arc<PublishedVersion>>> {
        let (target, slot) = (versions::target(&key.0, &key.1), self.slot(key));
        let mut slot = slot.lock().await;
        let stands = |known: &[Value; 2]| wanted.as_ref().is_none_or(|wanted| known == wanted);
        if let Some((_, version)) = slot.as_ref().filter(|(known, _)| stands(known)) {
            return Ok(Some(Arc::clone(version)));
        }

        let Some(live) = objects::get(connection, &target).await? else { return Ok(None) };
        let version = Arc::new(versions::complete(connection, &live).await?);
        *slot = Some((stamp(&live), Arc::clone(&version)));
        Ok(Some(version))
    }

    fn slot(&self, key: Key) -> Arc<Slot> {
        let mut slots = lock(&self.slots);
        if !slots.contains_key(&key) {
            slots.retain(|_, (_, used)| used.elapsed() < IDLE);
        }
        let (slot, used) = slots.entry(key).or_insert_with(|| (Arc::default(), Instant::now()));
        *used = Instant::now();
        Arc::clone(slot)
    }
}
