//! The verbs of the command line. Each is an `Args` struct with a `run` method, in `verbs/`.
//!
//! `docs/cli.md` is generated from their help texts. After a change to one, run `make docs`.

mod completion;

use std::path::Path;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::failure::Result;
use crate::global::Global;
use crate::verbs;

const EXIT_CODES: &str =
    "Exit codes: 0 done, 1 failed, 2 bad usage or input, 3 timed out, 4 `diff` found changes.";

/// Installs and runs stacks of Kubernetes software whose parts depend on each other
#[derive(Debug, Parser)]
#[command(name = "kadenz", version, after_help = EXIT_CODES, max_term_width = 100)]
pub struct Cli {
    #[command(flatten)]
    pub global: Global,
    #[command(subcommand)]
    pub command: Command,
}

/// Declares [`Command`] and its dispatch. A verb's help is the doc comment of its `Args`.
macro_rules! verbs {
    ($($variant:ident => $args:ty,)*) => {
        #[derive(Debug, Subcommand)]
        pub enum Command {
            $($variant(Box<$args>),)*
        }

        impl Command {
            async fn run(self, global: &Global) -> Result {
                match self {
                    $(Self::$variant(args) => Box::pin(args.run(global)).await,)*
                }
            }
        }
    };
}

// In the order of `--help`.
verbs! {
    // Changing a cluster
    Install => verbs::install::Args,
    Update => verbs::update::Args,
    Upgrade => verbs::upgrade::Args,
    Uninstall => verbs::uninstall::Args,
    Apply => verbs::apply::Args,
    Diff => verbs::diff::Args,
    Resume => verbs::resume::Args,
    Rollback => verbs::rollback::Args,
    Suspend => verbs::suspend::Args,
    Unsuspend => verbs::unsuspend::Args,
    Stack => verbs::stack::Args,

    // Looking at a cluster
    Get => verbs::get::Args,
    Status => verbs::status::Args,
    Why => verbs::why::Args,
    Ui => verbs::ui::Args,
    Health => verbs::health::Args,
    Graph => verbs::graph::Args,
    History => verbs::history::Args,
    Plan => verbs::plan::Args,
    Diagnostics => verbs::diagnostics::Args,
    Gc => verbs::gc::Args,

    // Packages and repositories
    Search => verbs::search::Args,
    Package => verbs::package::Args,
    Lock => verbs::lock::Args,
    Repo => verbs::repo::Args,
    Render => verbs::render::Args,
    Flux => verbs::flux::Args,
    Import => verbs::import::Args,

    // Setting up
    Init => verbs::init::Args,
    Controller => verbs::controller::Args,
    Sandbox => verbs::sandbox::Args,

    Test => verbs::test::Args,
    Version => verbs::version::Args,
    Completion => completion::Args,
}

/// The file name under which this process was started.
pub(crate) fn program() -> String {
    let invoked = std::env::args_os().next().unwrap_or_default();
    Path::new(&invoked).file_stem().and_then(|stem| stem.to_str()).unwrap_or("kadenz").to_owned()
}

impl Cli {
    /// Parses the process's arguments. On bad usage or `--help`, prints and exits.
    pub fn from_process() -> Self {
        let program = program();
        let matches = Self::command().bin_name(crate::global::as_typed(&program)).try_get_matches();
        let matches = matches.unwrap_or_else(|error| crate::failure::without_logins(error).exit());
        let mut cli = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        cli.global.program = program;
        cli
    }

    pub async fn run(self) -> Result {
        let log = match &self.command {
            Command::Controller(controller) => Some(controller.log_format),
            _ => None,
        };
        self.global.start(log)?;
        self.command.run(&self.global).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
