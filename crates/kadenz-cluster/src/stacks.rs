//! Reading and writing Stacks. A cluster without their CRD has none.

use kadenz_api::{ObjectId, Stack, StackStatus, names};
use kadenz_object::{Target, id_of};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::connect::Connection;
use crate::request::Request;
use crate::{ErrorKind, Result, objects};

/// Reads a Stack's JSON, and leaves out its `managedFields`.
pub fn parse(value: &Value) -> Result<Stack> {
    let mut stack = Stack::deserialize(value)
        .map_err(|source| ErrorKind::Malformed { what: format!("{:#}", id_of(value)), source })?;
    stack.metadata.managed_fields = None;
    Ok(stack)
}

fn target(namespace: &str, name: &str) -> Target {
    Target::new(ObjectId::new(names::STACK_GROUP, "Stack", namespace, name), "v1")
}

pub fn target_of(stack: &Stack) -> Target {
    target(stack.namespace_name(), stack.name())
}

pub async fn get(connection: &Connection, namespace: &str, name: &str) -> Result<Option<Stack>> {
    objects::get(connection, &target(namespace, name)).await?.as_ref().map(parse).transpose()
}

/// The Stacks of one namespace, or of all.
pub async fn list(connection: &Connection, namespace: Option<&str>) -> Result<Vec<Stack>> {
    let namespace = namespace.unwrap_or_default();
    let all = objects::list(connection, names::STACK_API_VERSION, "Stack", namespace, "").await?;
    all.iter().map(parse).collect()
}

pub async fn create(connection: &Connection, stack: &Stack) -> Result<Stack> {
    parse(&objects::create(connection, &target_of(stack), &json!(stack), false).await?)
}

/// A JSON merge patch of the very Stack that was `seen`.
pub async fn patch(connection: &Connection, seen: &Stack, mut patch: Value) -> Result<Stack> {
    patch["metadata"]["uid"] = json!(seen.metadata.uid);
    parse(&objects::patch(connection, &target_of(seen), &patch).await?)
}

/// Replaces the status. Only the leader writes it, so a newer spec or annotation is no conflict.
pub async fn write_status(
    connection: &Connection,
    seen: &Stack,
    status: &StackStatus,
) -> Result<Stack> {
    let resource = objects::served(connection, &target_of(seen)).await?;
    let path = resource.path(seen.namespace_name(), seen.name())?;
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": seen.metadata.uid},
        {"op": "add", "path": "/status", "value": status},
    ]);
    parse(&Request::json_patch(format!("{path}/status"), &patch).json(connection).await?)
}

/// Adds or removes the finalizer that has the tree uninstalled, unless it is so already.
pub async fn set_finalizer(connection: &Connection, seen: &Stack, held: bool) -> Result<()> {
    const NAME: &str = names::STACK_FINALIZER;
    if held != seen.metadata.finalizers.iter().flatten().any(|name| name == NAME) {
        objects::set_finalizer(connection, &target_of(seen), &seen.metadata, NAME, held).await?;
    }
    Ok(())
}
