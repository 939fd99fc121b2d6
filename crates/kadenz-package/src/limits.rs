//! The sizes past which a package, or a graph of them, is refused.

pub use kadenz_render::limits::{GRAPH_NODES, PACKAGE_BYTES, PACKAGE_FILES};

/// The versions of packages that are tried while ranges are solved.
pub const CANDIDATES: usize = 4 * GRAPH_NODES;
/// Their content together. It is held several times over while it is published.
pub const GRAPH_BYTES: usize = 128 << 20;
