//! `kadenz completion`: a completion script for a shell.

use clap::CommandFactory;

use super::Cli;
use crate::failure::Result;
use crate::global::Global;
use crate::output;

/// Print a completion script for a shell
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  source <(kadenz completion bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), &global.program, &mut script);
        output::write(script);
        Ok(())
    }
}
