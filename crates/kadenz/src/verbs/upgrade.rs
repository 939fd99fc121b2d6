//! `kadenz upgrade`.

use crate::change::flags::{OverrideArgs, RunArgs, SettingArgs};
use crate::change::values::ValueArgs;
use crate::change::{self, Change, Configure, Source, Verb, input};
use crate::failure::Result;
use crate::global::{Global, instance_name};
use crate::source_args::SourceArgs;

/// Move an Instance to a later version of its package, dependencies first, and keep its values
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name in a repository, a ./path, an archive's URL or an oci:// reference
    package: String,

    /// The Instance
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    instance: String,

    /// Take the package from the OperatorVersions in the namespace
    #[arg(long, conflicts_with = "repo")]
    in_cluster: bool,

    #[command(flatten)]
    source: SourceArgs,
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
            let package = if self.in_cluster {
                Source::InCluster(self.package, Box::new(self.source.options(global)?))
            } else {
                Source::Resolved(
                    input::resolve(global, &self.source, &self.package, Some(&self.instance))
                        .await?,
                )
            };
            Ok((package, given, settings))
        };
        let (package, given, settings) = change::prepare(global, &self.run, read).await?;
        let edit = Configure::new(Verb::Upgrade, package, given, settings).into();
        Change::new(&self.instance, edit, self.run).with(self.overrides).run(global).await
    }
}
