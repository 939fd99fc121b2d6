//! Why something that was asked of a Stack did not come about.

use super::short;
use crate::error::InstanceRef;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StackError {
    #[error("there is no Stack {0} in namespace {namespace}", namespace = .0.namespace)]
    Missing(InstanceRef),

    #[error("the Stack {0} already exists in namespace {namespace}, with another spec", namespace = .0.namespace)]
    Exists(InstanceRef),

    #[error("the cluster does not serve Stacks")]
    NotServed,

    #[error("no controller is live to serve the Stack {0}")]
    NoController(InstanceRef),

    #[error("the Stack {0} is suspended")]
    Suspended(InstanceRef),

    #[error("the Stack {0} has been deleted")]
    Deleted(InstanceRef),

    #[error("no change of {0} waits for approval")]
    NothingPending(InstanceRef),

    #[error("the change of {stack} that waits is {}, and not {named}", short(pending))]
    OtherPending { stack: InstanceRef, pending: String, named: String },

    #[error("what waits for {0} has changed under the same revision, so only its id can name it")]
    Revised(InstanceRef),

    /// Before the approved revision was ready.
    #[error("{} of {stack} was superseded by {}", short(approved), short(later))]
    Superseded { stack: InstanceRef, approved: String, later: String },
}

impl StackError {
    /// What to try.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Missing(_) => "`kadenz stack list -A` lists the Stacks of every namespace".into(),
            Self::Exists(InstanceRef { namespace, name }) => {
                format!("change it with `kubectl edit stacks.kadenz.dev {name} -n {namespace}`")
            }
            Self::NotServed | Self::NoController(_) => {
                "install one with `kadenz init --image NAME`, or run `kadenz controller`".into()
            }
            Self::Suspended(stack) => format!("{} lets it go on", stack.stack_command("resume")),
            Self::NothingPending(stack) => format!("{} looks for one", stack.stack_command("sync")),
            Self::Revised(stack)
            | Self::OtherPending { stack, .. }
            | Self::Superseded { stack, .. } => {
                format!("{} shows what waits now", stack.stack_command("diff"))
            }
            Self::Deleted(_) => return None,
        })
    }
}
