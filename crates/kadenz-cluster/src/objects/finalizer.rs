//! Adding and removing a finalizer, beside those of others.

use kadenz_object::{Target, text};
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::RACES;
use crate::Result;
use crate::connect::Connection;
use crate::error::found;

/// Gives the object as it then is; `None` if the one that was `seen` is gone.
pub(crate) async fn set_finalizer(
    connection: &Connection,
    target: &Target,
    seen: &ObjectMeta,
    finalizer: &str,
    held: bool,
) -> Result<Option<Value>> {
    let mut live = json!({"metadata": seen});
    let mut races = 0;
    loop {
        let finalizers = live["metadata"]["finalizers"].as_array().into_iter().flatten();
        let others = finalizers.filter_map(Value::as_str).filter(|name| *name != finalizer);
        let finalizers: Vec<_> = others.chain(held.then_some(finalizer)).collect();
        let version = text(&live, "/metadata/resourceVersion");
        let patch = json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}});

        match found(super::patch(connection, target, &patch).await) {
            Err(error) if error.is_conflict() && races < RACES => races += 1,
            other => return other,
        }

        match super::get_metadata(connection, target).await? {
            Some(fresh) if fresh["metadata"]["uid"].as_str() == seen.uid.as_deref() => live = fresh,
            _ => return Ok(None),
        }
    }
}
