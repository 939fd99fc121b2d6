//! Turns a folder or an archive into a candidate, whatever kind of package it holds.
//!
//! A folder is the user's own. An archive or a commit may be anyone's, so what it holds gets no
//! variables, no file outside it and no network.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use kadenz_object::Problem;
use tempfile::TempDir;

use super::catalog::Catalog;
use super::offer::{Artifact, Commit, Offer};
use super::subcharts::Downloader;
use crate::checkout::Unusable;
use crate::downloads::Archive;
use crate::error::shown;
use crate::format::{self, Edge, OPERATOR_FILE, Request};
use crate::location::{ArchiveContent, Location, beneath};
use crate::lock::{COMMIT, IN_USE, Pin};
use crate::repository::Entry;
use crate::source::{self, Kind};
use crate::{Error, Files, Package, archive, files, folder, graph, helm, vendor};

/// A package that may become part of the graph.
#[derive(Debug, Default)]
pub(super) struct Candidate {
    pub package: Package,
    pub requests: Vec<Request>,
    /// The folder that its paths start from.
    pub location: Option<Location>,
    /// The packages that its children were resolved to, if that happened before.
    pub resolved: Option<Rc<Resolved>>,
    /// What the lock file records of it, and of the subcharts that were downloaded for it.
    pub pins: Vec<Pin>,
    /// The names of the dependencies by which it was first reached, as in `data/db`.
    pub path: String,
}

/// Packages that name each other by their OperatorVersions: those of a namespace, the releases of
/// a Flux application, or the dependencies inside an archive.
#[derive(Debug)]
pub(super) struct Resolved {
    /// What messages call them.
    pub title: String,
    pub packages: BTreeMap<String, Package>,
}

impl Resolved {
    /// Tells one of these packages from every other candidate.
    pub(super) fn identity(self: &Rc<Self>, name: &str) -> String {
        format!("{:?} {name}", Rc::as_ptr(self))
    }
}

impl Candidate {
    /// The path of the dependency or task that makes one of its requests.
    pub(super) fn path_of(&self, request: &Request) -> String {
        let spec = &self.package.spec;
        let name = match request.edge {
            Edge::Dependency(index) => spec.dependencies.get(index).map(|it| &it.name),
            Edge::Task(index) => spec.tasks.get(index).map(|it| &it.name),
        };
        let names = [Some(&self.path), name].into_iter().flatten().filter(|it| !it.is_empty());
        names.cloned().collect::<Vec<_>>().join("/")
    }

    /// A package whose children, if it has any, are among `resolved`.
    pub(super) fn among(package: Package, resolved: Option<Rc<Resolved>>) -> Self {
        Self { requests: Request::of_resolved(&package), package, resolved, ..Self::default() }
    }
}

/// Downloads and opens what is on offer.
pub(super) fn offered(offer: &Offer, catalog: &mut Catalog<'_>) -> Result<Candidate, Error> {
    let name = &offer.pin.name;
    let (mut candidate, digest) = if let Artifact::Listed(repository, entry) = &offer.artifact
        && let Some(location) = repository.local_location(entry)
    {
        let location = location.clone().opened()?;
        let digest = digest_of(&location)?;
        (open(location, None, name, &[], catalog)?, digest)
    } else if let Artifact::Git(address, Commit { id, disable }) = &offer.artifact {
        let location = catalog.options.downloads.checkout(address, id)?;
        (open(location, offer.kind, name, disable, catalog)?, format!("{COMMIT}{id}"))
    } else {
        let archive = catalog.archive(offer)?;
        let kind = kind_of(offer, &archive)?;
        (downloaded(&archive, &offer.folder, kind, name, catalog)?, archive.digest)
    };

    if let (Artifact::Listed(_, entry), None) = (&offer.artifact, offer.kind) {
        check_listed_as(&candidate.package, entry)?;
    }
    // Whoever needs it later, an archive or a second user, checks the range against this version.
    let spec = &mut candidate.package.spec;
    let is_folder =
        spec.version == "0.0.0" && matches!(offer.artifact, Artifact::Oci(_) | Artifact::Cached(_));
    if matches!(offer.artifact, Artifact::Git(..)) || is_folder {
        spec.version.clone_from(&offer.pin.version);
    }
    candidate.pins.push(Pin { digest, ..offer.pin.clone() });
    Ok(candidate)
}

/// Opens what is at `location`, as `kind` if one is named. `name` serves a source that has no name
/// of its own, and `disable` names parts to leave out.
pub(super) fn open(
    location: Location,
    kind: Option<Kind>,
    name: &str,
    disable: &[String],
    catalog: &mut Catalog<'_>,
) -> Result<Candidate, Error> {
    let location = location.opened()?;
    if kind.is_none() && is_package(&location) {
        return operator(location);
    }
    if kind.map_or_else(|| location.has("Chart.yaml"), |kind| kind == Kind::Chart) {
        return chart(helm::files_at(&location)?, &location, catalog);
    }

    let confined = matches!(location, Location::Packed { .. });
    let mut host = catalog.options.host.clone();
    if confined {
        host.keys.confine();
    }
    let input = source::Input { name, disable, confined, host: &host };
    let (archive, path) = match &location {
        Location::Disk(path) => return on_disk(path, kind, &input),
        Location::Packed { archive, path } => (archive, path),
    };
    let folder = unpacked(archive, path, kind)?;

    let temporary = shown(folder.path());
    let relocated = |text: &str| text.replace(&temporary, &archive.origin);
    let relocate = |problem: &mut Problem| {
        problem.file = problem.file.as_deref().map(relocated);
        problem.message = relocated(&problem.message);
    };
    let mut candidate = on_disk(&folder.path().join(path), kind, &input)
        .map_err(|error| error.each_explained(relocate))?;
    let package = &mut candidate.package;
    package.origin = location.origin();
    package.places.values_mut().for_each(|place| place.file = relocated(&place.file));
    package.warnings.iter_mut().for_each(relocate);
    Ok(candidate)
}

/// As [`source::kind`] judges a folder. A file that cannot be read is for the package's loader to report.
pub(super) fn is_package(location: &Location) -> bool {
    let is_manifest =
        |files: Files| files.get(OPERATOR_FILE).is_some_and(|it| source::is_object(it));
    location.has(OPERATOR_FILE) && !location.read(&[OPERATOR_FILE]).is_ok_and(is_manifest)
}

/// What a loader needs of an archive, on disk, for the source at `path`.
fn unpacked(archive: &ArchiveContent, path: &str, kind: Option<Kind>) -> Result<TempDir, Error> {
    let has = |name| archive::join(path, name).is_some_and(|it| archive.files.contains_key(&it));
    let is_built =
        kind.map_or(source::kustomize::FILE_NAMES.into_iter().any(has), |it| it != Kind::Manifests);
    if is_built {
        // A kustomization may reach anywhere in its archive.
        source::confined::check(archive, path)?;
        archive.check(path, |_, _| false)?;
        return folder::unpacked(&archive.files);
    }

    // Objects that went missing would be pruned.
    let may_hold_objects = |at: &str, why: Unusable| {
        let is_hidden = at.get(path.len()..).unwrap_or(at).split('/').any(|it| it.starts_with('.'));
        !is_hidden && (files::is_manifest(at) || why.may_be_folder(at))
    };
    archive.check(path, may_hold_objects)?;
    folder::unpacked(beneath(&archive.files, path))
}

/// Opens a download.
pub(super) fn downloaded(
    archive: &Archive,
    folder: &str,
    kind: Option<Kind>,
    name: &str,
    catalog: &mut Catalog<'_>,
) -> Result<Candidate, Error> {
    match (kind, Location::unpack(&archive.bytes, &archive.origin)?.at_folder(folder)?) {
        (Some(Kind::Chart), ref location @ Location::Packed { ref archive, .. }) => {
            chart(helm::own_files(archive.files.clone(), &archive.origin)?, location, catalog)
        }
        (_, location) => open(location, kind, name, &[], catalog),
    }
}

fn chart(files: Files, location: &Location, catalog: &mut Catalog<'_>) -> Result<Candidate, Error> {
    let mut downloader = Downloader { catalog, pins: Vec::new() };
    let files = helm::subcharts::completed(files, location, &mut downloader)?;
    let package = helm::package(files, &location.origin())?;
    Ok(Candidate { pins: downloader.pins, ..Candidate::among(package, None) })
}

pub(super) fn operator(location: Location) -> Result<Candidate, Error> {
    let format::Loaded { package, mut requests, .. } = format::load(&location)?;
    let resolved = vendor::adopt(&location, &package, &mut requests)?;
    let resolved =
        resolved.map(|packages| Rc::new(Resolved { title: location.origin(), packages }));
    Ok(Candidate { package, requests, location: Some(location), resolved, ..Candidate::default() })
}

/// Opens a source that is neither an operator package nor a chart.
fn on_disk(path: &Path, kind: Option<Kind>, input: &source::Input<'_>) -> Result<Candidate, Error> {
    let is_of_package =
        |name| files::read_one(&path.join(name)).is_ok_and(|it| !source::is_object(&it));
    let is_astray = || {
        source::kustomize::file_in(path).is_none()
            && [format::PARAMS_FILE, "operator.yml"].into_iter().any(is_of_package)
    };
    let kind = match kind {
        Some(kind) => kind,
        None if is_astray() => {
            let problem = Problem::new(format!("the package has no {OPERATOR_FILE}"));
            return Err(problem.in_file(shown(path)).hint("that exact name is needed").into());
        }
        None => source::kind(path)?,
    };
    let source::Loaded { mut root, children } = source::load(kind, path, input)?;
    if children.is_empty() {
        return Ok(Candidate::among(root, None));
    }

    let names: BTreeMap<_, _> =
        children.iter().map(|child| (child.spec.digest.clone(), child.version_name())).collect();
    for child in &mut root.spec.dependencies {
        child.resolved =
            names.get(&child.resolved).cloned().unwrap_or_else(|| child.version_name());
    }
    let packages = children.into_iter().map(|child| (child.version_name(), child)).collect();
    let resolved = Resolved { title: root.origin.clone(), packages };
    Ok(Candidate::among(root, Some(Rc::new(resolved))))
}

/// The lock file does not say whether the repository in use listed charts, so the archive must.
fn kind_of(offer: &Offer, Archive { bytes, origin, .. }: &Archive) -> Result<Option<Kind>, Error> {
    let is_unknown = matches!(offer.artifact, Artifact::Cached(_)) && offer.pin.source == IN_USE;
    let is_chart = is_unknown && helm::is_chart(&archive::read(bytes, origin)?);
    Ok(if is_chart { Some(Kind::Chart) } else { offer.kind })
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
