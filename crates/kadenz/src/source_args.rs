//! The flags that say where a package comes from, and which version is wanted.

use std::path::PathBuf;

use kadenz_package::downloads::{Downloads, Settings};
use kadenz_package::{Graph, HostEnv, Keys, Options};

use crate::failure::{self, Failure, Result};
use crate::global::Global;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SourceArgs {
    /// Where names are looked up: an added repository, a URL or a folder [default: the one in use]
    #[arg(long, value_name = "REPO")]
    pub repo: Option<String>,

    /// The app version to take from a repository [default: the newest]
    #[arg(long, value_name = "VERSION")]
    pub app_version: Option<String>,

    /// The package's or chart's version, or a range such as ^1.2, to take from a repository [default: the newest]
    #[arg(long, visible_alias = "version", value_name = "VERSION")]
    pub operator_version: Option<String>,

    /// Refuse a kadenz.lock that is missing or stale
    #[arg(long)]
    pub locked: bool,

    #[command(flatten)]
    pub trust: TrustArgs,

    #[arg(skip)]
    pub environment: Option<String>,

    /// The verb reads no value, so it needs no key.
    #[arg(skip)]
    pub leaves_encrypted: bool,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct EnvironmentArg {
    /// Lay the package's environments/NAME.yaml over it
    #[arg(id = "env", long = "env", value_name = "NAME")]
    pub name: Option<String>,
}

/// What downloads may trust beyond the usual.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct TrustArgs {
    /// Also trust the authorities in this PEM file, for repositories and registries
    #[arg(long, value_name = "FILE")]
    pub ca_file: Vec<PathBuf>,

    /// Take the archive with this digest, although its repository's index lists another
    #[arg(long, value_name = "SHA256")]
    pub accept_digest: Vec<String>,
}

impl TrustArgs {
    /// With the user's logins and proxies, and the cache in the home folder.
    pub fn downloads(&self, global: &Global) -> Downloads {
        Downloads::new(Settings {
            cache: global.home().ok().map(|home| home.join("cache")),
            ca_files: self.ca_file.clone(),
            accepted_digests: self.accept_digest.clone(),
            ..Settings::of_user(&HostEnv::from_process().variables())
        })
    }
}

impl SourceArgs {
    pub fn options(&self, global: &Global) -> Result<Options> {
        let mut host = HostEnv::from_process();
        if self.leaves_encrypted {
            host.keys = Keys::unused();
        }
        Ok(Options {
            environment: self.environment.clone(),
            // Without a home folder there are no added repositories, and all else still works.
            home: global.home().ok(),
            repo: self.repo.clone().filter(|repo| !repo.is_empty()),
            app_version: self.app_version.clone(),
            operator_version: self.operator_version.clone(),
            locked: self.locked,
            ..Options::new(host, self.trust.downloads(global))
        })
    }

    /// The graph of the package that `argument` names. Its warnings are printed.
    pub async fn resolve(&self, global: &Global, argument: &str) -> Result<Graph> {
        let (argument, options) = (argument.to_owned(), self.options(global)?);
        let graph = blocking(move || kadenz_package::resolve(&argument, &options)).await?;
        graph.warnings().for_each(failure::warn_about);
        Ok(graph)
    }
}

/// Runs work that reads files or downloads, off the threads that serve signals and timers.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, kadenz_package::Error> + Send + 'static,
) -> Result<T> {
    Ok(tokio::task::spawn_blocking(work).await.map_err(Failure::failed)??)
}
