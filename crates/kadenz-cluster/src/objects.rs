//! Reading and writing any object, as JSON.
//!
//! Reads, patches and deletes go through another version of a kind if the one asked for is not
//! served. To them, an object of a kind that the server lacks is absent.

mod apply;
mod replace;

use std::time::Duration;

use kadenz_object::{Target, builtin, split_api_version, text};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use self::apply::{Applied, Apply, apply};
pub use self::replace::{check_replacement, make_room};
use crate::connect::Connection;
use crate::discovery::{self, Resource};
use crate::error::found;
use crate::request::{METADATA, METADATA_LIST, Request, is_segment};
use crate::{Error, Result, schema};

const PAGE: &str = "250";
const LIST_TIMEOUT: Duration = Duration::from_secs(60);

/// Which objects of a kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Selection {
    /// Empty for all.
    pub namespace: String,
    pub labels: String,
    /// Empty for any.
    pub name: String,
    pub metadata_only: bool,
}

impl Selection {
    pub fn labelled(namespace: &str, labels: &str) -> Self {
        Self { namespace: namespace.into(), labels: labels.into(), ..Self::default() }
    }

    pub fn request(&self, resource: &Resource) -> Result<Request> {
        let request = Request::get(resource.collection(&self.namespace)?)
            .query("labelSelector", &self.labels);
        if self.name.is_empty() {
            return Ok(request);
        }
        let name = self.name.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=");
        Ok(request.query("fieldSelector", &format!("metadata.name={name}")))
    }
}

/// Whether an object of this name could exist at all.
pub(crate) fn can_exist(resource: &Resource, target: &Target) -> bool {
    is_segment(&target.id.name) && (!resource.namespaced || is_segment(&target.id.namespace))
}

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

pub(crate) async fn select(
    connection: &Connection,
    api_version: &str,
    kind: &str,
    selection: &Selection,
) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    if let Some(resource) = discovery::nearest(connection, &any_of(api_version, kind)).await? {
        found(each(connection, &resource, selection, |object| objects.push(object)).await)?;
    }
    Ok(objects)
}

/// A target that stands for a whole kind.
pub(crate) fn any_of(api_version: &str, kind: &str) -> Target {
    let (group, version) = split_api_version(api_version);
    Target::new(kadenz_api::ObjectId::new(group, kind, "", ""), version)
}

/// Visits the selected objects a page at a time, and gives the list's `resourceVersion`.
pub(crate) async fn each(
    connection: &Connection,
    resource: &Resource,
    selection: &Selection,
    mut visit: impl FnMut(Value),
) -> Result<String> {
    #[derive(Deserialize)]
    struct Page {
        #[serde(default)]
        metadata: Value,
        items: Option<Vec<Box<RawValue>>>,
    }
    let mut first = selection.request(resource)?.query("limit", PAGE).timeout(LIST_TIMEOUT);
    if selection.metadata_only {
        first = first.accept(METADATA_LIST);
    }
    let mut next = String::new();
    loop {
        let page: Page = first.clone().query("continue", &next).json(connection).await?;
        for item in page.items.into_iter().flatten() {
            match serde_json::from_str(item.get()) {
                Ok(Value::Object(mut object)) => {
                    object.insert("apiVersion".into(), resource.api_version.as_str().into());
                    object.insert("kind".into(), resource.kind.as_str().into());
                    visit(object.into());
                }
                _ => tracing::warn!(kind = resource.kind, "passing over an unreadable object"),
            }
        }
        next = text(&page.metadata, "/continue").into();
        if next.is_empty() {
            return Ok(text(&page.metadata, "/resourceVersion").into());
        }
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
    if target.id.is("apiextensions.k8s.io", "CustomResourceDefinition") {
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
    let policy = if builtin::has_dependents(&target.id) { "Foreground" } else { "Background" };
    delete_as(policy, connection, target, uid, resource_version).await
}

/// Deletes an object, and leaves those that name it as their owner.
pub async fn delete_alone(connection: &Connection, target: &Target, uid: &str) -> Result<()> {
    delete_as("Orphan", connection, target, uid, None).await
}

/// `policy` says what becomes of the object's dependents.
async fn delete_as(
    policy: &str,
    connection: &Connection,
    target: &Target,
    uid: &str,
    resource_version: Option<&str>,
) -> Result<()> {
    let options = json!({
        "apiVersion": "v1",
        "kind": "DeleteOptions",
        "propagationPolicy": policy,
        "preconditions": {"uid": (!uid.is_empty()).then_some(uid), "resourceVersion": resource_version},
    });
    existing(connection, target, |path| Request::delete(path, &options)).await.map(drop)
}
