//! Reading and writing Instances. What is read here is not [hydrated](crate::store::hydrate).

use kadenz_api::{Instance, InstanceSpec, InstanceStatus, names};
use kadenz_object::{Target, id_of};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connect::Connection;
use crate::objects::RACES;
use crate::request::Request;
use crate::{Error, ErrorKind, Result, objects};

/// Reads an Instance's JSON, and leaves out its `managedFields`.
pub fn parse(value: &Value) -> Result<Instance> {
    let mut instance = Instance::deserialize(value)
        .map_err(|source| ErrorKind::Malformed { what: format!("{:#}", id_of(value)), source })?;
    instance.metadata.managed_fields = None;
    Ok(instance)
}

pub fn target_of(instance: &Instance) -> Target {
    Target::instance(instance.namespace_name(), instance.name())
}

pub async fn get(connection: &Connection, namespace: &str, name: &str) -> Result<Option<Instance>> {
    objects::get(connection, &Target::instance(namespace, name))
        .await?
        .as_ref()
        .map(parse)
        .transpose()
}

/// The Instances of one namespace, or of all. A malformed one is logged and left out.
pub async fn list(connection: &Connection, namespace: Option<&str>) -> Result<Vec<Instance>> {
    let all = objects::list(
        connection,
        names::API_VERSION,
        "Instance",
        namespace.unwrap_or_default(),
        "",
    )
    .await?;
    let readable = |value| parse(value).inspect_err(|error| tracing::warn!("{error}")).ok();
    Ok(all.iter().filter_map(readable).collect())
}

/// Creates an Instance. One that already has the very same spec counts as made, since the reply to
/// an earlier try may have been lost.
pub async fn create(connection: &Connection, instance: &Instance) -> Result<Instance> {
    match objects::create(connection, &target_of(instance), &json!(instance), false).await {
        Err(error) if error.is_conflict() => {
            let live = get(connection, instance.namespace_name(), instance.name()).await?;
            live.filter(|live| live.spec == instance.spec && !live.is_leaving()).ok_or(error)
        }
        other => parse(&other?),
    }
}

/// A JSON merge patch.
pub async fn patch(
    connection: &Connection,
    namespace: &str,
    name: &str,
    patch: &Value,
) -> Result<Instance> {
    parse(&objects::patch(connection, &Target::instance(namespace, name), patch).await?)
}

/// Gives an Instance a whole new spec. It is a conflict if the spec changed since it was `seen`.
pub async fn replace_spec(
    connection: &Connection,
    seen: &Instance,
    spec: &InstanceSpec,
) -> Result<Instance> {
    let target = target_of(seen);
    for _ in 0..RACES {
        let Some(mut value) = objects::get(connection, &target).await? else { break };
        let live = parse(&value)?;
        if live.metadata.uid != seen.metadata.uid {
            break;
        }
        if live.spec == *spec {
            return Ok(live);
        }
        if live.metadata.generation != seen.metadata.generation {
            break;
        }

        value["spec"] = json!(spec);
        match objects::replace(connection, &target, &value).await {
            Err(error) if error.is_conflict() => {}
            other => return parse(&other?),
        }
    }

    let message = format!("someone else changed {:#} in the meantime", target.id);
    Err(Error::as_if(409, "Conflict", message).hint("run the command again"))
}

/// As [`replace_spec`], with no look first, for an Instance that was read a moment ago.
pub async fn replace_fresh_spec(
    connection: &Connection,
    seen: &Instance,
    spec: &InstanceSpec,
) -> Result<Instance> {
    let mut wanted = Instance::new(seen.name(), spec.clone());
    wanted.metadata = seen.metadata.clone();
    match objects::replace(connection, &target_of(seen), &json!(wanted)).await {
        Err(error) if error.is_conflict() || error.is_not_found() => {
            replace_spec(connection, seen, spec).await
        }
        other => parse(&other?),
    }
}

/// Replaces the status, provided that the Instance is still exactly as it was `seen`.
pub async fn write_status(
    connection: &Connection,
    seen: &Instance,
    status: &InstanceStatus,
) -> Result<Value> {
    let (namespace, name) = (seen.namespace_name(), seen.name());
    let path = objects::served(connection, &target_of(seen)).await?.path(namespace, name)?;
    let metadata = ObjectMeta {
        namespace: Some(namespace.into()),
        name: Some(name.into()),
        uid: seen.metadata.uid.clone(),
        resource_version: seen.metadata.resource_version.clone(),
        ..ObjectMeta::default()
    };

    // Not a whole `Instance`: the server would ignore its spec, which may be large.
    let object = json!({
        "apiVersion": names::API_VERSION,
        "kind": "Instance",
        "metadata": metadata,
        "status": status,
    });
    Request::put(format!("{path}/status"), &object).json(connection).await
}

/// Adds or removes our finalizer, and gives the Instance as it then is; `None` if it is gone.
pub async fn set_finalizer(
    connection: &Connection,
    seen: &Instance,
    held: bool,
) -> Result<Option<Value>> {
    objects::set_finalizer(connection, &target_of(seen), &seen.metadata, names::FINALIZER, held)
        .await
}
