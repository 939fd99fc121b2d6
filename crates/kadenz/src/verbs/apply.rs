//! `kadenz apply`.

use futures::future::join_all;
use kadenz_ops::Cluster;
use kadenz_ops::change::{self, Change, Removal};

use crate::change::flags::{NamespaceArgs, OverrideArgs, RemovalArgs, RunArgs, SettingArgs};
use crate::change::input::InputArgs;
use crate::change::report::{self, Detail, Report};
use crate::change::values::ValueArgs;
use crate::failure::{Failure, Result};
use crate::global::{Global, instance_name};

/// Make a cluster match a folder of manifests or a package, whatever it holds now
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The Instance that owns the objects
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    instance: String,

    /// What the Instance should be
    #[arg(long, value_enum, default_value_t = State::Present)]
    state: State,

    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    namespace: NamespaceArgs,
    #[command(flatten)]
    settings: SettingArgs,
    #[command(flatten)]
    overrides: OverrideArgs,
    #[command(flatten)]
    removal: RemovalArgs,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum State {
    /// Installed, and as the input says
    Present,
    /// Uninstalled; the input is not read
    Absent,
    /// As it is: only list its objects
    List,
}

impl Args {
    pub async fn run(self, global: &Global) -> Result {
        let removal = Removal::from(self.removal);
        if removal != Removal::default() && self.state != State::Absent {
            let flags = "--delete-data, --purge, --skip-cleanup and --orphan";
            return Err(Failure::usage(format!("{flags} go with --state absent")));
        }

        let (change, detail) = match self.state {
            State::List => {
                return self
                    .run
                    .wait
                    .timeout(global)
                    .finish("listing the objects", self.list(global))
                    .await;
            }
            State::Absent => (Change::ensure_absent(&self.instance, removal), Detail::Summary),
            State::Present => {
                (self.run.read_input(global, self.read(global)).await?, Detail::EachChange)
            }
        };
        self.run.run_in_all(global, change.with_overrides(self.overrides.into()), detail).await
    }

    async fn read(&self, global: &Global) -> Result<Change> {
        let (values, settings) = (self.values.read()?, self.settings.read()?);
        let graph = self.input.load(global, Some(&self.instance)).await?;
        let change = Change::apply(&self.instance, graph, values);
        Ok(change.with_settings(settings).with_namespace_policy(self.namespace.into()))
    }

    async fn list(&self, global: &Global) -> Result {
        let clusters = global.clusters();
        let reports = join_all(clusters.iter().map(|cluster| self.list_in(cluster))).await;
        report::print_list(reports, self.run.output)
    }

    async fn list_in(&self, cluster: &Cluster) -> Report {
        let mut report = Report { context: cluster.context().into(), ..Report::default() };
        let listed = async {
            let connection = cluster.connect().await?;
            report.context.clone_from(&connection.context);
            report.changes.actions = change::list_objects(&connection, &self.instance).await?;
            Ok(())
        };
        report.failure = listed.await.err();
        report
    }
}
