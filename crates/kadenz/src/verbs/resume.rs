//! `kadenz resume`.

use kadenz_ops::change::Change;

use crate::change::flags::{HealthArgs, OverrideArgs, RunArgs};
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Carry on with an Instance's unfinished work, and try again what failed
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
    #[command(flatten)]
    overrides: OverrideArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    health: HealthArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let change = Change::resume(self.instance.name())
            .with_overrides(self.overrides.into())
            .with_settings(self.health.read()?);
        self.run.run(global, change).await
    }
}
