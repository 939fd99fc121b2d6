//! Reads back the packages that a tree runs, or ran.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::{Instance, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{objects, side_by_side, versions};
use kadenz_object::PublishedVersion;
use kadenz_object::leaves::SecretLeaves;
use kadenz_object::redact::Redactor;
use kadenz_package::Graph;

use crate::error::Refusal;
use crate::tree::fetch;
use crate::values_secret::Values;
use crate::{Error, Result, values_secret};

/// Whose files are read, beside their specs.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    OfBundles,
    OfAll,
}

/// The OperatorVersion `name` of an Instance, with all beneath it.
pub async fn graph(
    connection: &Connection,
    instance: &Instance,
    name: &str,
    content: Content,
) -> Result<Graph> {
    let (root, children) = versions(connection, instance, name, content).await?;
    Ok(Graph::published(root, children))
}

/// Hides the secret values that the objects of `tree` may still hold: those that each part was
/// last given, and after a change that failed, those of any revision since the last good one.
pub async fn hide_live_secrets(
    connection: &Connection,
    tree: &[Arc<Instance>],
    redactor: &mut Redactor,
) -> Result {
    let Some((top, parts)) = tree.split_first() else { return Ok(()) };
    let given = |part| async move {
        // A part that cannot be read is not shown either.
        let values = values_secret::read(connection, part).await.ok().flatten();
        kadenz_cluster::Result::Ok(values.filter(|it| holds_secrets(part, it)))
    };
    let given = side_by_side(parts.iter().map(|part| given(part)).collect::<Vec<_>>()).await?;
    given.iter().flatten().for_each(|values| redactor.add_parameters(values));

    let above = fetch::root_above(connection, top).await.unwrap_or_default();
    hide_earlier_secrets(connection, above.as_ref().unwrap_or(top), redactor).await
}

/// What a user gave a chart is stored as secret, though only the leaves that are listed are.
pub fn holds_secrets(instance: &Instance, values: &Values) -> bool {
    !is_chart(instance) || instance.parent().is_some() || values.contains_key(SecretLeaves::KEY)
}

pub fn is_chart(instance: &Instance) -> bool {
    let accepted = instance.status.as_ref().and_then(|status| status.accepted.as_ref());
    accepted.is_some_and(|it| it.helm.revision != 0)
}

async fn hide_earlier_secrets(
    connection: &Connection,
    live: &Instance,
    redactor: &mut Redactor,
) -> Result {
    let history = live.status.as_ref().map_or(&[][..], |status| &status.history);
    let good = kadenz_engine::good_revisions(history, &Scope::default()).next().unwrap_or(0);
    let unsettled: Vec<_> = history.iter().filter(|it| it.revision >= good).collect();
    if unsettled.len() == 1 && live.is_ready() {
        return Ok(());
    }

    let accepted = live.status.as_ref().and_then(|status| status.accepted.as_ref());
    for revision in unsettled {
        let (namespace, number) = (live.namespace_name(), revision.revision);
        let record =
            kadenz_driver::read_revision(connection, namespace, live.name(), number).await?;
        let mut values = record.map(|it| it.referenced).unwrap_or_default();
        // What the user's own ConfigMaps gave is no secret.
        values.retain(|name, _| accepted.is_none_or(|it| !it.parameters.contains_key(name)));
        if holds_secrets(live, &values) {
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

/// The same as [`graph`], as it is stored.
pub async fn versions(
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
