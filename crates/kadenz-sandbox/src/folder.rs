//! The folder that holds one sandbox.
//!
//! A marker file tells a sandbox from any other folder. Only an empty folder is ever claimed, and
//! wiping removes only the entries that a sandbox makes.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result, io_error};

const MARKER: &str = ".kadenz-sandbox";
pub(crate) const KUBECONFIG: &str = "kubeconfig";
pub(crate) const AUDIT_LOG: &str = "audit.log";
const SUBFOLDERS: [&str; 4] = ["config", "etcd", "logs", "run"];

#[derive(Clone, Debug)]
pub(crate) struct Folder {
    root: PathBuf,
}

impl Folder {
    pub fn at(dir: &Path) -> Result<Self> {
        let root =
            std::path::absolute(dir).map_err(io_error("resolve", dir))?.components().collect();
        Ok(Self { root })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// Waits until nobody else is starting or stopping this sandbox. Dropping the file unlocks it.
    pub fn lock(&self) -> Result<File> {
        let folder = File::open(&self.root).map_err(io_error("open", &self.root))?;
        folder.lock().map_err(io_error("lock", &self.root))?;
        Ok(folder)
    }

    /// Locks the sandbox. `None` if the folder is missing or empty; an error if it holds anything else.
    pub fn open(&self) -> Result<Option<File>> {
        if !self.root.exists() {
            return Ok(None);
        }
        let lock = self.lock()?;
        Ok(self.is_sandbox()?.then_some(lock))
    }

    /// Locks the sandbox, making one of a missing or empty folder.
    pub fn claim(&self) -> Result<File> {
        if !self.root.exists() {
            fs::create_dir_all(&self.root).map_err(io_error("create", &self.root))?;
        }
        let lock = self.lock()?;
        if !self.is_sandbox()? {
            self.write(MARKER, "Made by `kadenz sandbox up`; `kadenz sandbox down` removes it.\n")?;
        }

        for path in SUBFOLDERS.map(|name| self.path(name)) {
            fs::create_dir_all(&path)
                .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o700)))
                .map_err(io_error("create", &path))?;
        }
        Ok(lock)
    }

    fn is_sandbox(&self) -> Result<bool> {
        if self.path(MARKER).is_file() {
            Ok(true)
        } else if self.root.is_file() || !self.names()?.is_empty() {
            Err(Error::NotASandbox(self.root.clone()))
        } else {
            Ok(false)
        }
    }

    fn names(&self) -> Result<Vec<String>> {
        match fs::read_dir(&self.root) {
            Ok(entries) => Ok(entries
                .flatten()
                .map(|entry| entry.file_name().to_string_lossy().into())
                .collect()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            Err(error) => Err(io_error("read", &self.root)(error)),
        }
    }

    pub fn read(&self, name: &str) -> Result<String> {
        let path = self.path(name);
        fs::read_to_string(&path).map_err(io_error("read", &path))
    }

    /// Writes a file that only its owner can read.
    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path(name);
        let file =
            OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(io_error("write", &path))
    }

    /// Removes the sandbox's files, and the folder unless the user has put others there.
    pub fn wipe(&self) -> Result<()> {
        for name in self.names()? {
            let path = self.path(&name);
            let rotated_audit_log = name.starts_with("audit-2") && name.ends_with(".log");
            if SUBFOLDERS.contains(&name.as_str()) {
                fs::remove_dir_all(&path).map_err(io_error("remove", &path))?;
            } else if name == KUBECONFIG || name == AUDIT_LOG || rotated_audit_log {
                fs::remove_file(&path).map_err(io_error("remove", &path))?;
            }
        }

        if self.names()? == [MARKER] {
            let marker = self.path(MARKER);
            fs::remove_file(&marker).map_err(io_error("remove", &marker))?;
            // A link or a mount point cannot go, and is harmless when empty.
            let _ = fs::remove_dir(&self.root);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_with_other_files_is_refused() {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join(KUBECONFIG), "mine").unwrap();
        for path in [dir.path().to_owned(), dir.path().join(KUBECONFIG)] {
            let folder = Folder::at(&path).unwrap();
            assert!(matches!(folder.claim(), Err(Error::NotASandbox(_))));
            assert!(matches!(folder.open(), Err(Error::NotASandbox(_))));
        }
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
    }

    #[test]
    fn wiping_keeps_files_that_the_user_added() {
        let dir = tempfile::tempdir().unwrap();
        let folder = Folder::at(&dir.path().join("s")).unwrap();
        folder.claim().unwrap();
        folder.write(KUBECONFIG, "ours").unwrap();
        folder.write("notes.txt", "theirs").unwrap();
        folder.wipe().unwrap();
        let mut names = folder.names().unwrap();
        names.sort();
        assert_eq!(names, [MARKER, "notes.txt"]);

        fs::remove_file(folder.path("notes.txt")).unwrap();
        folder.wipe().unwrap();
        assert!(!folder.root().exists());
    }
}
