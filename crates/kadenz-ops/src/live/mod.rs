//! A cluster as it changes, for a front that stays open. Nothing here writes.
//!
//! [`Watcher`] keeps a [`Fleet`] current: every Instance and Stack that the user may read.
//! [`Changes`] tells when the objects behind an Instance are worth another look.

mod changes;
mod fleet;
mod mirror;
mod watcher;

use std::time::Duration;

pub use self::changes::Changes;
pub use self::fleet::Fleet;
pub use self::mirror::Reach;
pub use self::watcher::Watcher;

/// A connection that goes silent is noticed within about this time.
const WATCH_SPAN: Duration = Duration::from_secs(20);
