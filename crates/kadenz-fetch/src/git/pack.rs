//! Reads the files of one commit out of a pack, within limits.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use gix_hash::{Kind, ObjectId};
use gix_object::find::Never;
use gix_object::tree::EntryKind;
use gix_object::{CommitRefIter, TreeRefIter};
use gix_pack::Bundle;
use gix_pack::bundle::write::Options;
use gix_utils::progress::Discard;

use super::broken;
use crate::runtime::with_alarm;
use crate::{Cause, GitError, Limits};

/// As on Linux. Without it, folders inside each other would make long names out of a small pack.
const PATH_BYTES: usize = 4096;

/// What a commit has at each path.
pub type Checkout = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    File(Vec<u8>),
    /// With its target, as it was written.
    Link(String),
    Submodule,
    /// Its name is not UTF-8, or would not stay one part of a path.
    Misnamed {
        is_folder: bool,
    },
}

pub(super) fn checkout(
    pack: &[u8],
    commit: ObjectId,
    limits: Limits,
    most_files: usize,
) -> Result<Checkout, Cause> {
    let folder = tempfile::tempdir().map_err(Cause::Unsaved)?;
    let is_late = AtomicBool::new(false);
    with_alarm(
        limits.time,
        || is_late.store(true, Ordering::Relaxed),
        || {
            let alloc_limit_bytes = usize::try_from(limits.bytes).ok();
            let options = Options { alloc_limit_bytes, ..Options::default() };
            let (pack, folder, thin) = (&mut &*pack, Some(folder.path()), None::<Never>);
            let indexed = Bundle::write_to_directory(
                pack,
                folder,
                &mut Discard,
                &is_late,
                thin,
                Kind::Sha1,
                options,
            );
            let indexed = indexed.map_err(|error| match error.is_resource_exhausted() {
                true => Cause::TooLarge(limits.bytes),
                false => broken(error),
            })?;

            let missing = || GitError::NoSuchRef(format!("commit {commit}"));
            let bundle = indexed.to_bundle().ok_or_else(missing)?.map_err(broken)?;
            bundle.index.lookup(commit).ok_or_else(missing)?;
            Walk { bundle, limit: limits.bytes, spent: 0 }.files(commit, most_files)
        },
    )
}

struct Walk {
    bundle: Bundle,
    limit: u64,
    /// A pack holds equal files once, so its own size bounds nothing.
    spent: u64,
}

impl Walk {
    fn files(mut self, commit: ObjectId, most_files: usize) -> Result<Checkout, Cause> {
        // A tag may be on something else than a commit.
        let root = CommitRefIter::from_bytes(&self.read(commit)?, Kind::Sha1).tree_id();
        let root = root.map_err(|_| GitError::NoSuchRef(format!("commit {commit}")))?;
        let (mut files, mut folders) = (Checkout::new(), vec![(String::new(), root)]);

        while let Some((folder, id)) = folders.pop() {
            for entry in TreeRefIter::from_bytes(&self.read(id)?, Kind::Sha1) {
                let entry = entry.map_err(broken)?;
                let (name, id) = (entry.filename.to_string(), entry.oid.to_owned());
                let is_plain = entry.filename == name.as_bytes()
                    && !matches!(&*name, "" | "." | "..")
                    && !name.contains(['/', '\\'])
                    && folder.len() + name.len() < PATH_BYTES;
                let path = format!("{folder}{}", name.replace('/', "\\"));
                self.spend(path.len())?;

                let content = match entry.mode.kind() {
                    _ if !is_plain => Entry::Misnamed { is_folder: entry.mode.is_tree() },
                    _ if name.eq_ignore_ascii_case(".git") => continue,
                    EntryKind::Tree => {
                        folders.push((format!("{path}/"), id));
                        continue;
                    }
                    EntryKind::Blob | EntryKind::BlobExecutable => Entry::File(self.read(id)?),
                    EntryKind::Link => Entry::Link(String::from_utf8_lossy(&self.read(id)?).into()),
                    EntryKind::Commit => Entry::Submodule,
                };
                files.insert(path, content);
                if files.len() > most_files {
                    return Err(GitError::TooManyFiles(most_files).into());
                }
            }
        }
        Ok(files)
    }

    fn read(&mut self, id: ObjectId) -> Result<Vec<u8>, Cause> {
        let mut bytes = Vec::new();
        let found =
            self.bundle.find(&id, &mut bytes, &mut Default::default(), &mut gix_pack::cache::Never);
        let lacking = || GitError::Protocol(format!("its pack lacks the object {id}"));
        let content = found.map_err(broken)?.ok_or_else(lacking)?.0.data.to_vec();
        self.spend(content.len()).map(|()| content)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Cause> {
        self.spent += bytes as u64;
        if self.spent > self.limit { Err(Cause::TooLarge(self.limit)) } else { Ok(()) }
    }
}
