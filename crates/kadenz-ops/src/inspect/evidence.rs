//! Looks behind an object of an Instance: at its pods, their claims, and the events of all of them.

use std::collections::BTreeSet;

use kadenz_api::{InventoryEntry, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::objects;
use kadenz_object::{Target, id_of, is_job, items, text};
use serde_json::Value;

use super::read_error::ReadError;

/// What could be read about one object.
#[derive(Debug, Default)]
pub struct Evidence {
    /// Absent if it does not exist, or could not be read.
    pub object: Option<Value>,
    pub pods: Vec<Value>,
    pub claims: Vec<Value>,
    pub errors: Vec<ReadError>,
}

impl Evidence {
    pub async fn gather(connection: &Connection, target: &Target) -> Self {
        let mut found = Self::default();
        found.object = found.read(connection, target).await;

        let namespace = &target.id.namespace;
        if let Some(selector) = found.object.as_ref().and_then(pod_selector) {
            match objects::list(connection, "v1", "Pod", namespace, &selector).await {
                Ok(pods) => found.pods = pods,
                Err(source) => {
                    found.errors.push(ReadError::Pods { workload: target.id.clone(), source })
                }
            }
        } else if target.id.is("", "Pod") {
            found.pods.extend(found.object.clone());
        } else if target.id.is("", "PersistentVolumeClaim") {
            found.claims.extend(found.object.clone());
        }

        let names: BTreeSet<_> =
            found.pods.iter().flat_map(claim_names).map(String::from).collect();
        for name in names {
            let target = Target::core("PersistentVolumeClaim", namespace, &name);
            let claim = found.read(connection, &target).await;
            found.claims.extend(claim);
        }
        found
    }

    async fn read(&mut self, connection: &Connection, target: &Target) -> Option<Value> {
        objects::get(connection, target).await.unwrap_or_else(|source| {
            self.errors.push(ReadError::Object { id: target.id.clone(), source });
            None
        })
    }
}

/// The events of a namespace, oldest first. If they cannot be listed there are none, and an error.
pub async fn events(
    connection: &Connection,
    namespace: &str,
    errors: &mut Vec<ReadError>,
) -> Vec<Value> {
    let listed = objects::list(connection, "v1", "Event", namespace, "").await;
    let mut events = listed.unwrap_or_else(|source| {
        errors.push(ReadError::Events { namespace: namespace.into(), source });
        Vec::new()
    });

    events.sort_by_cached_key(last_seen);
    events
}

pub fn last_seen(event: &Value) -> Option<jiff::Timestamp> {
    let fields =
        ["/lastTimestamp", "/series/lastObservedTime", "/eventTime", "/metadata/creationTimestamp"];
    fields.iter().find_map(|field| text(event, field).parse().ok())
}

/// How to reach an object of an Instance. One that is not in its inventory is read in any version.
pub fn target(inventory: &[InventoryEntry], id: &ObjectId) -> Target {
    let entry = inventory.iter().find(|entry| entry.object == *id);
    entry.map_or_else(|| Target::new(id.clone(), "v1"), Target::of)
}

/// The claims that a pod mounts.
pub fn claim_names(pod: &Value) -> impl Iterator<Item = &str> {
    items(pod, "/spec/volumes")
        .iter()
        .filter_map(|it| it["persistentVolumeClaim"]["claimName"].as_str())
}

/// A pod's init containers and then its others, as its status lists them.
pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(pod, "/status/initContainerStatuses")
        .iter()
        .chain(items(pod, "/status/containerStatuses"))
}

/// The label selector of a workload's pods. An empty one, which would select all, gives nothing.
fn pod_selector(workload: &Value) -> Option<String> {
    let id = id_of(workload);
    if id.group != "apps" && !is_job(&id) {
        return None;
    }

    let labels = workload["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let labels = labels.map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
    let expressions = items(workload, "/spec/selector/matchExpressions").iter().map(|expression| {
        let values: Vec<_> =
            items(expression, "/values").iter().filter_map(Value::as_str).collect();
        let (key, values) = (text(expression, "/key"), values.join(","));
        match text(expression, "/operator") {
            "In" => format!("{key} in ({values})"),
            "NotIn" => format!("{key} notin ({values})"),
            "DoesNotExist" => format!("!{key}"),
            _ => key.into(),
        }
    });

    let terms: Vec<_> = labels.chain(expressions).collect();
    (!terms.is_empty()).then(|| terms.join(","))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_keeps_its_labels_and_expressions_and_is_never_empty() {
        let of = |selector| {
            pod_selector(
                &json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"selector": selector}}),
            )
        };
        let expressions = json!([{"key": "tier", "operator": "In", "values": ["a", "b"]}, {"key": "old", "operator": "DoesNotExist"}]);
        let both = json!({"matchLabels": {"app": "web"}, "matchExpressions": expressions});
        assert_eq!(of(both).unwrap(), "app=web,tier in (a,b),!old");
        assert_eq!(of(json!({})), None);
    }
}
