//! `kadenz suspend`.

use kadenz_ops::change::Change;

use crate::change::flags::RunArgs;
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Pause a tree, or one part of it: nothing of it is written until `unsuspend`
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let change = Change::suspend(self.instance.name());
        self.run.run(global, change).await
    }
}
