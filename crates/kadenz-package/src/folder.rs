//! Reads a package's folder into memory, within the limits, and writes files and temporary folders.
//!
//! A link is followed only while it stays inside the package.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use kadenz_object::Problem;
use tempfile::TempDir;

use crate::archive::{self, Budget, is_resource_fork};
use crate::error::shown;
use crate::{Error, Files};

/// Every regular file beneath `root`, except git's own.
pub(crate) fn read(root: &Path) -> Result<Files, Error> {
    read_some(root, &[""])
}

/// The files at or beneath each of `starts`, which need not exist.
pub(crate) fn read_some(root: &Path, starts: &[&str]) -> Result<Files, Error> {
    let real_root = real(root)?;
    let mut files = Files::new();
    let mut budget = Budget::default();
    let mut pending: Vec<String> = starts.iter().map(ToString::to_string).collect();

    while let Some(relative) = pending.pop() {
        let path = root.join(&relative);
        let unreadable = |cause| Error::unreadable(&path, cause);
        let entry = match fs::symlink_metadata(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => continue,
            entry => entry.map_err(unreadable)?,
        };
        if entry.is_symlink() && !relative.is_empty() {
            check_link(&path, &real_root)?;
        }

        let entry = fs::metadata(&path).map_err(unreadable)?;
        let size = if entry.is_file() { entry.len() } else { 0 };
        budget.spend(size).map_err(|problem| problem.in_file(shown(root)))?;

        if entry.is_file() {
            files.insert(relative, fs::read(&path).map_err(unreadable)?);
        } else if entry.is_dir() {
            for child in fs::read_dir(&path).map_err(unreadable)? {
                let name =
                    child.map_err(unreadable)?.file_name().into_string().map_err(|name| {
                        Error::unreadable(
                            &path.join(name),
                            io::Error::other("its name is not UTF-8"),
                        )
                    })?;
                if name != ".git" && !is_resource_fork(&name) {
                    let separator = if relative.is_empty() { "" } else { "/" };
                    pending.push(format!("{relative}{separator}{name}"));
                }
            }
        }
    }
    Ok(files)
}

fn check_link(link: &Path, real_root: &Path) -> Result<(), Error> {
    let target = real(link)?;
    let fault = |message| Problem::new(message).in_file(shown(link));
    if !target.starts_with(real_root) {
        let hint = "copy the file into the package";
        return Err(fault("this link leads outside the package").hint(hint).into());
    }
    if real(link.parent().unwrap_or(real_root))?.starts_with(&target) {
        return Err(fault("this link leads to a folder that holds it").hint("remove it").into());
    }
    Ok(())
}

/// `path` without links, `.` and `..`.
pub(crate) fn real(path: &Path) -> Result<PathBuf, Error> {
    path.canonicalize().map_err(|cause| Error::unreadable(path, cause))
}

/// The bytes of one file, unless it is larger than a package may be.
pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>, Error> {
    let unreadable = |cause| Error::unreadable(path, cause);
    let entry = fs::metadata(path).map_err(unreadable)?;
    if !entry.is_file() {
        return Err(Error::unreadable(path, io::Error::other("it is not a regular file")));
    }
    Budget::default().spend(entry.len()).map_err(|problem| problem.in_file(shown(path)))?;
    fs::read(path).map_err(unreadable)
}

/// Writes a file whole or not at all, and makes its folder if needed.
///
/// A file that exists keeps its permissions, and a link to one stays a link.
pub fn write_file(path: &Path, content: &[u8]) -> Result<(), Error> {
    write_with_mode(path, content, 0o666)
}

/// As [`write_file`], with the Unix `mode` that a new file gets.
pub(crate) fn write_with_mode(path: &Path, content: &[u8], mode: u32) -> Result<(), Error> {
    let write = || -> io::Result<()> {
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let parent = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let parent = parent.unwrap_or(Path::new("."));
        fs::create_dir_all(parent)?;
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        let mut temporary = builder.tempfile_in(parent)?;
        temporary.write_all(content)?;
        if let Ok(old) = fs::metadata(&path) {
            temporary.as_file().set_permissions(old.permissions())?;
        }
        temporary.persist(&path).map(drop).map_err(io::Error::from)
    };
    write().map_err(|cause| Error::unwritable(path, cause))
}

/// A private temporary folder that holds `files`, for the sources that are read from disk.
pub(crate) fn unpacked<'a>(
    files: impl IntoIterator<Item = (&'a String, &'a Vec<u8>)>,
) -> Result<TempDir, Error> {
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
