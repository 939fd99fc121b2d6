//! What was downloaded before, in a folder that several processes may share.
//!
//! Content is stored under its SHA-256, and checked when it is read. Records, stored under a name,
//! say which content an address had. Whatever is missing, damaged or unwritable is a miss.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use kadenz_object::hash;
use serde::Serialize;
use serde::de::DeserializeOwned;

const CONTENT: &str = "content";
const RECORDS: &str = "records";

/// The default keeps nothing.
#[derive(Clone, Debug, Default)]
pub struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder: Some(folder) }
    }

    /// The content that has this SHA-256, in lowercase hex.
    pub fn content(&self, digest: &str) -> Option<Vec<u8>> {
        fs::read(self.path(CONTENT, digest)?).ok().filter(|bytes| hash::of(None, bytes) == digest)
    }

    /// Stores content, and gives its SHA-256.
    pub fn keep(&self, bytes: &[u8]) -> String {
        let digest = hash::of(None, bytes);
        let _ = self.write(CONTENT, &digest, bytes);
        digest
    }

    pub(crate) fn forget(&self, digest: &str) {
        let _ = self.path(CONTENT, digest).map(fs::remove_file);
    }

    pub fn record<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(
            &fs::read(self.path(RECORDS, &hash::of(None, name.as_bytes()))?).ok()?,
        )
        .ok()
    }

    /// Only the hash of `name` is stored, so it may hold a token.
    pub fn keep_record(&self, name: &str, record: &impl Serialize) {
        if let Ok(bytes) = serde_json::to_vec(record) {
            let _ = self.write(RECORDS, &hash::of(None, name.as_bytes()), &bytes);
        }
    }

    /// Removes the oldest files of the caches in `folder`, until at most `bytes` are left.
    pub fn trim_all_in(folder: &Path, bytes: u64) {
        let entries = |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten();
        let parts = entries(folder.into()).flat_map(|cache| entries(cache.path()));
        let described = parts.flat_map(|part| entries(part.path())).filter_map(|file| {
            let metadata = file.metadata().ok()?;
            // Each file takes a block of the disk, however short it is.
            Some((metadata.modified().ok()?, metadata.len().max(4096), file.path()))
        });
        let mut files: Vec<_> = described.collect();
        files.sort_unstable();

        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > bytes {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Digests come from indexes and lock files, so anything else must not become a path.
    fn path(&self, part: &str, digest: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref().filter(|_| is_sha256(digest))?.join(part).join(digest))
    }

    fn write(&self, part: &str, digest: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.path(part, digest).ok_or(io::ErrorKind::NotFound)?;
        let folder = path.parent().ok_or(io::ErrorKind::NotFound)?;
        // What needed a login is for this user alone.
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut temporary = tempfile::NamedTempFile::new_in(folder)?;
        temporary.write_all(bytes)?;
        temporary.persist(path)?;
        Ok(())
    }
}

pub(crate) fn is_sha256(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_content_is_a_miss_until_it_is_kept_again() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(folder.path().into());
        let digest = cache.keep(b"chart");
        fs::write(folder.path().join(CONTENT).join(&digest), "cha").unwrap();
        assert_eq!(cache.content(&digest), None);
        cache.keep(b"chart");
        assert_eq!(cache.content(&digest).unwrap(), b"chart");
    }

    #[test]
    fn trimming_takes_the_oldest_content_of_any_cache() {
        let folder = tempfile::tempdir().unwrap();
        let [a, b] = ["a", "b"].map(|name| Cache::at(folder.path().join(name)));
        let (old, new) = (a.keep(&[1; 5000]), b.keep(&[2; 5000]));
        let file = fs::File::open(a.path(CONTENT, &old).unwrap()).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();

        Cache::trim_all_in(folder.path(), 9000);
        assert_eq!((a.content(&old).is_some(), b.content(&new).is_some()), (false, true));
    }

    #[test]
    fn a_cache_that_cannot_be_written_keeps_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let cache = Cache::at(file.path().into());
        assert_eq!(cache.content(&cache.keep(b"chart")), None);
    }
}
