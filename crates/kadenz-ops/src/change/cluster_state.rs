//! What a cluster holds before a change.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::Instance;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{crds, instances, store};

use super::observe::CONCURRENCY;
use super::snapshot::Snapshot;
use crate::Result;
use crate::tree::fetch;

/// A cluster that answers, and the Instance as it was found there.
pub struct ClusterState {
    pub connection: Connection,
    pub server_version: String,
    pub crds: crds::State,
    pub live: Option<Instance>,
}

impl ClusterState {
    pub async fn read(connection: Connection, instance: &str) -> Result<Self> {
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

    /// The Instance, or an error that suggests another name.
    pub async fn require(&self, name: &str) -> Result<Instance> {
        match &self.live {
            Some(live) => Ok(live.clone()),
            None => Ok(fetch::instance(&self.connection, name).await?),
        }
    }

    /// The tree beneath the Instance, with whole inventories; empty if there is no Instance.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let Some(root) = &self.live else { return Ok(Snapshot::default()) };
        let tree = fetch::tree_of(&self.connection, root.clone()).await?;

        let reads: Vec<_> = tree.instances().map(|it| self.with_inventory(it.clone())).collect();
        Ok(Snapshot(stream::iter(reads).buffered(CONCURRENCY).try_collect().await?))
    }

    async fn with_inventory(&self, mut instance: Arc<Instance>) -> Result<Arc<Instance>> {
        if instance.status.as_ref().is_some_and(|status| !status.inventory_secret.is_empty()) {
            store::hydrate(&self.connection, Arc::make_mut(&mut instance)).await?;
        }
        Ok(instance)
    }
}
