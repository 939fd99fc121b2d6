//! Documents for programs, as `-o` asks for them.

use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::output;

/// The value of `-o`, for verbs whose other output is for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    /// `value` as one document, with a final newline.
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        let unwritable = |error| Failure::failed(format!("cannot format the output: {error}"));
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(value).map_err(unwritable)? + "\n",
            Self::Yaml => kadenz_object::yaml::to_string(value)?,
        })
    }

    /// Writes `value` to standard output.
    pub fn print(self, value: &impl Serialize) -> Result {
        self.render(value).map(output::write)
    }
}
