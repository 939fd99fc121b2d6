//! Tasks: the work that steps name.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Patch;
use crate::wire::api_struct;

/// The values of [`Task::kind`].
pub mod task_kind {
    pub const APPLY: &str = "Apply";
    pub const DELETE: &str = "Delete";
    pub const TOGGLE: &str = "Toggle";
    pub const DUMMY: &str = "Dummy";
    pub const PIPE: &str = "Pipe";
    pub const KUDO_OPERATOR: &str = "KudoOperator";
    /// Applies plain objects from the version's content. Made by the loader, not written by hand.
    pub const MANIFESTS: &str = "Manifests";
    /// Applies one section of the chart in the version's content. Made by the loader.
    pub const HELM: &str = "Helm";
}

api_struct! {
    /// A unit of work.
    pub struct Task {
        pub name: String,
        /// `Apply`, `Delete`, `Toggle`, `Dummy`, `Pipe`, `KudoOperator`, `Manifests` or `Helm`.
        pub kind: String,
        pub spec: TaskSpec,
    }
}

api_struct! {
    /// The settings of a task. Each kind reads its own.
    pub struct TaskSpec {
        /// Apply, Delete, Toggle: template names. Manifests, Helm: files of the content.
        #[serde(deserialize_with = "crate::wire::or_default")]
        #[schemars(with = "Option<Vec<String>>")]
        pub resources: Vec<String>,
        /// Toggle: the boolean parameter that chooses between apply and delete.
        pub parameter: String,
        /// Dummy: fail.
        pub want_err: bool,
        /// Dummy: fail for good.
        pub fatal: bool,
        /// Dummy: finish.
        pub done: bool,
        /// Pipe: the template of the pod that makes the files.
        pub pod: String,
        /// Pipe: the files to keep.
        #[serde(deserialize_with = "crate::wire::or_default")]
        #[schemars(with = "Option<Vec<PipeEntry>>")]
        pub pipe: Vec<PipeEntry>,
        /// KudoOperator: the child's operator.
        pub package: String,
        /// KudoOperator: the child's name; `<parent>-<package>` if absent.
        pub instance_name: String,
        pub app_version: String,
        pub operator_version: String,
        /// KudoOperator: the template that gives the child's parameters.
        pub parameter_file: String,
        /// KudoOperator: the name of the child's OperatorVersion; KUDO's conventional name if absent.
        pub resolved: String,
        /// Helm: the part of the chart to apply.
        pub section: Option<HelmSection>,
        /// Changes to the task's objects, or to its child's.
        pub patches: Vec<Patch>,
    }
}

impl TaskSpec {
    /// The OperatorVersion of a KudoOperator task's child.
    pub fn version_name(&self) -> String {
        if self.resolved.is_empty() {
            crate::names::operator_version(&self.package, &self.app_version, &self.operator_version)
        } else {
            self.resolved.clone()
        }
    }
}

api_struct! {
    /// A file that a Pipe task keeps.
    pub struct PipeEntry {
        pub file: String,
        pub env_file: String,
        /// `Secret` or `ConfigMap`.
        pub kind: String,
        pub key: String,
    }
}

/// A part of a rendered chart.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum HelmSection {
    Crds,
    PreInstall,
    PreUpgrade,
    Main,
    PostInstall,
    PostUpgrade,
    PreDelete,
    PostDelete,
    Test,
}
