//! Everything that kadenz asks of a Kubernetes cluster: requests, discovery, the watch cache,
//! Leases, and state that is kept in Secrets. It knows nothing of the engine.
//!
//! This crate is internal to kadenz, and has no stable API.
//!
//! | To | See |
//! |---|---|
//! | Reach a cluster, as kubectl would | [`connect`] |
//! | Read and write any object | [`objects`], [`discovery`], [`schema`], [`contents`], [`exec`] |
//! | Read, and be woken by the next change | [`cache`] |
//! | Hear of every change of a kind | [`follow`] |
//! | Be the only one that writes | [`lease`] |
//! | Handle kadenz's own kinds | [`crds`], [`instances`], [`stacks`], [`versions`], [`publish`], [`kudo`] |
//! | Keep an Instance's state | [`store`] |
//!
//! # Guarantees
//!
//! - Every request, of this crate or of kube's typed API, takes one path: it has a timeout, obeys
//!   `Retry-After`, goes through one retry loop, and is counted.
//! - A [gated](connect::Connection::gated) connection sends a write of [`objects`], or of anything
//!   built on that, only while its gate is open. That is checked before each try.
//! - The cache answers with nothing older than a write that it was told of, and asks the server
//!   for what its watches cannot vouch for.
//! - A Lease is taken only from a holder that is seen to have stopped. Clocks need not agree.
//! - A Secret that is not kadenz's own is never taken for state, nor is state of a newer format.
//! - No error quotes a credential, or a reply that could not be parsed.
//!
//! # Example
//!
//! Applies a ConfigMap while holding the lock on a tree:
//!
//! ```no_run
//! use kadenz_api::ObjectId;
//! use kadenz_cluster::connect::{ConnectOptions, Connection};
//! use kadenz_cluster::lease::{self, Claim};
//! use kadenz_cluster::objects::{self, Apply};
//! use kadenz_object::Target;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let connection = Connection::open(&ConnectOptions::default()).await?;
//! let claim = Claim::tree(&ObjectId::instance("shop", "web"), &lease::identity());
//! let held = lease::acquire(&connection, claim, |holder| println!("waiting for {holder}")).await?;
//!
//! let target = Target::core("ConfigMap", "shop", "settings");
//! let map = serde_json::json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "b"}});
//! objects::apply(&connection.gated(held.gate()), &target, map, Apply::default()).await?;
//! held.release().await;
//! # Ok(())
//! # }
//! ```

mod blob;
pub mod cache;
mod collectable;
pub mod connect;
pub mod contents;
pub mod crds;
pub mod discovery;
mod discovery_cache;
mod error;
pub mod exec;
pub mod follow;
pub mod instances;
pub mod kudo;
pub mod lease;
mod list;
pub mod objects;
pub mod publish;
mod request;
mod resource;
pub mod schema;
pub mod stacks;
pub mod store;
mod supported;
pub mod versions;
mod watch;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use error::{
    Error, ErrorKind, ExecError, PublishError, Result, StateError, WatchError, explain,
};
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

/// Does `work` again, a few times, while it fails for a reason that may pass.
///
/// This is for work that is safe to repeat, and that no later pass would take up.
pub async fn insist<T, F: Future<Output = Result<T>>>(work: impl Fn() -> F) -> Result<T> {
    for pause in [100, 500, 2000, 5000].map(std::time::Duration::from_millis) {
        match work().await {
            Err(error) if error.is_transient() => tokio::time::sleep(pause).await,
            settled => return settled,
        }
    }
    work().await
}

/// The first `length` hex digits of the SHA-256 of `bytes`.
pub(crate) fn short_hash(bytes: &[u8], length: usize) -> String {
    let mut text = kadenz_object::hash::of(None, bytes);
    text.truncate(length);
    text
}
