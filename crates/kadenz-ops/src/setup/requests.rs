//! The requests that installing, verifying and removing share.

use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds::CrdError;
use kadenz_cluster::{kudo, objects};
use kadenz_object::{Target, id_of, text, version_of};
use serde_json::Value;

use super::event::{Event, OnEvent};
use crate::Result;

pub fn target(object: &Value) -> Target {
    Target::new(id_of(object), version_of(object))
}

/// Fails, saying what to remove, while KUDO's manager or webhook is there.
pub async fn refuse_kudo(connection: &Connection) -> Result {
    let remnants = kudo::remains(connection).await?;
    if remnants.is_empty() { Ok(()) } else { Err(CrdError::KudoRemains(remnants).into()) }
}

/// Deletes the object if it exists, and gives its UID.
pub async fn delete(
    connection: &Connection,
    object: &Value,
    on_event: OnEvent<'_>,
) -> Result<Option<String>> {
    let target = target(object);
    let Some(live) = objects::get(connection, &target).await? else { return Ok(None) };

    let uid = text(&live, "/metadata/uid");
    objects::delete(connection, &target, uid, None).await?;
    on_event(Event::Deleted(target.id));
    Ok(Some(uid.into()))
}
