//! `--timeout`: one clock for the whole of a command.
//!
//! An operation holds itself to the [`Deadline`], and takes a few seconds more to release its
//! Leases. A watchdog ends a command that has not ended by then, such as one that is blocked on
//! reading a pipe.

mod children;

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use kadenz_ops::change::Deadline;
use kadenz_ops::error::Interruption;
use tokio::time::Instant;

use self::children::Children;
use crate::failure::{Exit, Failure, Result};

/// How long past its limit the watchdog ends a command.
const LAST_RESORT: Duration = Deadline::GRACE.saturating_add(Duration::from_secs(1));

static CLOCK: OnceLock<Clock> = OnceLock::new();
static STARTED_OVER: Mutex<Option<Instant>> = Mutex::new(None);

struct Clock {
    began: Instant,
    children: Children,
}

impl Clock {
    fn start(limit: Option<Duration>) -> Self {
        if let Some(limit) = limit {
            std::thread::spawn(move || {
                let mut began = Instant::now();
                loop {
                    std::thread::sleep(
                        (began + limit + LAST_RESORT).saturating_duration_since(Instant::now()),
                    );
                    let Some(again) =
                        STARTED_OVER.lock().unwrap_or_else(PoisonError::into_inner).take()
                    else {
                        break;
                    };
                    began = again;
                }
                timed_out(limit, "the command is still at work").print();
                end_children();
                std::process::exit(Exit::TimedOut as i32);
            });
        }
        Self { began: Instant::now(), children: Children::from_now_on() }
    }
}

/// Gives the command its whole time again, as a rollback after a failure has it.
pub fn start_over() {
    *STARTED_OVER.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
}

/// Kills the programs that a command with a clock started.
pub fn end_children() {
    if let Some(clock) = CLOCK.get() {
        clock.children.kill();
    }
}

/// The command's time limit.
#[derive(Clone, Copy)]
pub struct Timeout {
    pub deadline: Option<Deadline>,
}

impl Timeout {
    /// The first of these starts the command's clock, and later ones share it. Zero is no limit.
    pub fn start(limit: Duration) -> Self {
        let limit = Some(limit).filter(|limit| !limit.is_zero());
        let began = CLOCK.get_or_init(|| Clock::start(limit)).began;
        Self { deadline: limit.map(|limit| Deadline { began, limit }) }
    }

    /// Drops `work` when time is up. `doing` names it, as in `loading the input`.
    pub async fn finish<T>(self, doing: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        // Boxed, since a verb's future is large.
        let work = Box::pin(work);
        let Some(Deadline { began, limit }) = self.deadline else { return work.await };
        let ended = tokio::time::timeout_at(began + limit, work).await;
        ended.map_err(|_| timed_out(limit, &format!("still {doing}")))?
    }
}

fn timed_out(limit: Duration, pending: &str) -> Failure {
    kadenz_ops::Error::interrupted(Interruption::TimedOut(limit), pending).into()
}
