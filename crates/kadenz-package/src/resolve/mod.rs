//! From a package argument to its graph.

use std::path::PathBuf;

use kadenz_api::OperatorVersion;
use kadenz_render::Problem;

use crate::{Error, Graph, Package};

/// Where packages are looked for, and which version is wanted.
#[derive(Clone, Debug, Default)]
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
}

/// Loads the package that `argument` names, without its dependencies.
pub fn load(argument: &str, _options: &Options) -> Result<Package, Error> {
    Err(Error::failed(Problem::new(format!("cannot load {argument}: not implemented"))))
}

/// Loads the package that `argument` names, and everything that it depends on.
pub fn resolve(argument: &str, options: &Options) -> Result<Graph, Error> {
    load(argument, options).map(Graph::single)
}

/// As [`resolve`], among the OperatorVersions of one namespace.
pub fn resolve_in_cluster(name: &str, _versions: &[OperatorVersion], options: &Options) -> Result<Graph, Error> {
    resolve(name, options)
}
