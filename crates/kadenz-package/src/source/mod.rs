//! Sources that have no `operator.yaml`: folders of manifests, kustomizations and Flux
//! applications. Each loads into the same [`Package`](crate::Package) as any other.

mod check;
pub(crate) mod confined;
pub mod flux;
pub mod kustomize;
pub mod manifests;
pub(crate) mod plain;
pub(crate) mod program;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod tree;

use std::fs;
use std::path::Path;

use kadenz_object::Problem;
use tempfile::TempDir;

pub use self::check::{check_name, repeats_in};
pub use self::plain::place_of;
use crate::error::shown;
use crate::{Error, Files, archive, helm};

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

/// Says what `path` holds.
pub fn kind(path: &Path) -> Result<Kind, Error> {
    if path == Path::new(manifests::STDIN) {
        return Ok(Kind::Manifests);
    }
    let is_folder = path.metadata().map_err(|cause| Error::unreadable(path, cause))?.is_dir();
    let name = shown(path);
    Ok(if !is_folder && (name.ends_with(".tgz") || name.ends_with(".tar.gz")) {
        let files = archive::read(&tree::read_one(path)?, &name)?;
        if helm::is_chart(&files) { Kind::Chart } else { Kind::Package }
    } else if !is_folder {
        Kind::Manifests
    } else if is_package(path) {
        Kind::Package
    } else if path.join("Chart.yaml").is_file() {
        Kind::Chart
    } else if kustomize::file_in(path).is_none() {
        Kind::Manifests
    } else if flux::is_application(path) {
        Kind::Flux
    } else {
        Kind::Kustomization
    })
}

/// Many folders of manifests hold an operator's Deployment under the name `operator.yaml`.
fn is_package(folder: &Path) -> bool {
    let Ok(bytes) = tree::read_one(&folder.join("operator.yaml")) else { return false };
    let starts = |text: &str, key| text.lines().any(|line| line.starts_with(key));
    let text = kadenz_object::yaml::decode(&bytes).unwrap_or_default();
    !(starts(&text, "kind:") && starts(&text, "metadata:"))
}

/// A private temporary folder that holds `files`, for the sources that are read from disk.
pub fn unpacked(files: &Files) -> Result<TempDir, Error> {
    let folder = private_folder().map_err(Error::failed)?;
    for (name, content) in files {
        let outside = || Problem::new(format!("the file {name:?} lies outside the package"));
        let path = folder.path().join(archive::join("", name).ok_or_else(outside)?);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&path, content))
            .map_err(|cause| Error::unwritable(&path, cause))?;
    }
    Ok(folder)
}

/// A temporary folder that only this user can enter.
pub(crate) fn private_folder() -> Result<TempDir, Problem> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("kadenz-").tempdir().map_err(|cause| {
        Problem::new(format!("cannot make a temporary folder: {cause}"))
            .hint("set TMPDIR to a folder that can be written")
    })
}

#[cfg(test)]
mod tests {
    use super::testing::{files, folder};
    use super::*;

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
            fs::write(&path, archive::write(&files(&[(file, "name: a")])).unwrap()).unwrap();
            assert_eq!(kind(&path).unwrap(), expected);
        }
    }
}
