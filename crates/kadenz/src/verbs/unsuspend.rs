//! `kadenz unsuspend`.

use crate::change::flags::{HealthArgs, RunArgs};
use crate::change::{Change, Edit};
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Let a suspended tree go on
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
        Change::new(self.instance.name(), Edit::Suspend(false), self.run)
            .with_health(&self.health)?
            .run(global)
            .await
    }
}
