//! Waiting for a condition, with one deadline for all tests.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{env, thread};

static SECONDS: AtomicU64 = AtomicU64::new(120);

/// Changes the default deadline of every wait in this process.
pub fn set_deadline(deadline: Duration) {
    SECONDS.store(deadline.as_secs(), Ordering::Relaxed);
}

pub(crate) fn deadline() -> Duration {
    let chosen = env::var("KADENZ_TEST_DEADLINE").map(|seconds| seconds.parse().unwrap());
    Duration::from_secs(chosen.unwrap_or(SECONDS.load(Ordering::Relaxed)))
}

/// Repeats `attempt` until it succeeds. At the deadline, panics with its last error.
#[track_caller]
pub fn eventually<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let began = Instant::now();
    loop {
        match attempt() {
            Ok(value) => return value,
            Err(last) if began.elapsed() > deadline() => {
                panic!("gave up after {:?}: {last}", deadline())
            }
            Err(_) => {
                let pause = began.elapsed() / 10;
                thread::sleep(pause.clamp(Duration::from_millis(10), Duration::from_millis(500)));
            }
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(|| condition().then_some(()).ok_or_else(|| format!("waiting until {what}")));
}
