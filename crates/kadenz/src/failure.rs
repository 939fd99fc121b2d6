//! How a verb fails, and how errors and warnings are shown.
//!
//! A problem with a place in a file is shown with that line, unless the file may hold secrets.

use std::fmt::{self, Display};
use std::path::Path;

use clap::error::{ContextKind, ContextValue};
use console::style;
use kadenz_cluster::connect::ConnectError;
use kadenz_cluster::crds::CrdError;
use kadenz_fetch::address;
use kadenz_object::Problem;
use kadenz_ops::ErrorKind;

use crate::excerpt::{excerpt, source_of};
use crate::output::{self, clean};

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// The exit code of a verb that did not simply succeed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    /// Bad usage or input.
    Usage = 2,
    TimedOut = 3,
    /// `diff` found something that would change.
    Differs = 4,
}

/// Why a verb ends with a code other than 0.
#[derive(Debug)]
pub struct Failure {
    pub exit: Exit,
    pub problems: Vec<Problem>,
}

impl Failure {
    pub fn new(exit: Exit, problems: Vec<Problem>) -> Self {
        Self { exit, problems }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(Exit::Failed, vec![Problem::new(message.to_string())])
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, vec![Problem::new(message.to_string())])
    }

    pub fn timed_out(message: impl Display) -> Self {
        Self::new(Exit::TimedOut, vec![Problem::new(message.to_string())])
    }

    /// An exit code alone, for a verb whose output has said everything.
    pub fn silent(exit: Exit) -> Self {
        Self::new(exit, Vec::new())
    }

    /// A file that could not be used: `Failure::io("write", path, error)`.
    pub fn io(verb: &str, path: &Path, error: impl Display) -> Self {
        Self::failed(format!("cannot {verb} {}: {error}", path.display()))
    }

    /// Says what to try. It follows the last problem.
    #[must_use]
    pub fn hint(mut self, hint: impl Display) -> Self {
        if let Some(last) = self.problems.last_mut() {
            last.hint = Some(hint.to_string());
        }
        self
    }

    /// Writes every problem to standard error.
    pub fn print(&self) {
        for problem in &self.problems {
            let label = style("error:").for_stderr().red().bold();
            output::note(describe(label, problem, source_of(problem).as_deref()));
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problems: Vec<_> = self.problems.iter().map(ToString::to_string).collect();
        f.write_str(&problems.join("; "))
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self::new(Exit::Usage, vec![problem])
    }
}

impl From<Vec<Problem>> for Failure {
    fn from(problems: Vec<Problem>) -> Self {
        Self::new(Exit::Usage, problems)
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::Invalid => Self::Usage,
            ErrorKind::Failed | ErrorKind::Cancelled => Self::Failed,
            ErrorKind::TimedOut => Self::TimedOut,
        }
    }
}

impl From<kadenz_ops::Error> for Failure {
    fn from(error: kadenz_ops::Error) -> Self {
        Self::new(error.kind().into(), error.problems())
    }
}

/// An error that a verb meets by itself is shown as it is when an operation meets it.
macro_rules! shown_as_by_an_operation {
    ($($error:ty),*) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                kadenz_ops::Error::from(error).into()
            }
        }
    )*};
}

shown_as_by_an_operation!(
    ConnectError,
    CrdError,
    kadenz_cluster::Error,
    kadenz_package::Error,
    kube::Error
);

/// Writes `warning: …` to standard error.
pub fn warn(message: impl Display) {
    warn_about(&Problem::new(message.to_string()));
}

/// Writes a problem as a warning, with its source line and hint.
pub fn warn_about(problem: &Problem) {
    let label = style("warning:").for_stderr().yellow().bold();
    output::note(describe(label, problem, source_of(problem).as_deref()));
}

/// Says that one of KUDO's flags was accepted, and why it does nothing.
pub fn obsolete(flag: &str, because: &str) {
    warn(format!("{flag} has no effect: {because}"));
}

/// clap quotes the argument that it refuses, which may be an address with a login.
pub fn without_logins(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        let Some(ContextValue::String(typed)) = error.get(kind) else { continue };
        let shown = address::masked(typed);
        if shown != *typed {
            error.insert(kind, ContextValue::String(shown));
            error.remove(ContextKind::Suggested);
        }
    }
    error
}

fn describe(label: impl Display, problem: &Problem, source: Option<&str>) -> String {
    let mut lines = vec![format!("{label} {}", clean(&address::masked(&problem.to_string())))];
    lines.extend(source.and_then(|text| excerpt(text, problem.line?, problem.column)));
    if let Some(hint) = &problem.hint {
        lines.push(format!("{} {}", style("hint:").for_stderr().cyan().bold(), clean(hint)));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_problem_shows_its_line_with_a_marker_and_then_its_hint() {
        let problem =
            Problem::new("unknown key").in_file("operator.yaml").at(2, 3).hint("try needs");
        let text = describe("error:", &problem, Some("a:\n  neds: [b]\n"));
        assert_eq!(
            console::strip_ansi_codes(&text),
            "error: operator.yaml:2:3: unknown key\n 2 |   neds: [b]\n   |   ^\nhint: try needs"
        );
    }

    #[test]
    fn a_refused_argument_is_shown_without_its_login() {
        let refused = clap::Command::new("a").try_get_matches_from(["a", "https://me:hunter2@b"]);
        let shown = without_logins(refused.unwrap_err()).to_string();
        assert!(shown.contains("https://***@b") && !shown.contains("hunter2"), "{shown}");
    }

    #[test]
    fn a_message_never_shows_the_login_of_an_address() {
        let problem = Problem::new("htps://me:hunter2@a.example does not exist");
        assert_eq!(
            describe("error:", &problem, None),
            "error: htps://***@a.example does not exist"
        );
    }
}
