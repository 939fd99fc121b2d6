//! `kadenz update`.

use kadenz_ops::change::{Change, Settings};

use crate::change::flags::{OverrideArgs, RunArgs, SettingArgs};
use crate::change::report::Detail;
use crate::change::values::ValueArgs;
use crate::failure::{Failure, Result};
use crate::global::{Global, InstanceArg};

/// Change some values of an Instance, and keep the rest
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    instance: InstanceArg,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    overrides: OverrideArgs,
    #[command(flatten)]
    run: RunArgs,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let read = async {
            let (values, settings) = (self.values.read()?, self.settings.read()?);
            if values.is_empty() && settings == Settings::default() && !self.overrides.regenerate {
                return Err(Failure::usage("there is nothing to update")
                    .hint("set at least one value with -p NAME=VALUE or -P FILE"));
            }
            Ok(Change::update(self.instance.name(), values).with_settings(settings))
        };
        let change = self.run.read_input(global, read).await?.with_overrides(self.overrides.into());
        self.run.run_in_all(global, change, Detail::Summary).await
    }
}
