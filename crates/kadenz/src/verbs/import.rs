//! `kadenz import`: writes a stack from another tool's files.

use std::path::PathBuf;

use kadenz_package::HostEnv;
use kadenz_package::helmfile::{self, Import, stand_in};

use crate::failure::{self, Failure, Result};
use crate::global::Global;
use crate::output::{self, clean_line};
use crate::source_args::blocking;

/// Write a stack from another tool's files
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    from: From,
}

#[derive(Debug, clap::Subcommand)]
enum From {
    /// Turn a helmfile into a stack; this runs helmfile, and so the file's prepare hooks
    #[command(
        after_help = "Example:\n  kadenz import helmfile helmfile.yaml --out stack -e staging -e prod"
    )]
    Helmfile {
        /// The state file, or a folder of them
        file: PathBuf,

        /// The folder to write, which must be new or empty
        #[arg(long, value_name = "DIR")]
        out: PathBuf,

        /// An environment to import [default: default]
        #[arg(short, long = "environment", visible_alias = "env", value_name = "NAME")]
        environments: Vec<String>,
    },
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let From::Helmfile { file, out, environments } = self.from;
        let stand_in = std::env::current_exe()
            .map_err(|error| Failure::failed(format!("cannot find this program: {error}")))?;
        output::note(
            "note: helmfile evaluates the file, which runs its `prepare` hooks and `exec` calls",
        );

        let folder = clean_line(&out.display().to_string());
        let request = Import { file, out, environments, stand_in };
        let imported =
            blocking(move || helmfile::import(&request, &HostEnv::from_process())).await?;

        imported.notes.iter().for_each(failure::warn_about);
        let names = clean_line(&imported.environments.join(", "));
        let noun = if imported.releases == 1 { "release" } else { "releases" };
        output::line(format!("wrote {folder}: {} {noun}, for {names}", imported.releases));
        let first = clean_line(imported.environments.first().map_or("", String::as_str));
        let path = if folder.contains('/') { folder } else { format!("./{folder}") };
        output::note(format!(
            "note: `{0} diff {path} --env {first} --take-over` shows what `{0} apply` with the same flags would change",
            global.command()
        ));
        Ok(())
    }
}

/// While it imports, helmfile calls this program in the place of Helm.
pub fn answer_helmfile() -> Result {
    let arguments: Vec<_> =
        std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    output::write(stand_in::run(&arguments, &HostEnv::from_process())?);
    Ok(())
}
