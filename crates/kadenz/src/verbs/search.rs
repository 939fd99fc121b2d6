//! `kadenz search`: packages or charts of a repository, by name.

use std::path::PathBuf;

use kadenz_package::repository::{Entry, Repository};

use crate::failure::{self, Result};
use crate::format::Format;
use crate::global::Global;
use crate::output::{self, clean_line};
use crate::source_args::{SourceArgs, TrustArgs};

/// Find packages or charts in a repository
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Part of a name [default: list every package]
    text: Option<String>,

    /// A repository added here or to Helm, a URL or a folder [default: the one in use]
    #[arg(long, value_name = "REPO")]
    repo: Option<String>,

    /// Show every version, not only the newest
    #[arg(short, long)]
    all_versions: bool,

    /// Print them as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,

    /// Also trust the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_file: Vec<PathBuf>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let trust = TrustArgs { ca_file: self.ca_file, ..TrustArgs::default() };
        let source = SourceArgs { repo: self.repo, trust, ..SourceArgs::default() };
        let repository = Repository::choose(&source.options(global)?)?;
        repository.skipped.iter().for_each(failure::warn_about);
        let text = self.text.unwrap_or_default();
        let found = repository.search(&text, self.all_versions)?;

        let version = if repository.holds_charts() { "CHART VERSION" } else { "OPERATOR VERSION" };
        let row = |entry: &Entry| {
            [&entry.name, &entry.operator_version, &entry.app_version, &entry.description]
                .map(Clone::clone)
                .into()
        };
        match self.output {
            Some(format) => format.print(&found)?,
            None if found.is_empty() => output::note(clean_line(&format!(
                "nothing in {} matches {text:?}",
                repository.title
            ))),
            None => output::write(output::table(
                &["NAME", version, "APP VERSION", "DESCRIPTION"],
                found.iter().map(row),
            )),
        }
        Ok(())
    }
}
