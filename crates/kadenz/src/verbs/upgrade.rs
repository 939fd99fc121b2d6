//! `kadenz upgrade`.

use kadenz_ops::change::{Change, PackageSource, SameVersion};

use crate::change::flags::{OverrideArgs, RunArgs, SettingArgs};
use crate::change::input;
use crate::change::report::Detail;
use crate::change::values::ValueArgs;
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
            let (values, settings) = (self.values.read()?, self.settings.read()?);
            let package = if self.in_cluster {
                PackageSource::InCluster(self.package, Box::new(self.source.options(global)?))
            } else {
                input::resolve(global, &self.source, &self.package, Some(&self.instance))
                    .await?
                    .into()
            };
            let same_version =
                if global.is_kudo() { SameVersion::Refuse } else { SameVersion::Accept };
            Ok(Change::upgrade(&self.instance, package, values, same_version)
                .with_settings(settings))
        };
        let change = self.run.read_input(global, read).await?.with_overrides(self.overrides.into());
        self.run.run_in_all(global, change, Detail::Summary).await
    }
}
