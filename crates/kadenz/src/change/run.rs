//! Carries a change out on each cluster, side by side, and reports on all of them.

use std::time::{Duration, Instant};

use futures::future::join_all;
use kadenz_api::{Instance, ObjectId, Request};
use kadenz_cluster::connect::{ConnectOptions, Connection};
use kadenz_cluster::{crds, instances, lease, releases};
use kadenz_engine::{Depth, Effect, is_left_by_kudo};

use super::actions::{self, Action, Snapshot};
use super::follow::fate::{self, Fate};
use super::follow::{self, End, Followed, Follower};
use super::namespace::{self, Need, Presence};
use super::observe::{self, Site};
use super::propose::{self, Proposal};
use super::report::{self, Outcome};
use super::{
    Change, Edit, Source, Verb, command, commit, drift, fresh_id, preview, rules, takeover,
};
use crate::failure::{self, Failure, Result};
use crate::global::Global;
use crate::output::{self, Format};
use crate::patience::Patience;
use crate::progress::Progress;

/// How often a change starts over when someone else changes the Instance first.
const ROUNDS: usize = 5;
/// Before each request to repair. One can overtake the news of an edit on its way to a controller.
const REPAIR_PAUSES: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(500), Duration::from_secs(3)];

/// A change on its way through one cluster.
struct Run<'a> {
    change: &'a Change,
    global: &'a Global,
    target: ConnectOptions,
    /// Whether other clusters take the same change.
    is_one_of_many: bool,
    patience: Patience,
    began: Instant,
    connection: Option<Connection>,
    before: Snapshot,
    at_risk: Vec<kadenz_object::Target>,
    /// The objects that the check of a new spec would write.
    planned: Vec<ObjectId>,
    /// The tree as it was last seen.
    followed: Option<Followed>,
    outcome: Outcome,
}

impl Change {
    pub async fn run(&self, global: &Global) -> Result {
        let takes_many = matches!(self.edit, Edit::Configure(_) | Edit::Uninstall { .. });
        let targets = if takes_many { global.targets() } else { vec![global.target()?] };
        let is_one_of_many = targets.len() > 1;
        if is_one_of_many && self.run.wait.choice() == Some(false) {
            return Err(Failure::usage(
                "with several --context, pruning waits until all have succeeded",
            )
            .hint("leave out --no-wait, or run this once for each cluster"));
        }
        let start = |target: ConnectOptions| Run {
            change: self,
            global,
            is_one_of_many,
            patience: self.run.wait.patience(global),
            began: Instant::now(),
            connection: None,
            before: Snapshot::default(),
            at_risk: Vec::new(),
            planned: Vec::new(),
            followed: None,
            outcome: Outcome::new(target.context.clone().unwrap_or_default()),
            target,
        };
        let mut runs: Vec<_> = targets.into_iter().map(start).collect();
        join_all(runs.iter_mut().map(|run| run.in_time(Run::carry_out))).await;
        if is_one_of_many && runs.iter().all(|run| run.outcome.failure.is_none()) {
            join_all(runs.iter_mut().map(|run| run.in_time(Run::prune))).await;
        }
        let outcomes = join_all(runs.into_iter().map(Run::conclude)).await;
        let lists_all = self.run.dry_run || self.verb() == Some(Verb::Apply);
        report::print(outcomes, self.run.output, lists_all)
    }
}

impl Run<'_> {
    /// Runs `stage` for as long as `--timeout` allows, and records its failure.
    async fn in_time(&mut self, stage: impl AsyncFnOnce(&mut Self) -> Result) {
        let ended = self.patience.clone().within(stage(self)).await;
        let cause = match self.connection {
            None => "still connecting to the cluster",
            Some(_) => "still checking or writing the change",
        };
        self.outcome.failure = ended.unwrap_or_else(|cut| Err(cut.failure(cause))).err();
    }

    async fn carry_out(&mut self) -> Result {
        let change = self.change;
        if change.configure().is_some_and(|it| it.namespace.wait_for_namespace)
            && !change.run.dry_run
        {
            self.wait_for_rights().await?;
        }
        for _ in 0..ROUNDS {
            let site = match Site::open(&self.target, &change.instance).await {
                Ok(site) => site,
                Err(failure) => return self.without_site(failure).await,
            };
            self.outcome.context.clone_from(&site.connection.context);
            self.connection = Some(site.connection.clone());
            if let (None, Edit::Uninstall { may_be_absent, .. }) = (&site.live, &change.edit) {
                // An earlier uninstall may have died just after it deleted the Instance.
                if !change.run.dry_run && site.crds != crds::State::Missing {
                    // Tidying up may take a while, and running out of time for it is no failure.
                    let _ = self.patience.bound(collect(&site.connection)).await;
                }
                if *may_be_absent {
                    self.outcome.headline = format!("{} is not installed", change.instance);
                    return Ok(());
                }
            }
            if change.run.dry_run {
                let preview = preview::of(change, self.global, &site).await?;
                return preview.into_outcome(&mut self.outcome);
            }
            if let Some((proposal, root)) = self.write(&site).await? {
                return self.see_through(&site.connection, &proposal, root).await;
            }
        }
        Err(contended(&change.instance))
    }

    /// Bad input is the better news, and an install's can be found without a cluster.
    async fn without_site(&mut self, failure: Failure) -> Result {
        let asked = self.change.configure().filter(|asked| asked.verb == Verb::Install);
        if let Some(asked) = asked
            && let Source::Resolved(graph) = &asked.package
        {
            let namespace = self.target.namespace.as_deref().unwrap_or("default");
            let proposal =
                Proposal::offline(namespace, &self.change.instance, graph, asked).await?;
            proposal.judge(&proposal.rehearse(None, Depth::Offline).await?, Some(&asked.given))?;
        }
        Err(failure)
    }

    /// Checks and writes the change. `None` asks for a fresh start.
    async fn write(&mut self, site: &Site) -> Result<Option<(Proposal, Instance)>> {
        let (change, connection) = (self.change, &site.connection);
        let is_new = site.live.is_none();
        let presence = async {
            if is_new { namespace::look(connection).await } else { Ok(Presence::Present) }
        };
        let holds_prune = self.is_one_of_many && change.configure().is_some();
        let (proposal, presence) =
            tokio::try_join!(change.propose(self.global, site, holds_prune), presence)?;

        let mut need = Need::Nothing;
        if proposal.changes_spec()
            && matches!(change.edit, Edit::Configure(_) | Edit::Rollback { .. })
        {
            let report = proposal.rehearse(Some(connection), Depth::Check).await?;
            proposal.judge(&report, change.configure().map(|asked| &asked.given))?;
            let writes =
                report.changes.iter().filter(|it| matches!(it.effect, Effect::Write { .. }));
            self.planned = writes.map(|it| it.target.id.clone()).collect();
            if let Some(asked) = change.configure().filter(|_| is_new) {
                need = namespace::need(presence, asked, &proposal, &report)?;
            }
        }
        if let Need::Wait = need {
            self.wait_for_namespace(connection).await?;
        }
        if site.crds != crds::State::Current {
            crds::ensure(connection).await?;
        }
        if let Some(live) = site.live.as_ref().filter(|live| is_left_by_kudo(live)) {
            takeover::check_kudo_is_gone(connection).await?;
            if matches!(change.edit, Edit::Configure(_) | Edit::Trigger { .. }) {
                takeover::run(connection, live, &self.patience).await?;
                return Ok(None);
            }
        }
        if let Need::Create(manifest) = need
            && namespace::create(connection, &manifest).await?
        {
            self.outcome.actions.add(&namespace::target(&connection.namespace).id, Action::Created);
        }
        let deletes_data = proposal.root.spec.request.delete_data;
        self.at_risk = observe::at_risk(connection, &proposal.before, deletes_data).await;
        let Some(root) = commit::write(connection, &proposal).await? else { return Ok(None) };
        self.before = proposal.before.clone();
        self.outcome.changed = proposal.changes_spec()
            || proposal.new_shard().is_some()
            || root.is_leaving()
            || matches!(change.edit, Edit::Trigger { .. });
        Ok(Some((proposal, root)))
    }

    /// A user whose rights come with the namespace can read nothing before it is there.
    async fn wait_for_rights(&self) -> Result {
        let connection = Connection::open(&self.target).await?;
        connection.version().await?;
        if namespace::may_read(&connection).await {
            Ok(())
        } else {
            self.wait_for_namespace(&connection).await
        }
    }

    async fn wait_for_namespace(&self, connection: &Connection) -> Result {
        let name = &connection.namespace;
        output::note(format!("{}waiting for namespace {name}", self.prefix()));
        let waited = self.patience.bound(namespace::wait(connection)).await;
        waited.map_err(|cut| cut.failure(&format!("namespace {name} does not exist")))?
    }

    fn prefix(&self) -> String {
        if self.is_one_of_many { format!("[{}] ", self.outcome.context) } else { String::new() }
    }

    async fn see_through(
        &mut self,
        connection: &Connection,
        proposal: &Proposal,
        root: Instance,
    ) -> Result {
        let (change, name) = (self.change, &self.change.instance);
        let was_asked =
            proposal.live.as_ref().is_none_or(|live| live.spec.request != root.spec.request);
        if matches!(change.edit, Edit::Cancel) {
            self.outcome.changed = was_asked;
            if !was_asked {
                self.outcome.headline = format!("no plan of {name} is running");
                return Ok(());
            }
        }
        let choice = change.run.wait.choice();
        if choice == Some(false)
            || choice.is_none() && self.global.is_kudo() && !self.is_one_of_many
        {
            let shard = propose::shard(&root).unwrap_or_default();
            let controller =
                lease::live_controller(connection, &connection.namespace, shard).await?;
            if choice.is_some() || controller.is_some() {
                self.outcome.headline = match controller {
                    Some(_) => format!(
                        "{name} is with the controller; {} shows its progress",
                        command("status", &root)
                    ),
                    None => format!(
                        "{name} is written; no controller is running, so {} carries it out",
                        command("resume", &root)
                    ),
                };
                return Ok(());
            }
        }
        // From here on, the actions tell.
        self.outcome.changed &= !proposal.is_new_content_only();
        let looks_for_drift = change.verb() == Some(Verb::Apply) && !was_asked;
        let releases = proposal.publication.iter().flat_map(|it| it.releases()).collect();
        let was_leaving = root.is_leaving();
        let prefix = self.prefix();
        let mut progress =
            if self.is_one_of_many { Progress::plain(&prefix) } else { Progress::start() };
        let patience = &self.patience;
        let follower = Follower {
            edit: &change.edit,
            connection,
            patience,
            progress: &mut progress,
            stop_at_drift: looks_for_drift,
        };
        let followed = follower.follow(root, releases).await?;
        self.followed = Some(followed);
        if looks_for_drift {
            self.repair(connection, &mut progress).await?;
        }
        self.judge(was_leaving)
    }

    /// Has any drift put right.
    async fn repair(&mut self, connection: &Connection, progress: &mut Progress) -> Result {
        let overrides = self.change.overrides;
        let mut pauses = REPAIR_PAUSES.into_iter();
        while let Some(followed) = &self.followed
            && let Some(drifted) = drift::find(connection, followed, &self.patience).await?
        {
            let Some(pause) = pauses.next() else {
                failure::warn(format!(
                    "{}{drifted} still differs from what was applied",
                    self.prefix()
                ));
                break;
            };
            if !pause.is_zero() {
                // The next request clears the record of what the last one deleted.
                let evicted = followed.tree.root().status().into_iter().flat_map(|it| &it.evicted);
                evicted.for_each(|id| self.outcome.actions.add(id, Action::Deleted));
                let paused = self.patience.bound(tokio::time::sleep(pause)).await;
                paused.map_err(|cut| cut.failure(&format!("{drifted} is not yet put right")))?;
            }
            self.ask_again(connection, |last| rules::repair(last, overrides), progress).await?;
            if self.followed.as_ref().is_some_and(|followed| followed.was_direct) {
                break;
            }
        }
        Ok(())
    }

    /// Sends another request to the root as it was last seen, and follows that.
    async fn ask_again(
        &mut self,
        connection: &Connection,
        next: impl Fn(&Request) -> Request,
        progress: &mut Progress,
    ) -> Result {
        let Some(asked) = self.root() else { return Ok(()) };
        let root = self.send(connection, asked, next).await?;
        let (edit, patience) = (&self.change.edit, &self.patience);
        let follower = Follower { edit, connection, patience, progress, stop_at_drift: false };
        self.followed = Some(follower.follow(root, Vec::new()).await?);
        Ok(())
    }

    /// Gives the root its next request, unless our change has been superseded since it was `asked`.
    async fn send(
        &self,
        connection: &Connection,
        asked: &Instance,
        next: impl Fn(&Request) -> Request,
    ) -> Result<Instance> {
        let mut seen = asked.clone();
        for _ in 0..ROUNDS {
            let mut wanted = seen.clone();
            wanted.spec.request = next(&seen.spec.request);
            wanted.spec.request.id = fresh_id();
            match commit::put(connection, Some(&seen), &wanted).await {
                Err(error) if error.is_conflict() => {}
                written => return Ok(written?),
            }
            let live = instances::get(connection, asked.namespace_name(), asked.name()).await?;
            let live = live.filter(|live| live.metadata.uid == asked.metadata.uid);
            seen = live.ok_or_else(|| follow::deleted(asked.name()))?;
            if let Fate::Superseded(failure) = fate::of(&self.change.edit, asked, &seen) {
                return Err(failure);
            }
        }
        Err(contended(asked.name()))
    }

    fn root(&self) -> Option<&Instance> {
        self.followed.as_ref()?.tree.root().instance.as_deref()
    }

    fn judge(&mut self, was_leaving: bool) -> Result {
        let Some(followed) = &mut self.followed else { return Ok(()) };
        let edit = &self.change.edit;
        let verdict = match (std::mem::replace(&mut followed.end, End::Settled), edit) {
            (End::Broken(failure), _) => return Err(failure),
            (End::Cut(cut), _) => return Err(follow::cut_short(cut, followed)),
            (End::Met, Edit::Trigger { plan }) => follow::completion(plan, &self.change.instance),
            _ => follow::verdict(edit, was_leaving, &followed.tree)?,
        };
        self.outcome.headline = format!("{verdict} ({:.1}s)", self.began.elapsed().as_secs_f64());
        Ok(())
    }

    /// Lets go of the pruning that waited for the other clusters.
    async fn prune(&mut self) -> Result {
        let is_held = self.root().is_some_and(|root| root.spec.request.hold_prune);
        let Some(connection) = self.connection.clone().filter(|_| is_held) else { return Ok(()) };
        let release = |last: &Request| {
            let mut next = last.clone();
            (next.hold_prune, next.repair) = (false, false);
            next
        };
        self.ask_again(&connection, release, &mut Progress::plain(&self.prefix())).await?;
        self.judge(false)
    }

    async fn conclude(self) -> Outcome {
        let Self { connection: Some(connection), followed: Some(followed), mut outcome, .. } = self
        else {
            return self.outcome;
        };
        let (root, tree) = (&followed.tree.root().id, &followed.tree);
        let after = Snapshot(tree.instances().cloned().collect());
        for (id, action) in actions::between(&self.before, &after, root).iter() {
            outcome.actions.add(id, *action);
        }
        let trees = (&self.before, &after);
        let unlisted =
            observe::add_unlisted(&connection, trees, root, &self.at_risk, &mut outcome.actions);
        self.patience.wind_down(unlisted).await;
        // A command that drives has warned of these already.
        if let Edit::Uninstall { flags, .. } = &self.change.edit
            && flags.purge
            && !followed.was_direct
        {
            let explain = async {
                for (id, _) in outcome.actions.iter().filter(|(_, it)| *it == Action::Skipped) {
                    let why = observe::why_spared(&connection, id, flags.delete_data).await;
                    outcome.notes.extend(why.map(|why| (id.clone(), why.to_string())));
                }
            };
            self.patience.wind_down(explain).await;
        }
        let unreached = self.planned.iter().filter(|_| outcome.failure.is_some());
        unreached.for_each(|id| outcome.actions.fill_in(id, Action::Skipped));
        outcome.warnings = report::warnings(&after, &outcome.actions);
        outcome.remarks = report::remarks(tree, followed.was_direct);
        outcome.chart_notes = report::chart_notes(&self.before, tree);
        outcome.is_removal = tree.root().instance.is_none();
        if outcome.is_removal {
            self.patience.wind_down(collect(&connection)).await;
        }
        outcome
    }
}

fn contended(instance: &str) -> Failure {
    Failure::failed(format!("{instance} keeps being changed by someone else"))
        .hint("try again when they are done")
}

/// Deletes the OperatorVersions that an uninstall freed, in case its driver has not got to
/// them, and the locks of commands that were killed.
async fn collect(connection: &Connection) {
    let namespace = &connection.namespace;
    let ends =
        tokio::join!(releases::collect(connection, namespace), lease::sweep(connection, namespace));
    if let Err(error) = ends.0.and(ends.1) {
        tracing::debug!("something unused stays: {error}");
    }
}

/// Reports the objects that an Instance's tree has in each cluster, and changes nothing.
pub async fn list(global: &Global, instance: &str, format: Option<Format>) -> Result {
    let one = async |target: ConnectOptions| {
        let mut outcome = Outcome::new(target.context.clone().unwrap_or_default());
        let listed = async {
            let site = Site::open(&target, instance).await?;
            outcome.context.clone_from(&site.connection.context);
            let tree = observe::snapshot(&site.connection, site.live.as_ref()).await?;
            let root = ObjectId::instance(&site.connection.namespace, instance);
            let spent = observe::spent(&site.connection, &tree).await;
            let all = actions::between(&tree, &tree, &root);
            let present = all.iter().filter(|(id, _)| !spent.contains(id));
            present.for_each(|(id, action)| outcome.actions.add(id, *action));
            Ok(())
        };
        outcome.failure = listed.await.err();
        outcome
    };
    report::print_list(join_all(global.targets().into_iter().map(one)).await, format)
}
