//! The sizes past which a package, or a graph of them, is refused.

/// The bytes of a package's files, unpacked. Also the size of one download.
pub const PACKAGE_BYTES: u64 = 64 << 20;
/// The files of a package.
pub const PACKAGE_FILES: usize = 20_000;
/// The Instances that one install expands to, and so the packages of one graph.
pub const GRAPH_NODES: usize = 5_000;
/// The versions of packages that are tried while ranges are solved.
pub const CANDIDATES: usize = 4 * GRAPH_NODES;
