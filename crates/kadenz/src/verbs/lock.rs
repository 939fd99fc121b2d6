//! `kadenz lock`: pins the versions and digests of a package's dependencies.

use std::path::{Path, PathBuf};

use kadenz_package::{LOCK_FILE, Pin, Update};

use crate::failure::Result;
use crate::global::Global;
use crate::output::{self, clean_line};
use crate::source_args::{EnvironmentArg, SourceArgs, TrustArgs};

/// Write kadenz.lock, which pins the versions and digests of a package's dependencies
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The package's folder [default: .]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,

    /// Where names are looked up: an added repository, a URL or a folder [default: the one in use]
    #[arg(long, value_name = "REPO")]
    repo: Option<String>,

    /// Take the newest versions that fit: of this dependency, a/b for a nested one, or else of all
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "")]
    update: Vec<String>,

    #[command(flatten)]
    environment: EnvironmentArg,

    /// Write nothing, and fail if the file is missing or stale
    #[arg(long, visible_alias = "check")]
    locked: bool,

    #[command(flatten)]
    trust: TrustArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let (folder, update) = self.folder_and_update();
        let source = SourceArgs {
            repo: self.repo,
            locked: self.locked,
            trust: self.trust,
            environment: self.environment.name,
            ..SourceArgs::default()
        };
        let (lock, changed) = kadenz_package::lock(&folder, &source.options(global)?, &update)?;

        let sections = lock.environments.iter().map(|(name, it)| (name.as_str(), it));
        let columns = if lock.environments.is_empty() { 3 } else { 4 };
        let mut rows = Vec::new();
        for (name, section) in [("", &lock)].into_iter().chain(sections) {
            let cells =
                |pin: &Pin| [&pin.name, &pin.version, &pin.source, name].map(String::from).to_vec();
            rows.extend(section.packages.iter().map(cells));
        }
        if !rows.is_empty() {
            output::write(output::table(
                &["NAME", "VERSION", "SOURCE", "ENVIRONMENT"][..columns],
                rows,
            ));
        }

        let path = clean_line(&folder.join(LOCK_FILE).display().to_string());
        output::line(if changed {
            format!("wrote {path}")
        } else {
            format!("{path} is up to date")
        });
        Ok(())
    }

    /// In `kadenz lock --update ./shop`, the word is the folder. It is so whenever no other folder
    /// is named, and the word is that of a package.
    fn folder_and_update(&self) -> (PathBuf, Update) {
        let is_folder = |word: &String| {
            word.starts_with(['.', '/']) || Path::new(word).join("operator.yaml").is_file()
        };
        let update = match self.update.as_slice() {
            [] => Update::Nothing,
            [word] if self.folder.is_none() && !word.is_empty() && is_folder(word) => {
                return (word.into(), Update::Everything);
            }
            names if names.iter().any(String::is_empty) => Update::Everything,
            names => Update::Only(names.to_vec()),
        };
        (self.folder.clone().unwrap_or_else(|| ".".into()), update)
    }
}
