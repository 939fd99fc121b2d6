//! Where a package's files are: on disk, or inside an archive or a commit that is held in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use kadenz_object::{Problem, hash};

use crate::checkout::Unusable;
use crate::error::{listed, shown};
use crate::{Error, Files, archive, folder};

/// The name of the packages that are built into the program.
pub const BUILT_IN: &str = "builtin";

/// A folder or a file.
#[derive(Clone, Debug)]
pub(crate) enum Location {
    Disk(PathBuf),
    Packed { archive: Arc<ArchiveContent>, path: String },
}

/// The content of an archive, or of a commit.
#[derive(Debug, Default)]
pub(crate) struct ArchiveContent {
    pub files: Files,
    /// Its path or address, for messages.
    pub origin: String,
    /// Tells it from other archives, whose `origin` may be shown alike.
    pub identity: String,
    /// It is a commit, whose charts need not bring their subcharts.
    pub is_checkout: bool,
    /// The paths that a commit has, and that give no files. Only what reads one is refused.
    pub unusable: BTreeMap<String, Unusable>,
}

impl ArchiveContent {
    /// What messages call it.
    pub(crate) fn noun(&self) -> &'static str {
        if self.is_checkout { "repository" } else { "archive" }
    }

    /// Refuses `path` if it lies in what is unusable, or holds some of it that `matters`.
    pub(crate) fn check(
        &self,
        path: &str,
        matters: impl Fn(&str, Unusable) -> bool,
    ) -> Result<(), Problem> {
        let is_in_the_way =
            |at: &str, why| lies_in(path, at) || lies_in(at, path) && matters(at, why);
        match self.unusable.iter().find(|(at, why)| is_in_the_way(at, **why)) {
            Some((at, why)) => Err(why.problem().in_file(format!("{}/{at}", self.origin))),
            None => Ok(()),
        }
    }
}

/// Whether `path` is `folder`, or beneath it.
pub(crate) fn lies_in(path: &str, folder: &str) -> bool {
    let is_below = |rest: &str| rest.is_empty() || rest.starts_with('/');
    folder.is_empty() || path.strip_prefix(folder).is_some_and(is_below)
}

impl Location {
    /// The package in an archive: at its root, or in its only folder.
    pub(crate) fn unpack(bytes: &[u8], origin: &str) -> Result<Self, Error> {
        let files = archive::read(bytes, origin)?;
        let mut tops = files.keys().map(|path| path.split_once('/').map(|(top, _)| top));
        let first = tops.next().flatten();
        let path = first.filter(|_| tops.all(|top| top == first)).unwrap_or_default().to_owned();
        let (origin, identity) = (origin.to_owned(), hash::of(None, bytes));
        let archive = ArchiveContent { files, origin, identity, ..ArchiveContent::default() };
        Ok(Self::Packed { archive: Arc::new(archive), path })
    }

    /// The `//folder` that an address names in this download. With none, it is the download's package.
    pub(crate) fn at_folder(self, folder: &str) -> Result<Self, Problem> {
        let Self::Packed { archive, path } = self else { return Ok(self) };
        let top = Self::Packed { archive: Arc::clone(&archive), path: String::new() };
        let named = top.join(folder)?;
        let Self::Packed { path: wanted, .. } = &named else { return Ok(named) };
        if wanted.is_empty() {
            return Ok(Self::Packed { archive, path });
        }
        if named.exists() {
            return Ok(named);
        }

        let folders: BTreeSet<_> = archive.files.keys().map(|it| archive::parent(it)).collect();
        Err(Problem::new(format!("the {} has no file at or beneath {wanted}", archive.noun()))
            .in_file(top.origin().trim_end_matches('/'))
            .hint(format!("its folders: {}", listed(folders.iter().filter(|it| !it.is_empty()))))
            .suggesting(wanted, folders))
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
                None if archive.is_checkout => {
                    Err(Problem::new(format!("{relative} leads outside the repository"))
                        .hint("a path is relative, and stays inside its repository"))
                }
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
            Self::Packed { archive, path } => {
                beneath(&archive.files, path).next().is_some()
                    || archive.unusable.keys().any(|at| lies_in(at, path) || lies_in(path, at))
            }
        }
    }

    /// Whether this folder holds `name`.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.join(name).is_ok_and(|location| location.exists())
    }

    /// The files at or beneath each of `starts`, by their path in this folder; `""` is all of it.
    pub(crate) fn read(&self, starts: &[&str]) -> Result<Files, Error> {
        self.read_without(starts, |_| false)
    }

    /// The same, where what `is_spare` need not be usable.
    pub(crate) fn read_without(
        &self,
        starts: &[&str],
        is_spare: impl Fn(&str) -> bool,
    ) -> Result<Files, Error> {
        let (archive, path) = match self {
            Self::Disk(path) => return folder::read_some(path, starts),
            Self::Packed { archive, path } => (archive, path),
        };
        let starts: Vec<_> = starts.iter().filter_map(|start| archive::join(path, start)).collect();
        let found = starts.iter().flat_map(|start| beneath(&archive.files, start));
        let inside = |name: &str| Some(name.strip_prefix(path)?.trim_start_matches('/').to_owned());
        let matters = |at: &str, _| !inside(at).is_some_and(|at| is_spare(&at));
        starts.iter().try_for_each(|start| archive.check(start, matters))?;
        Ok(found.filter_map(|(name, content)| Some((inside(name)?, content.clone()))).collect())
    }
}

/// The file `path`, or the files of the folder `path`.
pub(crate) fn beneath<'a, T>(
    files: &'a BTreeMap<String, T>,
    path: &str,
) -> impl Iterator<Item = (&'a String, &'a T)> + use<'a, T> {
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
