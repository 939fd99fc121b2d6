//! `kadenz diagnostics collect`: a tree's objects, events and logs, in a folder that can be shared.

mod folder;

use std::path::PathBuf;
use std::time::Duration;

use kadenz_ops::inspect::diagnostics::{self, Summary};
use serde_json::json;

use self::folder::StagingFolder;
use super::{status, version, why};
use crate::failure::{self, Failure, Result};
use crate::format::Format;
use crate::global::{self, Global, InstanceArg};
use crate::output;

/// Gather what is needed to report a problem
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    Collect(Collect),
}

/// Write a tree's objects, events and logs to a new folder, with secrets redacted
#[derive(Debug, clap::Args)]
struct Collect {
    #[command(flatten)]
    instance: InstanceArg,

    /// The folder to make
    #[arg(short = 'O', long, value_name = "DIR", default_value = "diag")]
    output_directory: PathBuf,

    /// Only log lines newer than this, as in 1h
    #[arg(long, value_name = "TIME", value_parser = global::duration)]
    log_since: Option<Duration>,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let Command::Collect(args) = self.command;
        let folder = &args.output_directory;
        if folder.symlink_metadata().is_ok() {
            return Err(Failure::usage(format!("{} already exists", folder.display()))
                .hint("name a new folder with -O"));
        }

        let connection = global.connect().await?;
        let found = diagnostics::collect(&connection, args.instance.name()).await?;

        let staging = StagingFolder::beside(folder)?;
        let server = connection.version().await?.git_version;
        let versions = json!({"kadenz": version::report(), "kubernetes": server});
        staging.write("version.yaml", &Format::Yaml.render(&versions)?)?;
        staging.write("status.txt", &found.redact(&status::text(&found.tree, false)))?;
        if let Some(explanation) = &found.explanation {
            let text = why::text(global, &found.tree, explanation, false);
            staging.write("why.txt", &found.redact(&text))?;
        }

        if found.has_unread_secrets() {
            failure::warn(
                "some Secrets could not be read, so their values cannot be recognised: logs, events and the content of objects are left out",
            );
        }
        let Summary { objects, failed_requests } = found
            .write(&connection, args.log_since, |file, text| staging.write(file, text))
            .await?;
        if failed_requests > 0 {
            failure::warn(format!("{failed_requests} requests failed; errors.txt lists them"));
        }

        staging.finish(folder)?;
        output::line(format!(
            "Wrote {objects} objects to {}. Known secrets are redacted; read it before you share it.",
            folder.display()
        ));
        Ok(())
    }
}
