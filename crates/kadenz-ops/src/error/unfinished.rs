//! Why a change that was begun is not live.

use super::instance_ref::InstanceRef;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfinished {
    /// The tree has come to rest without being ready. `cause` leads from the root to the fault.
    #[error("{cause}")]
    Stalled { root: InstanceRef, cause: String, missed_deadline: bool, is_uninstall: bool },

    /// The change failed for this `cause`, and `policy.rollbackOnFailure` answered it.
    #[error("{cause}")]
    RolledBack {
        root: InstanceRef,
        cause: String,
        missed_deadline: bool,
        to: u32,
        rollback_failure: Option<String>,
    },

    #[error("plan {plan} of {instance} did not complete")]
    PlanIncomplete { instance: InstanceRef, plan: String },

    #[error("{0} is suspended, so its spec is stored and waits")]
    Suspended(InstanceRef),

    /// A later change has taken its place. `ours` and `theirs` describe the two.
    #[error("{ours} {instance} was superseded by {theirs}")]
    Superseded { instance: InstanceRef, ours: String, theirs: String },

    #[error("{0} was deleted by someone else")]
    Deleted(String),

    /// Each attempt to write it met a conflict.
    #[error("{0} keeps being changed by someone else")]
    Contended(String),

    #[error("cannot take {instance} over from KUDO: {cause}")]
    NotTakenOver { instance: String, cause: String },
}

impl Unfinished {
    /// What to try.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::Stalled { root, is_uninstall: true, .. } => format!(
                "{} tries again; uninstall with --skip-cleanup or --orphan to go on without",
                root.command("resume")
            ),
            Self::Stalled { root, .. } => format!(
                "{} says more, and {} tries again",
                root.command("why"),
                root.command("resume")
            ),
            Self::RolledBack { root, to, rollback_failure: None, .. } => {
                format!(
                    "{root} was rolled back to revision {to}; {} lists both",
                    root.command("history")
                )
            }
            Self::RolledBack { root, to, rollback_failure: Some(failure), .. } => {
                format!(
                    "the rollback to revision {to} did not succeed either: {failure}; {} says more",
                    root.command("why")
                )
            }
            Self::PlanIncomplete { instance, .. } => {
                format!("{} shows its steps", instance.command("plan status"))
            }
            Self::Suspended(instance) => format!("{} lets it go on", instance.command("unsuspend")),
            Self::Superseded { instance, .. } => format!(
                "{} shows where it stands; run this command again if it should win",
                instance.command("status")
            ),
            Self::Contended(_) => "try again when they are done".into(),
            Self::Deleted(_) | Self::NotTakenOver { .. } => return None,
        })
    }
}
