//! The objects that a tree has in a cluster.

use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;

use super::actions::{self, Actions};
use super::cluster_state::ClusterState;
use super::observe;
use crate::Result;

/// Each object of the Instance's tree, as a change that does nothing would report it. An Instance
/// that does not exist has none.
pub async fn list_objects(connection: &Connection, instance: &str) -> Result<Actions> {
    let tree = ClusterState::read(connection.clone(), instance).await?.snapshot().await?;
    let gone = observe::gone_but_listed(connection, &tree).await;

    let root = ObjectId::instance(&connection.namespace, instance);
    let mut present = Actions::default();
    for (id, action) in actions::between(&tree, &tree, &root).iter() {
        if !gone.contains(id) {
            present.add(id, *action);
        }
    }
    Ok(present)
}
