//! Failures that waiting does not cure.

use std::fmt;

/// The reasons that KUDO gives a fatal pass. The others are in [`kadenz_api::reason`].
pub mod reasons {
    pub const RENDERING: &str = "TaskRenderingError";
    pub const ENHANCEMENT: &str = "TaskEnhancementError";
    pub const FAILED_STATE: &str = "FailedTerminalStateError";
    pub const DUMMY: &str = "DummyTaskError";
    pub const TOGGLE: &str = "ToggleTaskError";
    pub const PIPE: &str = "PipeTaskError";
    pub const UNMARSHAL: &str = "ResourceUnmarshalError";
    pub const VALIDATION: &str = "ResourceValidationError";
    /// kadenz's own: a webhook or a policy keeps refusing an object.
    pub const DENIED: &str = "AdmissionDenied";
    pub const UNKNOWN_TASK: &str = "UnknownTaskName";
    pub const TASK_BUILD: &str = "TaskBuildError";
    pub const CIRCULAR: &str = "CircularDependency";
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub reason: String,
    /// Free of secret values by the time that it leaves the engine.
    pub message: String,
    pub hint: Option<String>,
    pub origin: Origin,
}

/// The part of the Instance's package that is at fault.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Unknown,
    Template {
        file: String,
        line: Option<usize>,
    },
    /// A dependency, and perhaps a key of it such as `instanceName` or `parameters.X`.
    Dependency {
        name: String,
        key: Option<String>,
    },
    Task(String),
    Parameter(String),
    Output(String),
}

impl Fault {
    pub(crate) fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), hint: None, origin: Origin::Unknown }
    }

    pub(crate) fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets the origin, unless a closer one is known.
    pub(crate) fn at(mut self, origin: Origin) -> Self {
        if self.origin == Origin::Unknown {
            self.origin = origin;
        }
        self
    }

    /// A template, or a Handlebars string of the package, did not render.
    pub(crate) fn rendering(problem: kadenz_object::Problem) -> Self {
        let line = problem.line;
        let origin = problem.file.map_or(Origin::Unknown, |file| Origin::Template { file, line });
        let reason = reasons::RENDERING.into();
        Self { reason, message: problem.message, hint: problem.hint, origin }
    }
}

/// As a status shows it: `file:line: message; hint: …`.
impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Template { file, line: Some(line) } => write!(out, "{file}:{line}: ")?,
            Origin::Template { file, line: None } => write!(out, "{file}: ")?,
            _ => {}
        }
        out.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(out, "; hint: {hint}"))
    }
}
