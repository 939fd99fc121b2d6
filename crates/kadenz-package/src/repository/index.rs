//! `index.yaml`: what a repository offers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kadenz_api::Maintainer;
use kadenz_fetch::address;
use kadenz_object::{Problem, hash, yaml};
use kadenz_render::version;
use serde::{Deserialize, Serialize};

use crate::error::shown;
use crate::format::{self, FileKind};
use crate::location::Location;
use crate::{Error, Package, folder};

pub const INDEX_FILE: &str = "index.yaml";

/// The versions of each package, newest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Index {
    api_version: String,
    pub entries: BTreeMap<String, Vec<Entry>>,
    generated: String,
}

/// One version of a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Entry {
    pub name: String,
    pub operator_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub app_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub maintainers: Vec<Maintainer>,
    pub urls: Vec<String>,
    /// The SHA-256 of the archive, in hex.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub digest: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
}

impl Entry {
    pub(super) fn of(package: &Package, url: String) -> Self {
        Self {
            name: package.name().into(),
            operator_version: package.spec.version.clone(),
            app_version: package.spec.app_version.clone(),
            description: package.operator.description.clone(),
            maintainers: package.operator.maintainers.clone(),
            urls: vec![url],
            ..Self::default()
        }
    }

    fn versions(&self) -> (&str, &str) {
        (&self.app_version, &self.operator_version)
    }
}

impl Index {
    pub(super) fn parse(file: &str, bytes: &[u8]) -> Result<Self, Error> {
        let mut index: Self = format::read_file(FileKind::Index, file, bytes)?;
        for (name, entries) in &mut index.entries {
            entries.iter_mut().for_each(|entry| entry.name.clone_from(name));
            entries
                .sort_by(|left, right| version::compare_pairs(right.versions(), left.versions()));
        }
        Ok(index)
    }

    /// The index of the archives in `folder`. Their addresses start with `url`, or are relative.
    pub fn of_archives(folder: &Path, url: Option<&str>) -> Result<Self, Error> {
        let mut index = Self::default();
        let mut problems = Vec::new();
        for path in children(folder)?.iter().filter(|path| is_archive(path)) {
            match archive_entry(path, url).map(|entry| index.add(entry)) {
                Ok(Ok(())) => {}
                Ok(Err(problem)) => problems.push(problem.in_file(shown(path))),
                Err(error) => problems.extend(error.problems()),
            }
        }
        Error::unless_empty(problems).map(|()| index)
    }

    /// Adds a version, unless it is there already.
    pub(super) fn add(&mut self, entry: Entry) -> Result<(), Problem> {
        let entries = self.entries.entry(entry.name.clone()).or_default();
        match entries
            .binary_search_by(|other| version::compare_pairs(entry.versions(), other.versions()))
        {
            Err(position) => {
                entries.insert(position, entry);
                Ok(())
            }
            Ok(position) => {
                let other = entries.get(position).and_then(|other| other.urls.first());
                let other = other.map(|url| address::redacted(url)).unwrap_or_default();
                Err(Problem::new(format!(
                    "{} {} is also in {other}",
                    entry.name, entry.operator_version
                ))
                .hint("remove one, or give it another version"))
            }
        }
    }

    /// Adds the versions of `other` that this index lacks. One that `other` removed stays removed.
    pub fn merge(&mut self, other: Self) {
        for entry in other.entries.into_values().flatten() {
            let mut ours = self.entries.get_mut(&entry.name).into_iter().flatten();
            match ours.find(|ours| ours.versions() == entry.versions()) {
                Some(ours) => ours.removed |= entry.removed,
                None => _ = self.add(entry),
            }
        }
    }

    /// The versions of `name` that are on offer, newest first.
    pub fn versions(&self, name: &str) -> impl Iterator<Item = &Entry> {
        self.entries.get(name).into_iter().flatten().filter(|entry| !entry.removed)
    }

    /// Writes the index to `path`, with the present time.
    pub fn write(mut self, path: &Path) -> Result<(), Error> {
        self.api_version = "v1".into();
        self.generated = format!("{:.0}", jiff::Timestamp::now());
        folder::write_file(path, yaml::to_string(&self)?.as_bytes())
    }
}

fn archive_entry(path: &Path, url: Option<&str>) -> Result<Entry, Error> {
    let bytes = folder::read_file(path)?;
    let package = format::load(&Location::unpack(&bytes, &shown(path))?)?.package;
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let file = url::form_urlencoded::byte_serialize(file.as_bytes())
        .collect::<String>()
        .replace('+', "%20");
    let url = url.map_or(file.clone(), |url| {
        // An index is published, so it gets no login.
        format!("{}/{file}", address::split_login(url).0.trim_end_matches('/'))
    });
    Ok(Entry { digest: hash::of(None, &bytes), ..Entry::of(&package, url) })
}

pub(super) fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tgz") && path.is_file()
}

/// What `folder` holds, by name, without hidden entries.
pub(super) fn children(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let listing = std::fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let listing = listing.map_err(|cause| Error::unreadable(folder, cause))?;
    let visible =
        listing.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
    let mut paths: Vec<_> = visible.map(std::fs::DirEntry::path).collect();
    paths.sort();
    Ok(paths)
}
