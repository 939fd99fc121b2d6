//! Packages and charts in OCI registries, through `oci-client`.
//!
//! An artifact has one layer, the `.tgz` archive, and its tag is the version with `+` written as
//! `_`, as in Helm. Whatever is downloaded is checked against its digest.

mod direct;
mod logins;
mod reference;
mod session;

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::PathBuf;

use kadenz_object::hash;
use oci_client::RegistryOperation;
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE as MANIFEST;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::logins::login_in;
pub use self::reference::{Reference, is_reference, version_of};
use self::session::Session;
use crate::runtime::block_on;
use crate::{Access, Cache, Cause, Client, Error, Limits, ProtocolError, ReferenceError};

const CONFIG: &str = "application/vnd.kadenz.package.config.v1+json";
const PACKAGE: &str = "application/vnd.kadenz.package.content.v1.tar+gzip";
const CHART: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
const FLUX: &str = "application/vnd.cncf.flux.content.v1.tar+gzip";
/// The tags that are asked for at once; the most that every registry allows.
const PAGE: usize = 1000;
/// The pages of tags that are read before a registry is given up on.
const PAGES: usize = 1000;

/// What registries may need of us.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Files in the format of Docker's `config.json`. The first that has a registry's login counts.
    pub login_files: Vec<PathBuf>,
    /// Its login comes before those of the files.
    pub access: Access,
    /// The repository is asked again and again, so each question must be one request.
    pub is_polled: bool,
}

/// What a push made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pushed {
    /// Such as `oci://registry.example/stacks/shop:1.0.0`.
    pub reference: String,
    /// The digest of the manifest, such as `sha256:…`.
    pub digest: String,
}

/// One repository of a registry, logged in.
pub struct Repository {
    session: Session,
    cache: Cache,
    limits: Limits,
}

impl std::fmt::Debug for Repository {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Repository").finish_non_exhaustive()
    }
}

#[derive(Deserialize)]
struct Manifest {
    #[serde(default)]
    layers: Vec<Layer>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
    size: usize,
}

impl Repository {
    /// The repository of `reference`, for reading.
    pub fn open(http: &Client, settings: &Settings, reference: &Reference) -> Result<Self, Error> {
        Self::open_for(RegistryOperation::Pull, http, settings, reference)
    }

    fn open_for(
        operation: RegistryOperation,
        http: &Client,
        settings: &Settings,
        reference: &Reference,
    ) -> Result<Self, Error> {
        let address = url::Url::parse(&reference.name()).map_err(Cause::BadUrl);
        address.and_then(|it| http.allowed.check(&it)).map_err(|cause| cause.at(reference))?;
        let session = session::open(http, settings, reference, operation)?;
        Ok(Self { session, cache: http.cache.clone(), limits: http.limits })
    }

    /// Every tag, in the registry's order.
    pub fn tags(&self, reference: &Reference) -> Result<Vec<String>, Error> {
        let list = async {
            // oci-client hides the link to the next page, and registries cut pages where they like.
            // So the list has ended when a page adds nothing.
            let mut seen = BTreeSet::new();
            let (mut tags, mut page) = (Vec::new(), Vec::new());
            for _ in 0..PAGES {
                let last = page.last().map(String::as_str);
                page = match self.session.tags(reference, last).await {
                    // Amazon's registries take only a token of their own as `last`.
                    Err(Cause::Refused { status: 400 | 403..=405, .. })
                        if (1..PAGE).contains(&page.len()) =>
                    {
                        Vec::new()
                    }
                    answer => answer?,
                };
                let before = tags.len();
                tags.extend(page.iter().filter(|tag| seen.insert(String::clone(tag))).cloned());
                if tags.len() == before {
                    return Ok(tags);
                }
            }
            Err(ProtocolError::TooManyPages(PAGES).into())
        };
        block_on(self.limits.time, list).map_err(|cause| cause.at(reference))
    }

    /// The digest of the manifest that the reference's tag stands for now, by one small request.
    pub fn digest(&self, reference: &Reference) -> Result<String, Error> {
        let ask = async {
            let digest = self.session.digest(reference).await?;
            if reference::is_digest(&digest) {
                Ok(digest)
            } else {
                Err(ProtocolError::WrongDigest.into())
            }
        };
        block_on(self.limits.time, ask).map_err(|cause| cause.at(reference))
    }

    /// The archive at the reference's digest, or else at its tag.
    pub fn pull(&self, reference: &Reference) -> Result<Vec<u8>, Error> {
        let pull = async {
            let manifest = self.session.manifest(reference).await?;
            let manifest: Manifest =
                serde_json::from_slice(&manifest).map_err(|_| Cause::NotAnArchive)?;
            let is_archive = |layer: &&Layer| {
                [PACKAGE, CHART, FLUX, "application/tar+gzip"].contains(&&*layer.media_type)
            };
            let layer = manifest.layers.iter().find(is_archive).ok_or(Cause::NotAnArchive)?;
            if layer.size as u64 > self.limits.bytes {
                return Err(Cause::TooLarge(self.limits.bytes));
            }
            if let Some(archive) = self.cache.content(layer.digest.trim_start_matches("sha256:")) {
                return Ok(archive);
            }
            self.session.blob(reference, layer).await
        };
        block_on(self.limits.time, pull).map_err(|cause| cause.at(reference))
    }
}

/// Uploads a package's archive, under the reference's tag or else that of `version`.
pub fn push(
    http: &Client,
    settings: &Settings,
    reference: Reference,
    version: &str,
    archive: &[u8],
) -> Result<Pushed, Error> {
    if reference.digest.is_some() {
        return Err(Cause::BadReference(ReferenceError::PushToDigest).at(reference));
    }
    let reference =
        if reference.is_pinned() { reference } else { reference.at_version(version)? };
    let Repository { session, .. } =
        Repository::open_for(RegistryOperation::Push, http, settings, &reference)?;

    let upload = async |media_type: &str, content: Vec<u8>| -> Result<Value, Cause> {
        let (digest, size) = (digest_of(&content), content.len());
        session.push_blob(&reference, content, &digest).await?;
        Ok(json!({"mediaType": media_type, "digest": digest, "size": size}))
    };
    let push = async {
        let config = upload(CONFIG, json!({"version": version}).to_string().into()).await?;
        let layer = upload(PACKAGE, archive.to_vec()).await?;
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]})
                .to_string();
        let digest = digest_of(manifest.as_bytes());
        session.push_manifest(&reference, manifest).await?;
        Ok(Pushed { reference: reference.to_string(), digest })
    };
    block_on(http.limits.time, push).map_err(|cause| cause.at(&reference))
}

fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", hash::of(None, content))
}

fn refused(status: u16, said: &str) -> Cause {
    Cause::Refused { status, said: said.chars().take(200).collect() }
}

/// What a registry's answer says of why it refuses.
fn refusal(status: u16, body: &[u8]) -> Cause {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    refused(status, body["errors"][0]["message"].as_str().unwrap_or_default())
}

impl From<OciDistributionError> for Cause {
    fn from(error: OciDistributionError) -> Self {
        match error {
            OciDistributionError::RequestError(error) => error.into(),
            OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_) => refused(401, ""),
            OciDistributionError::ServerError { code, message, .. } => {
                refusal(code, message.as_bytes())
            }
            // The status is not kept, but the specification gives each code its own.
            OciDistributionError::RegistryError { envelope, .. } => match envelope.errors.first() {
                Some(error) => refused(status_of(&error.code), &error.message),
                None => refused(400, ""),
            },
            OciDistributionError::DigestError(_) => ProtocolError::WrongDigest.into(),
            OciDistributionError::IoError(error) if error.kind() == ErrorKind::WriteZero => {
                ProtocolError::WrongDigest.into()
            }
            other => ProtocolError::Registry(other.into()).into(),
        }
    }
}

fn status_of(code: &OciErrorCode) -> u16 {
    use OciErrorCode as Code;
    match code {
        Code::Unauthorized => 401,
        Code::Denied => 403,
        Code::BlobUnknown | Code::ManifestUnknown | Code::NameUnknown | Code::NotFound => 404,
        Code::Unsupported => 405,
        Code::Toomanyrequests => 429,
        _ => 400,
    }
}
