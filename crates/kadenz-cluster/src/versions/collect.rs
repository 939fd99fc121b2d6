//! Deleting the OperatorVersions that nothing refers to.
//!
//! An install may be about to use one. So the collector looks again after it has deleted, and puts
//! back what is wanted by then; and an install [verifies](crate::publish::Publication::verify) once
//! its Instance exists. Whichever comes second sees the other's work.
//!
//! A version's content may hold a user's Secrets, and nothing names it once the version is gone.
//! So it is first marked with a label, by which the next collection finds it after a crash. Whoever
//! writes that content again takes the label off.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use kadenz_api::names::{self, label};
use kadenz_api::{OperatorSpec, OperatorVersionSpec};
use kadenz_object as object;
use kadenz_object::{PublishedVersion, Target, text};
use serde::Deserialize;
use serde_json::Value;

use crate::collectable::{is_collectable, set_collectable};
use crate::connect::Connection;
use crate::list::{self, Selection};
use crate::{Result, blob, discovery, objects, side_by_side, versions};

/// Deletes a namespace's collectable OperatorVersions that no Instance and no kept version refers
/// to, with their content, and Operators that are left without versions.
pub async fn collect(connection: &Connection, namespace: &str) -> Result<()> {
    // A collection that is cut short leaves pieces that the next one cannot trace.
    let connection = &connection.with_retries();

    let (marked, mut versions, operators, referred_nearby) = tokio::try_join!(
        marked_contents(connection, namespace),
        list(connection, "OperatorVersion", namespace),
        operators(connection, namespace),
        references(connection, namespace, namespace),
    )?;
    if !marked.is_empty() {
        // Listed after them, so that it has any version which has come to name one since.
        versions = list(connection, "OperatorVersion", namespace).await?;
    }
    for piece in &marked {
        if !versions.iter().any(|version| is_content_of(piece, version)) {
            delete(connection, piece).await?;
        }
    }

    let mut removals = Vec::new();
    if versions.iter().any(is_collectable) {
        // Most collections find nothing, and that shows without a look at other namespaces.
        let suspects = garbage(&versions, &referred_nearby);
        if suspects.is_empty() {
            return Ok(());
        }
        // This look decides, since it is sure to come after the versions were listed.
        let (referred, readable) = tokio::try_join!(
            references_anywhere(connection, namespace),
            side_by_side(suspects.iter().map(|version| with_content(connection, version))),
        )?;
        let unused: BTreeSet<_> = garbage(&versions, &referred).into_iter().map(name_of).collect();
        let doomed = readable.into_iter().flatten().filter(|(it, _)| unused.contains(name_of(it)));
        let done = side_by_side(doomed.map(|(it, published)| remove(connection, it, published)));
        removals.extend(done.await?.into_iter().flatten());
    }

    let (removed, contents): (Vec<_>, Vec<_>) = removals.into_iter().unzip();
    let operators = unused_operators(operators, &versions, &removed);
    let rest = contents.iter().flatten().chain(&operators);
    // Whatever fails here, what is wanted by now must be put back.
    let deleted = join_all(rest.map(|object| delete(connection, object))).await;
    restore(connection, namespace, &removed, &operators).await?;
    deleted.into_iter().try_for_each(|result| result.map(drop))
}

async fn list(connection: &Connection, kind: &str, namespace: &str) -> Result<Vec<Value>> {
    objects::list(connection, names::API_VERSION, kind, namespace, "").await
}

fn name_of(object: &Value) -> &str {
    text(object, "/metadata/name")
}

/// Someone with rights in one namespace cannot see, and so does not spare, its users elsewhere.
async fn references_anywhere(connection: &Connection, namespace: &str) -> Result<BTreeSet<String>> {
    match references(connection, namespace, "").await {
        Err(error) if error.is_forbidden() => references(connection, namespace, namespace).await,
        other => other,
    }
}

/// The versions of `namespace` that the Instances of `within` refer to.
async fn references(
    connection: &Connection,
    namespace: &str,
    within: &str,
) -> Result<BTreeSet<String>> {
    let mut wanted = BTreeSet::new();
    if let Some(instances) = discovery::exact(connection, names::API_VERSION, "Instance").await? {
        let visit = |instance: Value| wanted.extend(referred_to(&instance, namespace));
        list::each(connection, &instances, &Selection::labelled(within, ""), visit).await?;
    }
    Ok(wanted)
}

/// Reads plain JSON, so that a malformed Instance keeps its versions too.
fn referred_to(instance: &Value, namespace: &str) -> Vec<String> {
    let homes = [
        "/metadata/namespace",
        "/spec/operatorVersion/namespace",
        "/status/accepted/operatorVersionNamespace",
    ];
    if !homes.iter().any(|home| text(instance, home) == namespace) {
        return Vec::new();
    }

    let history = instance["status"]["history"].as_array().into_iter().flatten();
    let past = history.map(|revision| text(revision, "/operatorVersion"));
    let present = ["/spec/operatorVersion/name", "/status/accepted/operatorVersion"];
    past.chain(present.map(|pointer| text(instance, pointer))).map(Into::into).collect()
}

fn children_of(version: &Value) -> Vec<String> {
    let spec = OperatorVersionSpec::deserialize(&version["spec"]).unwrap_or_default();
    spec.child_versions().collect()
}

/// `roots`, and all that they lead to.
fn reachable(mut roots: Vec<String>, children: &BTreeMap<&str, Vec<String>>) -> BTreeSet<String> {
    let mut reached = BTreeSet::new();
    while let Some(name) = roots.pop() {
        if !reached.contains(&name) {
            roots.extend(children.get(name.as_str()).into_iter().flatten().cloned());
            reached.insert(name);
        }
    }
    reached
}

fn garbage<'a>(versions: &'a [Value], referred: &BTreeSet<String>) -> Vec<&'a Value> {
    let kept = versions
        .iter()
        .filter(|version| !is_collectable(version))
        .map(|version| name_of(version).into());
    let children =
        versions.iter().map(|version| (name_of(version), children_of(version))).collect();
    let wanted = reachable(kept.chain(referred.iter().cloned()).collect(), &children);
    versions.iter().filter(|version| !wanted.contains(name_of(version))).collect()
}

/// Deletes the listed object unless it has ceased to be collectable, and says whether it did.
async fn delete(connection: &Connection, object: &Value) -> Result<bool> {
    let target = Target::new(object::id_of(object), object::version_of(object));
    let uid = text(object, "/metadata/uid");
    let mut version = text(object, "/metadata/resourceVersion").to_owned();

    for _ in 0..2 {
        match objects::delete(connection, &target, uid, Some(&version)).await {
            Err(error) if error.is_conflict() => {}
            other => return other.map(|()| true),
        }
        match objects::get_metadata(connection, &target).await?.filter(is_collectable) {
            Some(fresh) => version = text(&fresh, "/metadata/resourceVersion").into(),
            None => break,
        }
    }
    Ok(false)
}

/// A version with what it takes to put it back. One that cannot be read is not to be deleted.
async fn with_content<'a>(
    connection: &Connection,
    version: &'a Value,
) -> Result<Option<(&'a Value, PublishedVersion)>> {
    match versions::complete(connection, version).await {
        Ok(published) => Ok(Some((version, published))),
        Err(error) if error.is_transient() => Err(error),
        Err(_) => Ok(None),
    }
}

/// Deletes a version. If it did, gives the Secrets of its content too, which are marked.
async fn remove(
    connection: &Connection,
    version: &Value,
    published: PublishedVersion,
) -> Result<Option<(PublishedVersion, Vec<Value>)>> {
    let content = mark_content(connection, &published).await?;
    Ok(delete(connection, version).await?.then_some((published, content)))
}

/// Labels the Secrets of a version's content, and gives them.
async fn mark_content(connection: &Connection, version: &PublishedVersion) -> Result<Vec<Value>> {
    let mark = async |name: &str| {
        let target = Target::core("Secret", &version.namespace, name);
        match set_collectable(connection, &target, true).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    };

    let mut pieces = Vec::new();
    if !version.spec.content.is_empty() {
        pieces.extend(mark(&version.spec.content).await?);
    }
    for chunk in pieces.first().map(blob::chunks_of).unwrap_or_default() {
        pieces.extend(mark(&chunk).await?);
    }
    Ok(pieces)
}

/// Whether a Secret is the version's content, or a chunk of it.
fn is_content_of(secret: &Value, version: &Value) -> bool {
    let content = text(version, "/spec/content");
    !content.is_empty() && name_of(secret).starts_with(content)
}

/// None for someone who may not list Secrets.
async fn marked_contents(connection: &Connection, namespace: &str) -> Result<Vec<Value>> {
    let selector = format!("{}=true", label::COLLECT);
    let mut secrets = match objects::list(connection, "v1", "Secret", namespace, &selector).await {
        Err(error) if error.is_forbidden() => Vec::new(),
        other => other?,
    };
    secrets.retain(|secret| versions::contents(namespace).holds(secret));
    Ok(secrets)
}

/// Someone who may not list them still collects the versions, and leaves the Operators.
async fn operators(connection: &Connection, namespace: &str) -> Result<Vec<Value>> {
    match list(connection, "Operator", namespace).await {
        Err(error) if error.is_forbidden() => Ok(Vec::new()),
        other => other,
    }
}

fn unused_operators(
    mut operators: Vec<Value>,
    versions: &[Value],
    removed: &[PublishedVersion],
) -> Vec<Value> {
    let gone: BTreeSet<_> = removed.iter().map(|version| version.name.as_str()).collect();
    let left = versions.iter().filter(|version| !gone.contains(name_of(version)));
    let used: BTreeSet<_> = left.map(|version| text(version, "/spec/operator/name")).collect();

    operators.retain(|operator| is_collectable(operator) && !used.contains(name_of(operator)));
    operators
}

async fn restore(
    connection: &Connection,
    namespace: &str,
    removed: &[PublishedVersion],
    operators: &[Value],
) -> Result<()> {
    if removed.is_empty() && operators.is_empty() {
        return Ok(());
    }

    let (referred, versions) = tokio::try_join!(
        references_anywhere(connection, namespace),
        list(connection, "OperatorVersion", namespace),
    )?;
    let mut children: BTreeMap<_, _> = removed
        .iter()
        .map(|version| (version.name.as_str(), version.spec.child_versions().collect()))
        .collect();
    children.extend(versions.iter().map(|version| (name_of(version), children_of(version))));
    let present = versions.iter().map(|version| name_of(version).into());
    let wanted = reachable(present.chain(referred).collect(), &children);

    let mut used: BTreeSet<_> =
        versions.iter().map(|version| text(version, "/spec/operator/name")).collect();
    for version in removed.iter().filter(|version| wanted.contains(&version.name)) {
        used.insert(&version.spec.operator.name);
        match versions::write(connection, version, true).await {
            // The name has gone to other content.
            Err(error) if error.is_conflict() => {}
            other => other?,
        }
    }

    for operator in operators.iter().filter(|operator| used.contains(name_of(operator))) {
        let target = versions::operator_target(namespace, name_of(operator));
        let spec = OperatorSpec::deserialize(&operator["spec"]).unwrap_or_default();
        versions::write_operator(connection, &target, &spec, true).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn version(name: &str, collect: bool, child: &str) -> Value {
        json!({
            "metadata": {"name": name, "labels": {label::COLLECT: collect.to_string()}},
            "spec": {"dependencies": [{"name": "c", "resolved": child}]},
        })
    }

    #[test]
    fn only_what_no_instance_and_no_kept_version_leads_to_is_garbage() {
        let versions = [
            version("used", true, "its-child"),
            version("its-child", true, "used"),
            version("kept", false, "kept-child"),
            version("kept-child", true, "none"),
            version("old", true, "old-child"),
            version("old-child", true, "its-child"),
        ];
        let unused: Vec<_> =
            garbage(&versions, &["used".into()].into()).into_iter().map(name_of).collect();
        assert_eq!(unused, ["old", "old-child"]);
    }

    #[test]
    fn an_instance_keeps_its_spec_its_accepted_version_and_its_history() {
        let instance = json!({
            "metadata": {"namespace": "shop"},
            "spec": {"operatorVersion": {"name": "v3", "namespace": "catalog"}},
            "status": {"accepted": {"operatorVersion": "v2"}, "history": [{"operatorVersion": "v1"}, 7]},
        });
        assert_eq!(referred_to(&instance, "catalog"), ["v1", "", "v3", "v2"]);
        assert!(referred_to(&instance, "other").is_empty());
    }
}
