//! `kadenz lock`: pins the versions and digests of a package's dependencies.

use std::path::PathBuf;

use kadenz_package::{LOCK_FILE, Pin};

use crate::failure::Result;
use crate::global::Global;
use crate::output::{self, clean_line};
use crate::source_args::{SourceArgs, TrustArgs};

/// Write kadenz.lock, which pins the versions and digests of a package's dependencies
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The package's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,

    /// Where names are looked up: an added repository, a URL or a folder [default: the one in use]
    #[arg(long, value_name = "REPO")]
    repo: Option<String>,

    /// Take the newest versions that fit, instead of keeping the locked ones
    #[arg(long)]
    update: bool,

    /// Write nothing, and fail if the file is missing or stale
    #[arg(long, visible_alias = "check")]
    locked: bool,

    #[command(flatten)]
    trust: TrustArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let source = SourceArgs {
            repo: self.repo,
            locked: self.locked,
            trust: self.trust,
            ..SourceArgs::default()
        };
        let (lock, changed) =
            kadenz_package::lock(&self.folder, &source.options(global)?, self.update)?;

        if !lock.packages.is_empty() {
            let row = |pin: &Pin| vec![pin.name.clone(), pin.version.clone(), pin.source.clone()];
            output::write(output::table(
                &["NAME", "VERSION", "SOURCE"],
                lock.packages.iter().map(row),
            ));
        }

        let path = clean_line(&self.folder.join(LOCK_FILE).display().to_string());
        output::line(if changed {
            format!("wrote {path}")
        } else {
            format!("{path} is up to date")
        });
        Ok(())
    }
}
