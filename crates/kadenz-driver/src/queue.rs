//! The work queue, on kube-runtime's scheduler.
//!
//! The scheduler merges an Instance's wakes and timers into the earliest. This adds what kube's
//! private runner would: no Instance runs twice at once, and each has a back-off of its own.

use std::collections::{HashMap, HashSet};
use std::pin::Pin;
use std::time::Duration;

use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::{FutureExt, StreamExt};
use kube::runtime::scheduler::{ScheduleRequest, Scheduler, scheduler};
use tokio::time::Instant;

use crate::Id;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
/// A quick child is ready within this time, and so costs its parent one pass only.
const SOON: Duration = Duration::from_millis(100);

/// When an Instance wants its next pass, if nothing wakes it before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Again {
    pub after: Option<Duration>,
    pub back_off: bool,
}

pub(crate) struct Queue {
    requests: UnboundedSender<ScheduleRequest<Id>>,
    scheduler: Pin<Box<Scheduler<Id, UnboundedReceiver<ScheduleRequest<Id>>>>>,
    /// Wakes are scheduled for this time, which is before the scheduler's first tick. One for "now"
    /// would wait for the next tick, and add up to 2 ms to each link of a chain.
    long_ago: Instant,
    /// Woken, and not yet started.
    woken: HashSet<Id>,
    running: HashSet<Id>,
    /// How many passes in a row have asked for a back-off.
    failures: HashMap<Id, u32>,
    longest_pause: Duration,
}

impl Queue {
    pub fn new(longest_pause: Duration) -> Self {
        let long_ago = Instant::now();
        let (requests, received) = mpsc::unbounded();
        Self {
            requests,
            scheduler: Box::pin(scheduler(received)),
            long_ago,
            woken: HashSet::new(),
            running: HashSet::new(),
            failures: HashMap::new(),
            longest_pause,
        }
    }

    /// Asks for a pass at once, or right after the one that is running.
    pub fn wake(&mut self, id: &Id) {
        if self.woken.insert(id.clone()) {
            self.schedule(id, self.long_ago);
        }
    }

    /// Asks for a pass soon, unless something else brings one before.
    pub fn wake_soon(&mut self, id: &Id) {
        self.schedule(id, Instant::now() + SOON);
    }

    /// Waits for an Instance whose pass is due, and counts it as running. Cancel-safe.
    pub async fn start(&mut self) -> Option<Id> {
        let running = &self.running;
        let id = self.scheduler.as_mut().hold_unless(|id| !running.contains(id)).next().await?;
        self.woken.remove(&id);
        self.running.insert(id.clone());
        Some(id)
    }

    /// Ends a pass. Gives the time until the next that it asks for, if any.
    pub fn finish(&mut self, id: &Id, again: Again) -> Option<Duration> {
        self.running.remove(id);

        let failures = self.failures.remove(id).unwrap_or_default();
        let pause = again.back_off.then(|| {
            self.failures.insert(id.clone(), failures.saturating_add(1));
            FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(failures)).min(self.longest_pause)
        });

        let wait = again.after.into_iter().chain(pause).min()?;
        if wait.is_zero() {
            self.wake(id);
        } else {
            self.schedule(id, Instant::now().checked_add(wait)?);
        }
        Some(wait)
    }

    /// How many Instances have been woken, and wait only for a free place.
    pub fn depth(&self) -> usize {
        self.woken.len() - self.running.iter().filter(|id| self.woken.contains(*id)).count()
    }

    fn schedule(&mut self, id: &Id, run_at: Instant) {
        // The receiver lives as long as the sender.
        let _ = self.requests.unbounded_send(ScheduleRequest { message: id.clone(), run_at });
        // Of requests that are overdue when it looks, the scheduler gives the newest first. Having
        // it look at each as it comes keeps them in order.
        self.scheduler.as_mut().hold().next().now_or_never();
    }
}

#[cfg(test)]
mod tests {
    use kadenz_api::ObjectId;

    use super::*;

    const FAILED: Again = Again { after: None, back_off: true };

    fn id(name: &str) -> Id {
        ObjectId::instance("shop", name).into()
    }

    /// What is due without waiting.
    fn start(queue: &mut Queue) -> Option<Id> {
        queue.start().now_or_never().flatten()
    }

    #[tokio::test]
    async fn wakes_are_merged_and_one_that_comes_during_a_pass_is_not_lost() {
        let mut queue = Queue::new(Duration::MAX);
        ["a", "b", "a"].iter().for_each(|name| queue.wake(&id(name)));
        assert_eq!(start(&mut queue), Some(id("a")));

        queue.wake(&id("a"));
        assert_eq!(queue.depth(), 1);
        assert_eq!((start(&mut queue), start(&mut queue)), (Some(id("b")), None));

        for name in ["a", "b"] {
            queue.finish(&id(name), Again::default());
        }
        assert_eq!((start(&mut queue), start(&mut queue)), (Some(id("a")), None));
    }

    #[tokio::test]
    async fn the_back_off_doubles_up_to_its_limit_and_a_success_ends_it() {
        let mut queue = Queue::new(Duration::from_millis(300));
        let timed = Again { after: Some(Duration::from_millis(7)), back_off: false };
        let pauses = [FAILED, FAILED, FAILED, FAILED, timed, FAILED].map(|again| {
            queue.wake(&id("a"));
            let id = start(&mut queue).unwrap();
            queue.finish(&id, again).unwrap().as_millis()
        });
        assert_eq!(pauses, [50, 100, 200, 300, 7, 50]);

        // The last pause ends with no wake.
        assert_eq!(queue.start().await, Some(id("a")));
    }

    #[tokio::test]
    async fn a_wake_does_not_wait_for_the_back_off_and_a_settled_instance_costs_nothing() {
        let mut queue = Queue::new(Duration::MAX);
        for again in [FAILED, Again::default()] {
            queue.wake(&id("a"));
            assert_eq!(start(&mut queue), Some(id("a")));
            queue.finish(&id("a"), again);
        }
        assert!(queue.failures.is_empty() && queue.woken.is_empty() && queue.running.is_empty());

        // The back-off's timer has gone with the wake, or it would come before this later one.
        queue.finish(&id("b"), Again { after: Some(FIRST_PAUSE * 2), back_off: false });
        assert_eq!(queue.start().await, Some(id("b")));
    }
}
