//! `kadenz search`: packages of a repository, by name.

use kadenz_package::repository::{Entry, Repository};

use crate::failure::{self, Result};
use crate::global::Global;
use crate::output::{self, Format, clean_line};

/// Find packages in a repository
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Part of a name [default: list every package]
    text: Option<String>,

    /// An added repository, a URL or a folder [default: the one in use]
    #[arg(long, value_name = "REPO")]
    repo: Option<String>,

    /// Show every version, not only the newest
    #[arg(short, long)]
    all_versions: bool,

    /// Print them as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let repository = Repository::choose(global.home().ok().as_deref(), self.repo.as_deref())?;
        repository.skipped.iter().for_each(failure::warn_about);
        let text = self.text.unwrap_or_default();
        let found = repository.index.search(&text, self.all_versions);
        let row = |entry: &&Entry| {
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
                &["NAME", "OPERATOR VERSION", "APP VERSION", "DESCRIPTION"],
                found.iter().map(row),
            )),
        }
        Ok(())
    }
}
