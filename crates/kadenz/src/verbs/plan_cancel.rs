//! `kadenz plan cancel`.

use kadenz_ops::change::Change;

use crate::change::flags::RunArgs;
use crate::failure::Result;
use crate::global::{Global, InstanceArg};

/// Stop the running plan, and leave what it has done
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let change = Change::cancel_plan(self.instance.name());
        self.run.run(global, change).await
    }
}
