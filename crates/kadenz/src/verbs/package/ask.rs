//! Questions on the terminal, for `--interactive`.

use std::io::{self, Write};

use crate::failure::{Failure, Result};

/// Fills in what the command line left out: by asking, if that is allowed.
pub(super) struct Asker {
    pub interactive: bool,
}

impl Asker {
    /// `given`, else the answer to `question`, else `default`.
    pub(super) fn or(
        &self,
        given: Option<String>,
        question: &str,
        default: &str,
    ) -> Result<String> {
        let answer = match given {
            Some(given) => return Ok(given),
            None if self.interactive => ask(question, default)?,
            None => String::new(),
        };
        Ok(if answer.is_empty() { default.into() } else { answer })
    }

    /// As [`Self::or`], for what must not stay empty.
    pub(super) fn required(&self, given: Option<String>, question: &str) -> Result<String> {
        let answer = self.or(given, question, "")?;
        if answer.is_empty() {
            return Err(Failure::usage(format!("the {} is missing", question.to_lowercase()))
                .hint("give it on the command line, or answer questions with --interactive"));
        }
        Ok(answer)
    }

    /// As [`Self::required`], for a list whose answer is separated by commas.
    pub(super) fn list(&self, given: Vec<String>, question: &str) -> Result<Vec<String>> {
        if !given.is_empty() {
            return Ok(given);
        }
        let answer = self.required(None, question)?;
        Ok(answer
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(Into::into)
            .collect())
    }
}

fn ask(question: &str, default: &str) -> Result<String> {
    let default = if default.is_empty() { String::new() } else { format!(" [{default}]") };
    let mut answer = String::new();
    let read = write!(io::stderr(), "{question}{default}: ")
        .and_then(|()| io::stdin().read_line(&mut answer));
    match read.map_err(|error| Failure::failed(format!("cannot read the answer: {error}")))? {
        0 => Err(Failure::usage("the input ended before the last answer; nothing was written")),
        _ => Ok(answer.trim().to_owned()),
    }
}
