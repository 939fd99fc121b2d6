//! Why a Stack cannot go on, in the words of its status.

use std::time::Duration;

use kadenz_api::reason;
use kadenz_fetch::{Cause, GitError, address};
use kadenz_object::Problem;
use kadenz_ops::error::Refusal;
use kadenz_ops::stack::HINT;
use kadenz_ops::{Error, ErrorKind};
use tokio::time::Instant;

const PROBLEMS_SHOWN: usize = 5;
const PROBLEM_CHARS: usize = 1000;
/// Words of a command's hints, and what a Stack's user can do instead.
const IN_PLACE_OF_COMMANDS: [(&str, &str); 6] = [
    ("--force", "suspend the Stack, run `kadenz apply --force` once, and resume it"),
    ("--take-over", "suspend the Stack, run `kadenz apply --take-over` once, and resume it"),
    ("shorter --instance", "give the Stack a shorter name, without dots"),
    (
        "`kadenz uninstall`",
        "to remove everything, run `kadenz stack delete --deletion-policy uninstall`",
    ),
    (
        "install the folder",
        "a Stack's source gets nothing from outside; use an environment, or a dependency",
    ),
    ("-p ", "set it in an environment, and name that in spec.environment"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(reason: &'static str, problems: &[Problem]) -> Self {
        let line = |problem: &Problem| {
            format!("{:.PROBLEM_CHARS$}", address::masked(&problem.to_string()))
        };
        let mut lines: Vec<_> = problems.iter().take(PROBLEMS_SHOWN).map(line).collect();
        let more = problems.len().saturating_sub(PROBLEMS_SHOWN);
        lines.extend((more > 0).then(|| format!("and {more} more")));

        let hint = problems.iter().find_map(|problem| problem.hint.as_ref());
        let hint = hint.map(|hint| format!("{HINT}{hint:.PROBLEM_CHARS$}")).unwrap_or_default();
        Self { reason, message: lines.join("\n") + &hint }
    }

    /// Of what the source holds.
    pub fn of_content(mut problems: Vec<Problem>) -> Self {
        for hint in problems.iter_mut().filter_map(|problem| problem.hint.as_mut()) {
            let found = IN_PLACE_OF_COMMANDS.iter().find(|(words, _)| hint.contains(words));
            found.into_iter().for_each(|(_, instead)| *hint = (*instead).into());
        }
        Self::new(reason::INVALID_SOURCE, &problems)
    }

    /// Of a download or a loader.
    pub fn of_package(error: &kadenz_package::Error) -> Self {
        let mut problems = error.problems();
        match error.fetch_cause().map(hint_for_stack) {
            None if error.is_usage() => return Self::of_content(problems),
            Some(Some(hint)) => problems.iter_mut().for_each(|it| it.hint = Some(hint.into())),
            _ => {}
        }
        Self::new(reason::FETCH_FAILED, &problems)
    }

    /// Of a preview or a write.
    pub fn of_change(error: &Error) -> Self {
        let hint = match error {
            Error::Refused(Refusal::EnvironmentLeftOut { environment, .. }) => {
                format!("set spec.environment to {environment}")
            }
            Error::Refused(Refusal::NotARoot { .. } | Refusal::OtherPackage { .. }) => {
                "give the Stack another name, or remove that Instance first".into()
            }
            _ if error.kind() == ErrorKind::Invalid => return Self::of_content(error.problems()),
            _ => return Self::new(reason::APPLY_FAILED, &error.problems()),
        };
        Self::new(reason::INVALID_SPEC, &[Problem::new(error.to_string()).hint(hint)])
    }

    /// Whether it may end with no help.
    pub fn may_pass(&self) -> bool {
        [reason::FETCH_FAILED, reason::APPLY_FAILED].contains(&self.reason)
    }
}

/// The usual hints speak of a user's flags and files.
fn hint_for_stack(cause: &Cause) -> Option<&'static str> {
    Some(match cause {
        _ if cause.is_about_the_login() => {
            "check the Secret that the source's secretRef names, or for a dependency, spec.repositories"
        }
        Cause::Untrusted(_) => "put its authority in the Secret, under the key ca.crt",
        Cause::NoClientCertificate => "put one in the Secret, under the keys tls.crt and tls.key",
        Cause::BadTlsFile { .. } => "give it in PEM format",
        Cause::Git(GitError::UnknownHostKey) => {
            "the Secret's key known_hosts must hold what `ssh-keyscan HOST` prints"
        }
        _ => return None,
    })
}

/// A failure, and when to try again.
#[derive(Debug)]
pub struct Setback {
    pub failure: Failure,
    pub retry_at: Instant,
    pause: Duration,
}

impl Setback {
    /// The pause doubles with each failure in a row, up to `longest`.
    pub fn after(last: Option<Self>, failure: Failure, longest: Duration) -> Self {
        let first = Duration::from_secs(if failure.may_pass() { 1 } else { 10 });
        let pause = last.map_or(first, |last| last.pause * 2).min(longest);
        Self { failure, retry_at: Instant::now() + pause, pause }
    }

    pub fn is_over(&self) -> bool {
        self.retry_at <= Instant::now()
    }
}
