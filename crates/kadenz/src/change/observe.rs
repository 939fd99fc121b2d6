//! What a cluster holds before a change, and what is left after it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::{Instance, InventoryEntry, ObjectId};
use kadenz_cluster::connect::{Connection, Target};
use kadenz_cluster::{crds, instances, objects, store};
use kadenz_engine::object;

use super::actions::{self, Action, Actions, Snapshot};
use crate::failure::{Failure, Result};
use crate::tree::fetch;

/// How many requests run at once.
pub const CONCURRENCY: usize = 16;

/// A cluster that answers, and the Instance as it was found there.
pub struct Site {
    pub connection: Connection,
    pub server_version: String,
    pub crds: crds::State,
    pub live: Option<Instance>,
}

impl Site {
    pub async fn open(target: &Target, instance: &str) -> Result<Self> {
        let connection = Connection::open(target).await?;
        let reads = async {
            let live = instances::get(&connection, &connection.namespace, instance);
            Ok(tokio::join!(crds::state(&connection), live))
        };
        // Only the first fails within seconds and names the server, so its error comes first.
        let (version, (crds, live)) = tokio::try_join!(connection.version(), reads)?;
        let (crds, live) = (crds?, live?);
        if let crds::State::Newer(revision) = crds {
            return Err(crds::CrdError::Newer(revision).into());
        }
        Ok(Self { connection, server_version: version.git_version, crds, live })
    }

    /// The Instance, or a failure that suggests another name.
    pub async fn require(&self, name: &str) -> Result<Instance> {
        match &self.live {
            Some(live) => Ok(live.clone()),
            None => fetch::instance(&self.connection, name).await,
        }
    }
}

/// The tree beneath `root`, with whole inventories.
pub async fn snapshot(connection: &Connection, root: Option<&Instance>) -> Result<Snapshot> {
    let Some(root) = root else { return Ok(Snapshot::default()) };
    let tree = fetch::tree_of(connection, root.clone()).await?;
    let hydrate = async |mut instance: Arc<Instance>| {
        if instance.status.as_ref().is_some_and(|status| !status.inventory_secret.is_empty()) {
            store::hydrate(connection, Arc::make_mut(&mut instance)).await?;
        }
        Ok::<_, Failure>(instance)
    };
    let reads = stream::iter(tree.instances().cloned()).map(hydrate).buffered(CONCURRENCY);
    Ok(Snapshot(reads.try_collect().await?))
}

/// The claims that these StatefulSets made. Where claims may not be listed, none are told of.
pub async fn claims<'a>(
    connection: &Connection,
    entries: impl IntoIterator<Item = &'a InventoryEntry>,
) -> Vec<ObjectId> {
    const KIND: &str = "PersistentVolumeClaim";
    let sets: Vec<_> = entries.into_iter().filter(|it| !it.claim_prefixes.is_empty()).collect();
    let namespaces: BTreeSet<_> = sets.iter().map(|set| set.object.namespace.as_str()).collect();
    let mut found = Vec::new();
    for namespace in namespaces {
        let all = objects::list(connection, "v1", KIND, namespace, "").await.unwrap_or_default();
        let ids = all.iter().filter(|claim| !is_terminating(claim)).map(object::id_of);
        found.extend(ids.filter(|id| sets.iter().any(|set| actions::is_claim_of(set, id))));
    }
    found
}

fn is_terminating(object: &serde_json::Value) -> bool {
    !object::text(object, "/metadata/deletionTimestamp").is_empty()
}

/// Adds what the tree no longer lists. Only the server knows whether it was deleted or kept.
pub async fn add_dropped(
    connection: &Connection,
    (before, after): (&Snapshot, &Snapshot),
    root: &ObjectId,
    actions: &mut Actions,
) {
    let look = async |target: kadenz_engine::Target| {
        let found = objects::get(connection, &target).await.ok().flatten();
        let is_kept = found.is_some_and(|object| !is_terminating(&object));
        (target.id, if is_kept { Action::Skipped } else { Action::Deleted })
    };
    let looks = stream::iter(before.missing_from(after, root)).map(look).buffered(CONCURRENCY);
    let kept_claims = claims(connection, before.dropped_by(after));
    let (ends, kept_claims) = tokio::join!(looks.collect::<Vec<_>>(), kept_claims);
    ends.iter().for_each(|(id, action)| actions.add(id, *action));
    kept_claims.iter().for_each(|id| actions.add(id, Action::Skipped));
}
