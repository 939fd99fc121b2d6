//! The sizes past which input is refused.

/// A package, unpacked.
pub const PACKAGE_BYTES: u64 = 64 << 20;
/// The files of a package.
pub const PACKAGE_FILES: usize = 20_000;
/// The nodes of a dependency graph.
pub const GRAPH_NODES: usize = 5_000;

/// The output of one template, and any one value made on the way.
pub const RENDERED_BYTES: usize = 32 << 20;
/// All values that one template makes on the way to its output, together.
pub const TEMPLATE_WORK_BYTES: usize = 256 << 20;
/// The expressions and loop turns of one template.
pub const TEMPLATE_STEPS: usize = 1_000_000;
/// Blocks and parentheses inside each other.
pub const TEMPLATE_DEPTH: usize = 64;
/// A Handlebars template's tags times its bytes, which is what its parsing time follows.
pub const HANDLEBARS_TAGS_TIMES_BYTES: usize = 500_000_000;
/// The numbers in one range.
pub const RANGE_ITEMS: usize = 100_000;
