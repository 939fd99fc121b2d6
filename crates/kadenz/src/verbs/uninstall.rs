//! `kadenz uninstall`.

use crate::change::flags::{HealthArgs, RemovalArgs, RunArgs};
use crate::change::{Change, Edit};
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
        let edit = Edit::Uninstall { flags: self.removal, may_be_absent: false };
        Change::new(self.instance.name(), edit, self.run)
            .with_health(&self.health)?
            .run(global)
            .await
    }
}
