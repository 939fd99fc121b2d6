//! Where a package's files are: on disk, or inside an archive that is held in memory.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use kadenz_object::{Problem, hash};

use crate::error::shown;
use crate::{Error, Files, archive, folder};

/// The name of the packages that are built into the program.
pub const BUILT_IN: &str = "builtin";

/// A folder or a file.
#[derive(Clone, Debug)]
pub(crate) enum Location {
    Disk(PathBuf),
    Packed { archive: Arc<ArchiveContent>, path: String },
}

/// The content of an archive.
#[derive(Debug)]
pub(crate) struct ArchiveContent {
    pub files: Files,
    /// Its path or address, for messages.
    pub origin: String,
    /// Tells it from other archives, whose `origin` may be shown alike.
    pub identity: String,
}

impl Location {
    /// The package in an archive: at its root, or in its only folder.
    pub(crate) fn unpack(bytes: &[u8], origin: &str) -> Result<Self, Error> {
        let files = archive::read(bytes, origin)?;
        let mut tops = files.keys().map(|path| path.split_once('/').map(|(top, _)| top));
        let first = tops.next().flatten();
        let path = first.filter(|_| tops.all(|top| top == first)).unwrap_or_default().to_owned();
        let archive =
            ArchiveContent { files, origin: origin.to_owned(), identity: hash::of(None, bytes) };
        Ok(Self::Packed { archive: Arc::new(archive), path })
    }

    /// The content of the archive at this location, or the location itself if it is none.
    pub(crate) fn opened(self) -> Result<Self, Error> {
        let origin = self.origin();
        if !archive::has_archive_name(&origin) {
            return Ok(self);
        }
        match &self {
            Self::Disk(path) if path.is_file() => Self::unpack(&folder::read_file(path)?, &origin),
            Self::Packed { archive, path } => match archive.files.get(path) {
                Some(bytes) => Self::unpack(bytes, &origin),
                None => Ok(self),
            },
            Self::Disk(_) => Ok(self),
        }
    }

    /// The path, for messages.
    pub(crate) fn origin(&self) -> String {
        match self {
            Self::Disk(path) => shown(path),
            Self::Packed { archive, path } if path.is_empty() => archive.origin.clone(),
            Self::Packed { archive, path } => format!("{}/{path}", archive.origin),
        }
    }

    /// The same for every way to spell this location.
    pub(crate) fn identity(&self) -> String {
        match self {
            Self::Disk(path) => shown(&path.canonicalize().unwrap_or_else(|_| path.clone())),
            Self::Packed { archive, path } => format!("{}:{path}", archive.identity),
        }
    }

    /// What `relative` names, as seen from this folder. In an archive it must stay inside.
    pub(crate) fn join(&self, relative: &str) -> Result<Self, Problem> {
        match self {
            Self::Disk(path) => Ok(Self::Disk(joined(path, Path::new(relative)))),
            Self::Packed { archive, path } => match archive::join(path, relative) {
                Some(path) => Ok(Self::Packed { archive: Arc::clone(archive), path }),
                None => Err(Problem::new(format!("{relative} leads outside the archive"))
                    .hint("make the archive with `kadenz package create --with-dependencies`")),
            },
        }
    }

    pub(crate) fn is_built_in(&self) -> bool {
        matches!(self, Self::Packed { archive, .. } if archive.identity == BUILT_IN)
    }

    pub(crate) fn exists(&self) -> bool {
        match self {
            Self::Disk(path) => path.exists(),
            Self::Packed { archive, path } => beneath(&archive.files, path).next().is_some(),
        }
    }

    /// Whether this folder holds `name`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.join(name).is_ok_and(|location| location.exists())
    }

    /// The files at or beneath each of `starts`, by their path in this folder; `""` is all of it.
    pub(crate) fn read(&self, starts: &[&str]) -> Result<Files, Error> {
        let (archive, path) = match self {
            Self::Disk(path) => return folder::read_some(path, starts),
            Self::Packed { archive, path } => (archive, path),
        };
        let starts: Vec<_> = starts.iter().filter_map(|start| archive::join(path, start)).collect();
        let found = starts.iter().flat_map(|start| beneath(&archive.files, start));
        let inside = |name: &str| Some(name.strip_prefix(path)?.trim_start_matches('/').to_owned());
        Ok(found.filter_map(|(name, content)| Some((inside(name)?, content.clone()))).collect())
    }
}

/// The file `path`, or the files of the folder `path`.
fn beneath<'a>(files: &'a Files, path: &str) -> impl Iterator<Item = (&'a String, &'a Vec<u8>)> {
    let prefix = if path.is_empty() { String::new() } else { format!("{path}/") };
    let inside =
        files.range(prefix.clone()..).take_while(move |(name, _)| name.starts_with(&prefix));
    files.get_key_value(path).into_iter().chain(inside)
}

/// Joins paths, and shortens `folder/..` where that keeps the meaning.
fn joined(base: &Path, relative: &Path) -> PathBuf {
    let mut path = base.to_owned();
    for part in relative.components() {
        let is_plain_folder =
            || path.file_name().is_some() && !path.components().as_path().is_symlink();
        match part {
            Component::CurDir => {}
            Component::ParentDir if is_plain_folder() => _ = path.pop(),
            other => path.push(other),
        }
    }
    if path.as_os_str().is_empty() { ".".into() } else { path }
}
