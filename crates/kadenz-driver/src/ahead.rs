//! Runs of Helm that are made before their turn.
//!
//! A command has checked its change before it writes it. It has thereby rendered the root's chart,
//! and knows what each child's will be given. A run that was made ahead stands in for the real one
//! only if Helm would be told and shown the very same, and only once, since it may hold random values.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::lock;
use kadenz_engine::RenderJob;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use crate::pass::charts::{self, Foreseen};

/// The runs that are under way or wait to be taken. Each holds a chart's objects.
const WINDOW: usize = 4;

#[derive(Default)]
pub struct Ahead(Mutex<State>);

#[derive(Default)]
struct State {
    waiting: VecDeque<Arc<RenderJob>>,
    begun: HashMap<ObjectId, oneshot::Receiver<Foreseen>>,
    /// Without it, nothing begins.
    connection: Option<Connection>,
    tasks: JoinSet<()>,
}

impl Ahead {
    /// Keeps a run that the check has made.
    pub(crate) fn keep(&self, job: &RenderJob, run: Foreseen) {
        let (sender, receiver) = oneshot::channel();
        let _ = sender.send(run);
        lock(&self.0).begun.insert(job.instance(), receiver);
    }

    pub(crate) fn expect(&self, jobs: Vec<Arc<RenderJob>>) {
        lock(&self.0).waiting = jobs.into();
    }

    /// Begins the expected runs, a few at a time.
    pub(crate) fn start(&self, connection: &Connection) {
        let mut state = lock(&self.0);
        state.connection = Some(connection.read_only());
        state.fill();
    }

    /// The Instance's turn has come. Gives its run, if that has begun.
    pub(crate) fn take(&self, job: &RenderJob) -> Option<oneshot::Receiver<Foreseen>> {
        let (mut state, id) = (lock(&self.0), job.instance());
        state.waiting.retain(|other| other.instance() != id);
        let run = state.begun.remove(&id);
        state.fill();
        run
    }
}

impl State {
    fn fill(&mut self) {
        let Some(connection) = &self.connection else { return };
        while self.tasks.try_join_next().is_some() {}

        while self.begun.len() < WINDOW
            && let Some(job) = self.waiting.pop_front()
        {
            let ((sender, receiver), connection) = (oneshot::channel(), connection.clone());
            self.begun.insert(job.instance(), receiver);
            self.tasks.spawn(async move {
                if let Some(run) = Box::pin(charts::foresee(&connection, &job)).await {
                    let _ = sender.send(run);
                }
            });
        }
    }
}
