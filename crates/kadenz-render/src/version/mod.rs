//! Versions, their order, and ranges of them.
//!
//! Ranges come in two dialects, which share their signs but not their meaning. A dependency's
//! [`Range`] means what it means to Helm. A template's `semverCompare` means what it means to KUDO,
//! whose Sprig 2 has an older library: there a space does not join terms, and `^0.3` allows 0.4.

mod order;
mod range;
pub(crate) mod sprig;
mod syntax;

pub use self::order::{Rank, compare_pairs, newest_first};
pub use self::range::{Range, RangeError, admits};
pub use self::syntax::parse;
