//! The package of a change that is limited to some parts: those are new, and the rest as installed.

use std::collections::BTreeMap;

use kadenz_api::{Instance, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{objects, side_by_side, versions};
use kadenz_object::PublishedVersion;
use kadenz_package::Graph;

use crate::Result;
use crate::change::selection::Selection;
use crate::error::Refusal;

/// `installed` is the graph that the Instance has now, if it exists.
pub fn limit(
    selection: &Selection,
    installed: Option<&Graph>,
    wanted: &Graph,
) -> Result<(Graph, Scope)> {
    let scope = selection.scope(wanted, installed)?;
    Ok((kadenz_package::splice(installed, wanted, &scope)?, scope))
}

/// The OperatorVersion `name` of an Instance, with all beneath it.
pub async fn published(connection: &Connection, instance: &Instance, name: &str) -> Result<Graph> {
    let namespace = instance.version_key().0;
    let missing =
        |name: &str| Refusal::VersionMissing { instance: instance.into(), version: name.into() };
    let root = read(connection, namespace, name).await?.ok_or_else(|| missing(name))?;

    let mut found = BTreeMap::new();
    let mut level: Vec<_> = root.spec.child_versions().collect();
    while !level.is_empty() {
        level.sort();
        level.dedup();
        let reads: Vec<_> = level.iter().map(|name| read(connection, namespace, name)).collect();
        let versions = side_by_side(reads).await?;

        let mut next = Vec::new();
        for (name, version) in level.into_iter().zip(versions) {
            let version = version.ok_or_else(|| missing(&name))?;
            next.extend(version.spec.child_versions());
            found.insert(name, version);
        }
        level = next.into_iter().filter(|name| !found.contains_key(name)).collect();
    }
    Ok(Graph::published(root, found.into_values().collect()))
}

/// Only a package with dependencies can be spliced, so the content of any other is not read.
async fn read(
    connection: &Connection,
    namespace: &str,
    name: &str,
) -> kadenz_cluster::Result<Option<PublishedVersion>> {
    let Some(live) = objects::get(connection, &versions::target(namespace, name)).await? else {
        return Ok(None);
    };
    let spec = versions::spec_of(&live)?;
    if spec.dependencies.is_empty() {
        return Ok(Some(PublishedVersion {
            namespace: namespace.into(),
            name: name.into(),
            spec,
            ..Default::default()
        }));
    }
    versions::complete(connection, &live).await.map(Some)
}
