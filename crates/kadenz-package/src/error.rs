//! What goes wrong while packages are found, read or resolved.

use std::fmt;
use std::path::Path;

use kadenz_object::Problem;

/// One or more faults, reported together.
#[derive(Clone, Debug)]
pub struct Error {
    pub problems: Vec<Problem>,
    /// The input is at fault (exit 2), as opposed to a fetch or a write that failed (exit 1).
    pub usage: bool,
}

impl Error {
    /// A fault in what the user gave.
    pub fn input(problem: Problem) -> Self {
        Self { problems: vec![problem], usage: true }
    }

    /// A failure that the input did not cause.
    pub fn failed(problem: Problem) -> Self {
        Self { problems: vec![problem], usage: false }
    }

    /// A file that the user named cannot be read.
    pub fn unreadable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::input(Problem::new(format!("cannot read it: {cause}")).in_file(shown(path)))
    }

    /// A file cannot be written.
    pub fn unwritable(path: &Path, cause: impl fmt::Display) -> Self {
        Self::failed(Problem::new(format!("cannot write it: {cause}")).in_file(shown(path)))
    }

    /// Whether the input is at fault (exit 2), as opposed to a fetch or a write that failed (exit 1).
    pub fn is_usage(&self) -> bool {
        self.usage
    }

    /// What to show.
    pub fn problems(&self) -> Vec<Problem> {
        self.problems.clone()
    }

    /// Lays the faults that have no place at `file`.
    #[must_use]
    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.problems.iter_mut().for_each(|problem| _ = problem.file.get_or_insert(file.into()));
        self
    }

    /// Succeeds if there are no `problems`; otherwise they are faults in the input.
    pub fn unless_empty(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self { problems, usage: true }) }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::input(problem)
    }
}

impl From<kadenz_fetch::Error> for Error {
    fn from(kadenz_fetch::Error { place, cause }: kadenz_fetch::Error) -> Self {
        let problem = Problem::new(cause.to_string()).in_file(place);
        let problem = Problem { hint: cause.hint().map(Into::into), ..problem };
        Self { problems: vec![problem], usage: cause.is_usage() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.problems.iter().map(Problem::to_string).collect();
        out.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Error {}

/// A path as messages show it.
pub(crate) fn shown(path: &Path) -> String {
    path.display().to_string()
}
