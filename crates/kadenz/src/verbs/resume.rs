//! `kadenz resume`.

use crate::change::flags::{HealthArgs, OverrideArgs, RunArgs};
use crate::change::{Change, Edit};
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
        Change::new(self.instance.name(), Edit::Resume, self.run)
            .with(self.overrides)
            .with_health(&self.health)?
            .run(global)
            .await
    }
}
