//! What a template sees, and what it gives.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

use kadenz_api::{OperatorVersionSpec, Parameter, ParameterType};
use serde::Serialize;
use serde_json::{Value, json};

/// The names of the variables of a [`Context`].
pub(crate) const VARIABLES: [&str; 11] = [
    "Params",
    "Deps",
    "Pipes",
    "Name",
    "Namespace",
    "OperatorName",
    "OperatorVersion",
    "AppVersion",
    "PlanName",
    "PhaseName",
    "StepName",
];

/// The variables of a template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Context {
    pub name: String,
    pub namespace: String,
    pub operator_name: String,
    pub operator_version: String,
    pub app_version: String,
    /// Absent in parameter files and namespace manifests.
    pub site: Option<Site>,
    pub params: BTreeMap<String, Param>,
    /// The outputs of each dependency. One that is switched off is absent.
    pub deps: BTreeMap<String, BTreeMap<String, String>>,
}

/// Where in a plan a template is rendered.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Site {
    pub plan: String,
    pub phase: String,
    pub step: String,
    /// The object name for each pipe key of the plan.
    pub pipes: BTreeMap<String, String>,
}

/// A parameter's value as it was written, and its declared type.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Param {
    pub text: String,
    pub kind: ParameterType,
}

impl Param {
    pub fn new(text: impl Into<String>, kind: ParameterType) -> Self {
        Self { text: text.into(), kind }
    }
}

impl Hash for Param {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.text, self.kind.as_str()).hash(state);
    }
}

/// A rendered template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub text: String,
    /// False once a random, clock or key-making function ran.
    pub repeatable: bool,
    pub draws: Vec<crate::Draw>,
}

impl Context {
    /// The variables of the Instance `name` of a package, outside any plan and without outputs.
    ///
    /// Each declared parameter has the value that is `given`, or else its default, or else is empty.
    pub fn new<'a>(
        name: &str,
        namespace: &str,
        spec: &'a OperatorVersionSpec,
        given: impl Fn(&'a Parameter) -> Option<&'a str>,
    ) -> Self {
        let param = |parameter: &'a Parameter| {
            let text = given(parameter).or(parameter.default.as_deref()).unwrap_or_default();
            (parameter.name.clone(), Param::new(text, parameter.kind()))
        };
        Self {
            name: name.into(),
            namespace: namespace.into(),
            operator_name: spec.operator.name.clone(),
            operator_version: spec.version.clone(),
            app_version: spec.app_version.clone(),
            params: spec.parameters.iter().map(param).collect(),
            ..Self::default()
        }
    }

    /// The variables, besides parameters and outputs, that can change in the life of an Instance.
    /// The names of stored renders depend on these values.
    pub fn varying(&self) -> [(&'static str, Value); 6] {
        let site = self.site.as_ref();
        [
            ("OperatorVersion", json!(self.operator_version)),
            ("AppVersion", json!(self.app_version)),
            ("PlanName", json!(site.map(|site| &site.plan))),
            ("PhaseName", json!(site.map(|site| &site.phase))),
            ("StepName", json!(site.map(|site| &site.step))),
            ("Pipes", json!(site.map(|site| &site.pipes))),
        ]
    }

    /// The variables that are plain text, by the names that templates use.
    pub(crate) fn texts(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let site = self.site.iter().flat_map(|site| {
            [("PlanName", &site.plan), ("PhaseName", &site.phase), ("StepName", &site.step)]
        });
        [
            ("Name", &self.name),
            ("Namespace", &self.namespace),
            ("OperatorName", &self.operator_name),
            ("OperatorVersion", &self.operator_version),
            ("AppVersion", &self.app_version),
        ]
        .into_iter()
        .chain(site)
    }
}
