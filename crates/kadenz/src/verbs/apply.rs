//! `kadenz apply`.

use futures::future::join_all;
use kadenz_ops::Cluster;
use kadenz_ops::change::{self, Change, Removal};

use crate::change::destination::Destination;
use crate::change::flags::{
    NamespaceArgs, OverrideArgs, RemovalArgs, RunArgs, SelectionArgs, SettingArgs,
};
use crate::change::input::InputArgs;
use crate::change::report::{self, Detail, Report};
use crate::change::values::ValueArgs;
use crate::failure::{Failure, Result};
use crate::global::{Global, instance_name};

/// Make a cluster match a folder of manifests or a package, whatever it holds now
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The Instance that owns the objects [default: the environment's]
    #[arg(long, value_name = "NAME", value_parser = instance_name, required_unless_present = "env")]
    instance: Option<String>,

    /// What the Instance should be
    #[arg(long, value_enum, default_value_t = State::Present)]
    state: State,

    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    selection: SelectionArgs,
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
    /// Uninstalled; the input is read only for --env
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

        if !self.selection.read().is_everything() && self.state != State::Present {
            return Err(Failure::usage("--only and --selector go with --state present")
                .hint("to remove one part, disable it and apply with --only"));
        }

        let (change, destination) = self.run.read_input(global, self.read(global)).await?;
        let detail = match self.state {
            State::Present => Detail::EachChange,
            State::Absent => Detail::Summary,
            State::List => {
                let list = self.list(&destination);
                return self.run.wait.timeout(global).finish("listing the objects", list).await;
            }
        };
        let change = change.with_overrides(self.overrides.into());
        self.run.run_in_waves(global, change, &destination.waves, detail).await
    }

    async fn read(&self, global: &Global) -> Result<(Change, Destination)> {
        let named = self.instance.as_deref();
        if self.state != State::Present {
            let to =
                Destination::of(global, named, self.input.environment(global).await?.as_ref())?;
            return Ok((Change::ensure_absent(&to.instance, self.removal.into()), to));
        }

        let (values, settings) =
            (self.values.read_beside(&self.input.paths)?, self.settings.read()?);
        let graph = self.input.load(global, named).await?;
        let to = Destination::of(global, named, graph.environment.as_ref())?;
        let change = Change::apply(&to.instance, graph, values)
            .with_settings(settings)
            .with_selection(self.selection.read())
            .with_namespace_policy(self.namespace.into());
        Ok((change, to))
    }

    async fn list(&self, Destination { instance, waves }: &Destination) -> Result {
        let reports = join_all(waves.iter().flatten().map(|it| Self::list_in(it, instance))).await;
        report::print_list(reports, self.run.output)
    }

    async fn list_in(cluster: &Cluster, instance: &str) -> Report {
        let mut report = Report { context: cluster.context().into(), ..Report::default() };
        let listed = async {
            let connection = cluster.connect().await?;
            report.context.clone_from(&connection.context);
            report.changes.actions = change::list_objects(&connection, instance).await?;
            Ok(())
        };
        report.failure = listed.await.err();
        report
    }
}
