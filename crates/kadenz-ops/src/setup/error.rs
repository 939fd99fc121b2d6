//! Why a controller was not installed or removed.

use kadenz_api::ObjectId;
use kadenz_object::Problem;
use kube::runtime::wait;

use crate::{Error, ErrorKind};

pub type Result<T = (), E = SetupError> = std::result::Result<T, E>;

/// A `controller` is the name of its Deployment.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the controller needs an image")]
    NoImage,
    #[error("{0:#} does not exist")]
    NoAccount(ObjectId),
    #[error("{controller} already serves some of these Instances")]
    Overlap { controller: String },
    #[error("{controller} is installed with other settings")]
    OtherSettings { controller: String },
    #[error("another controller is multi-tenant, and this one would let its tenants out")]
    BreaksTenancy,

    #[error("cannot apply {id:#}: {source}")]
    Apply { id: ObjectId, source: Box<kadenz_cluster::Error> },
    #[error("cannot watch {controller}: {source}")]
    Watch { controller: String, source: Box<wait::Error> },
    #[error("Instance {}/{} keeps changing", .0.namespace, .0.name)]
    KeepsChanging(ObjectId),

    #[error("{controller} is not ready: {reason}")]
    NotReady { controller: String, reason: String, hint: Option<String> },
    #[error("the pods of {controller} are still there")]
    PodsRemain { controller: String },

    #[error(transparent)]
    Other(#[from] Error),
}

impl From<kadenz_cluster::Error> for SetupError {
    fn from(error: kadenz_cluster::Error) -> Self {
        Self::Other(error.into())
    }
}

impl SetupError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::NoImage
            | Self::NoAccount(_)
            | Self::Overlap { .. }
            | Self::OtherSettings { .. }
            | Self::BreaksTenancy => ErrorKind::Invalid,
            Self::Apply { .. } | Self::Watch { .. } | Self::KeepsChanging(_) => ErrorKind::Failed,
            Self::NotReady { .. } | Self::PodsRemain { .. } => ErrorKind::TimedOut,
            Self::Other(error) => error.kind(),
        }
    }

    /// What to show, with what to try.
    pub fn problems(&self) -> Vec<Problem> {
        match self {
            Self::Other(error) => error.problems(),
            _ => vec![Problem {
                hint: self.hint().map(Into::into),
                ..Problem::new(self.to_string())
            }],
        }
    }

    fn hint(&self) -> Option<&str> {
        Some(match self {
            Self::NoImage => {
                "no image is published: build one with `make image`, push it where the nodes can \
                 pull it, and pass --image NAME. Other verbs need no controller; \
                 `init --crd-only` is enough for them"
            }
            Self::NoAccount(_) => "make it and give it its rights, or leave --service-account out",
            Self::Overlap { .. } => {
                "repeat its --shard and --watch-namespace to upgrade it, or to --remove it first"
            }
            Self::OtherSettings { .. } => "add --upgrade to change it",
            Self::BreaksTenancy => {
                "add --multi-tenant; or --multi-tenant=false, which also deletes the edit role"
            }

            Self::Apply { .. } => {
                "`init` needs an administrator's rights, and is safe to run again"
            }
            Self::KeepsChanging(_) => "stop the controller that serves it, and run this again",
            Self::NotReady { hint, .. } => hint.as_deref()?,
            Self::PodsRemain { .. } => "run this again once they are gone",
            Self::Watch { .. } | Self::Other(_) => return None,
        })
    }
}
