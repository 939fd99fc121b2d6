//! `--timeout`: one clock for the whole of a command.
//!
//! When time is up, a wait is cut short and tells what it waited for, and any other work is
//! dropped. The command then has a few seconds to release its Leases and to report. A watchdog ends
//! one that has not, such as one that is blocked on reading a pipe.

mod children;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::Instant;

use self::children::Children;
use crate::change::flags::duration_text;
use crate::failure::{Exit, Failure, Result};

/// Signals this close together are one: `timeout` sends to the process and then to its group.
const ECHO: Duration = Duration::from_millis(300);
/// How long past its limit a command may take to release its Leases and to report.
const GRACE: Duration = Duration::from_secs(4);
/// How long past its limit the watchdog ends a command.
const LAST_RESORT: Duration = Duration::from_secs(5);

static CLOCK: OnceLock<Clock> = OnceLock::new();

/// Why a wait was cut short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    TimedOut(Duration),
    Interrupted,
}

impl Cut {
    /// `cause` says what was still awaited.
    pub fn failure(self, cause: &str) -> Failure {
        match self {
            Self::TimedOut(limit) => {
                Failure::timed_out(format!("timed out after {}: {cause}", duration_text(limit)))
            }
            Self::Interrupted => Failure::failed(format!("interrupted: {cause}")),
        }
    }
}

struct Clock {
    began: Instant,
    children: Children,
}

impl Clock {
    fn start(limit: Option<Duration>) -> Self {
        if let Some(limit) = limit {
            std::thread::spawn(move || {
                std::thread::sleep(limit + LAST_RESORT);
                Cut::TimedOut(limit).failure("the command is still at work").print();
                end_children();
                std::process::exit(Exit::TimedOut as i32);
            });
        }
        Self { began: Instant::now(), children: Children::from_now_on() }
    }
}

/// Kills the programs that a command with a clock started, and says whether any still ran.
pub fn end_children() -> bool {
    CLOCK.get().is_some_and(|clock| clock.children.kill())
}

/// The command's time limit, as one line of its work sees it. Each cluster has a line of its own.
#[derive(Clone)]
pub struct Patience {
    limit: Option<Duration>,
    began: Instant,
    /// A wait is under way or was cut short, so the work will end by itself.
    is_waiting: Arc<AtomicBool>,
}

impl Patience {
    /// The first of these starts the command's clock, and later ones share it. Zero is no limit.
    pub fn new(limit: Duration) -> Self {
        let limit = Some(limit).filter(|limit| !limit.is_zero());
        let began = CLOCK.get_or_init(|| Clock::start(limit)).began;
        Self { limit, began, is_waiting: Arc::default() }
    }

    /// Waits for `work` until it ends, time is up or the user stops it.
    pub async fn bound<T>(&self, work: impl Future<Output = T>) -> Result<T, Cut> {
        let mut interrupted = interruptions();
        self.is_waiting.store(true, Ordering::Relaxed);
        let done = tokio::select! {
            biased;
            Ok(_) = interrupted.wait_for(|stop| *stop) => return Err(Cut::Interrupted),
            cut = self.expiry(Duration::ZERO) => return Err(cut),
            done = work => done,
        };
        self.is_waiting.store(false, Ordering::Relaxed);
        Ok(done)
    }

    /// Drops `work` when time is up, unless it is in a [wait](Self::bound), which says more.
    pub async fn within<T>(&self, work: impl Future<Output = T>) -> Result<T, Cut> {
        // Boxed, since a verb's future is large.
        let mut work = Box::pin(work);
        let cut = tokio::select! {
            biased;
            done = &mut work => return Ok(done),
            cut = self.expiry(Duration::ZERO) => cut,
        };
        if self.is_waiting.load(Ordering::Relaxed) { Ok(work.await) } else { Err(cut) }
    }

    /// Like [`within`](Self::within), for work that fails by itself too. `doing` names it.
    pub async fn finish<T>(&self, doing: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.within(work).await.map_err(|cut| cut.failure(&format!("still {doing}")))?
    }

    /// Gives `work`, which tidies up, until a little past the limit.
    pub async fn wind_down(&self, work: impl Future<Output = ()>) {
        tokio::select! {
            biased;
            () = work => {}
            _ = self.expiry(GRACE) => {}
        }
    }

    async fn expiry(&self, grace: Duration) -> Cut {
        let Some(limit) = self.limit else { return std::future::pending().await };
        tokio::time::sleep_until(self.began + limit + grace).await;
        Cut::TimedOut(limit)
    }
}

/// Turns true at the first SIGINT or SIGTERM. A second one ends the process at once.
pub fn interruptions() -> watch::Receiver<bool> {
    static STOP: OnceLock<watch::Receiver<bool>> = OnceLock::new();
    let listen = || {
        let (sender, receiver) = watch::channel(false);
        let signals = (signal(SignalKind::interrupt()), signal(SignalKind::terminate()));
        if let (Ok(mut interrupt), Ok(mut terminate)) = signals {
            tokio::spawn(async move {
                let mut first = None;
                loop {
                    tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
                    sender.send_replace(true);
                    if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                        end_children();
                        std::process::exit(Exit::Failed as i32);
                    }
                }
            });
        }
        receiver
    };
    STOP.get_or_init(listen).clone()
}
