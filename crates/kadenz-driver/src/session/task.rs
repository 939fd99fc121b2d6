//! The task behind a session: it grows the tree, takes locks, and tells when all is done.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use kadenz_api::{Instance, ObjectId, condition_type};
use kadenz_cluster::cache::{Access, Cache, Pin, Scope, Signal};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::lease::{self, Claim, Controller, Held};
use kadenz_cluster::{Error, Result, instances, lock, side_by_side, store};
use kadenz_engine::Mode;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::locks::{Lock, SessionHost};
use super::members::{InitialOrder, Members, is_at_rest};
use super::warm_up::{self, WarmUp};
use super::{HeadStart, SharedState, Update};
use crate::Id;
use crate::driver::Driver;
use crate::footprint::Footprint;
use crate::pass::Report;
use crate::runner::{Runner, RunnerEvent};
use crate::versions::VersionCache;

const WATCH_SPAN: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How often a controller that is followed is checked for life.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(2);
/// How long a session that cannot open takes to get and release the lock that it asked for.
const LOCK_GRACE: Duration = Duration::from_secs(3);
/// A refusal counts once it has come so often: a server that is starting refuses everything.
const TRIES: u32 = 6;

/// The result of a task that runs beside the passes.
enum TaskResult {
    Locked(ObjectId, Result<Held>),
    /// As they were at that time, or later.
    Controllers(Instant, Result<Vec<Controller>>),
}

pub(super) struct SessionTask {
    connection: Connection,
    root: Id,
    root_uid: Option<String>,
    runner: Runner<SessionHost>,
    shared: Arc<SharedState>,
    initial_order: InitialOrder,
    /// The watches on Instances, by namespace.
    pins: HashMap<String, Pin>,
    warm_up: WarmUp,
    /// Members whose last pass was cut short, and how many refusals each has met in a row.
    failing: HashMap<Id, u32>,
    /// By the name of its Lease: when each controller that is followed was last seen to renew it.
    heartbeats: HashMap<String, Instant>,
    tasks: JoinSet<TaskResult>,
    contended: Arc<tokio::sync::Notify>,
    last_note: String,
}

impl SessionTask {
    /// Without a head start, it only follows.
    pub async fn open(
        connection: &Connection,
        root: &Instance,
        head_start: Option<HeadStart>,
        shared: Arc<SharedState>,
    ) -> Result<Self> {
        let id = Id::new(root.id());
        let (cache, signals) = Cache::new(connection, Scope::Namespace, WATCH_SPAN);
        let pins = [(id.namespace.clone(), cache.watch_instances(&id.namespace))].into();
        cache.offer(&instances::target_of(root), &serde_json::json!(root), None);

        let may_write = head_start.is_some();
        let HeadStart { versions, renders, mut planned, controllers } =
            head_start.unwrap_or_default();
        let charts = versions.iter().filter(|version| version.spec.is_chart());
        planned.extend(charts.map(|chart| warm_up::helm_records_in(&chart.namespace)));

        let mut controllers = match controllers {
            Some(known) => known,
            None => lease::controllers(connection).await?,
        };
        controllers.retain(|it| it.live);
        let heartbeats = controllers.iter().map(|it| (it.name.clone(), Instant::now())).collect();
        let host = SessionHost {
            may_write,
            members: Mutex::new(Members::new(id.clone())),
            controllers: Mutex::new(controllers),
            locks: Mutex::default(),
        };
        shared.change(|state| state.controller = host.controller_of(root));

        let mut driver = Driver::new(connection, cache, Mode::Direct);
        (driver.versions, driver.ahead) = (VersionCache::with_published(versions), renders);
        driver.footprint = Some(Footprint::default());
        let mut task = Self {
            connection: connection.clone(),
            root: id,
            root_uid: root.metadata.uid.clone(),
            runner: Runner::new(driver, host, signals, LONGEST_PAUSE),
            shared,
            initial_order: InitialOrder::default(),
            pins,
            warm_up: WarmUp::default(),
            failing: HashMap::new(),
            heartbeats,
            tasks: JoinSet::new(),
            contended: Arc::default(),
            last_note: String::new(),
        };

        // A spec that no status answers yet needs a write, so no pass need find that out first.
        let is_new = root.current_condition(condition_type::READY).is_none();
        let will_write = is_new && may_write && task.runner.host.controller_of(root).is_none();
        if will_write && root.parent().is_none() {
            // A child's lock is that of an ancestor, which must be read first.
            task.want_lock(&root.id());
        }
        if let Err(error) = task.read_tree(root).await {
            // A Lease that is being made would stay, and hold up the next try until it ran out.
            let _ = tokio::time::timeout(LOCK_GRACE, task.join_tasks()).await;
            task.end_tasks().await;
            return Err(error);
        }
        task.poll_controllers();

        if will_write {
            task.want_lock(&root.id());
            let tree: Vec<_> = lock(&task.shared.state).instances.values().cloned().collect();
            task.warm_up = WarmUp::start(&task.runner.driver, &tree, planned);
            task.runner.driver.ahead.start(connection);
        }
        Ok(task)
    }

    pub fn driver(&self) -> Arc<Driver> {
        Arc::clone(&self.runner.driver)
    }

    /// Reads the root's ancestors, whose lock covers it, and the tree as it stands.
    async fn read_tree(&mut self, root: &Instance) -> Result<()> {
        let root = Arc::new(root.clone());
        let (mut line, mut seen) = (vec![Arc::clone(&root)], Vec::new());
        while let Some((namespace, name)) = line.first().and_then(|child| child.parent())
            && let parent = Id::new(ObjectId::instance(namespace, name))
            && !seen.contains(&parent)
        {
            seen.push(parent.clone());
            line = self.read(vec![parent]).await?;
        }

        let mut level = vec![root];
        while !level.is_empty() {
            let mut children = Vec::new();
            for instance in level {
                children.extend(self.show(&instance.id(), Some(instance)).await);
            }
            level = self.read(children).await?;
        }
        self.restart_initial_order();
        Ok(())
    }

    /// Those of `ids` that exist and can be read.
    async fn read(&mut self, ids: Vec<Id>) -> Result<Vec<Arc<Instance>>> {
        ids.iter().for_each(|id| self.pin(id));
        let (reader, connection) =
            (&self.runner.driver.cache.reader(self.root.clone()), &self.connection);
        let reads = ids.into_iter().map(|id| async move {
            match reader.instance(Access::Shared(connection), &id, false).await {
                Err(error) if !error.is_transient() => Ok(None),
                other => other,
            }
        });
        Ok(side_by_side(reads).await?.into_iter().flatten().collect())
    }

    fn pin(&mut self, id: &ObjectId) {
        let cache = &self.runner.driver.cache;
        self.pins
            .entry(id.namespace.clone())
            .or_insert_with(|| cache.watch_instances(&id.namespace));
    }

    /// Shows a member's new state, and gives the members that it brings.
    async fn show(&self, id: &ObjectId, instance: Option<Arc<Instance>>) -> Vec<Id> {
        let is_impostor =
            |instance: &Instance| *id == *self.root && instance.metadata.uid != self.root_uid;
        let mut instance = instance.filter(|instance| !is_impostor(instance));
        if let Some(instance) = &mut instance
            && instance.status.as_ref().is_some_and(|status| !status.inventory_secret.is_empty())
            && let Err(error) = store::hydrate(&self.connection, Arc::make_mut(instance)).await
        {
            tracing::debug!("showing {id:#} without its inventory: {error}");
        }

        let added =
            instance.as_ref().map(|instance| lock(&self.runner.host.members).extend(instance));
        self.shared.change(|state| match instance {
            Some(instance) => drop(state.instances.insert(id.clone(), instance)),
            None => {
                let last = state.instances.remove(id).filter(|_| *id == *self.root);
                state.departed_root = last.or(state.departed_root.take());
            }
        });
        self.shared.notify(Update::Changed);
        added.unwrap_or_default()
    }

    pub async fn run(mut self, stopped: oneshot::Receiver<()>) {
        let end = tokio::select! {
            end = self.drive() => Some(end),
            _ = stopped => None,
        };

        self.end_tasks().await;
        self.runner.halt().await;
        let locks = std::mem::take(&mut *lock(&self.runner.host.locks));
        if !locks.values().any(Lock::is_lost) {
            self.runner.flush().await;
        }

        let held = locks
            .into_values()
            .filter_map(|lock| if let Lock::Held(held) = lock { Some(held) } else { None });
        tokio::join!(join_all(held.map(Held::release)), self.runner.driver.events.flush());
        self.shared.change(|state| state.end = end);
    }

    async fn end_tasks(&mut self) {
        self.tasks.abort_all();
        self.join_tasks().await;
    }

    /// Releases each lock that a task still brings.
    async fn join_tasks(&mut self) {
        while let Some(result) = self.tasks.join_next().await {
            if let Ok(TaskResult::Locked(_, Ok(held))) = result {
                held.release().await;
            }
        }
    }

    async fn drive(&mut self) -> Result<()> {
        loop {
            self.initial_order.advance().iter().for_each(|id| self.runner.wake(id));
            if self.is_settled() {
                return Ok(());
            }
            tokio::select! {
                event = self.runner.next() => match event {
                    RunnerEvent::Signal(Signal::Wake(id)) => self.wake(&id),
                    RunnerEvent::Signal(Signal::ChildProgressed(id)) => self.wake_soon(&id),
                    RunnerEvent::Signal(Signal::Instance(id, instance)) => self.changed(id, instance).await,
                    RunnerEvent::Passed(id, report) => self.passed(&id, *report)?,
                },
                Some(Ok(result)) = self.tasks.join_next() => self.task_ended(result)?,
                () = self.contended.notified() => {}
            }
        }
    }

    fn is_settled(&self) -> bool {
        if !self.runner.is_idle() || !self.initial_order.are_over() || !self.failing.is_empty() {
            return false;
        }
        let root = self.shared.instance(&self.root);
        let own_lock =
            root.as_ref().map(|root| self.runner.host.lock_root(&self.runner.driver, root));
        // Two sessions may each hold a shared Instance that the other wants. Neither waits for that.
        let is_awaited = |(top, lock): (&ObjectId, &Lock)| match lock {
            Lock::Wanted => true,
            Lock::Contended => Some(top) == own_lock.as_ref(),
            Lock::Held(_) | Lock::Impossible => false,
        };
        root.is_none_or(|root| is_at_rest(&root))
            && !lock(&self.runner.host.locks).iter().any(is_awaited)
    }

    fn may_wake(&self, id: &Id) -> bool {
        lock(&self.runner.host.members).contains(id) && !self.initial_order.holds(id)
    }

    fn wake(&mut self, id: &Id) {
        if self.may_wake(id) {
            self.runner.wake(id);
        }
    }

    fn wake_soon(&mut self, id: &Id) {
        if self.may_wake(id) {
            self.runner.wake_soon(id);
        }
    }

    fn restart_initial_order(&mut self) {
        self.initial_order = lock(&self.runner.host.members).initial_order();
    }

    async fn changed(&mut self, id: Id, instance: Option<Arc<Instance>>) {
        if !lock(&self.runner.host.members).contains(&id) {
            return;
        }
        let mut added = self.show(&id, instance).await;
        while let Some(child) = added.pop() {
            self.pin(&child);
            if let Some(known) = self.runner.driver.cache.last_instance(&child) {
                added.extend(self.show(&child, Some(known)).await);
            }
            self.wake(&child);
        }
    }

    fn passed(&mut self, id: &Id, report: Report) -> Result<()> {
        // A removal must end, however large the tree is.
        if self.shared.instance(&self.root).is_some_and(|root| !root.is_leaving()) {
            self.runner.driver.footprint.iter().try_for_each(Footprint::check)?;
        }

        let member = ObjectId::clone(id);
        report
            .warnings
            .into_iter()
            .for_each(|text| self.shared.notify(Update::Warning(member.clone(), text)));
        self.shared.change(|state| state.faults.extend(report.fault.map(|fault| (member, fault))));

        let refusals = self.failing.remove(id).unwrap_or_default();
        match report.error {
            None => self.initial_order.passed(id),
            Some(error) if error.is_fenced() => {
                self.failing.insert(id.clone(), refusals);
                self.want_lock(id);
            }
            Some(error) if error.is_transient() => {
                self.failing.insert(id.clone(), refusals);
                self.note(format!("{error}; trying again"));
            }
            // Its parent's status tells what cannot be read.
            Some(_) if !report.driven && *id != self.root => self.initial_order.passed(id),
            Some(error) if refusals + 1 >= TRIES => return Err(error.context(id)),
            Some(_) => drop(self.failing.insert(id.clone(), refusals + 1)),
        }
        Ok(())
    }

    fn note(&mut self, note: String) {
        if self.last_note != note {
            self.last_note.clone_from(&note);
            self.shared.notify(Update::Note(note));
        }
    }

    fn want_lock(&mut self, id: &ObjectId) {
        let (driver, host) = (&self.runner.driver, Arc::clone(&self.runner.host));
        let Some(top) =
            driver.cache.last_instance(id).map(|instance| host.lock_root(driver, &instance))
        else {
            return;
        };
        match lock(&host.locks).entry(top.clone()) {
            Entry::Occupied(known) if !known.get().is_lost() => return,
            entry => drop(entry.insert_entry(Lock::Wanted)),
        }

        let (connection, shared, contended) =
            (self.connection.clone(), Arc::clone(&self.shared), Arc::clone(&self.contended));
        self.tasks.spawn(async move {
            let waiting = |holder: &str| {
                lock(&host.locks).insert(top.clone(), Lock::Contended);
                shared.notify(Update::Note(format!(
                    "waiting for the lock of {}, held by {holder}",
                    top.name
                )));
                contended.notify_one();
            };
            let held =
                lease::acquire(&connection, Claim::tree(&top, &lease::identity()), waiting).await;
            TaskResult::Locked(top, held)
        });
    }

    fn poll_controllers(&mut self) {
        if self.runner.host.may_write && !lock(&self.runner.host.controllers).is_empty() {
            let connection = self.connection.clone();
            self.tasks.spawn(async move {
                tokio::time::sleep(LIVENESS_INTERVAL).await;
                TaskResult::Controllers(Instant::now(), lease::controllers(&connection).await)
            });
        }
    }

    fn task_ended(&mut self, result: TaskResult) -> Result<()> {
        match result {
            TaskResult::Locked(top, held) => self.locked(top, held)?,
            TaskResult::Controllers(asked, found) => {
                // A server that cannot be reached says nothing about the controller.
                found.iter().for_each(|found| self.drop_dead_controllers(asked, found));
                self.poll_controllers();
            }
        }
        Ok(())
    }

    fn locked(&mut self, top: ObjectId, held: Result<Held>) -> Result<()> {
        let state = match held {
            Ok(held) => Some(Lock::Held(held)),
            Err(error) if error.is_namespace_gone() => Some(Lock::Impossible),
            Err(error) if error.is_transient() => {
                self.note(format!("{error}; trying again"));
                None
            }
            Err(error) => return Err(refused_lock(&top, error)),
        };

        let (driver, host) = (&self.runner.driver, &self.runner.host);
        // The last holder may have written more than the watch has told yet.
        let instances: Vec<_> = lock(&self.shared.state).instances.values().cloned().collect();
        for instance in instances.iter().filter(|instance| host.lock_root(driver, instance) == top)
        {
            driver.cache.invalidate(&instances::target_of(instance));
        }

        match state {
            Some(state) => drop(lock(&host.locks).insert(top, state)),
            None => drop(lock(&host.locks).remove(&top)),
        }
        self.restart_initial_order();
        Ok(())
    }

    /// A controller is dead once its Lease is given up, or has stood still for its duration.
    fn drop_dead_controllers(&mut self, asked: Instant, found: &[Controller]) {
        let host = Arc::clone(&self.runner.host);
        let root = self.shared.instance(&self.root);
        let has_changed = {
            let mut known = lock(&host.controllers);
            let before = known.len();
            known.retain_mut(|old| {
                let new = found.iter().find(|it| it.name == old.name && it.is_held);
                let (Some(new), Some(heartbeat)) = (new, self.heartbeats.get_mut(&old.name)) else {
                    return false;
                };
                if new.version != old.version {
                    (*old, *heartbeat) = (new.clone(), Instant::now());
                }
                asked.saturating_duration_since(*heartbeat) < lease::DURATION
            });
            known.len() != before
        };

        let controller = root.and_then(|root| host.controller_of(&root));
        let gone = std::mem::replace(&mut lock(&self.shared.state).controller, controller.clone())
            .filter(|_| controller.is_none());
        if has_changed {
            gone.into_iter().for_each(|gone| {
                self.note(format!("the controller {gone} has stopped, so this command carries on"))
            });
            self.restart_initial_order();
        }
    }
}

fn refused_lock(top: &ObjectId, error: Error) -> Error {
    let hint = format!(
        "a run without a controller needs to get, create, update and delete Leases in {}",
        top.namespace
    );
    let error = error.context(format!("cannot lock {top}"));
    if error.is_forbidden() { error.hint(hint) } else { error }
}
