//! `kadenz update`.

use crate::change::flags::{OverrideArgs, RunArgs, SettingArgs};
use crate::change::values::ValueArgs;
use crate::change::{self, Change, Configure, Source, Verb};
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
            let (given, settings) = (self.values.read()?, self.settings.read()?);
            if given.is_empty() && settings == Default::default() && !self.overrides.regenerate {
                return Err(Failure::usage("there is nothing to update")
                    .hint("set at least one value with -p NAME=VALUE or -P FILE"));
            }
            Ok((given, settings))
        };
        let (given, settings) = change::prepare(global, &self.run, read).await?;
        let edit = Configure::new(Verb::Update, Source::Present, given, settings).into();
        Change::new(self.instance.name(), edit, self.run).with(self.overrides).run(global).await
    }
}
