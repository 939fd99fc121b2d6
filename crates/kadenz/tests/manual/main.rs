//! Holds the manual to the code: its generated references, its table of crates, and its links.
//!
//! The commands of the tutorial and the README need a cluster, and run in `tests/tests/cluster/manual`.
#![cfg(test)]

mod command_line;
mod custom_resources;
mod layout;
mod links;
mod markdown;
mod references;

use std::path::{Path, PathBuf};

/// The repository's root.
fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}
