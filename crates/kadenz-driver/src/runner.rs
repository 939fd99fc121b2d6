//! Runs the passes that are due, a bounded number side by side.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use kadenz_cluster::Error;
use kadenz_cluster::cache::Signal;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use tracing::Instrument;

use crate::Id;
use crate::driver::{Driver, Host};
use crate::observer::Observation;
use crate::pass::{self, Memory, Report};
use crate::queue::Queue;

const AT_ONCE: usize = 16;
/// A pass that takes longer than this waits for something, and gives its place to another.
const SLOW: Duration = Duration::from_secs(5);
/// If the server itself is slow, every pass is, and more of them would only make it slower.
const AT_ONCE_WITH_SLOW: usize = 48;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub enum RunnerEvent {
    /// The runner wakes nobody by itself: that is for its owner to decide.
    Signal(Signal),
    Passed(Id, Box<Report>),
}

pub struct Runner<H> {
    pub driver: Arc<Driver>,
    pub host: Arc<H>,
    signals: UnboundedReceiver<Signal>,
    queue: Queue,
    memories: HashMap<Id, Box<Memory>>,
    running: JoinSet<(Id, Box<Memory>, Report)>,
    /// When each running pass turns slow.
    slow_at: HashMap<Id, Instant>,
}

impl<H: Host> Runner<H> {
    pub fn new(
        driver: Driver,
        host: H,
        signals: UnboundedReceiver<Signal>,
        longest_pause: Duration,
    ) -> Self {
        Self {
            driver: Arc::new(driver),
            host: Arc::new(host),
            signals,
            queue: Queue::new(longest_pause),
            memories: HashMap::new(),
            running: JoinSet::new(),
            slow_at: HashMap::new(),
        }
    }

    pub fn wake(&mut self, id: &Id) {
        self.queue.wake(id);
    }

    pub fn wake_soon(&mut self, id: &Id) {
        self.queue.wake_soon(id);
    }

    /// Nothing runs, and only a timer or the cluster can change that.
    pub fn is_idle(&self) -> bool {
        self.signals.is_empty() && self.queue.depth() == 0 && self.running.is_empty()
    }

    /// Cancel-safe. Passes start only while this is polled.
    pub async fn next(&mut self) -> RunnerEvent {
        loop {
            let now = Instant::now();
            self.slow_at.retain(|_, time| *time > now);
            let has_room = self.slow_at.len() < AT_ONCE && self.running.len() < AT_ONCE_WITH_SLOW;
            let next_slow = self.slow_at.values().min().copied();
            self.driver.observer.observe(Observation::QueueDepth(self.queue.depth()));

            tokio::select! {
                // Wakes that are already here merge with the passes that are about to start.
                biased;
                Some(signal) = self.signals.recv() => return RunnerEvent::Signal(signal),
                Some(id) = self.queue.start(), if has_room => self.spawn(id),
                Some(Ok((id, memory, report))) = self.running.join_next() => {
                    self.slow_at.remove(&id);
                    self.queue.finish(&id, report.again);
                    if !memory.is_empty() {
                        self.memories.insert(id.clone(), memory);
                    }
                    return RunnerEvent::Passed(id, Box::new(report));
                }
                () = sleep_until(next_slow.unwrap_or(now + SLOW)), if !has_room => {}
            }
        }
    }

    fn spawn(&mut self, id: Id) {
        self.slow_at.insert(id.clone(), Instant::now() + SLOW);

        let (driver, host) = (Arc::clone(&self.driver), Arc::clone(&self.host));
        let mut memory = self.memories.remove(&id).unwrap_or_default();
        let span = tracing::info_span!("instance", namespace = id.namespace, instance = id.name);
        let work = async move {
            let pass = Box::pin(pass::run(&driver, &*host, &id, &mut memory));
            let report = AssertUnwindSafe(pass).catch_unwind().await.unwrap_or_else(|_| {
                driver.observer.observe(Observation::PassFailed);
                Report::failed(
                    Error::refusal("kadenz met an internal error").hint("please report it"),
                )
            });
            (id, memory, report)
        };
        self.running.spawn(work.instrument(span));
    }

    /// Ends every pass where it stands, as a crash would.
    pub async fn halt(&mut self) {
        self.running.shutdown().await;
        self.driver.observer.observe(Observation::QueueDepth(0));
    }

    /// Stores the statuses that were put off, for a driver that no other follows at once.
    pub async fn flush(&mut self) {
        // Each write is conditional on the status that this driver last saw.
        let connection = self.driver.connection.gated(Arc::new(|| true));
        let writes = self.memories.values_mut().map(|memory| memory.flush(&connection));
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, join_all(writes)).await;
    }
}
