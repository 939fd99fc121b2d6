//! Packages and charts in OCI registries.
//!
//! An artifact has one layer, the `.tgz` archive, and its tag is the version with `+` written as
//! `_`, as in Helm. Whatever is downloaded is checked against its digest.

mod client;
mod credentials;
mod reference;
#[cfg(test)]
mod tests;

use kadenz_render::Problem;
use serde_json::{Value, json};
use ureq::http::Method;

use self::client::{Access, Client};
use self::credentials::Store;
use self::reference::Reference;
use super::plain::{items, text};
use crate::graph::sha256;
use crate::{Error, version};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.kadenz.package.config.v1+json";
const PACKAGE: &str = "application/vnd.kadenz.package.content.v1.tar+gzip";
const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
/// The pages of tags that are read before a registry is given up on.
const PAGES: usize = 1000;

/// What a push made.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Pushed {
    /// Such as `oci://registry.example/stacks/shop:1.0.0`.
    pub reference: String,
    /// The digest of the manifest, such as `sha256:…`.
    pub digest: String,
}

/// Whether `text` names something in a registry.
pub fn is_reference(text: &str) -> bool {
    text.starts_with(reference::SCHEME)
}

/// `reference` with the tag of `version`.
pub fn with_version(reference: &str, version: &str) -> Result<String, Error> {
    Ok(Reference::parse(reference)?.at_version(version)?.to_string())
}

/// The versions in a repository, newest first; only the tag's, if the reference has one.
pub fn tags(reference: &str) -> Result<Vec<String>, Error> {
    let reference = Reference::parse(reference)?;
    match &reference.tag {
        Some(tag) => Ok(vec![tag.replace('_', "+")]),
        None => versions(&mut Client::new(&reference, Access::Pull, Store::of_user())),
    }
}

/// The archive of a package or chart: that of the digest, else `version`, else the tag, else the
/// newest release.
pub fn pull(reference: &str, version: Option<&str>) -> Result<Vec<u8>, Error> {
    pull_with(reference, version, Store::of_user())
}

/// Uploads a package's archive, under the reference's tag or else that of `version`.
pub fn push(reference: &str, version: &str, archive: &[u8]) -> Result<Pushed, Error> {
    push_with(reference, version, archive, Store::of_user())
}

fn versions(client: &mut Client) -> Result<Vec<String>, Error> {
    let mut versions = Vec::new();
    let mut next = client.url("tags/list")?;
    for _ in 0..PAGES {
        let reply = client.send(Method::GET, &next, "application/json", &[])?;
        let page: Value = serde_json::from_slice(&reply.body)
            .map_err(|_| client.failure("the list of tags is not JSON"))?;
        let tags =
            items(&page, "/tags").iter().filter_map(Value::as_str).map(|tag| tag.replace('_', "+"));
        versions.extend(tags.filter(|tag| version::parse(tag).is_some()));
        let link = reply.header("link").split(',').find(|link| link.contains("next"));
        match link.and_then(|link| next.join(link.split_once('<')?.1.split_once('>')?.0).ok()) {
            Some(url) => next = url,
            None => {
                versions.sort_by(|left, right| version::compare(right, left));
                return Ok(versions);
            }
        }
    }
    Err(client.failure(format!("the list of tags is longer than the limit of {PAGES} pages")))
}

fn pull_with(reference: &str, version: Option<&str>, store: Store) -> Result<Vec<u8>, Error> {
    let mut reference = Reference::parse(reference)?;
    if let Some(version) = version {
        reference = reference.at_version(version)?;
    }
    let mut client = Client::new(&reference, Access::Pull, store);
    let name = match reference.digest.clone().or(reference.tag.clone()) {
        Some(name) => name,
        None => {
            let is_release =
                |tag: &String| version::parse(tag).is_some_and(|version| version.pre.is_empty());
            let newest = versions(&mut client)?.into_iter().find(is_release);
            newest
                .ok_or_else(|| client.failure("no tag is the version of a release; name a tag"))?
                .replace('+', "_")
        }
    };
    let manifest = download(&mut client, "manifests", &name)?;
    let manifest: Value = serde_json::from_slice(&manifest)
        .map_err(|_| client.failure("the manifest is not JSON"))?;
    let is_archive = |layer: &&Value| {
        [PACKAGE, CHART, "application/tar+gzip"].contains(&text(layer, "/mediaType"))
    };
    let layer =
        items(&manifest, "/layers").iter().find(is_archive).map(|layer| text(layer, "/digest"));
    let Some(digest) = layer.filter(|digest| reference::is_digest(digest)) else {
        return Err(Problem::new("this is neither a kadenz package nor a Helm chart")
            .in_file(reference.to_string())
            .hint("upload one with `kadenz package push` or `helm push`")
            .into());
    };
    download(&mut client, "blobs", digest)
}

/// A manifest or blob, by tag or digest.
fn download(client: &mut Client, kind: &str, name: &str) -> Result<Vec<u8>, Error> {
    let url = client.url(&format!("{kind}/{name}"))?;
    let body = client.send(Method::GET, &url, &format!("{MANIFEST}, */*"), &[])?.body;
    if reference::is_digest(name) && digest_of(&body) != name {
        return Err(
            client.failure(format!("what the registry sent does not have the digest {name}"))
        );
    }
    Ok(body)
}

fn push_with(
    reference: &str,
    version: &str,
    archive: &[u8],
    store: Store,
) -> Result<Pushed, Error> {
    let mut reference = Reference::parse(reference)?;
    if reference.digest.is_some() {
        return Err(Problem::new("cannot push to a digest")
            .in_file(reference.to_string())
            .hint("leave out `@sha256:…`")
            .into());
    }
    if reference.tag.is_none() {
        reference = reference.at_version(version)?;
    }
    let mut client = Client::new(&reference, Access::Push, store);
    let config = upload(&mut client, CONFIG, json!({"version": version}).to_string().as_bytes())?;
    let layer = upload(&mut client, PACKAGE, archive)?;
    let manifest =
        json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]})
            .to_string();
    let url = client.url(&format!("manifests/{}", reference.tag.as_deref().unwrap_or_default()))?;
    client.send(Method::PUT, &url, MANIFEST, manifest.as_bytes())?;
    Ok(Pushed { reference: reference.to_string(), digest: digest_of(manifest.as_bytes()) })
}

/// Uploads a blob, and gives its descriptor.
fn upload(client: &mut Client, media_type: &str, content: &[u8]) -> Result<Value, Error> {
    const BYTES: &str = "application/octet-stream";
    let digest = digest_of(content);
    let start = client.url("blobs/uploads/")?;
    let reply = client.send(Method::POST, &start, BYTES, &[])?;
    let location = Some(reply.header("location")).filter(|location| !location.is_empty());
    let target = location.and_then(|location| start.join(location).ok());
    let mut target =
        target.ok_or_else(|| client.failure("the registry did not say where to upload"))?;
    target.query_pairs_mut().append_pair("digest", &digest);
    client.send(Method::PUT, &target, BYTES, content)?;
    Ok(json!({"mediaType": media_type, "digest": digest, "size": content.len()}))
}

fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", sha256(content))
}
