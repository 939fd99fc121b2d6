//! What loading and resolving are given.

use std::path::PathBuf;
use std::sync::Arc;

use crate::HostEnv;
use crate::downloads::Downloads;

/// Where packages are looked for, and which version is wanted.
#[derive(Clone, Default)]
pub struct Options {
    /// The folder that holds `repository/repositories.yaml`.
    pub home: Option<PathBuf>,
    /// A configured repository's name, a URL or a folder; the current repository if absent.
    pub repo: Option<String>,
    pub app_version: Option<String>,
    pub operator_version: Option<String>,
    /// Refuse a lock file that is missing or stale.
    pub locked: bool,
    /// The operator name for a source that has none, such as a folder of manifests.
    pub name: String,
    /// The environment to lay over the package.
    pub environment: Option<String>,
    /// The root folder and the variables.
    pub host: HostEnv,
    /// The credentials and the cache.
    pub downloads: Arc<Downloads>,
}

/// `repo` may hold a login.
impl std::fmt::Debug for Options {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Options").finish_non_exhaustive()
    }
}

impl Options {
    /// The newest version from the repository in use, with no added repositories.
    pub fn new(host: HostEnv, downloads: Downloads) -> Self {
        Self { host, downloads: Arc::new(downloads), ..Self::default() }
    }
}
