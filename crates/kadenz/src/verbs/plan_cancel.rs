//! `kadenz plan cancel`.

use crate::change::flags::RunArgs;
use crate::change::{Change, Edit};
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
        Change::new(self.instance.name(), Edit::Cancel, self.run).run(global).await
    }
}
