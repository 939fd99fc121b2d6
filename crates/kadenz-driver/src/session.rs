//! Taking one tree to its end, in a command's own process.
//!
//! A session drives the Instances that no live controller serves, and follows the others. It takes
//! a tree's lock only when there is something to write, so a run with nothing to do writes nothing.

mod locks;
mod members;
mod task;
mod warm_up;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::lease::Controller;
use kadenz_cluster::{Error, Result, lock};
use kadenz_engine::Fault;
use kadenz_object::{PublishedVersion, Target};
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;

use self::task::SessionTask;
use crate::ahead::Ahead;
use crate::driver::Driver;

/// News from a [`Session`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Update {
    /// Some Instance of the tree has changed.
    Changed,
    /// Something holds the session itself up.
    Note(String),
    /// A Warning event of an Instance that the session drives.
    Warning(ObjectId, String),
    /// The root is gone, or has come to rest for its current spec, and nothing is left to run.
    Settled,
}

/// What the session's task shows to the command.
#[derive(Default)]
struct SharedState {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    instances: HashMap<ObjectId, Arc<Instance>>,
    /// The root as it was just before it went.
    departed_root: Option<Arc<Instance>>,
    faults: HashMap<ObjectId, Fault>,
    controller: Option<String>,
    updates: VecDeque<Update>,
    end: Option<Result<()>>,
}

impl SharedState {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_one();
    }

    fn notify(&self, update: Update) {
        self.change(|state| {
            if !state.updates.contains(&update) {
                state.updates.push_back(update);
            }
        });
    }

    fn instance(&self, id: &ObjectId) -> Option<Arc<Instance>> {
        lock(&self.state).instances.get(id).cloned()
    }
}

/// What a command has found out before its session, and need not find out again.
#[derive(Default)]
pub struct HeadStart {
    /// What it has just published.
    pub versions: Vec<Arc<PublishedVersion>>,
    pub renders: Ahead,
    /// The objects that it expects to be written.
    pub planned: Vec<Target>,
    /// As they were when it wrote the root.
    pub controllers: Option<Vec<Controller>>,
}

pub struct Session {
    root: ObjectId,
    shared: Arc<SharedState>,
    driver: Arc<Driver>,
    /// Dropping it stops the task.
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

impl Session {
    /// Drives the tree beneath `root`, or follows the live controller that does, and takes over if
    /// that one dies.
    pub async fn start(
        connection: &Connection,
        root: Instance,
        head_start: HeadStart,
    ) -> Result<Self> {
        Self::open(connection, root, Some(head_start)).await
    }

    /// Follows the tree beneath `root`, and never writes.
    pub async fn follow(connection: &Connection, root: Instance) -> Result<Self> {
        Self::open(connection, root, None).await
    }

    async fn open(
        connection: &Connection,
        root: Instance,
        head_start: Option<HeadStart>,
    ) -> Result<Self> {
        let shared = Arc::new(SharedState::default());
        let task = SessionTask::open(connection, &root, head_start, Arc::clone(&shared)).await?;
        let (driver, (stop, stopped)) = (task.driver(), oneshot::channel());
        Ok(Self { root: root.id(), shared, driver, stop, task: tokio::spawn(task.run(stopped)) })
    }

    /// Waits for news. It is cancel-safe, and repeats the end once that has come.
    pub async fn next(&mut self) -> Result<Update> {
        loop {
            let has_stopped = self.task.is_finished();
            {
                let mut state = lock(&self.shared.state);
                if let Some(update) = state.updates.pop_front() {
                    return Ok(update);
                }
                if let Some(end) = state.end.clone() {
                    return end.map(|()| Update::Settled);
                }
            }
            if has_stopped {
                return Err(Error::refusal("kadenz met an internal error").hint("please report it"));
            }
            tokio::select! {
                () = self.shared.changed.notified() => {}
                _ = &mut self.task => {}
            }
        }
    }

    /// An Instance of the tree, with its whole inventory.
    pub fn get(&self, id: &ObjectId) -> Option<Arc<Instance>> {
        self.shared.instance(id)
    }

    /// `None` once it is gone.
    pub fn root(&self) -> Option<Arc<Instance>> {
        self.get(&self.root)
    }

    /// The root as it was last seen, even if it is gone.
    pub fn last_root(&self) -> Option<Arc<Instance>> {
        self.root().or_else(|| lock(&self.shared.state).departed_root.clone())
    }

    /// The live controller that drives the root.
    pub fn controller(&self) -> Option<String> {
        lock(&self.shared.state).controller.clone()
    }

    /// What stalled an Instance, if that happened in this session.
    pub fn fault(&self, id: &ObjectId) -> Option<Fault> {
        lock(&self.shared.state).faults.get(id).cloned()
    }

    /// How many objects and statuses the session has written.
    pub fn writes(&self) -> u64 {
        self.driver.writes.load(Ordering::Relaxed)
    }

    /// Stops, publishes the events that are waiting, and releases the locks.
    pub async fn close(self) {
        drop(self.stop);
        if !self.task.is_finished() {
            let _ = self.task.await;
        }
    }
}
