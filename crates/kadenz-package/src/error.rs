//! What goes wrong while packages are found, read or resolved.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kadenz_object::Problem;

/// Why a package cannot be had. Decide by variant or by [`Self::is_usage`], and show
/// [`Self::problems`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", lines(&self.problems()))]
pub enum Error {
    /// Faults in what the user gave, reported together.
    Invalid(Vec<Problem>),
    /// Faults that the input did not cause, such as a program that is missing.
    Failed(Vec<Problem>),
    /// A file that the user named cannot be read.
    Unreadable {
        path: PathBuf,
        source: Arc<io::Error>,
    },
    Unwritable {
        path: PathBuf,
        source: Arc<io::Error>,
    },
    Fetch(#[source] Arc<kadenz_fetch::Error>),
    /// Another error, told with what its caller knows, such as who needed the file.
    Explained {
        problems: Vec<Problem>,
        source: Box<Error>,
    },
}

impl Error {
    /// Whether the input is at fault (exit 2), as opposed to a fetch or a write that failed (exit 1).
    pub fn is_usage(&self) -> bool {
        match self {
            Self::Invalid(_) | Self::Unreadable { .. } => true,
            Self::Failed(_) | Self::Unwritable { .. } => false,
            Self::Fetch(error) => error.cause.is_usage(),
            Self::Explained { source, .. } => source.is_usage(),
        }
    }

    /// Why a download failed, if that is what happened.
    pub fn fetch_cause(&self) -> Option<&kadenz_fetch::Cause> {
        match self {
            Self::Fetch(error) => Some(&error.cause),
            Self::Explained { source, .. } => source.fetch_cause(),
            _ => None,
        }
    }

    /// Each fault, with its place and its hint.
    pub fn problems(&self) -> Vec<Problem> {
        let only = match self {
            Self::Invalid(problems) | Self::Failed(problems) | Self::Explained { problems, .. } => {
                return problems.clone();
            }
            Self::Unreadable { path, source } => {
                Problem::new(format!("cannot read it: {source}")).in_file(shown(path))
            }
            Self::Unwritable { path, source } => {
                Problem::new(format!("cannot write it: {source}")).in_file(shown(path))
            }
            Self::Fetch(error) => Problem {
                hint: error.cause.hint().map(Into::into),
                ..Problem::new(error.cause.to_string()).in_file(&error.place)
            },
        };
        vec![only]
    }

    pub(crate) fn failed(problem: Problem) -> Self {
        Self::Failed(vec![problem])
    }

    pub(crate) fn unreadable(path: &Path, cause: io::Error) -> Self {
        Self::Unreadable { path: path.into(), source: cause.into() }
    }

    pub(crate) fn unwritable(path: &Path, cause: io::Error) -> Self {
        Self::Unwritable { path: path.into(), source: cause.into() }
    }

    /// Succeeds if there are no `problems`; otherwise they are faults in the input.
    pub(crate) fn unless_empty(problems: Vec<Problem>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self::Invalid(problems)) }
    }

    /// The same error, shown as `edit` leaves its problems.
    #[must_use]
    pub(crate) fn explained(mut self, edit: impl FnOnce(&mut Vec<Problem>)) -> Self {
        if let Self::Invalid(problems) | Self::Failed(problems) | Self::Explained { problems, .. } =
            &mut self
        {
            edit(problems);
            return self;
        }
        Self::Explained { problems: self.problems(), source: Box::new(self) }.explained(edit)
    }

    /// As [`Self::explained`], one problem at a time.
    #[must_use]
    pub(crate) fn each_explained(self, edit: impl FnMut(&mut Problem)) -> Self {
        self.explained(|problems| problems.iter_mut().for_each(edit))
    }

    /// Places the faults that have no place in `file`.
    #[must_use]
    pub(crate) fn in_file(self, file: &str) -> Self {
        self.each_explained(|problem| _ = problem.file.get_or_insert(file.into()))
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Invalid(vec![problem])
    }
}

impl From<kadenz_fetch::Error> for Error {
    fn from(error: kadenz_fetch::Error) -> Self {
        Self::Fetch(error.into())
    }
}

fn lines(problems: &[Problem]) -> String {
    problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n")
}

/// A path as messages show it.
pub(crate) fn shown(path: &Path) -> String {
    path.display().to_string()
}

/// Names joined for a message; a long list is cut short.
pub(crate) fn listed<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 12;
    let mut names = names.into_iter();
    let first: Vec<_> = names.by_ref().take(SHOWN).map(|name| name.as_ref().to_owned()).collect();
    match (first.is_empty(), names.count()) {
        (true, _) => "none".into(),
        (false, 0) => first.join(", "),
        (false, more) => format!("{} and {more} more", first.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn an_explained_error_keeps_its_cause_and_whose_fault_it_is() {
        let error = Error::unwritable(Path::new("a"), io::ErrorKind::PermissionDenied.into());
        let error = error.explained(|problems| problems.push(Problem::new("b needs it")));

        assert_eq!(error.to_string(), "a: cannot write it: permission denied\nb needs it");
        assert!(!error.is_usage());
        assert_eq!(
            error.source().and_then(|it| it.source()).unwrap().to_string(),
            "permission denied"
        );
    }
}
