//! A loaded package, whatever it came from, and where its parts were written.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::{OperatorSpec, OperatorVersionSpec};
use kadenz_object::Problem;

/// File contents by their `/`-separated relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// One version of a package.
#[derive(Clone, Debug, Default)]
pub struct Package {
    pub operator: OperatorSpec,
    pub spec: OperatorVersionSpec,
    /// A chart's archive or parsed manifests. Templates are in `spec`.
    pub files: Arc<Files>,
    /// The path or URL that it came from, for messages.
    pub origin: String,
    pub warnings: Vec<Problem>,
    /// The name of its OperatorVersion, if it was found in the cluster and needs no publishing.
    pub published: Option<String>,
    /// The name of its OperatorVersion within a graph.
    pub(crate) graph_name: Option<String>,
    /// The encrypted files whose content is among `files`.
    pub(crate) encrypted: Vec<String>,
    pub(crate) places: BTreeMap<Part, Place>,
}

/// A named part of a package.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// A top-level key of `operator.yaml`.
    Key(String),
    Dependency(String),
    /// A key of a dependency, such as `("kafka", "instanceName")` or `("kafka", "parameters.X")`.
    DependencyKey(String, String),
    Task(String),
    Plan(String),
    /// A step, by plan, phase and step.
    Step(String, String, String),
    Parameter(String),
    Group(String),
    Output(String),
    /// An object of a folder or a chart's `crds/`, by kind, namespace and name.
    Object(String, String, String),
}

/// Where something was written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
}

impl Place {
    /// A fault at this place.
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        let mut problem = Problem::new(message.into()).in_file(self.file.clone());
        problem.line = self.line;
        problem
    }
}

impl Package {
    /// The operator's name.
    pub fn name(&self) -> &str {
        &self.spec.operator.name
    }

    /// The name of its OperatorVersion: KUDO's, with a suffix if its graph needs one.
    pub fn version_name(&self) -> String {
        let chosen = self.published.as_ref().or(self.graph_name.as_ref());
        chosen.cloned().unwrap_or_else(|| self.spec.conventional_name())
    }

    /// The name and version, as messages show them.
    pub fn title(&self) -> String {
        format!("{} {}", self.name(), self.spec.version)
    }

    /// Where `part` was written; failing that, where the package came from.
    pub fn place(&self, part: &Part) -> Place {
        match (self.places.get(part), part) {
            (Some(place), _) => place.clone(),
            (None, Part::DependencyKey(name, _)) => self.place(&Part::Dependency(name.clone())),
            (None, Part::Task(name)) if let Some(step) = self.step_naming(name) => {
                self.place(&step)
            }
            (None, _) => Place { file: self.origin.clone(), line: None },
        }
    }

    /// Where a task that is not defined is first used.
    fn step_naming(&self, task: &String) -> Option<Part> {
        self.spec.plans.iter().find_map(|(name, plan)| {
            let (phase, step) = plan.steps().find(|(_, step)| step.tasks.contains(task))?;
            Some(Part::Step(name.clone(), phase.name.clone(), step.name.clone()))
        })
    }

    /// The path of a template, for messages.
    pub fn template_file(&self, template: &str) -> String {
        format!("{}/templates/{template}", self.origin.trim_end_matches('/'))
    }
}
