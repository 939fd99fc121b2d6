//! Lists and reads the files beneath a folder, in a fixed order and within the package limits.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use kadenz_object::{Problem, yaml};
use serde_json::Value;

use crate::archive::Budget;
use crate::error::shown;
use crate::{Error, limits};

/// The entries that are looked at, wanted or not, before a folder is refused.
const ENTRIES: usize = 10 * limits::PACKAGE_FILES;

/// Says whether to take an entry, given its relative path and whether it is a folder.
pub(crate) type Filter<'a> = &'a dyn Fn(&str, bool) -> bool;

/// The wanted files beneath `root`, sorted, each with its `/`-separated relative path.
///
/// Links are followed, except back into a folder that holds them. A wanted link that leads nowhere
/// is listed, so that reading it fails: to pass it over would prune its objects.
pub(crate) fn list(root: &Path, wanted: Filter) -> Result<Vec<(String, PathBuf)>, Error> {
    let mut found = Vec::new();
    let mut seen = 0;
    let mut pending = vec![(String::new(), root.to_owned(), Vec::new())];

    while let Some((prefix, folder, mut above)) = pending.pop() {
        let unreadable = |cause| Error::unreadable(&folder, cause);
        let real = folder.canonicalize().map_err(unreadable)?;
        if above.contains(&real) {
            continue;
        }
        above.push(real);

        for entry in fs::read_dir(&folder).map_err(unreadable)? {
            let entry = entry.map_err(unreadable)?;
            seen += 1;
            if seen > ENTRIES {
                let message = format!("the folder has more than the limit of {ENTRIES} entries");
                return Err(Problem::new(message).in_file(shown(root)).into());
            }
            let relative = format!("{prefix}{}", entry.file_name().to_string_lossy());
            let path = entry.path();
            let is_folder = path.is_dir();
            if !wanted(&relative, is_folder) {
                continue;
            }
            if is_folder {
                pending.push((relative + "/", path, above.clone()));
            } else if path.is_file() || !path.exists() {
                found.push((relative, path));
            }
        }
    }

    found.sort();
    Ok(found)
}

/// The content of a file, counted against `budget`.
pub(crate) fn read(path: &Path, budget: &mut Budget) -> Result<Vec<u8>, Error> {
    let file = File::open(path).map_err(|cause| Error::unreadable(path, cause))?;
    read_from(file, path, budget)
}

/// As [`read`], from a stream that messages call `name`.
pub(crate) fn read_from(
    stream: impl Read,
    name: &Path,
    budget: &mut Budget,
) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    let read = stream.take(limits::PACKAGE_BYTES + 1).read_to_end(&mut bytes);
    read.map_err(|cause| Error::unreadable(name, cause))?;
    budget.spend(bytes.len() as u64).map_err(|problem| problem.in_file(shown(name)))?;
    Ok(bytes)
}

/// The content of a file that stands alone.
pub(crate) fn read_one(path: &Path) -> Result<Vec<u8>, Error> {
    read(path, &mut Budget::default())
}

/// The one YAML document in `bytes`, which come from `file`.
pub(crate) fn document(bytes: &[u8], file: &str) -> Result<Value, Problem> {
    yaml::decode(bytes).and_then(|text| yaml::value(&text)).map_err(|problem| problem.in_file(file))
}

/// A scalar field of a mapping as it was written; empty if it is absent or null.
pub(crate) fn field<'a>(node: &'a yaml::Node, key: &str) -> &'a str {
    node.get(key).filter(|field| !field.is_null()).and_then(yaml::Node::text).unwrap_or_default()
}

/// The last part of a `/`-separated path.
pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Whether a file's name says that it holds Kubernetes objects.
pub(crate) fn is_manifest(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}
