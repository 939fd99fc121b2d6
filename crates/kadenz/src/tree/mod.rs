//! How a tree of Instances is shown.

// Test code does not cross crates, so the tests here compile the samples of kadenz-ops again.
#[cfg(test)]
#[path = "../../../kadenz-ops/src/tree/samples.rs"]
pub mod samples;
pub mod view;

pub use kadenz_ops::tree::{Found, Node, State, Tree, fetch, unattended, why};
