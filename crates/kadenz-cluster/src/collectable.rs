//! The label that lets [a collection](crate::versions::collect()) delete an object once nothing refers to it.

use kadenz_api::names::label;
use kadenz_object as object;
use kadenz_object::Target;
use serde_json::{Value, json};

use crate::connect::Connection;
use crate::{Result, objects};

pub(crate) fn is_collectable(object: &Value) -> bool {
    object::label(object, label::COLLECT) == Some("true")
}

/// Puts the label on or takes it off, and gives the object.
pub(crate) async fn set_collectable(
    connection: &Connection,
    target: &Target,
    on: bool,
) -> Result<Value> {
    let patch = json!({"metadata": {"labels": {label::COLLECT: on.then_some("true")}}});
    objects::patch(connection, target, &patch).await
}
