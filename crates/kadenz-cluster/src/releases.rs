//! OperatorVersions with their content: how one is stored, read and removed.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_api::names::{self, label};
use kadenz_api::{FORMAT_REVISION, ObjectId, OperatorSpec, OperatorVersionSpec};
use kadenz_object::{PublishedVersion, Target, id_of, set_label};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::blob::{self, Existing, Family};
pub use crate::collect::collect;
use crate::connect::Connection;
use crate::{Error, Result, objects, short_hash};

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

pub(crate) fn contents(namespace: &str) -> Family<'_> {
    Family { namespace, kind: "kadenz.dev/content", labels: Vec::new(), owners: Vec::new() }
}

pub(crate) fn spec_of(version: &Value) -> Result<OperatorVersionSpec> {
    let what = format!("{:#}", id_of(version));
    let spec = Option::<OperatorVersionSpec>::deserialize(&version["spec"]);
    let spec = spec.map_err(|error| Error::refusal(format!("{what} is malformed: {error}")))?;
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
            Error::refusal(format!(
                "the content of {id:#}, the Secret {}, is missing or damaged",
                spec.content
            ))
            .hint("install or upgrade with the same package to put it back")
        };
        let content: Content =
            contents(&id.namespace).read(connection, &spec.content).await?.ok_or_else(lost)?;
        for (name, encoded) in content.files {
            files.insert(name, STANDARD.decode(encoded).map_err(|_| lost())?);
        }
        spec.templates.extend(content.templates);
    }
    Ok(PublishedVersion { namespace: id.namespace, name: id.name, spec, files })
}

fn has_large_templates(release: &PublishedVersion) -> bool {
    release.spec.templates.values().map(String::len).sum::<usize>() > INLINE_TEMPLATES
}

/// The name of the Secret that a new release needs; empty if it needs none.
pub(crate) fn content_name(release: &PublishedVersion) -> String {
    if release.files.is_empty() && !has_large_templates(release) {
        return String::new();
    }
    let identity = format!("{}/{}", release.name, release.spec.digest);
    format!("kadenz-content.{}", short_hash(identity.as_bytes(), 20))
}

fn object(target: &Target, spec: &impl Serialize, collect: bool) -> Value {
    let id = &target.id;
    let metadata = json!({"namespace": id.namespace, "name": id.name});
    let mut object = json!({"apiVersion": names::API_VERSION, "kind": id.kind, "metadata": metadata, "spec": spec});
    if collect {
        set_label(&mut object, label::COLLECT, "true");
    }
    object
}

/// Writes the release's content, if it has any. What is there under that name is the same.
pub(crate) async fn write_content(
    connection: &Connection,
    release: &PublishedVersion,
) -> Result<()> {
    if release.spec.content.is_empty() {
        return Ok(());
    }
    let files =
        release.files.iter().map(|(name, bytes)| (name.clone(), STANDARD.encode(bytes))).collect();
    let templates =
        if has_large_templates(release) { release.spec.templates.clone() } else { BTreeMap::new() };
    let packed = blob::pack(&Content { templates, files })?;
    contents(&release.namespace)
        .write(connection, &release.spec.content, &packed, Existing::Replace)
        .await
        .map(drop)
}

/// Writes the content, and then the OperatorVersion. One with the same digest may be there already.
pub(crate) async fn write(
    connection: &Connection,
    release: &PublishedVersion,
    collect: bool,
) -> Result<()> {
    write_content(connection, release).await?;
    let target = target(&release.namespace, &release.name);
    let mut spec = release.spec.clone();
    if !spec.content.is_empty() && has_large_templates(release) {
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
