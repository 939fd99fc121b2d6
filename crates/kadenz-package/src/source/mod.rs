//! The kinds of source, and how each is recognised and loaded.
//!
//! Every kind loads into the same [`Package`]. Operator packages and charts have dependencies of
//! their own, so the resolver opens those. Any other kind is a row of `LOADERS`.
//!
//! `CONTRIBUTING.md` lists the steps to add one.

mod check;
pub(crate) mod confined;
pub mod flux;
pub mod kustomize;
pub mod manifests;

use std::path::Path;

pub use self::check::{check_name, repeats_in};
use crate::error::shown;
pub use crate::plain::place_of;
use crate::{Error, HostEnv, Package, archive, files, helm};

/// What a path holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A folder with `operator.yaml`, or an archive that is not a chart.
    Package,
    /// A Helm chart, as a folder or an archive.
    Chart,
    Kustomization,
    /// A kustomization that lists folders with a `helmrelease.yaml`.
    Flux,
    /// Any other file or folder, or `-` for standard input.
    Manifests,
}

/// One kind of source that is read from disk.
pub(crate) struct Loader {
    pub kind: Kind,
    /// The key that names such a source in a dependency of `operator.yaml`.
    pub key: &'static str,
    /// Whether a folder is of this kind. At most one row says so; with none, it is manifests.
    recognises: fn(&Path) -> bool,
    load: fn(&Path, &Input<'_>) -> Result<Loaded, Error>,
}

pub(crate) const LOADERS: &[Loader] = &[
    Loader {
        kind: Kind::Kustomization,
        key: "kustomize",
        recognises: |folder| kustomize::file_in(folder).is_some() && !flux::is_application(folder),
        load: |folder, input| kustomize::load(folder, input.name, input.host).map(Loaded::alone),
    },
    Loader { kind: Kind::Manifests, key: "manifests", recognises: |_| false, load: load_manifests },
    Loader {
        kind: Kind::Flux,
        key: "flux",
        recognises: flux::is_application,
        load: |folder, input| {
            let flux::Bundle { root, children } =
                flux::load(folder, input.name, input.disable, input.host)?;
            Ok(Loaded { root, children })
        },
    },
];

/// What a loader is given beside the path.
pub(crate) struct Input<'a> {
    /// The name of the package, for a source that has none of its own.
    pub name: &'a str,
    /// The parts to leave out.
    pub disable: &'a [String],
    /// The files came in an archive, so they may read no variable.
    pub confined: bool,
    pub host: &'a HostEnv,
}

/// A source as packages.
pub(crate) struct Loaded {
    /// Each of its dependencies has the digest of one of `children` as `resolved`.
    pub root: Package,
    pub children: Vec<Package>,
}

impl Loaded {
    fn alone(root: Package) -> Self {
        Self { root, children: Vec::new() }
    }
}

/// Says what `path` holds.
pub fn kind(path: &Path) -> Result<Kind, Error> {
    if path == Path::new(manifests::STDIN) {
        return Ok(Kind::Manifests);
    }
    let is_folder = path.metadata().map_err(|cause| Error::unreadable(path, cause))?.is_dir();
    let name = shown(path);

    Ok(if !is_folder && archive::has_archive_name(&name) {
        let files = archive::read(&files::read_one(path)?, &name)?;
        if helm::is_chart(&files) { Kind::Chart } else { Kind::Package }
    } else if !is_folder {
        Kind::Manifests
    } else if is_package(path) {
        Kind::Package
    } else if path.join("Chart.yaml").is_file() {
        Kind::Chart
    } else {
        let loader = LOADERS.iter().find(|loader| (loader.recognises)(path));
        loader.map_or(Kind::Manifests, |loader| loader.kind)
    })
}

/// Loads `path` as a source of this kind.
pub(crate) fn load(kind: Kind, path: &Path, input: &Input<'_>) -> Result<Loaded, Error> {
    match LOADERS.iter().find(|loader| loader.kind == kind) {
        Some(loader) => (loader.load)(path, input),
        None => load_manifests(path, input),
    }
}

fn load_manifests(path: &Path, input: &Input<'_>) -> Result<Loaded, Error> {
    let options = manifests::Options {
        name: input.name.into(),
        env: if input.confined { Default::default() } else { input.host.variables() },
        host: input.host.clone(),
        confined: input.confined,
        ..manifests::Options::default()
    };
    manifests::load(&[path.to_owned()], &options).map(Loaded::alone)
}

fn is_package(folder: &Path) -> bool {
    files::read_one(&folder.join("operator.yaml")).is_ok_and(|bytes| !is_object(&bytes))
}

/// Many folders of manifests hold an operator's Deployment under the name `operator.yaml`.
pub(crate) fn is_object(bytes: &[u8]) -> bool {
    let starts = |text: &str, key| text.lines().any(|line| line.starts_with(key));
    let text = kadenz_object::yaml::decode(bytes).unwrap_or_default();
    starts(&text, "kind:") && starts(&text, "metadata:")
}

#[cfg(test)]
mod tests {

    use super::*;
    use crate::testing::{files, folder};

    #[test]
    fn a_folder_is_known_by_what_it_holds() {
        let top = ("kustomization.yaml", "resources: [web]");
        for (content, expected) in [
            (&[("operator.yaml", "name: a"), ("Chart.yaml", "")][..], Kind::Package),
            (&[("operator.yaml", "kind: Deployment\nmetadata: {name: a}")], Kind::Manifests),
            (&[("Chart.yaml", "name: a")], Kind::Chart),
            (&[top, ("web/kustomization.yaml", "")], Kind::Kustomization),
            (&[top, ("web/helmrelease.yaml", "")], Kind::Flux),
            (&[("a.yaml", "")], Kind::Manifests),
        ] {
            assert_eq!(kind(folder(content).path()).unwrap(), expected, "{content:?}");
        }
    }

    #[test]
    fn an_archive_is_a_chart_or_a_package() {
        for (file, expected) in [("web/Chart.yaml", Kind::Chart), ("operator.yaml", Kind::Package)]
        {
            let root = folder(&[]);
            let path = root.path().join("a.tgz");
            std::fs::write(&path, archive::write(&files(&[(file, "name: a")])).unwrap()).unwrap();
            assert_eq!(kind(&path).unwrap(), expected);
        }
    }

    #[test]
    fn the_schema_describes_the_key_of_each_kind() {
        let schema = crate::operator_schema();
        let keys = &schema["properties"]["dependencies"]["items"]["properties"];
        for Loader { key, .. } in LOADERS {
            assert!(keys.get(key).is_some(), "add `{key}` to DEPENDENCY in format/shape.rs");
        }
    }
}
