//! Internal to kadenz: discovery, the watch cache, and writes to a cluster

mod blob;
pub mod cache;
mod collect;
mod collectable;
pub mod connect;
pub mod contents;
pub mod crds;
pub mod discovery;
mod error;
pub mod exec;
pub mod instances;
pub mod kudo;
pub mod lease;
pub mod objects;
pub mod publish;
pub mod releases;
mod request;
pub mod schema;
pub mod store;
mod supported;
mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{Error, Result};
use futures::{StreamExt, TryStreamExt};
pub use supported::check_supported;

/// How many requests one piece of work has under way at once.
const FAN_OUT: usize = 16;

/// Locks a mutex, even if a task panicked while it held it: one Instance must not stop the rest.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a bounded number of `jobs` side by side, up to the first failure, and keeps their order.
pub fn side_by_side<T, F: Future<Output = Result<T>>, I: IntoIterator<Item = F>>(
    jobs: I,
) -> impl Future<Output = Result<Vec<T>>> + use<T, F, I> {
    let jobs: Vec<F> = jobs.into_iter().collect();
    futures::stream::iter(jobs).buffered(FAN_OUT).try_collect()
}

/// The first `length` hex digits of the SHA-256 of `bytes`.
pub(crate) fn short_hash(bytes: &[u8], length: usize) -> String {
    let mut text = hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes));
    text.truncate(length);
    text
}
