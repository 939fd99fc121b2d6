//! `kadenz unsuspend`.

use kadenz_ops::change::Change;

use crate::change::flags::{HealthArgs, RunArgs};
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Let a suspended tree, or part, go on
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    health: HealthArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let change = Change::unsuspend(self.instance.name()).with_settings(self.health.read()?);
        self.run.run(global, change).await
    }
}
