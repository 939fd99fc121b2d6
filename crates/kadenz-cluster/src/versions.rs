//! OperatorVersions with their content: how one is stored, read and removed.

mod collect;

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_api::names::{self, label};
use kadenz_api::{FORMAT_REVISION, ObjectId, OperatorSpec, OperatorVersionSpec};
use kadenz_object::{PublishedVersion, Target, id_of};
use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::collect::collect;
use crate::blob::{self, Existing, SecretSet};
use crate::connect::Connection;
use crate::{Error, ErrorKind, PublishError, Result, objects, short_hash};

/// Templates of more bytes than this go in the content Secret.
const INLINE_TEMPLATES: usize = 512 << 10;

/// What an OperatorVersion's `content` Secret holds.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Content {
    templates: BTreeMap<String, String>,
    /// In base64.
    files: BTreeMap<String, String>,
}

pub fn target(namespace: &str, name: &str) -> Target {
    Target::new(ObjectId::new(names::GROUP, "OperatorVersion", namespace, name), "v1beta1")
}

pub(crate) fn operator_target(namespace: &str, name: &str) -> Target {
    Target::new(ObjectId::new(names::GROUP, "Operator", namespace, name), "v1beta1")
}

pub(crate) fn contents(namespace: &str) -> SecretSet<'_> {
    SecretSet { namespace, type_: "kadenz.dev/content", labels: Vec::new(), owners: Vec::new() }
}

pub fn spec_of(version: &Value) -> Result<OperatorVersionSpec> {
    let what = format!("{:#}", id_of(version));
    let spec = Option::<OperatorVersionSpec>::deserialize(&version["spec"]);
    let spec = spec.map_err(|source| ErrorKind::Malformed { what: what.clone(), source })?;
    match spec.unwrap_or_default() {
        spec if spec.format_revision > FORMAT_REVISION => {
            Err(Error::newer_format(&what, spec.format_revision))
        }
        spec => Ok(spec),
    }
}

pub async fn read(
    connection: &Connection,
    namespace: &str,
    name: &str,
) -> Result<Option<PublishedVersion>> {
    match objects::get(connection, &target(namespace, name)).await? {
        Some(version) => complete(connection, &version).await.map(Some),
        None => Ok(None),
    }
}

/// Adds its content to an OperatorVersion that has been read.
pub async fn complete(connection: &Connection, version: &Value) -> Result<PublishedVersion> {
    let (id, mut spec) = (id_of(version), spec_of(version)?);
    let mut files = BTreeMap::new();
    if !spec.content.is_empty() {
        let lost = || {
            let (version, secret) = (format!("{id:#}"), spec.content.clone());
            Error::from(PublishError::ContentLost { version, secret })
                .hint("install or upgrade with the same package to put it back")
        };

        let content: Content =
            contents(&id.namespace).read(connection, &spec.content).await?.ok_or_else(lost)?;
        for (name, encoded) in content.files {
            files.insert(name, STANDARD.decode(encoded).map_err(|_| lost())?);
        }
        spec.templates.extend(content.templates);
    }
    Ok(PublishedVersion { namespace: id.namespace, name: id.name, spec, files: files.into() })
}

fn has_large_templates(version: &PublishedVersion) -> bool {
    version.spec.templates.values().map(String::len).sum::<usize>() > INLINE_TEMPLATES
}

/// The name of the Secret that a new version needs; empty if it needs none.
pub(crate) fn content_name(version: &PublishedVersion) -> String {
    if version.files.is_empty() && !has_large_templates(version) {
        return String::new();
    }
    let identity = format!("{}/{}", version.name, version.spec.digest);
    format!("kadenz-content.{}", short_hash(identity.as_bytes(), 20))
}

fn object(target: &Target, spec: &impl Serialize, collect: bool) -> Value {
    let id = &target.id;
    let metadata = ObjectMeta {
        namespace: Some(id.namespace.clone()),
        name: Some(id.name.clone()),
        labels: collect.then(|| [(label::COLLECT.into(), "true".into())].into()),
        ..ObjectMeta::default()
    };
    json!({"apiVersion": names::API_VERSION, "kind": id.kind, "metadata": metadata, "spec": spec})
}

/// Writes the version's content, if it has any. What is there under that name is the same.
pub(crate) async fn write_content(
    connection: &Connection,
    version: &PublishedVersion,
) -> Result<()> {
    if version.spec.content.is_empty() {
        return Ok(());
    }
    let files =
        version.files.iter().map(|(name, bytes)| (name.clone(), STANDARD.encode(bytes))).collect();
    let templates =
        if has_large_templates(version) { version.spec.templates.clone() } else { BTreeMap::new() };

    let packed = blob::pack(&Content { templates, files })?;
    contents(&version.namespace)
        .write(connection, &version.spec.content, &packed, Existing::Replace)
        .await
        .map(drop)
}

/// Writes the content, and then the OperatorVersion. One with the same digest may be there already.
pub(crate) async fn write(
    connection: &Connection,
    version: &PublishedVersion,
    collect: bool,
) -> Result<()> {
    write_content(connection, version).await?;

    let target = target(&version.namespace, &version.name);
    let mut spec = version.spec.clone();
    if !spec.content.is_empty() && has_large_templates(version) {
        spec.templates.clear();
    }

    match objects::create(connection, &target, &object(&target, &spec, collect), false).await {
        Err(error) if error.is_conflict() => match objects::get(connection, &target).await? {
            Some(live) if spec_of(&live)?.digest == spec.digest => Ok(()),
            _ => Err(error
                .context("someone else is publishing other content")
                .hint("run the command again")),
        },
        other => other.map(drop),
    }
}

/// Creates an Operator. One that exists is never changed.
pub(crate) async fn write_operator(
    connection: &Connection,
    target: &Target,
    spec: &OperatorSpec,
    collect: bool,
) -> Result<()> {
    match objects::create(connection, target, &object(target, spec, collect), false).await {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}
