//! `kadenz uninstall`.

use kadenz_ops::change::Change;

use crate::change::flags::{HealthArgs, RemovalArgs, RunArgs};
use crate::change::report::Detail;
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Remove an Instance and its tree, dependants first, and keep the data
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
    #[command(flatten)]
    removal: RemovalArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    health: HealthArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let change = Change::uninstall(self.instance.name(), self.removal.into())
            .with_settings(self.health.read()?);
        self.run.run_in_all(global, change, Detail::Summary).await
    }
}
