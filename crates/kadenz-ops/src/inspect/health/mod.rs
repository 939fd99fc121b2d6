//! The verdict on each object, and what decided it.

mod live;
mod offline;
mod verdict;

pub(super) use self::live::of_part;
pub use self::live::{HealthError, of_tree};
pub use self::offline::of_objects;
pub use self::verdict::{ObjectHealth, Rules, Verdict};
