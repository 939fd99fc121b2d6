//! The folder that diagnostics are written to.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::failure::{Failure, Result};

/// A folder that only its owner reads, and that takes its name once it is complete.
pub struct StagingFolder(tempfile::TempDir);

impl StagingFolder {
    pub fn beside(folder: &Path) -> Result<Self> {
        let parent =
            folder.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let made = std::fs::create_dir_all(parent).and_then(|()| {
            tempfile::Builder::new()
                .prefix(".diag-")
                .permissions(PermissionsExt::from_mode(0o700))
                .tempdir_in(parent)
        });
        made.map(Self).map_err(|error| Failure::io("write to", parent, error))
    }

    pub fn write(&self, file: &str, text: &str) -> Result {
        let path = self.0.path().join(file);
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.and_then(|()| std::fs::write(&path, text))
            .map_err(|error| Failure::io("write", &path, error))
    }

    pub fn finish(self, folder: &Path) -> Result {
        std::fs::rename(self.0.path(), folder).map_err(|error| Failure::io("make", folder, error))
    }
}
