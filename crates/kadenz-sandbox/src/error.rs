//! What can go wrong with a sandbox, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} is not a sandbox, and not an empty folder", .0.display())]
    NotASandbox(PathBuf),
    #[error("neither HOME nor {0} is set")]
    NoHome(&'static str),
    #[error("KADENZ_SANDBOX_BIN names {}, which has no executable {name}", .dir.display())]
    MissingBinary { dir: PathBuf, name: &'static str },
    #[error("cannot fetch etcd and the Kubernetes servers: {0}")]
    Fetch(String),
    #[error("{component} stopped while starting; its log ends:\n{log}")]
    Exited { component: &'static str, log: String },
    #[error("{component} was not ready after {seconds} s; its log ends:\n{log}")]
    NotReady { component: &'static str, seconds: u64, log: String },
    #[error("cannot stop {0}")]
    StillRunning(&'static str),
    #[error("cannot {action}: {cause}")]
    Failed { action: String, cause: String },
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
            Self::MissingBinary { .. } | Self::Fetch(_) => Some(
                "set KADENZ_SANDBOX_BIN to a folder with etcd, kube-apiserver and kube-controller-manager",
            ),
            Self::Exited { .. } | Self::NotReady { .. } => Some(
                "if this sandbox ran before, `kadenz sandbox down` discards its data for a clean start",
            ),
            Self::StillRunning(_) | Self::Failed { .. } => None,
        }
    }

    pub(crate) fn failed(action: impl Into<String>, cause: impl ToString) -> Self {
        Self::Failed { action: action.into(), cause: cause.to_string() }
    }
}

/// For `map_err`: names the action and the file of an I/O error.
pub(crate) fn io_error(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let action = format!("{action} {}", path.display());
    move |cause| Error::failed(action, cause)
}
