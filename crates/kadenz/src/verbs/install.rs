//! `kadenz install`.

use kadenz_ops::change::{self, Change, PackageSource, PublishRequest};

use crate::change::flags::{NamespaceArgs, OverrideArgs, RunArgs, SettingArgs};
use crate::change::input;
use crate::change::report::{self, Detail, Report};
use crate::change::values::ValueArgs;
use crate::failure::{self, Failure, Result};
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
            let (values, settings) = (self.values.read()?, self.settings.read()?);
            Ok((values, settings, self.find_package(global).await?))
        };
        let (values, settings, (instance, package)) = self.run.read_input(global, read).await?;
        let namespace = self.namespace.into();

        if self.skip_instance == Some(true) {
            let PackageSource::Loaded(graph) = package else {
                return Err(Failure::usage("the package is in the cluster already"));
            };
            let request = PublishRequest {
                graph: *graph,
                instance,
                values,
                namespace,
                dry_run: self.run.dry_run,
            };
            let publish = self.publish(global, &request);
            return self.run.wait.timeout(global).finish("publishing the package", publish).await;
        }

        let change = Change::install(&instance, package, values)
            .with_settings(settings)
            .with_namespace_policy(namespace)
            .with_overrides(self.overrides.into());
        self.run.run_in_all(global, change, Detail::Summary).await
    }

    /// The name of the Instance, and its package.
    async fn find_package(&self, global: &Global) -> Result<(String, PackageSource)> {
        let (operator, package) = if self.in_cluster {
            let options = Box::new(self.source.options(global)?);
            (self.package.clone(), PackageSource::InCluster(self.package.clone(), options))
        } else {
            let name = self.instance.as_deref();
            let graph = input::resolve(global, &self.source, &self.package, name).await?;
            (graph.root().name().to_owned(), graph.into())
        };
        let instance =
            self.instance.clone().map_or_else(|| input::default_instance(&operator), Ok)?;
        Ok((instance, package))
    }

    async fn publish(&self, global: &Global, request: &PublishRequest) -> Result {
        if !request.values.is_empty() && !self.namespace.create_namespace {
            failure::warn("values belong to an Instance, so --skip-instance stores none");
        }
        let connection = global.connect().await?;
        let published = change::publish(&connection, request).await?;

        let headline = if request.dry_run {
            "dry run, with nothing written".into()
        } else {
            format!("OperatorVersion {} is published", published.version)
        };
        let (context, changes) = (connection.context, published.changes);
        let report = Report { context, changes, headline, ..Report::default() };
        report::print(vec![report], self.run.output, Detail::EachChange)
    }
}
