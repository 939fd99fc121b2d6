//! `kadenz rollback`.

use kadenz_ops::change::Change;

use crate::change::flags::{HealthArgs, OverrideArgs, RunArgs, SelectionArgs};
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Return a tree to the packages and values of an earlier revision
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,

    /// The revision, as `history` lists it [default: the last earlier one that succeeded]
    #[arg(long, value_name = "REVISION")]
    to: Option<u32>,

    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    overrides: OverrideArgs,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    health: HealthArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let change = Change::rollback(self.instance.name(), self.to)
            .with_selection(self.selection.read())
            .with_overrides(self.overrides.into())
            .with_settings(self.health.read()?);
        self.run.run(global, change).await
    }
}
