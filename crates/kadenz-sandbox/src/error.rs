//! What can go wrong with a sandbox, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

pub(crate) type Result<T> = std::result::Result<T, Error>;
pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a sandbox, and not an empty folder", .0.display())]
    NotASandbox(PathBuf),
    #[error("neither HOME nor {0} is set")]
    NoHome(&'static str),
    #[error("KADENZ_SANDBOX_BIN names {}, which has no executable {name}", .dir.display())]
    MissingBinary { dir: PathBuf, name: &'static str },
    #[error(
        "cannot fetch etcd and the Kubernetes servers: {}\n  download: {source}",
        by_tool(conda)
    )]
    Fetch { conda: Vec<(&'static str, CondaError)>, source: DownloadError },

    #[error("{component} stopped while starting; its log ends:\n{log}")]
    Exited { component: &'static str, log: String },
    #[error("{component} was not ready after {seconds} s; its log ends:\n{log}")]
    NotReady { component: &'static str, seconds: u64, log: String },
    #[error("cannot stop {0}")]
    StillRunning(&'static str),

    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot {action} {file}: {source}")]
    Json { action: &'static str, file: &'static str, source: serde_json::Error },
    #[error("cannot listen on 127.0.0.1: no free port between 20000 and 32000")]
    NoFreePort,
    #[error("cannot read random bytes: {0}")]
    Random(ring::error::Unspecified),
    #[error("cannot make certificates: {0}")]
    Certificates(#[source] rcgen::Error),
    #[error("cannot read {file}: {source}")]
    Authority { file: &'static str, source: Box<ureq::Error> },
    #[error("cannot read {file}: a user is missing")]
    MissingUser { file: &'static str },

    // Of the simulated node.
    #[error("cannot connect to the API server: {0}")]
    Connect(#[source] BoxError),
    #[error("cannot load the node's certificates: {0}")]
    NodeCertificates(#[source] BoxError),
    #[error("cannot listen on 127.0.0.1: {0}")]
    Listen(#[source] io::Error),
    #[error("cannot register the node: {0}")]
    Register(#[source] Box<kube::Error>),
}

/// Why a conda client did not bring the servers.
#[derive(Debug, thiserror::Error)]
pub enum CondaError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{last_line} ({status})")]
    Failed { last_line: String, status: ExitStatus },
    #[error("cannot copy {name}: {source}")]
    Copy { name: &'static str, source: io::Error },
}

/// Why the servers could not be had from their projects' releases.
#[derive(Debug, thiserror::Error)]
pub enum DownloadError {
    #[error("Kubernetes publishes no servers for {os} on {arch}")]
    Platform { os: &'static str, arch: &'static str },
    #[error("{url}: {source}")]
    Url { url: String, source: url::ParseError },
    #[error(transparent)]
    Fetch(Box<kadenz_fetch::Error>),
    #[error("{url}: {source}")]
    Buffer { url: String, source: io::Error },
    #[error("{sums} does not list {archive}")]
    NoChecksum { sums: String, archive: String },
    #[error("{0} does not match its published checksum")]
    Checksum(String),
    #[error("cannot save {name}: {source}")]
    Save { name: &'static str, source: io::Error },
    #[error("cannot unpack {archive}: {source}")]
    Unpack { archive: String, source: io::Error },
}

fn by_tool(errors: &[(&str, CondaError)]) -> String {
    errors.iter().map(|(tool, error)| format!("\n  {tool}: {error}")).collect()
}

impl Error {
    /// Whether the caller's input is at fault, as opposed to the machine.
    pub fn is_usage(&self) -> bool {
        matches!(self, Self::NotASandbox(_) | Self::NoHome(_) | Self::MissingBinary { .. })
    }

    pub fn hint(&self) -> Option<&'static str> {
        match self {
            Self::NotASandbox(_) => {
                Some("nothing was changed; give --dir a new folder, or that of a sandbox")
            }
            Self::NoHome(_) => Some("set one of them, or give both --dir and KADENZ_SANDBOX_BIN"),
            Self::MissingBinary { .. } | Self::Fetch { .. } => Some(
                "set KADENZ_SANDBOX_BIN to a folder with etcd, kube-apiserver and kube-controller-manager",
            ),
            Self::Exited { .. } | Self::NotReady { .. } => Some(
                "if this sandbox ran before, `kadenz sandbox down` discards its data for a clean start",
            ),
            _ => None,
        }
    }
}

/// For `map_err`: names the action and the file of an I/O error.
pub(crate) fn io_error(
    action: &'static str,
    path: &Path,
) -> impl FnOnce(io::Error) -> Error + use<> {
    let path = path.into();
    move |source| Error::Io { action, path, source }
}
