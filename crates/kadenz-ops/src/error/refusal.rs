//! Why a change was refused before it was written.

use super::instance_ref::InstanceRef;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("with several --context, pruning waits until all have succeeded")]
    NoWaitInSeveralClusters,

    #[error("each wave of clusters must be healthy before the next starts")]
    NoWaitInWaves,

    // The Instance.
    #[error("{instance} is a part of {root}, which manages it")]
    NotARoot { instance: String, root: InstanceRef },

    /// The Stack has the name of its root.
    #[error("{instance} is kept as its source has it, by the Stack {stack}")]
    OfStack { instance: String, stack: InstanceRef },

    #[error("{0} is being uninstalled")]
    BeingUninstalled(InstanceRef),

    #[error("{instance} is in use by {}", users.join(", "))]
    InUse { instance: String, users: Vec<String> },

    #[error(
        "Instance {instance} already exists in namespace {}, and this would change it",
        instance.namespace
    )]
    AlreadyInstalled { instance: InstanceRef, changes_version: bool },

    // Its package.
    #[error("the OperatorVersion {version} of {instance} is missing")]
    VersionMissing { instance: InstanceRef, version: String },

    #[error("{instance} is an Instance of {installed}, not of {wanted}")]
    OtherPackage { instance: String, installed: String, wanted: String },

    #[error("{instance} runs {installed}, and {wanted} is lower")]
    LowerVersion { instance: String, installed: String, wanted: String },

    #[error("{instance} already runs {installed}")]
    SameVersion { instance: String, installed: String },

    #[error("{instance} is shared, and {user} needs {range}, not {wanted}")]
    OutsideUsersRange { instance: String, user: String, range: String, wanted: String },

    #[error("{package} needs Kubernetes {needed} or later, and the cluster runs {found}")]
    ServerTooOld { package: String, needed: String, found: String },

    #[error("{instance} was applied with --env {environment}, and would lose its values and parts")]
    EnvironmentLeftOut { instance: String, environment: String },

    // Its revisions.
    #[error("{instance} has no revision {revision}")]
    NoSuchRevision { instance: InstanceRef, revision: u32 },

    #[error("{0} has no earlier revision that succeeded")]
    NoGoodRevision(InstanceRef),

    #[error("the Secret of revision {0} is gone")]
    RevisionLost(u32),

    // Its plans.
    #[error("{package} has no plan {plan}")]
    NoSuchPlan { package: String, plan: String, known: Vec<String> },

    #[error("{0} is suspended")]
    Suspended(InstanceRef),

    #[error("plan {plan} of {instance} has yet to start")]
    OtherPlanWaiting { instance: InstanceRef, plan: String },

    // Its namespace.
    #[error("namespace {0} already exists")]
    NamespaceExists(String),

    #[error("namespace {0} is being deleted")]
    NamespaceTerminating(String),

    #[error("there is no namespace {0}")]
    NoSuchNamespace(String),
}

impl Refusal {
    /// Whether the request is at fault, as opposed to the cluster's state.
    pub(super) fn is_down_to_the_request(&self) -> bool {
        matches!(
            self,
            Self::NoWaitInSeveralClusters
                | Self::NoWaitInWaves
                | Self::NotARoot { .. }
                | Self::OtherPackage { .. }
                | Self::LowerVersion { .. }
                | Self::SameVersion { .. }
                | Self::EnvironmentLeftOut { .. }
                | Self::NoSuchRevision { .. }
                | Self::NoSuchPlan { .. }
        )
    }

    /// What to try.
    pub fn hint(&self) -> Option<String> {
        Some(match self {
            Self::NoWaitInSeveralClusters | Self::NoWaitInWaves => {
                "leave out --no-wait, or run this once for each cluster".into()
            }

            Self::NotARoot { root, .. } => {
                format!("run this on the root: --instance {root} -n {}", root.namespace)
            }
            Self::OfStack { stack, .. } => format!(
                "change the source, or first run {}; to remove the tree, run {}",
                stack.stack_command("suspend"),
                stack.stack_command("delete --deletion-policy uninstall"),
            ),
            Self::BeingUninstalled(instance) => {
                format!("{} finishes that", instance.command("resume"))
            }
            Self::InUse { .. } => "uninstall its users first".into(),
            Self::AlreadyInstalled { instance, changes_version } => {
                let verb = if *changes_version { "upgrade PACKAGE" } else { "update" };
                format!("use {}, or choose another name", instance.command(verb))
            }

            Self::VersionMissing { instance, .. } => {
                format!("publish it again with {}", instance.command("apply PACKAGE"))
            }
            Self::OtherPackage { .. } => {
                "choose another --instance, or uninstall this one first".into()
            }
            Self::LowerVersion { .. } => {
                "`kadenz rollback` returns to a revision, and `kadenz apply` takes any version"
                    .into()
            }
            Self::SameVersion { .. } => "an upgrade needs a higher version".into(),
            Self::EnvironmentLeftOut { environment, .. } => {
                format!(
                    "apply it with --env {environment}, or pass --reset-values to leave that environment"
                )
            }
            Self::OutsideUsersRange { user, .. } => format!("upgrade {user} first"),
            Self::ServerTooOld { .. } => {
                "upgrade the cluster, or choose an older --operator-version".into()
            }

            Self::NoSuchRevision { instance, .. } | Self::NoGoodRevision(instance) => {
                format!("{} lists its revisions", instance.command("history"))
            }
            Self::RevisionLost(_) => return None,

            Self::NoSuchPlan { known, .. } => format!("its plans are {}", known.join(", ")),
            Self::Suspended(instance) => format!("run {} first", instance.command("unsuspend")),
            Self::OtherPlanWaiting { instance, .. } => {
                format!("{} runs it", instance.command("resume"))
            }

            Self::NamespaceExists(_) => "leave out --create-namespace".into(),
            Self::NamespaceTerminating(_) => "try again once it is gone".into(),
            Self::NoSuchNamespace(_) => {
                "pass --create-namespace, or --wait-for-namespace if someone else creates it".into()
            }
        })
    }
}
