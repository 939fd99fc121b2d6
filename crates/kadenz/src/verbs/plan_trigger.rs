//! `kadenz plan trigger`.

use kadenz_ops::change::Change;

use crate::change::flags::{HealthArgs, RunArgs};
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
        let change = Change::trigger_plan(self.instance.name(), &self.plan)
            .with_settings(self.health.read()?);
        self.run.run(global, change).await
    }
}
