//! Reading and writing any object, as JSON.
//!
//! Reads, patches and deletes go through another version of a kind if the one asked for is not
//! served. To them, an object of a kind that the server lacks is absent.

mod absence;
mod apply;
mod finalizer;
mod replace;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{DeleteOptions, Preconditions};
use kadenz_object::{Target, builtin, is_crd};
use serde_json::Value;

pub use self::absence::absent_among;
pub(crate) use self::absence::numerous;
pub use self::apply::{Applied, Apply, apply};
pub(crate) use self::finalizer::set_finalizer;
pub use self::replace::{check_replacement, make_room};
use crate::connect::Connection;
use crate::error::found;
use crate::list::{self, Selection};
use crate::request::{METADATA, METADATA_LIST, Request};
use crate::resource::{Resource, is_segment};
use crate::{Error, Result, discovery, schema};

/// Whether an object of this name could exist at all.
pub(crate) fn can_exist(resource: &Resource, target: &Target) -> bool {
    is_segment(&target.id.name) && (!resource.namespaced || is_segment(&target.id.namespace))
}

/// How often a write is tried again that only lost a race with the object's status.
pub(crate) const RACES: usize = 20;

pub async fn get(connection: &Connection, target: &Target) -> Result<Option<Value>> {
    existing(connection, target, Request::get).await
}

/// As [`get`], for when only `metadata` matters.
pub async fn get_metadata(connection: &Connection, target: &Target) -> Result<Option<Value>> {
    existing(connection, target, |path| Request::get(path).accept(METADATA)).await
}

/// Makes a request about an object that should exist, through whichever version is served.
async fn existing(
    connection: &Connection,
    target: &Target,
    request: impl Fn(String) -> Request,
) -> Result<Option<Value>> {
    let mut tried = None;
    loop {
        let resource = discovery::nearest(connection, target).await?;
        let is_new = |resource: &Resource| tried.as_ref() != Some(resource);
        let Some(resource) = resource.filter(|it| can_exist(it, target) && is_new(it)) else {
            return Ok(None);
        };

        match request(resource.path(&target.id.namespace, &target.id.name)?).json(connection).await
        {
            Err(error) if error.is_unserved() && tried.is_none() => {
                discovery::forget(connection, &resource.api_version);
                tried = Some(resource);
            }
            other => return found(other),
        }
    }
}

/// The objects of a kind in a namespace, or with `""` in all, each with its `apiVersion` and `kind`.
pub async fn list(
    connection: &Connection,
    api_version: &str,
    kind: &str,
    namespace: &str,
    label_selector: &str,
) -> Result<Vec<Value>> {
    select(connection, api_version, kind, &Selection::labelled(namespace, label_selector)).await
}

/// Whether this user may list a kind in a namespace.
pub async fn may_list(
    connection: &Connection,
    api_version: &str,
    kind: &str,
    namespace: &str,
) -> Result<bool> {
    let Some(resource) = discovery::nearest_kind(connection, api_version, kind).await? else {
        return Ok(true);
    };
    let request = Request::get(resource.collection(namespace)?).query("limit", "1");
    match request.accept(METADATA_LIST).json::<Value>(connection).await {
        Err(error) if error.is_forbidden() => Ok(false),
        answer => answer.map(|_| true),
    }
}

pub(crate) async fn select(
    connection: &Connection,
    api_version: &str,
    kind: &str,
    selection: &Selection,
) -> Result<Vec<Value>> {
    match discovery::nearest_kind(connection, api_version, kind).await? {
        Some(resource) => list::all(connection, &resource, selection).await,
        None => Ok(Vec::new()),
    }
}

/// The target's kind, in exactly its version.
pub(crate) async fn served(connection: &Connection, target: &Target) -> Result<Resource> {
    let (api_version, kind) = (target.api_version(), &target.id.kind);
    discovery::exact(connection, &api_version, kind).await?.ok_or_else(|| {
        Error::as_if(404, "NotFound", format!("the cluster does not serve {kind} in {api_version}"))
    })
}

async fn send(connection: &Connection, target: &Target, request: Request) -> Result<Value> {
    let reply = request.json(connection).await;
    if reply.as_ref().is_err_and(Error::is_unserved) {
        discovery::forget(connection, &target.api_version());
    }
    if is_crd(&target.id) {
        schema::forget(connection);
    }
    reply
}

pub async fn create(
    connection: &Connection,
    target: &Target,
    object: &Value,
    dry_run: bool,
) -> Result<Value> {
    let path = served(connection, target).await?.collection(&target.id.namespace)?;
    send(connection, target, Request::post(path, object).dry_run(dry_run)).await
}

/// Replaces an object, provided that it still has the `resourceVersion` of `object`.
pub(crate) async fn replace(
    connection: &Connection,
    target: &Target,
    object: &Value,
) -> Result<Value> {
    let path = served(connection, target).await?.path(&target.id.namespace, &target.id.name)?;
    send(connection, target, Request::put(path, object)).await
}

/// A JSON merge patch.
pub async fn patch(connection: &Connection, target: &Target, patch: &Value) -> Result<Value> {
    let reply = existing(connection, target, |path| Request::merge(path, patch)).await?;
    reply.ok_or_else(|| Error::as_if(404, "NotFound", format!("{:#} does not exist", target.id)))
}

/// Deletes an object, in the foreground if it makes pods. Not found is success.
/// An empty `uid` stands for any.
pub async fn delete(
    connection: &Connection,
    target: &Target,
    uid: &str,
    resource_version: Option<&str>,
) -> Result<()> {
    delete_and_tell(connection, target, uid, resource_version).await.map(drop)
}

/// As [`delete`], and tells whether the object is sure to be gone already.
pub async fn delete_and_tell(
    connection: &Connection,
    target: &Target,
    uid: &str,
    resource_version: Option<&str>,
) -> Result<bool> {
    let policy = if builtin::has_dependents(&target.id) { "Foreground" } else { "Background" };
    delete_as(policy, connection, target, uid, resource_version).await
}

/// Deletes an object, and leaves those that name it as their owner.
pub async fn delete_alone(connection: &Connection, target: &Target, uid: &str) -> Result<()> {
    delete_as("Orphan", connection, target, uid, None).await.map(drop)
}

/// `policy` says what becomes of the object's dependents.
async fn delete_as(
    policy: &str,
    connection: &Connection,
    target: &Target,
    uid: &str,
    resource_version: Option<&str>,
) -> Result<bool> {
    let preconditions = Preconditions {
        uid: (!uid.is_empty()).then(|| uid.into()),
        resource_version: resource_version.map(Into::into),
    };
    let options = DeleteOptions {
        api_version: Some("v1".into()),
        kind: Some("DeleteOptions".into()),
        propagation_policy: Some(policy.into()),
        preconditions: Some(preconditions),
        ..DeleteOptions::default()
    };
    // An object that lingers, as for a finalizer, is sent back in place of a `Status`.
    let reply = existing(connection, target, |path| Request::delete(path, &options)).await?;
    let is_gone = |reply: Value| reply["kind"] == "Status" && reply["status"] == "Success";
    // An extension server may answer so while the object is still going.
    Ok(builtin::is_builtin(&target.id.group) && reply.is_none_or(is_gone))
}
