//! Carries a change out in each cluster, side by side.
//!
//! In one cluster a run [writes](write) the change, [waits](wait) for the tree, and then
//! [concludes](conclude) what happened.

mod conclude;
mod failure;
mod wait;
mod write;

use std::time::Instant;

use futures::future::join_all;
use kadenz_api::Instance;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::crds;
use kadenz_driver::HeadStart;
use kadenz_engine::Depth;
use kadenz_object::Target;

use super::cluster_state::ClusterState;
use super::control::Control;
use super::event::{Awaited, Event, Warning};
use super::follow::Followed;
use super::options::{RunOptions, Wait};
use super::outcome::{ChangeSet, Conclusion, Outcome};
use super::preview::Checks;
use super::proposal::Proposal;
use super::request::{Change, Edit, NamespacePolicy, PackageSource, Verb};
use super::snapshot::Snapshot;
use crate::error::{Interruption, Refusal, Unfinished};
use crate::{Cluster, Error, Result};

/// How often a change starts over when someone else changes the Instance first.
const ROUNDS: usize = 5;
const CONNECTING: &str = "still connecting to the cluster";
const CHECKING: &str = "still checking or writing the change";

/// A change on its way through one cluster.
struct Run<'a> {
    change: &'a Change,
    cluster: &'a Cluster,
    options: &'a RunOptions,
    control: Control<'a>,
    /// Whether other clusters take the same change.
    is_one_of_many: bool,
    began: Instant,

    /// Once the cluster has answered.
    connection: Option<Connection>,
    before: Snapshot,
    written: Option<Box<Instance>>,
    /// The claims that the change may delete.
    at_risk: Vec<Target>,
    /// The objects that the check of a new spec would write.
    planned: Vec<Target>,
    /// What the session that follows the write need not find out again.
    head_start: HeadStart,
    /// The tree as it was last seen.
    followed: Option<Followed>,
    changes: ChangeSet,
}

impl Change {
    /// Carries the change out. The outcome says what happened, after a failure too.
    pub async fn run(&self, cluster: &Cluster, options: &RunOptions) -> Outcome {
        let mut run = Run::new(self, cluster, options, false);
        let result = run.change_in_time().await;
        run.conclude(result).await
    }

    /// Carries the change out in all of `clusters` at once, and prunes in none of them until it has
    /// succeeded in all. The outcomes are in the order of the clusters.
    pub async fn run_in_all(
        &self,
        clusters: &[Cluster],
        options: &RunOptions,
    ) -> Result<Vec<Outcome>> {
        let is_many = clusters.len() > 1;
        if is_many && options.wait == Wait::Never {
            return Err(Refusal::NoWaitInSeveralClusters.into());
        }

        let mut runs: Vec<_> =
            clusters.iter().map(|it| Run::new(self, it, options, is_many)).collect();
        let mut results = join_all(runs.iter_mut().map(Run::change_in_time)).await;
        if is_many && results.iter().all(Result::is_ok) {
            let pruned = join_all(runs.iter_mut().map(Run::prune_in_time)).await;
            let ends = results.into_iter().zip(pruned);
            results = ends.map(|(first, pruned)| pruned.transpose().unwrap_or(first)).collect();
        }

        let ends = runs.into_iter().zip(results);
        let outcomes: Vec<_> = ends.map(|(run, result)| run.conclude(result)).collect();
        Ok(join_all(outcomes).await)
    }
}

impl<'a> Run<'a> {
    fn new(
        change: &'a Change,
        cluster: &'a Cluster,
        options: &'a RunOptions,
        is_one_of_many: bool,
    ) -> Self {
        Self {
            change,
            cluster,
            options,
            control: Control::new(options, cluster.context()),
            is_one_of_many,
            began: Instant::now(),
            connection: None,
            before: Snapshot::default(),
            written: None,
            at_risk: Vec::new(),
            planned: Vec::new(),
            head_start: HeadStart::default(),
            followed: None,
            changes: ChangeSet::default(),
        }
    }

    async fn change_in_time(&mut self) -> Result<Conclusion> {
        let control = self.control.clone();
        let ended = control.within_deadline(Box::pin(self.carry_out())).await;
        ended.map_err(|why| self.interrupted(why))?
    }

    async fn prune_in_time(&mut self) -> Result<Option<Conclusion>> {
        let control = self.control.clone();
        let ended = control.within_deadline(Box::pin(self.prune())).await;
        ended.map_err(|why| self.interrupted(why))?
    }

    fn interrupted(&self, why: Interruption) -> Error {
        Error::interrupted(why, if self.connection.is_some() { CHECKING } else { CONNECTING })
    }

    /// Runs `work`, which only reads, unless the caller cancels.
    async fn read<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.control.unless_cancelled(work).await.map_err(|why| self.interrupted(why))?
    }

    async fn carry_out(&mut self) -> Result<Conclusion> {
        let (change, is_dry) = (self.change, self.options.dry_run);
        if change.namespace == NamespacePolicy::Wait && !is_dry {
            self.wait_for_rights().await?;
        }

        for _ in 0..ROUNDS {
            let state = match self.read(read_state(self.cluster, &change.instance)).await {
                Ok(state) => state,
                Err(error) => return self.check_offline().await.and(Err(error)),
            };
            self.connection = Some(state.connection.clone());
            if !change.may_go_over(state.live.as_ref()) {
                break;
            }

            if let (None, Edit::Uninstall { may_be_absent, .. }) = (&state.live, &change.edit) {
                // An earlier uninstall may have died just after it deleted the Instance.
                if !is_dry && state.crds != crds::State::Missing {
                    self.control.emit(Event::Waiting(Awaited::Collection));
                    // Tidying up may take a while, and running out of time for it is no failure.
                    let _ = self.control.wait_for(conclude::collect(&state.connection)).await;
                }
                if *may_be_absent {
                    return Ok(Conclusion::NotInstalled);
                }
            }

            if is_dry {
                return self.dry_run(&state).await;
            }
            if let Some((proposal, root)) = self.write(&state).await? {
                self.written = Some(Box::new(root.clone()));
                if change.source.is_some() {
                    return Ok(Conclusion::LeftToController((&root).into()));
                }
                return self.see_through(&state.connection, &proposal, root).await;
            }
        }
        Err(Unfinished::Contended(change.instance.clone()).into())
    }

    /// Bad input is the better news than an unreachable cluster, and an install's can be found
    /// without one.
    async fn check_offline(&self) -> Result {
        let Change { instance, settings, .. } = self.change;
        let Some(asked) = self.change.configure() else { return Ok(()) };
        let (Verb::Install, PackageSource::Loaded(graph)) = (asked.verb, &asked.package) else {
            return Ok(());
        };

        let namespace = self.cluster.assumed_namespace();
        let proposal =
            Proposal::offline(namespace, instance, graph, &asked.values, settings).await?;
        proposal.check(&proposal.rehearse(None, Depth::Offline).await?, Some(&asked.values))
    }

    async fn dry_run(&mut self, state: &ClusterState) -> Result<Conclusion> {
        let warn = |warning| self.control.warn(warning);
        let preview = self.read(self.change.preview_in(state, Checks::OnServer, &warn)).await?;
        preview.unreached.iter().for_each(|gap| warn(Warning::NotPreviewed(gap.message.clone())));

        self.changes = preview.change_set();
        if preview.problems.is_empty() {
            Ok(Conclusion::DryRun)
        } else {
            Err(Error::Failed(preview.problems))
        }
    }
}

async fn read_state(cluster: &Cluster, instance: &str) -> Result<ClusterState> {
    ClusterState::read(cluster.connect().await?, instance).await
}
