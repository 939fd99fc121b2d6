//! Faults between kadenz and its cluster. `make chaos` runs the ignored tests too.
//!
//! `KADENZ_CHAOS_POINTS=3,17` kills each command only after so many writes.

mod checker;
mod contents;
mod drivers;
mod network;
pub mod proxy;
mod scenario;
mod writes;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

/// Runs each case, a few at a time, and reports how many faults were injected in all.
fn run_all<Case: std::fmt::Debug + Send>(
    what: &str,
    cases: Vec<Case>,
    run: impl Fn(&Case) -> usize + Sync,
) {
    let runs = cases.len();
    let (cases, results) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().pop();
    thread::scope(|scope| {
        for _ in 0..2 * thread::available_parallelism().map_or(1, usize::from).min(4) {
            scope.spawn(|| {
                while let Some(case) = next() {
                    let result = catch_unwind(AssertUnwindSafe(|| run(&case)));
                    let result = result.map_err(|_| format!("{case:?}"));
                    let result = result.inspect_err(|case| eprintln!("{what}: {case} failed"));
                    results.lock().unwrap().push(result);
                }
            });
        }
    });
    let results = results.into_inner().unwrap();
    let faults: usize = results.iter().flatten().sum();
    let failed: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    println!("{what}: {faults} faults in {runs} runs, of which {} failed", failed.len());
    assert!(failed.is_empty(), "{what}: {failed:?}");
    assert!(faults > 0, "no fault was injected");
}
