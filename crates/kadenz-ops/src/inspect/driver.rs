//! Whether anything keeps the statuses of a tree current.

use jiff::Timestamp;
use kadenz_api::names::{SYSTEM_NAMESPACE, label};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{lease, objects};
use kube::ResourceExt;

use crate::tree::Tree;

/// Whether neither a command nor a controller drives the tree, so that its statuses are what the
/// last command saw. It is false if the controllers' Leases cannot be read.
pub async fn is_absent(connection: &Connection, tree: &Tree) -> bool {
    let root = tree.root();
    let lock = objects::get(connection, &lease::tree_target(&root.id)).await;
    if matches!(lock, Ok(Some(lock)) if lease::seems_held(&lock, Timestamp::now(), None)) {
        return false;
    }

    let shard = root.instance.as_ref().and_then(|it| it.labels().get(label::SHARD));
    let shard = shard.map_or("", String::as_str);
    let (controller, may_look) = tokio::join!(
        lease::live_controller(connection, &root.id.namespace, shard),
        objects::may_list(connection, "coordination.k8s.io/v1", "Lease", SYSTEM_NAMESPACE),
    );
    matches!((controller, may_look), (Ok(None), Ok(true)))
}
