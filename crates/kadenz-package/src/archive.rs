//! Gzipped tar archives, read into memory and written reproducibly.
//!
//! Reading never touches the disk, stops at the package limits, and refuses an entry or a link
//! that leads outside the archive. The same files always give the same bytes.

use std::io::{self, Read};

use flate2::read::MultiGzDecoder;
use flate2::{Compression, GzBuilder};
use kadenz_object::Problem;
use tar::{Archive, Builder, EntryType, Header};

use crate::{Error, Files, limits};

/// The room for tar's own headers and padding, beside the files.
const OVERHEAD: u64 = limits::PACKAGE_FILES as u64 * 4096;

/// The regular files of an archive. `origin` names it in messages.
pub fn read(bytes: &[u8], origin: &str) -> Result<Files, Error> {
    entries(bytes).map_err(|problem| problem.in_file(origin).into())
}

fn entries(bytes: &[u8]) -> Result<Files, Problem> {
    let broken = |cause: io::Error| {
        Problem::new(format!("not a readable .tgz archive: {cause}"))
            .hint("download it again, or make it with `kadenz package create`")
    };
    let mut archive =
        Archive::new(MultiGzDecoder::new(bytes).take(limits::PACKAGE_BYTES + OVERHEAD));
    let mut files = Files::new();
    let mut budget = Budget::default();

    for entry in archive.entries().map_err(broken)? {
        let mut entry = entry.map_err(broken)?;
        let written = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let leaves = |what: &str| {
            Problem::new(format!("the {what} {written:?} leads outside the package"))
                .hint("an archive may hold only paths beneath its root")
        };
        let path = join("", &written).ok_or_else(|| leaves("entry"))?;
        let kind = entry.header().entry_type();
        if !kind.is_dir() || entry.size() > 0 {
            budget.spend(entry.size())?;
        }

        if kind.is_symlink() || kind.is_hard_link() {
            let target = entry.link_name_bytes().unwrap_or_default();
            let from = if kind.is_symlink() { parent(&path) } else { "" };
            join(from, &String::from_utf8_lossy(&target)).ok_or_else(|| leaves("link"))?;
        } else if kind.is_file() && !is_resource_fork(&path) {
            let mut content = Vec::new();
            entry.read_to_end(&mut content).map_err(broken)?;
            files.insert(path, content);
        }
    }

    // The checksum is at the end of the stream, past the last entry.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink()).map_err(broken)?;
    if rest.limit() == 0 { Err(too_large()) } else { Ok(files) }
}

pub(crate) fn has_archive_name(path: &str) -> bool {
    path.ends_with(".tgz") || path.ends_with(".tar.gz")
}

/// Whether `path` is one of the `._name` files that macOS adds beside real ones.
pub(crate) fn is_resource_fork(path: &str) -> bool {
    path.rsplit('/').next().is_some_and(|name| name.starts_with("._"))
}

/// An archive of `files`, with zero times and owner root.
pub fn write(files: &Files) -> Result<Vec<u8>, Error> {
    let pack = || -> io::Result<Vec<u8>> {
        let mut builder = Builder::new(GzBuilder::new().write(Vec::new(), Compression::default()));
        for (path, content) in files {
            let mut header = Header::new_gnu();
            header.set_entry_type(EntryType::Regular);
            header.set_mode(0o644);
            header.set_uid(0);
            header.set_gid(0);
            header.set_username("root")?;
            header.set_groupname("root")?;
            header.set_mtime(0);
            header.set_size(content.len() as u64);
            builder.append_data(&mut header, path, content.as_slice())?;
        }
        builder.into_inner()?.finish()
    };
    pack().map_err(|cause| Error::failed(Problem::new(format!("cannot make the archive: {cause}"))))
}

/// Counts a package's files against the limits.
#[derive(Default)]
pub(crate) struct Budget {
    bytes: u64,
    files: usize,
}

impl Budget {
    /// Accounts for one more file, before it is read.
    pub(crate) fn spend(&mut self, bytes: u64) -> Result<(), Problem> {
        self.bytes = self.bytes.saturating_add(bytes);
        self.files += 1;
        if self.files > limits::PACKAGE_FILES {
            let limit = limits::PACKAGE_FILES;
            return Err(Problem::new(format!(
                "the package has more than the limit of {limit} files"
            )));
        }
        if self.bytes > limits::PACKAGE_BYTES { Err(too_large()) } else { Ok(()) }
    }
}

fn too_large() -> Problem {
    let limit = limits::PACKAGE_BYTES >> 20;
    Problem::new(format!("the package is larger than the limit of {limit} MiB unpacked"))
        .hint("keep images and data out of the package, or split it into dependencies")
}

/// `relative` as seen from the folder `base`, without `.` and `..`; none if it leaves the root.
pub(crate) fn join(base: &str, relative: &str) -> Option<String> {
    if relative.starts_with(['/', '\\']) || relative.get(1..2) == Some(":") {
        return None;
    }
    let mut parts = Vec::new();
    for part in base.split('/').chain(relative.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

/// The folder that holds `path`; empty at the root.
pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
