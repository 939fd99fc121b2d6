//! The releases that a process has read. Each is read once, and again if its spec changes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use kadenz_cluster::cache::{Access, Reader};
use kadenz_cluster::{Result, lock, objects, releases};
use kadenz_object::PublishedVersion;
use serde_json::Value;
use tokio::time::Instant;

use crate::driver::IDLE;

type Key = (String, String);
/// A release, and the UID and generation of the OperatorVersion that it was read from.
type Slot = tokio::sync::Mutex<Option<([Value; 2], Arc<PublishedVersion>)>>;

#[derive(Default)]
pub struct Library {
    /// What this process has just published. With a digest, it cannot change.
    seeds: HashMap<Key, Arc<PublishedVersion>>,
    slots: Mutex<HashMap<Key, (Arc<Slot>, Instant)>>,
}

fn stamp(version: &Value) -> [Value; 2] {
    ["uid", "generation"].map(|field| version["metadata"][field].clone())
}

impl Library {
    pub fn seeded(releases: Vec<Arc<PublishedVersion>>) -> Self {
        let fixed = releases.into_iter().filter(|release| !release.spec.digest.is_empty());
        let seeds =
            fixed.map(|release| ((release.namespace.clone(), release.name.clone()), release));
        Self { seeds: seeds.collect(), ..Self::default() }
    }

    pub async fn get(
        &self,
        reader: &Reader,
        access: Access<'_>,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Arc<PublishedVersion>>> {
        let key = (namespace.to_owned(), name.to_owned());
        if let (Access::Shared(_), Some(seed)) = (access, self.seeds.get(&key)) {
            return Ok(Some(Arc::clone(seed)));
        }
        let Some(metadata) = reader.version(access, namespace, name).await? else {
            return Ok(None);
        };
        let Access::Shared(connection) = access else {
            return Ok(releases::read(access.connection(), namespace, name).await?.map(Arc::new));
        };
        let slot = self.slot(key);
        let mut slot = slot.lock().await;
        if let Some((_, release)) =
            slot.as_ref().filter(|(known, _)| *known == stamp(&metadata.value))
        {
            return Ok(Some(Arc::clone(release)));
        }
        let Some(version) = objects::get(connection, &releases::target(namespace, name)).await?
        else {
            return Ok(None);
        };
        let release = Arc::new(releases::complete(connection, &version).await?);
        *slot = Some((stamp(&version), Arc::clone(&release)));
        Ok(Some(release))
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
