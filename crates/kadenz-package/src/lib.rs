//! Internal to kadenz: loads, verifies, fetches and resolves packages.
//!
//! Everything here is synchronous, and nothing talks to a cluster.

pub mod archive;
pub mod downloads;
mod error;
mod folder;
mod format;
mod graph;
pub mod helm;
mod host;
pub mod limits;
mod location;
mod lock;
mod logins;
mod pack;
mod package;
pub mod repository;
mod resolve;
mod sample;
pub mod scaffold;
pub mod source;
#[cfg(test)]
mod tests;
mod vendor;
pub mod verify;

pub use error::Error;
pub use folder::write_file;
pub use format::{operator_schema, params_schema};
pub use graph::Graph;
pub use host::HostEnv;
pub use lock::{LOCK_FILE, Lock, Pin};
pub use pack::{Packed, pack};
pub use package::{Files, Package, Part, Place};
pub use resolve::{Options, load, lock, resolve, resolve_in_cluster};
