//! The OperatorVersion resource: one immutable version of a package.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::wire::api_struct;
use crate::{Dependency, HealthRule, ObjectReference, Output, Parameter, Plan, Task, task_kind};

api_struct! {
    /// One version of a package: its templates, parameters, tasks, plans and dependencies.
    #[derive(kube::CustomResource)]
    #[kube(
        group = "kudo.dev", version = "v1beta1", kind = "OperatorVersion", namespaced,
        status = "crate::EmptyStatus", derive = "PartialEq", derive = "Default",
        attr = "non_exhaustive", doc = "One version of a package"
    )]
    pub struct OperatorVersionSpec {
        pub operator: ObjectReference,
        pub version: String,
        pub app_version: String,
        /// Template text by file name.
        pub templates: BTreeMap<String, String>,
        pub tasks: Vec<Task>,
        pub parameters: Vec<Parameter>,
        #[serde(deserialize_with = "nullable_plans")]
        #[schemars(with = "Option<BTreeMap<String, Option<Plan>>>")]
        pub plans: BTreeMap<String, Plan>,
        /// Kept for KUDO; never read.
        pub connection_string: String,
        /// Kept for KUDO; never read.
        pub upgradable_from: Vec<ObjectReference>,
        /// The revision of the stored format. Absent on hand-written and KUDO's resources.
        pub format_revision: u32,
        /// SHA-256 of the content and the resolved dependencies. Once set, the spec cannot change.
        pub digest: String,
        /// Which conventions apply to the rendered objects.
        pub dialect: Dialect,
        /// Children that settle before this package's own deploy, update or upgrade plan.
        pub dependencies: Vec<Dependency>,
        /// Values published to dependants.
        pub outputs: Vec<Output>,
        /// Rules that override the built-in judgement of health.
        pub health: Vec<HealthRule>,
        /// The Secret, in this namespace, that holds a chart, manifests, or templates too large for `templates`.
        pub content: String,
    }
}

/// Which conventions apply to the objects of a package.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    /// A KUDO package: KUDO's labels, annotations and dependency hash.
    #[default]
    Kudo,
    /// A `kadenz.dev/v1` package: KUDO's labels, and pods restart only for a change that they see.
    Kadenz,
    /// A chart or plain manifests: objects keep their namespaces and pod templates.
    Plain,
}

fn nullable_plans<'de, D: Deserializer<'de>>(from: D) -> Result<BTreeMap<String, Plan>, D::Error> {
    let plans: BTreeMap<String, Option<Plan>> = crate::wire::or_default(from)?;
    Ok(plans.into_iter().map(|(name, plan)| (name, plan.unwrap_or_default())).collect())
}

impl OperatorVersionSpec {
    /// The name that KUDO gives this version.
    pub fn conventional_name(&self) -> String {
        crate::names::operator_version(&self.operator.name, &self.app_version, &self.version)
    }

    /// Whether Helm renders it.
    pub fn is_chart(&self) -> bool {
        self.tasks.iter().any(|task| task.kind == task_kind::HELM)
    }

    pub fn task(&self, name: &str) -> Option<&Task> {
        self.tasks.iter().find(|task| task.name == name)
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    /// The names of the OperatorVersions that this one's children use, in its own namespace.
    pub fn child_versions(&self) -> impl Iterator<Item = String> {
        let tasks = self.tasks.iter().filter(|task| task.kind == task_kind::KUDO_OPERATOR);
        let declared =
            self.dependencies.iter().filter(|it| !it.disabled).map(Dependency::version_name);
        declared.chain(tasks.map(|task| task.spec.version_name()))
    }
}
