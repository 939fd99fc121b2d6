//! The controller inside a cluster: its objects, and installing, checking and removing them.

pub mod install;
pub mod manifests;
pub mod remove;
pub mod verify;

use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds::CrdError;
use kadenz_cluster::{kudo, objects};
use kadenz_object::{Target, id_of, version_of};
use serde_json::Value;

use self::manifests::{CONTROLLER_SELECTOR, Controller};
use crate::failure::Result;

fn target(object: &Value) -> Target {
    Target::new(id_of(object), version_of(object))
}

/// The controllers that `init` has installed.
pub async fn installed(connection: &Connection) -> Result<Vec<Controller>> {
    let all =
        objects::list(connection, "apps/v1", "Deployment", SYSTEM_NAMESPACE, CONTROLLER_SELECTOR)
            .await?;
    Ok(all.iter().map(Controller::read).collect())
}

/// Fails, saying what to remove, while KUDO's manager or webhook is there.
pub async fn refuse_kudo(connection: &Connection) -> Result {
    let remnants = kudo::remains(connection).await?;
    if remnants.is_empty() { Ok(()) } else { Err(CrdError::KudoRemains(remnants).into()) }
}
