//! Reads back the packages that a tree runs, or ran.

use std::collections::BTreeMap;

use kadenz_api::{Instance, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{objects, side_by_side, versions};
use kadenz_object::PublishedVersion;
use kadenz_object::leaves::SecretLeaves;
use kadenz_object::redact::Redactor;
use kadenz_package::Graph;

use crate::error::Refusal;
use crate::{Error, Result};

/// Whose files are read, beside their specs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    OfBundles,
    OfAll,
}

/// The OperatorVersion `name` of an Instance, with all beneath it.
pub(super) async fn graph(
    connection: &Connection,
    instance: &Instance,
    name: &str,
    content: Content,
) -> Result<Graph> {
    let (root, children) = versions(connection, instance, name, content).await?;
    Ok(Graph::published(root, children))
}

/// Hides the secret values of the revisions since the last good one. After a change that failed,
/// the objects may hold those of any of them.
pub(super) async fn hide_earlier_secrets(
    connection: &Connection,
    live: &Instance,
    is_chart: bool,
    redactor: &mut Redactor,
) -> Result {
    let history = live.status.as_ref().map_or(&[][..], |status| &status.history);
    let good = kadenz_engine::good_revisions(history, &Scope::default()).next().unwrap_or(0);
    let unsettled: Vec<_> = history.iter().filter(|it| it.revision >= good).collect();
    if unsettled.len() == 1 && live.is_ready() {
        return Ok(());
    }

    for revision in unsettled {
        let (namespace, number) = (live.namespace_name(), revision.revision);
        let record =
            kadenz_driver::read_revision(connection, namespace, live.name(), number).await?;
        let mut values = record.map(|it| it.referenced).unwrap_or_default();
        // What the user's own ConfigMaps gave is no secret.
        let accepted = live.status.as_ref().and_then(|status| status.accepted.as_ref());
        values.retain(|name, _| accepted.is_none_or(|it| !it.parameters.contains_key(name)));
        if !is_chart || values.contains_key(SecretLeaves::KEY) {
            redactor.add_parameters(&values);
        }

        match versions(connection, live, &revision.operator_version, Content::OfAll).await {
            Ok((root, children)) => {
                let all = children.iter().chain([&root]);
                all.flat_map(PublishedVersion::encrypted_texts)
                    .for_each(|text| redactor.add(&text));
            }
            Err(Error::Refused(Refusal::VersionMissing { .. })) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

async fn versions(
    connection: &Connection,
    instance: &Instance,
    name: &str,
    content: Content,
) -> Result<(PublishedVersion, Vec<PublishedVersion>)> {
    let namespace = instance.version_key().0;
    let missing =
        |name: &str| Refusal::VersionMissing { instance: instance.into(), version: name.into() };
    let root = read(connection, namespace, name, content).await?.ok_or_else(|| missing(name))?;

    let mut found = BTreeMap::new();
    let mut level: Vec<_> = root.spec.child_versions().collect();
    while !level.is_empty() {
        level.sort();
        level.dedup();
        let reads = level.iter().map(|name| read(connection, namespace, name, content));
        let versions = side_by_side(reads.collect::<Vec<_>>()).await?;

        let mut next = Vec::new();
        for (name, version) in level.into_iter().zip(versions) {
            let version = version.ok_or_else(|| missing(&name))?;
            next.extend(version.spec.child_versions());
            found.insert(name, version);
        }
        level = next.into_iter().filter(|name| !found.contains_key(name)).collect();
    }
    Ok((root, found.into_values().collect()))
}

async fn read(
    connection: &Connection,
    namespace: &str,
    name: &str,
    content: Content,
) -> kadenz_cluster::Result<Option<PublishedVersion>> {
    let Some(live) = objects::get(connection, &versions::target(namespace, name)).await? else {
        return Ok(None);
    };
    let spec = versions::spec_of(&live)?;
    if content == Content::OfBundles && spec.dependencies.is_empty() {
        let (namespace, name) = (namespace.into(), name.into());
        return Ok(Some(PublishedVersion { namespace, name, spec, ..Default::default() }));
    }
    versions::complete(connection, &live).await.map(Some)
}
