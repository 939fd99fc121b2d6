//! Holds the run in one cluster to its deadline and its cancellation, and reports its events.
//!
//! When time is up, a wait is cut short and tells what it waited for, and any other work is
//! dropped. The run then has a few seconds to release its Leases and to see what has happened.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::time::Instant;

use super::event::{Awaited, Event, Warning};
use super::options::{Deadline, RunOptions};
use crate::error::Interruption;

#[derive(Clone)]
pub struct Control<'a> {
    options: &'a RunOptions,
    context: &'a str,
    /// A wait is under way or was cut short, so the work will end by itself.
    is_waiting: Arc<AtomicBool>,
    /// When a rollback began, and with it the time limit anew.
    rollback_began: Arc<OnceLock<Instant>>,
}

impl<'a> Control<'a> {
    pub fn new(options: &'a RunOptions, context: &'a str) -> Self {
        Self { options, context, is_waiting: Arc::default(), rollback_began: Arc::default() }
    }

    pub fn emit(&self, event: Event) {
        if let Some(on_event) = &self.options.on_event {
            on_event(self.context, event);
        }
    }

    pub fn warn(&self, warning: Warning) {
        self.emit(Event::Warning(warning));
    }

    /// A rollback after a failure has as much time as the change had.
    pub fn begin_rollback(&self) {
        if self.rollback_began.set(Instant::now()).is_ok() {
            self.emit(Event::Waiting(Awaited::Rollback));
        }
    }

    /// Waits for `work` until it ends, time is up or the caller cancels.
    pub async fn wait_for<T>(&self, work: impl Future<Output = T>) -> Result<T, Interruption> {
        self.is_waiting.store(true, Ordering::Relaxed);
        let done = tokio::select! {
            biased;
            () = self.options.cancellation.cancelled() => return Err(Interruption::Cancelled),
            why = self.expiry(Duration::ZERO) => return Err(why),
            done = work => done,
        };
        self.is_waiting.store(false, Ordering::Relaxed);
        Ok(done)
    }

    /// Drops `work`, which only reads, when the caller cancels.
    pub async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Interruption> {
        tokio::select! {
            biased;
            () = self.options.cancellation.cancelled() => Err(Interruption::Cancelled),
            done = work => Ok(done),
        }
    }

    /// Drops `work` when time is up, unless it is in a [wait](Self::wait_for), which says more.
    pub async fn within_deadline<T>(
        &self,
        mut work: impl Future<Output = T> + Unpin,
    ) -> Result<T, Interruption> {
        let why = tokio::select! {
            biased;
            done = &mut work => return Ok(done),
            why = self.expiry(Duration::ZERO) => why,
        };
        if self.is_waiting.load(Ordering::Relaxed) { Ok(work.await) } else { Err(why) }
    }

    /// Gives `work`, which tidies up, until a little past the deadline.
    pub async fn wind_down(&self, work: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            () = work => {}
            _ = self.expiry(Deadline::GRACE) => {}
        }
    }

    async fn expiry(&self, grace: Duration) -> Interruption {
        let Some(deadline) = self.options.deadline else { return std::future::pending().await };
        deadline.passed_by(grace).await;
        if let Some(&began) = self.rollback_began.get() {
            Deadline { began, ..deadline }.passed_by(grace).await;
        }
        Interruption::TimedOut(deadline.limit)
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    const LIMIT: Duration = Duration::from_millis(1);

    #[tokio::test]
    async fn at_the_deadline_a_wait_ends_by_itself_and_other_work_is_dropped() {
        let options = RunOptions { deadline: Some(Deadline::after(LIMIT)), ..Default::default() };
        let control = Control::new(&options, "");
        let timed_out = Err(Interruption::TimedOut(LIMIT));

        assert_eq!(control.within_deadline(pending::<()>()).await, timed_out);
        let wait = Box::pin(control.wait_for(pending::<()>()));
        assert_eq!(control.within_deadline(wait).await, Ok(timed_out));
    }

    #[tokio::test]
    async fn cancelling_ends_waits_and_reads_and_lets_other_work_finish() {
        let options = RunOptions::default();
        let control = Control::new(&options, "");
        options.cancellation.cancel();

        assert_eq!(control.within_deadline(ready(7)).await, Ok(7));
        assert_eq!(control.unless_cancelled(ready(7)).await, Err(Interruption::Cancelled));
        assert_eq!(control.wait_for(pending::<()>()).await, Err(Interruption::Cancelled));
    }
}
