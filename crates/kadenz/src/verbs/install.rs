//! `kadenz install`.

use crate::change::flags::{NamespaceArgs, OverrideArgs, RunArgs, SettingArgs};
use crate::change::values::ValueArgs;
use crate::change::{self, Change, Configure, Source, Verb, input};
use crate::failure::Result;
use crate::global::{Global, instance_name};
use crate::source_args::SourceArgs;

/// Install a package, chart, kustomization or folder, with everything that it depends on
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A name in a repository, a ./path, an archive's URL or an oci:// reference
    package: String,

    /// The name of the Instance [default: <package>-instance]
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    instance: Option<String>,

    /// Only publish the OperatorVersions, for Instances that are written by hand
    #[arg(long, conflicts_with = "wait_for_namespace")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_name = "BOOL", hide_possible_values = true)]
    skip_instance: Option<bool>,

    /// Take the package from the OperatorVersions in the namespace
    #[arg(long, conflicts_with_all = ["repo", "skip_instance"])]
    in_cluster: bool,

    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    namespace: NamespaceArgs,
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
            let (operator, package) = if self.in_cluster {
                let options = Box::new(self.source.options(global)?);
                (self.package.clone(), Source::InCluster(self.package, options))
            } else {
                let graph =
                    input::resolve(global, &self.source, &self.package, self.instance.as_deref())
                        .await?;
                (graph.root().name().to_owned(), Source::Resolved(graph))
            };
            let instance = self.instance.map_or_else(|| input::default_instance(&operator), Ok)?;
            let asked = Configure {
                namespace: self.namespace,
                ..Configure::new(Verb::Install, package, given, settings)
            };
            Ok((instance, asked))
        };
        let (instance, asked) = change::prepare(global, &self.run, read).await?;
        if self.skip_instance == Some(true) {
            let publish = change::publish_only(global, &instance, &asked, &self.run);
            return self.run.wait.patience(global).finish("publishing the package", publish).await;
        }
        Change::new(&instance, asked.into(), self.run).with(self.overrides).run(global).await
    }
}
