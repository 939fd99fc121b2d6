//! The versions that a source has, before any of them is downloaded.

use std::fmt;
use std::rc::Rc;

use kadenz_api::Dialect;
use kadenz_render::Problem;

use super::open::{Candidate, open};
use crate::format::{Additions, PathKind};
use crate::location::Location;
use crate::lock::Pin;
use crate::repository::{Entry, Repository};
use crate::{Error, Package, graph, helm, http, source, version};

/// A version's place in the order of choice: by app version, then by its own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Rank(Option<semver::Version>, Option<semver::Version>, String, String);

impl fmt::Display for Rank {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.2)
    }
}

/// One version that could serve a request.
#[derive(Clone, Debug)]
pub(super) struct Offer {
    /// Its name and versions. `source` is empty for what is never locked, and so is `digest`.
    pub pin: Pin,
    pub target: Target,
    pub additions: Additions,
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    /// A candidate of the store.
    Loaded(usize),
    Listed(Rc<Repository>, Entry),
    Oci(String),
    Chart(helm::repository::Entry),
}

impl Offer {
    pub(super) fn new(
        name: &str,
        source: &str,
        (version, app_version): (&str, &str),
        target: Target,
    ) -> Self {
        let pin = Pin {
            name: name.into(),
            source: source.into(),
            version: version.into(),
            app_version: app_version.into(),
            digest: String::new(),
        };
        Self { pin, target, additions: Additions::default() }
    }

    pub(super) fn loaded(id: usize, package: &Package) -> Self {
        // A chart is chosen by its own version alone.
        let app_version =
            if package.spec.dialect == Dialect::Plain { "" } else { &package.spec.app_version };
        Self::new(package.name(), "", (&package.spec.version, app_version), Target::Loaded(id))
    }

    pub(super) fn rank(&self) -> Rank {
        let Pin { version, app_version, .. } = &self.pin;
        Rank(
            version::parse(app_version),
            version::parse(version),
            version.clone(),
            app_version.clone(),
        )
    }

    /// The versions, for messages.
    pub(super) fn shown(&self) -> String {
        match self.pin.app_version.as_str() {
            "" => self.pin.version.clone(),
            app => format!("{} (app {app})", self.pin.version),
        }
    }

    /// Downloads and opens it. A loaded candidate has nothing to fetch.
    pub(super) fn fetch(&self) -> Result<Candidate, Error> {
        let (mut candidate, digest) = match &self.target {
            Target::Loaded(_) => {
                return Err(Error::failed(Problem::new("the package is loaded already")));
            }
            Target::Listed(repository, entry) => listed(repository, entry)?,
            Target::Oci(reference) => {
                let version = Some(self.pin.version.as_str()).filter(|version| !version.is_empty());
                downloaded(&source::oci::pull(reference, version)?, reference, &self.pin.name)?
            }
            Target::Chart(entry) => {
                let (package, digest) = helm::repository::fetch(entry)?;
                (Candidate::among(package, None), digest)
            }
        };
        candidate.pin = Some(Pin { digest, ..self.pin.clone() });
        Ok(candidate)
    }
}

/// The package in a downloaded archive, and the archive's digest.
pub(super) fn downloaded(
    bytes: &[u8],
    address: &str,
    name: &str,
) -> Result<(Candidate, String), Error> {
    let location = Location::unpack(bytes, &http::redacted(address))?;
    Ok((open(location, &PathKind::Any, name)?, graph::sha256(bytes)))
}

fn listed(repository: &Repository, entry: &Entry) -> Result<(Candidate, String), Error> {
    let location = repository.fetch(entry)?;
    let digest = match &location {
        Location::Packed { archive, .. } if !location.is_built_in() => archive.identity.clone(),
        _ => graph::files_digest(&location.read(&[""])?),
    };
    let candidate = open(location, &PathKind::Any, &entry.name)?;
    let package = &candidate.package;
    if package.name() != entry.name
        || version::compare(&package.spec.version, &entry.operator_version).is_ne()
    {
        let message = format!(
            "this is {}, but the index lists it as {} {}",
            package.title(),
            entry.name,
            entry.operator_version
        );
        return Err(Error::failed(
            Problem::new(message).in_file(&package.origin).hint("run `kadenz repo index` again"),
        ));
    }
    Ok((candidate, digest))
}

/// The last part of an address, without a tag.
pub(super) fn last_name(reference: &str) -> &str {
    let last = reference.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    last.split([':', '@']).next().unwrap_or_default()
}

/// Whether an `oci://` reference names its tag or digest.
pub(super) fn is_tagged(reference: &str) -> bool {
    reference.rsplit('/').next().is_some_and(|last| last.contains([':', '@']))
}
