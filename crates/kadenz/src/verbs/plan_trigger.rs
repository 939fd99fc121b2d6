//! `kadenz plan trigger`.

use crate::change::flags::{HealthArgs, RunArgs};
use crate::change::{Change, Edit};
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Run a plan by hand, such as a backup
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,

    /// The plan
    #[arg(long = "name", value_name = "PLAN")]
    plan: String,

    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    health: HealthArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        Change::new(self.instance.name(), Edit::Trigger { plan: self.plan }, self.run)
            .with_health(&self.health)?
            .run(global)
            .await
    }
}
