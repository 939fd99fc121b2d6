//! Which kinds the server serves, and at which paths.
//!
//! Each API version is asked about when it is first needed, and again whenever it lacks a kind.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use kadenz_api::ObjectId;
use kadenz_object::{Target, builtin, is_terminating, split_api_version, text};
use serde_json::Value;

use crate::connect::Connection;
use crate::error::found;
use crate::list::{self, Selection};
use crate::request::Request;
pub use crate::resource::Resource;
use crate::resource::{base_path, escape, is_segment};
use crate::{Result, lock, side_by_side};

const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

/// The kind in exactly this version. "None" is the server's fresh word.
pub async fn exact(
    connection: &Connection,
    api_version: &str,
    kind: &str,
) -> Result<Option<Resource>> {
    if let Some(resource) = Resource::fixed(api_version, kind) {
        return Ok(Some(resource));
    }
    let (group, version) = split_api_version(api_version);
    if !is_segment(version) || !(group.is_empty() || is_segment(group)) {
        return Ok(None);
    }

    let listing =
        Arc::clone(lock(&connection.discovery.versions).entry(api_version.into()).or_default());
    listing.find(|resource| resource.kind == kind, fetch_version(connection, api_version)).await
}

/// The target's kind in the target's version, or else in any that is served.
pub async fn nearest(connection: &Connection, target: &Target) -> Result<Option<Resource>> {
    let (group, kind) = (&target.id.group, &target.id.kind);
    let resource = exact(connection, &target.api_version(), kind).await?;
    if resource.is_some() || !(group.is_empty() || is_segment(group)) {
        return Ok(resource);
    }
    if group.is_empty() {
        return exact(connection, "v1", kind).await;
    }

    let request = Request::get(format!("/apis/{}", escape(group)));
    let served: Value = found(request.json(connection).await)?.unwrap_or_default();
    for version in items(&served["versions"]) {
        if let Some(resource) = exact(connection, text(version, "/groupVersion"), kind).await? {
            return Ok(Some(resource));
        }
    }
    Ok(None)
}

/// As [`nearest`], for a whole kind.
pub(crate) async fn nearest_kind(
    connection: &Connection,
    api_version: &str,
    kind: &str,
) -> Result<Option<Resource>> {
    let (group, version) = split_api_version(api_version);
    nearest(connection, &Target::new(ObjectId::new(group, kind, "", ""), version)).await
}

/// Drops what is known of an API version, after a sign that it is no longer so.
pub(crate) fn forget(connection: &Connection, api_version: &str) {
    lock(&connection.discovery.versions).remove(api_version);
}

/// A kind as a user names it to kubectl.
pub async fn named(connection: &Connection, name: &str) -> Result<Option<Resource>> {
    let wanted = |resource: &Resource| resource.answers_to(name);
    connection.discovery.everything.find(wanted, fetch_everything(connection)).await
}

/// Every kind in every version, read afresh: the core API first, and preferred versions first.
pub async fn everything(connection: &Connection) -> Result<Arc<Vec<Resource>>> {
    connection.discovery.everything.fresh(fetch_everything(connection)).await
}

/// As [`everything`], once that has caught up with the CRDs: it lags a moment behind one that has
/// just been established. A CRD that is never served costs a short wait.
pub async fn everything_defined(connection: &Connection) -> Result<Arc<Vec<Resource>>> {
    const PAUSES_MS: [u64; 5] = [25, 75, 200, 400, 800];
    let (crds, resources) = tokio::join!(crd_metadata(connection), everything(connection));
    let crds = match crds {
        Err(error) if error.is_forbidden() => return resources,
        crds => crds?,
    };

    let mut resources = resources?;
    let staying = || crds.iter().filter(|crd| !is_terminating(crd));
    for pause in PAUSES_MS {
        let name =
            |it: &Resource| format!("{}.{}", it.plural, split_api_version(&it.api_version).0);
        let served: HashSet<_> = resources.iter().map(name).collect();
        if staying().all(|crd| served.contains(text(crd, "/metadata/name"))) {
            break;
        }
        // Discovery cannot be watched.
        tokio::time::sleep(Duration::from_millis(pause)).await;
        resources = everything(connection).await?;
    }
    Ok(resources)
}

async fn crd_metadata(connection: &Connection) -> Result<Vec<Value>> {
    let crds = nearest_kind(connection, "apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let Some(crds) = crds.await? else { return Ok(Vec::new()) };
    list::all(connection, &crds, &Selection { metadata_only: true, ..Selection::default() }).await
}

async fn fetch_version(connection: &Connection, api_version: &str) -> Result<Vec<Resource>> {
    let list = Request::get(base_path(api_version)).json(connection).await;
    let list: Value = found(list)?.unwrap_or_default();
    let whole = items(&list["resources"]).filter(|entry| !text(entry, "/name").contains('/'));
    let resource = |entry: &Value| {
        let (kind, plural) = (text(entry, "/kind"), text(entry, "/name"));
        Resource::new(api_version, kind, plural, entry["namespaced"] == true).with_listing(entry)
    };
    Ok(whole.map(resource).collect())
}

async fn fetch_everything(connection: &Connection) -> Result<Vec<Resource>> {
    let ask = |path| Request::get(path).accept(AGGREGATED).json::<Value>(connection);
    let (core, groups) = tokio::try_join!(ask("/api"), ask("/apis"))?;
    if groups["kind"] == "APIGroupDiscoveryList" {
        return Ok([aggregated(&core), aggregated(&groups)].concat());
    }

    let mut versions = vec!["v1"];
    for group in items(&groups["groups"]) {
        versions.extend(items(&group["versions"]).map(|version| text(version, "/groupVersion")));
    }
    let lists = versions.into_iter().map(|version| async move {
        match fetch_version(connection, version).await {
            // An extension server that is down hides only its own kinds.
            Err(error)
                if error.code() == 503 && !builtin::is_builtin(split_api_version(version).0) =>
            {
                Ok(Vec::new())
            }
            other => other,
        }
    });
    Ok(side_by_side(lists).await?.concat())
}

fn aggregated(list: &Value) -> Vec<Resource> {
    let mut resources = Vec::new();
    for group in items(&list["items"]) {
        for version in items(&group["versions"]) {
            let api_version =
                format!("{}/{}", text(group, "/metadata/name"), text(version, "/version"));
            let api_version = api_version.trim_start_matches('/');
            resources.extend(items(&version["resources"]).map(|entry| {
                let (kind, plural) = (text(entry, "/responseKind/kind"), text(entry, "/resource"));
                Resource::new(api_version, kind, plural, entry["scope"] == "Namespaced")
                    .with_listing(entry)
            }));
        }
    }
    resources.retain(|resource| !resource.kind.is_empty());
    resources
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
