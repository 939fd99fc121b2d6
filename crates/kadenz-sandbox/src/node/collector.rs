//! Makes the garbage collector learn of new CRDs at once.
//!
//! Kubernetes' collector looks for new kinds every 30 seconds, which no flag changes, and until
//! then leaves the dependants of a deleted custom resource alone. So it is restarted.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use futures::StreamExt;
use kube::api::{Api, DynamicObject, PartialObjectMeta};
use kube::runtime::{WatchStreamExt, watcher};
use tokio::time::timeout;

use super::api::Kind;
use crate::components::{Component, Settings};
use crate::error::Result;
use crate::folder::Folder;

/// CRDs come in batches, and each takes a moment to be served.
const QUIET: Duration = Duration::from_secs(2);

pub(super) async fn keep_informed(client: kube::Client, folder: Folder) {
    let crds: Api<PartialObjectMeta<DynamicObject>> = Api::all_with(client, &Kind::Crd.resource());
    let mut changes = pin!(watcher(crds, Default::default()).default_backoff().applied_objects());
    let mut known = BTreeSet::new();
    let mut stale = false;
    loop {
        let next =
            if stale { timeout(QUIET, changes.next()).await } else { Ok(changes.next().await) };
        match next {
            Ok(Some(Ok(crd))) => stale |= known.insert(crd.metadata.uid),
            Ok(Some(Err(error))) => eprintln!("watching CRDs: {error}"),
            Ok(None) => return,
            Err(_quiet) => {
                stale = false;
                let folder = folder.clone();
                if let Ok(Err(error)) = tokio::task::spawn_blocking(move || restart(&folder)).await
                {
                    eprintln!("restarting the garbage collector: {error}");
                }
            }
        }
    }
}

fn restart(folder: &Folder) -> Result<()> {
    let _lock = folder.lock()?;
    // A controller manager gives up when it starts without an API server.
    if !Component::ApiServer.process(folder).is_running() {
        return Ok(());
    }
    let settings = Settings::load(folder)?;
    Component::GarbageCollector.stop(folder)?;
    Component::GarbageCollector.start(folder, &settings)
}
