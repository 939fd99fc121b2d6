//! Turns a folder or an archive into a candidate, whatever kind of package it holds.
//!
//! A folder is the user's own. An archive may be anyone's, so what it holds gets no variables, no
//! file outside it and no network.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use kadenz_object::Problem;

use super::catalog::Catalog;
use super::subcharts::Downloader;
use crate::downloads::Archive;
use crate::format::{self, OPERATOR_FILE, PathKind, Request};
use crate::location::Location;
use crate::lock::Pin;
use crate::source::{self, Kind, manifests};
use crate::{Error, Files, Package, helm, vendor};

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
    /// A package whose children, if it has any, are among `resolved`.
    pub(super) fn among(package: Package, resolved: Option<Rc<Resolved>>) -> Self {
        Self { requests: Request::of_resolved(&package), package, resolved, ..Self::default() }
    }
}

/// Opens what is at `location`. `name` serves a source that has no name of its own.
pub(super) fn open(
    location: Location,
    kind: &PathKind,
    name: &str,
    catalog: &mut Catalog<'_>,
) -> Result<Candidate, Error> {
    let location = location.opened()?;
    if *kind == PathKind::Any && location.has(OPERATOR_FILE) {
        return operator(location);
    }
    if *kind == PathKind::Chart || *kind == PathKind::Any && location.has("Chart.yaml") {
        return chart(helm::files_at(&location)?, &location, catalog);
    }
    let mut options = manifests::Options { name: name.into(), ..Default::default() };
    let (archive, path) = match &location {
        Location::Disk(path) => {
            options.env = catalog.options.host.variables();
            return on_disk(path, kind, &options);
        }
        Location::Packed { archive, path } => (archive, path),
    };

    options.confined = true;
    if *kind != PathKind::Manifests {
        source::confined::check(archive, path)?;
    }
    // A kustomization may reach anywhere in its archive, so all of it is unpacked.
    let folder = source::unpacked(&archive.files)?;
    let temporary = crate::error::shown(folder.path());
    let relocated = |text: &str| text.replace(&temporary, &archive.origin);
    let mut candidate =
        on_disk(&folder.path().join(path), kind, &options).map_err(|mut error| {
            error
                .problems
                .iter_mut()
                .for_each(|problem| problem.file = problem.file.as_deref().map(relocated));
            error
        })?;
    candidate.package.origin = location.origin();
    candidate.package.places.values_mut().for_each(|place| place.file = relocated(&place.file));
    Ok(candidate)
}

/// Opens a download.
pub(super) fn downloaded(
    archive: &Archive,
    kind: &PathKind,
    name: &str,
    catalog: &mut Catalog<'_>,
) -> Result<Candidate, Error> {
    match (kind, Location::unpack(&archive.bytes, &archive.origin)?) {
        (PathKind::Chart, ref location @ Location::Packed { ref archive, .. }) => {
            chart(helm::own_files(archive.files.clone(), &archive.origin)?, location, catalog)
        }
        (_, location) => open(location, kind, name, catalog),
    }
}

fn chart(files: Files, location: &Location, catalog: &mut Catalog<'_>) -> Result<Candidate, Error> {
    let mut downloader = Downloader { catalog, pins: Vec::new() };
    let files = helm::subcharts::completed(files, location, &mut downloader)?;
    let package = helm::package(files, &location.origin())?;
    Ok(Candidate { pins: downloader.pins, ..Candidate::among(package, None) })
}

fn operator(location: Location) -> Result<Candidate, Error> {
    let format::Loaded { package, mut requests, .. } = format::load(&location)?;
    let resolved = vendor::adopt(&location, &package, &mut requests)?;
    let resolved =
        resolved.map(|packages| Rc::new(Resolved { title: location.origin(), packages }));
    Ok(Candidate { package, requests, location: Some(location), resolved, pins: Vec::new() })
}

/// Opens a kustomization, a Flux application or manifests.
fn on_disk(path: &Path, kind: &PathKind, options: &manifests::Options) -> Result<Candidate, Error> {
    let name = &options.name;
    let package = match kind {
        PathKind::Kustomization => source::kustomize::load(path, name)?,
        PathKind::Manifests => manifests::load(&[path.to_owned()], options)?,
        PathKind::Flux { disable } => return flux(path, name, disable),
        _ if path.join(format::PARAMS_FILE).exists() || path.join("operator.yml").exists() => {
            let problem = Problem::new(format!("the package has no {OPERATOR_FILE}"));
            return Err(problem
                .in_file(crate::error::shown(path))
                .hint("that exact name is needed")
                .into());
        }
        _ => match source::kind(path)? {
            Kind::Flux => return flux(path, name, &[]),
            Kind::Kustomization => source::kustomize::load(path, name)?,
            _ => manifests::load(&[path.to_owned()], options)?,
        },
    };
    Ok(Candidate::among(package, None))
}

fn flux(path: &Path, name: &str, disable: &[String]) -> Result<Candidate, Error> {
    let source::flux::Bundle { mut root, children } = source::flux::load(path, name, disable)?;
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
