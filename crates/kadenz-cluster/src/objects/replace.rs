//! Making room for an object that cannot be changed in place.

use kadenz_object::{Target, id_of, owner_references, refusal, replace};
use serde_json::{Value, json};

use super::{create, delete, delete_as, patch, select};
use crate::connect::Connection;
use crate::list::Selection;
use crate::{Error, Result};

/// Deletes the object with this UID, provided that the server would accept `replacement`.
/// With `keep_pods`, what a StatefulSet made stays, for the replacement to adopt.
pub async fn make_room(
    connection: &Connection,
    target: &Target,
    uid: &str,
    replacement: &Value,
    keep_pods: bool,
) -> Result<()> {
    check_replacement(connection, target, replacement).await?;
    if !keep_pods {
        return delete(connection, target, uid, None).await;
    }

    let live = super::get(connection, target).await?.unwrap_or_default();
    if live["spec"]["selector"] != replacement["spec"]["selector"] {
        relabel(connection, target, uid, &replace::adoption_labels(replacement)).await?;
    }
    delete_as("Orphan", connection, target, uid, None).await.map(drop)
}

/// Pods that the new selector missed would keep their names, and the new ones could never be made.
async fn relabel(connection: &Connection, set: &Target, uid: &str, labels: &Value) -> Result<()> {
    let all = Selection { metadata_only: true, ..Selection::labelled(&set.id.namespace, "") };
    let is_owned = |it: &&Value| owner_references(it).iter().any(|owner| owner["uid"] == uid);
    for (api_version, kind) in [("apps/v1", "ControllerRevision"), ("v1", "Pod")] {
        for owned in select(connection, api_version, kind, &all).await?.iter().filter(is_owned) {
            let change = json!({"metadata": {"labels": labels}});
            patch(connection, &Target::new(id_of(owned), "v1"), &change).await?;
        }
    }
    Ok(())
}

/// Checks that the server would accept `replacement`, were the object that has its name gone.
pub async fn check_replacement(
    connection: &Connection,
    target: &Target,
    replacement: &Value,
) -> Result<()> {
    let mut fresh = replacement.clone();
    if let Some(metadata) = fresh.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| key != "uid" && key != "resourceVersion");
    }
    match create(connection, target, &fresh, true).await {
        Err(error) if !is_only_in_the_way(target, &error) => Err(error),
        _ => Ok(()),
    }
}

/// Whether a create failed only because the old object still holds its name, address or ports.
fn is_only_in_the_way(target: &Target, error: &Error) -> bool {
    let causes = error.status()["details"]["causes"].as_array().filter(|causes| !causes.is_empty());
    error.reason() == "AlreadyExists"
        || (target.id.is("", "Service")
            && causes.is_some_and(|causes| causes.iter().all(refusal::is_taken)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacement_may_be_refused_only_for_what_the_old_object_holds() {
        let taken = json!({"message": "Invalid value: 30080: provided port is already allocated"});
        let invalid = |causes: Value| json!({"reason": "Invalid", "details": {"causes": causes}});
        for (kind, status, passes) in [
            ("Secret", json!({"reason": "AlreadyExists"}), true),
            ("Secret", json!({"reason": "Forbidden"}), false),
            ("Service", invalid(json!([taken])), true),
            ("Service", invalid(json!([taken, {"message": "Required value"}])), false),
            ("Service", invalid(json!([])), false),
            ("Pod", invalid(json!([taken])), false),
        ] {
            let error = Error::reply(422, status.to_string().as_bytes());
            assert_eq!(
                is_only_in_the_way(&Target::core(kind, "n", "x"), &error),
                passes,
                "{kind} {status}"
            );
        }
    }
}
