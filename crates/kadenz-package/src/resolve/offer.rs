//! The versions that a source has, before any of them is downloaded.

use std::rc::Rc;

use kadenz_api::Dialect;
use kadenz_fetch::oci::Reference;
use kadenz_object::Problem;
use kadenz_render::version::Rank;

use super::catalog::Catalog;
use super::open::{self, Candidate, open};
use crate::downloads::Archive;
use crate::format::{Additions, PathKind};
use crate::location::Location;
use crate::lock::{IN_USE, Pin};
use crate::repository::{Entry, Repository};
use crate::{Error, Package, archive, graph, helm};

/// One version that could serve a request.
#[derive(Clone, Debug)]
pub(super) struct Offer {
    /// Its name and versions. `source` is empty for what is never locked, and so is `digest`.
    pub pin: Pin,
    pub target: Target,
    /// What its archive must hold: a chart, or anything.
    pub kind: PathKind,
    pub additions: Additions,
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    /// A candidate of the store.
    Loaded(usize),
    Listed(Rc<Repository>, Entry),
    Oci(Reference),
    /// A locked version that needs no download.
    Cached(Rc<Archive>),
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
        Self { pin, target, kind: PathKind::Any, additions: Additions::default() }
    }

    pub(super) fn loaded(id: usize, package: &Package) -> Self {
        // A chart is chosen by its own version alone.
        let app_version =
            if package.spec.dialect == Dialect::Plain { "" } else { &package.spec.app_version };
        Self::new(package.name(), "", (&package.spec.version, app_version), Target::Loaded(id))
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

    /// Its archive. A loaded candidate has none.
    pub(super) fn archive(&self, catalog: &Catalog<'_>) -> Result<Archive, Error> {
        let downloads = &catalog.options.downloads;
        match &self.target {
            Target::Loaded(_) => Err(Error::failed(Problem::new("the package is loaded already"))),
            Target::Listed(repository, entry) => {
                let locked = catalog.lock.as_ref().and_then(|lock| lock.find(&self.pin));
                repository.download(entry, locked.map(|pin| pin.digest.as_str()), downloads)
            }
            Target::Oci(reference) => {
                downloads.pull(&reference.clone().at_version(&self.pin.version)?)
            }
            Target::Cached(archive) => Ok(Archive::clone(archive)),
        }
    }

    /// The lock file does not say whether the repository in use listed charts, so the archive must.
    fn kind_of(&self, Archive { bytes, origin, .. }: &Archive) -> Result<PathKind, Error> {
        let is_unknown = matches!(self.target, Target::Cached(_)) && self.pin.source == IN_USE;
        let is_chart = is_unknown && helm::is_chart(&archive::read(bytes, origin)?);
        Ok(if is_chart { PathKind::Chart } else { self.kind.clone() })
    }

    /// Downloads and opens it.
    pub(super) fn fetch(&self, catalog: &mut Catalog<'_>) -> Result<Candidate, Error> {
        let name = &self.pin.name;
        let (mut candidate, digest) = if let Target::Listed(repository, entry) = &self.target
            && let Some(location) = repository.at_hand(entry)
        {
            let location = location.clone().opened()?;
            let digest = digest_of(&location)?;
            (open(location, &PathKind::Any, name, catalog)?, digest)
        } else {
            let archive = self.archive(catalog)?;
            (open::downloaded(&archive, &self.kind_of(&archive)?, name, catalog)?, archive.digest)
        };
        if let (Target::Listed(_, entry), PathKind::Any) = (&self.target, &self.kind) {
            check_listed_as(&candidate.package, entry)?;
        }
        candidate.pins.push(Pin { digest, ..self.pin.clone() });
        Ok(candidate)
    }
}

/// The digest of a package's archive, or of its files if it has none.
fn digest_of(location: &Location) -> Result<String, Error> {
    Ok(match location {
        Location::Packed { archive, .. } if !location.is_built_in() => archive.identity.clone(),
        _ => graph::files_digest(&location.read(&[""])?),
    })
}

fn check_listed_as(package: &Package, entry: &Entry) -> Result<(), Error> {
    if package.name() != entry.name || package.spec.version != entry.operator_version {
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
    Ok(())
}

/// The last part of an address, without a tag.
pub(super) fn last_name(reference: &str) -> &str {
    let last = reference.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    last.split([':', '@']).next().unwrap_or_default()
}
