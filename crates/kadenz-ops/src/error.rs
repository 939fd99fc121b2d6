//! Why an operation did not succeed.
//!
//! A caller decides by [`Error::kind`] or by variant, and shows [`Error::problems`].

mod instance_ref;
mod interruption;
mod refusal;
mod unfinished;

use kadenz_cluster::connect::ConnectError;
use kadenz_cluster::crds::CrdError;
use kadenz_object::Problem;

pub use self::instance_ref::InstanceRef;
pub use self::interruption::{Interruption, duration_text};
pub use self::refusal::Refusal;
pub use self::unfinished::Unfinished;
use crate::stack::StackError;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Connect(#[from] ConnectError),

    #[error(transparent)]
    Crds(#[from] CrdError),

    /// A request of `kadenz-cluster` failed.
    #[error(transparent)]
    Cluster(#[from] kadenz_cluster::Error),

    /// A request through kube's typed API failed.
    #[error("{}", kadenz_cluster::explain(.0))]
    Kube(#[from] kube::Error),

    /// A package could not be found, read or resolved.
    #[error(transparent)]
    Package(#[from] kadenz_package::Error),

    #[error("there is no Instance {name} in namespace {namespace}")]
    NoSuchInstance { namespace: String, name: String, similar: Option<String> },

    #[error(transparent)]
    Stack(#[from] StackError),

    /// Every fault that was found in the input.
    #[error("{}", join(.0))]
    Invalid(Vec<Problem>),

    /// Everything in the cluster's state that was found to stand in the way.
    #[error("{}", join(.0))]
    Failed(Vec<Problem>),

    /// A change was refused before it was written.
    #[error(transparent)]
    Refused(#[from] Refusal),

    /// A change was begun, and is not live.
    #[error(transparent)]
    Unfinished(#[from] Unfinished),

    /// Time ran out, or the caller cancelled. `pending` says what was not yet done.
    #[error("{why}: {pending}")]
    Interrupted { why: Interruption, pending: String, hint: Option<String> },
}

/// Who or what an [`Error`] is down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request or its input. The same request would fail again.
    Invalid,
    /// The cluster, or something else outside the request.
    Failed,
    /// The caller's deadline, or that of a phase.
    TimedOut,
    /// The caller, who cancelled the operation.
    Cancelled,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Invalid(_) => ErrorKind::Invalid,
            Self::Connect(error) if error.is_usage() => ErrorKind::Invalid,
            Self::Package(error) if error.is_usage() => ErrorKind::Invalid,
            Self::Refused(refusal) if refusal.is_down_to_the_request() => ErrorKind::Invalid,

            Self::Unfinished(
                Unfinished::Stalled { missed_deadline: true, .. }
                | Unfinished::RolledBack { missed_deadline: true, .. },
            )
            | Self::Interrupted { why: Interruption::TimedOut(_), .. } => ErrorKind::TimedOut,
            Self::Interrupted { why: Interruption::Cancelled, .. } => ErrorKind::Cancelled,

            Self::Connect(_)
            | Self::Crds(_)
            | Self::Cluster(_)
            | Self::Kube(_)
            | Self::Package(_)
            | Self::NoSuchInstance { .. }
            | Self::Stack(_)
            | Self::Failed(_)
            | Self::Refused(_)
            | Self::Unfinished(_) => ErrorKind::Failed,
        }
    }

    /// What to show: each fault with its place in a file, if it has one, and what to try.
    pub fn problems(&self) -> Vec<Problem> {
        let hint = match self {
            Self::Invalid(problems) | Self::Failed(problems) => return problems.clone(),
            Self::Package(error) => return error.problems(),

            Self::Connect(error) => Some(error.hint()),
            Self::Crds(error) => error.hint(),
            Self::Cluster(error) => error.hint_text().map(Into::into),
            Self::Kube(_) => None,
            Self::NoSuchInstance { similar: Some(name), .. } => {
                Some(format!("did you mean {name}?"))
            }
            Self::NoSuchInstance { similar: None, .. } => {
                Some("`kadenz get instances -A` lists the Instances of every namespace".into())
            }
            Self::Stack(error) => error.hint(),
            Self::Refused(refusal) => refusal.hint(),
            Self::Unfinished(unfinished) => unfinished.hint(),
            Self::Interrupted { hint, .. } => hint.clone(),
        };
        vec![Problem { hint, ..Problem::new(self.to_string()) }]
    }

    /// `pending` says what was not yet done, as in `still connecting to the cluster`.
    pub fn interrupted(why: Interruption, pending: impl Into<String>) -> Self {
        Self::Interrupted { why, pending: pending.into(), hint: None }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Invalid(vec![problem])
    }
}

impl From<Vec<Problem>> for Error {
    fn from(problems: Vec<Problem>) -> Self {
        Self::Invalid(problems)
    }
}

fn join(problems: &[Problem]) -> String {
    problems.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}
