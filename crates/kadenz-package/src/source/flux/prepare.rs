//! Rewrites a Flux application in place: which releases are on, and where its charts come from.
//!
//! Every run starts from the saved originals, so its result depends only on its own request.
//! Everything is checked, and every new file written aside, before the first is replaced.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use kadenz_object::{Problem, items, yaml};
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{HelmRelease, LISTS, edit, list_from};
use crate::error::shown;
use crate::source::kustomize;
use crate::{Error, files};

const CLEANUP: &str = "helmrelease_cleanup.yaml";
const REPOSITORY: &str = "base/helmrepository.yaml";
pub(crate) const ORIGINAL_KUSTOMIZATION: &str = "kustomization-orig.yaml";
const ORIGINAL_REPOSITORY: &str = "base/helmrepository-orig.yaml";

/// What an application should become.
#[derive(Clone, Debug, Default)]
pub struct Preparation {
    pub disable: Vec<String>,
    /// The host of the Helm repository; the original one if absent.
    pub repo_host: Option<String>,
    pub fallback_namespace: String,
}

/// What a run did.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Prepared {
    /// Whether any file was written or removed.
    pub changed: bool,
    pub enabled: Vec<HelmRelease>,
    pub disabled: Vec<HelmRelease>,
    #[serde(skip)]
    pub warnings: Vec<Problem>,
}

/// The releases that `mode` disables, by a file that maps each mode to a list of them.
pub fn disabled_by_mode(file: &Path, mode: &str) -> Result<Vec<String>, Error> {
    let read = |bytes: &[u8]| {
        let document = yaml::document(&yaml::decode(bytes)?)?;
        let malformed = |node: &yaml::Node| {
            node.problem("a modes file maps each mode to a list of releases")
                .hint("write `simplex: [garbd]`")
        };
        let modes = document.as_map().ok_or_else(|| malformed(&document))?;
        let known = || modes.iter().map(|(key, _)| key.text.as_str());
        let Some(listed) = document.get(mode) else {
            let hint = format!("the modes are: {}", known().collect::<Vec<_>>().join(", "));
            return Err(Problem::new(format!("there is no mode {mode:?}")).hint(hint));
        };
        let names = if listed.is_null() {
            &[]
        } else {
            listed.as_list().ok_or_else(|| malformed(listed))?
        };
        names
            .iter()
            .map(|name| name.text().map(str::to_owned).ok_or_else(|| malformed(name)))
            .collect()
    };
    read(&files::read_one(file)?).map_err(|problem| problem.in_file(shown(file)).into())
}

/// Prepares the application in `folder`. On an error in the input, nothing changes.
pub fn prepare(folder: &Path, request: &Preparation) -> Result<Prepared, Error> {
    let host = request.repo_host.as_deref().map(edit::url_host).transpose()?;
    let top = DerivedFile::open(
        kustomize::required_file_in(folder)?,
        folder.join(ORIGINAL_KUSTOMIZATION),
    )?;
    let listing = list_from(folder, top.source(), &request.fallback_namespace)?;
    if listing.releases.is_empty() {
        let message = "not a Flux application: no folder that it lists has a helmrelease.yaml";
        return Err(Problem::new(message).in_file(shown(top.source())).into());
    }
    let mut warnings = listing.check_disabled(&request.disable, folder)?;
    warnings.extend(listing.warnings);
    let (disabled, enabled): (Vec<_>, Vec<_>) =
        listing.releases.into_iter().partition(|release| request.disable.contains(&release.name));

    let folders: Vec<_> = disabled.iter().map(|release| release.folder.as_str()).collect();
    warnings.extend(top.lost_edits(keeps_all_but_entries));
    let mut writes = top.rewritten(|text| {
        if folders.is_empty() { Ok(text.into()) } else { edit::without_folders(text, &folders) }
    })?;
    let saved_repository = folder.join(ORIGINAL_REPOSITORY);
    if host.is_some() || saved_repository.exists() {
        let repository = DerivedFile::open(folder.join(REPOSITORY), saved_repository)?;
        warnings.extend(repository.lost_edits(keeps_all_but_host));
        writes.extend(repository.rewritten(|text| {
            host.as_ref().map_or(Ok(text.into()), |host| edit::with_host(text, host))
        })?);
    }
    writes.push((folder.join(CLEANUP), cleanup(&disabled)?));
    Ok(Prepared { changed: commit(writes)?, enabled, disabled, warnings })
}

fn cleanup(disabled: &[HelmRelease]) -> Result<Option<Vec<u8>>, Problem> {
    let releases: Vec<_> = disabled
        .iter()
        .map(|release| json!({"name": release.name, "namespace": release.namespace}))
        .collect();
    if releases.is_empty() {
        Ok(None)
    } else {
        Ok(Some(yaml::to_string(&json!({"releases": releases}))?.into_bytes()))
    }
}

/// A file's new content, or none to remove it.
type Change = (PathBuf, Option<Vec<u8>>);

/// A file that is made from its saved original.
struct DerivedFile {
    path: PathBuf,
    saved: PathBuf,
    original: Vec<u8>,
}

impl DerivedFile {
    fn open(path: PathBuf, saved: PathBuf) -> Result<Self, Error> {
        let mut file = Self { path, saved, original: Vec::new() };
        file.original = files::read_one(file.source())?;
        Ok(file)
    }

    fn source(&self) -> &Path {
        if self.saved.exists() { &self.saved } else { &self.path }
    }

    /// Saves the original if that is still to do, then gives the file the text that `edit` makes.
    fn rewritten(
        &self,
        edit: impl Fn(&str) -> Result<String, Problem>,
    ) -> Result<Vec<Change>, Problem> {
        let place = |problem: Problem| problem.in_file(shown(self.source()));
        let text = yaml::decode(&self.original).map_err(place)?.replace("\r\n", "\n");
        let edited = edit(&text).map_err(place)?;
        let content = if edited == text {
            self.original.clone()
        } else if self.original.windows(2).any(|pair| pair == b"\r\n") {
            edited.replace('\n', "\r\n").into_bytes()
        } else {
            edited.into_bytes()
        };
        let save =
            (!self.saved.exists()).then(|| (self.saved.clone(), Some(self.original.clone())));
        Ok(save.into_iter().chain([(self.path.clone(), Some(content))]).collect())
    }

    /// A warning, if the file differs from its original in a way that no run of ours `explains`.
    fn lost_edits(&self, explains: fn(&str, &str) -> Option<bool>) -> Option<Problem> {
        let original = yaml::decode(&self.original).ok()?;
        let current = yaml::decode(&files::read_one(&self.path).ok()?).ok()?;
        (current != original && explains(&original, &current) != Some(true)).then(|| {
            Problem::new(format!(
                "it was made again from {}, so edits to it alone are gone",
                shown(&self.saved)
            ))
            .in_file(shown(&self.path))
            .hint("make lasting edits in the -orig file")
        })
    }
}

fn keeps_all_but_entries(original: &str, current: &str) -> Option<bool> {
    let (mut original, current) = (yaml::value(original).ok()?, yaml::value(current).ok()?);
    for key in LISTS {
        if let Some(Value::Array(entries)) = original.get_mut(key) {
            entries.retain(|entry| items(&current, &format!("/{key}")).contains(entry));
        }
    }
    Some(original == current)
}

fn keeps_all_but_host(original: &str, current: &str) -> Option<bool> {
    let neutral = |text| {
        let objects = yaml::objects(&edit::with_host(text, "host").ok()?).ok()?;
        Some(objects.into_iter().map(|(_, object)| object).collect::<Vec<_>>())
    };
    Some(neutral(original)? == neutral(current)?)
}

/// Makes the changes that are needed, in order, and says whether there were any.
fn commit(mut changes: Vec<Change>) -> Result<bool, Error> {
    changes.retain(|(path, content)| fs::read(path).ok() != *content);
    let mut staged = Vec::new();
    for (path, content) in &changes {
        let file = content.as_ref().map(|content| stage(path, content)).transpose();
        staged.push((path, file.map_err(|cause| Error::unwritable(path, cause))?));
    }
    for (path, file) in staged {
        let done = match file {
            Some(file) => file.persist(path).map(drop).map_err(io::Error::from),
            None => fs::remove_file(path),
        };
        done.map_err(|cause| Error::unwritable(path, cause))?;
    }
    Ok(!changes.is_empty())
}

fn stage(path: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    file.as_file().set_permissions(Permissions::from_mode(0o644))?;
    file.as_file().sync_all()?;
    Ok(file)
}
