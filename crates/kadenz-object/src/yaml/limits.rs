//! The sizes past which YAML is refused.

/// Lists and maps inside each other, with aliases expanded.
pub const YAML_DEPTH: usize = 100;
/// The scalars, lists and maps written in one YAML text.
pub const YAML_NODES: usize = 2_000_000;
/// The memory that anchors and aliases may add to one YAML text.
pub const YAML_ALIAS_BYTES: usize = 64 << 20;
