//! The reads that a session's first passes would wait for one after another, begun while it takes
//! its lock. They only fill caches, so one that fails or proves useless does no harm.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kadenz_api::Instance;
use kadenz_api::names::GROUP;
use kadenz_cluster::cache::Pin;
use kadenz_cluster::versions;
use kadenz_object::{Target, builtin};
use tokio::task::JoinSet;

use crate::driver::Driver;

/// A larger tree's passes run side by side anyway.
const MOST_READS: usize = 32;

/// The watches last, and the reads go on, until it is dropped.
#[derive(Default)]
pub(super) struct WarmUp {
    _watches: Vec<Pin>,
    _reads: JoinSet<()>,
}

impl WarmUp {
    pub fn start(driver: &Arc<Driver>, tree: &[Arc<Instance>], planned: Vec<Target>) -> Self {
        let unread = tree.iter().map(|it| it.version_key());
        let unread =
            unread.filter(|(namespace, name)| !driver.versions.has_published(namespace, name));
        let unread: BTreeSet<_> = unread.collect();

        let versions = unread.iter().map(|(namespace, name)| versions::target(namespace, name));
        let objects = tree.iter().flat_map(|it| lasting_objects(it)).chain(planned).chain(versions);
        let by_kind = objects.map(|it| ((it.id.namespace.clone(), it.id.kind.clone()), it));
        let by_kind: BTreeMap<_, _> = by_kind.collect();
        // Any other kind may be one that the server does not serve yet.
        let served = by_kind
            .values()
            .filter(|it| builtin::is_builtin(&it.id.group) || it.id.is(GROUP, "OperatorVersion"));
        let watches = served.take(MOST_READS).map(|it| driver.cache.watch_kind_of(it)).collect();

        let mut reads = JoinSet::new();
        for (namespace, name) in unread.into_iter().take(MOST_READS) {
            let (driver, key) = (Arc::clone(driver), (namespace.to_owned(), name.to_owned()));
            reads.spawn(async move {
                let _ = driver.versions.read_ahead(&driver.connection, key).await;
            });
        }
        Self { _watches: watches, _reads: reads }
    }
}

/// Stands for them by their kind.
pub(super) fn helm_records_in(namespace: &str) -> Target {
    Target::core("Secret", namespace, "")
}

fn lasting_objects(instance: &Instance) -> impl Iterator<Item = Target> {
    let inventory = instance.status.iter().flat_map(|status| &status.inventory);
    let accepted = instance.status.iter().flat_map(|status| &status.accepted);
    let records = accepted.filter(|it| it.helm.recorded);
    let records = records.map(|_| helm_records_in(instance.namespace_name()));
    inventory.filter(|entry| !entry.incidental).map(Target::of).chain(records)
}
