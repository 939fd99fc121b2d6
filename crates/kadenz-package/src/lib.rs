//! Internal to kadenz: loads, verifies, fetches and resolves packages.
//!
//! Everything here is synchronous, and nothing talks to a cluster.

pub mod archive;
mod error;
mod graph;
pub mod helm;
mod http;
pub mod limits;
mod package;
mod resolve;
pub mod source;
pub mod version;

pub use error::Error;
pub use graph::Graph;
pub use package::{Files, Package, Part, Place};
pub use resolve::{Options, load, resolve, resolve_in_cluster};
