//! The versions that a source has, before any of them is downloaded.

use std::rc::Rc;

use kadenz_api::Dialect;
use kadenz_fetch::git;
use kadenz_fetch::oci::Reference;
use kadenz_render::version::Rank;

use crate::Package;
use crate::downloads::Archive;
use crate::format::Additions;
use crate::lock::Pin;
use crate::repository::{Entry, Repository};
use crate::source::Kind;

/// One version that could serve a request.
#[derive(Clone, Debug)]
pub(super) struct Offer {
    /// Its name and versions. `source` is empty for what is never locked, and so is `digest`.
    pub pin: Pin,
    pub artifact: Artifact,
    /// What its archive must hold: a chart, or anything.
    pub kind: Option<Kind>,
    /// Where the package lies in its archive; empty for the usual place.
    pub folder: String,
    pub additions: Additions,
    /// The path of the dependency that asked.
    pub path: String,
}

/// Where the content of an offer is.
#[derive(Clone, Debug)]
pub(super) enum Artifact {
    /// A candidate of the store.
    Loaded(usize),
    Listed(Rc<Repository>, Entry),
    Oci(Reference),
    Git(Rc<git::Address>, Commit),
    /// A locked version that needs no download.
    Cached(Rc<Archive>),
}

/// A commit that is on offer, and the parts of it to leave out.
#[derive(Clone, Debug)]
pub(super) struct Commit {
    pub id: String,
    pub disable: Vec<String>,
}

impl Offer {
    pub(super) fn new(
        name: &str,
        source: &str,
        (version, app_version): (&str, &str),
        artifact: Artifact,
    ) -> Self {
        let pin = Pin {
            name: name.into(),
            source: source.into(),
            version: version.into(),
            app_version: app_version.into(),
            digest: String::new(),
        };
        let (folder, additions, path) = Default::default();
        Self { pin, artifact, kind: None, folder, additions, path }
    }

    pub(super) fn loaded(id: usize, package: &Package) -> Self {
        // A chart is chosen by its own version alone.
        let app_version =
            if package.spec.dialect == Dialect::Plain { "" } else { &package.spec.app_version };
        Self::new(package.name(), "", (&package.spec.version, app_version), Artifact::Loaded(id))
    }

    pub(super) fn rank(&self) -> Rank {
        Rank::new(&self.pin.app_version, &self.pin.version)
    }

    /// The versions, for messages.
    pub(super) fn shown(&self) -> String {
        match self.pin.app_version.as_str() {
            "" => self.pin.version.clone(),
            app => format!("{} (app {app})", self.pin.version),
        }
    }
}

/// The last part of an address, without a tag.
pub(super) fn last_name(reference: &str) -> &str {
    let last = reference.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    last.split([':', '@']).next().unwrap_or_default()
}
