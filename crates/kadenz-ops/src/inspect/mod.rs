//! The operations that read and explain. None of them writes to the cluster.
//!
//! | To learn | Call |
//! |---|---|
//! | Where each Instance of a tree stands | [`tree::fetch::tree`](crate::tree::fetch::tree) |
//! | Whether anything keeps that current | [`driver::is_absent`] |
//! | Why a tree is not ready, and what to try | [`why::explain`] |
//! | The health of each object | [`health::of_tree`], or [`health::of_objects`] with no cluster |
//! | The plans of an Instance | [`plans::read`] |
//! | The revisions of a tree | [`history::read`] |
//! | What differs between two of them | [`comparison::read`] |
//! | One part's objects, events, values and logs | [`part::read`] |
//! | How a part has drifted | [`drift::read`] |
//! | Which outputs the parts of a bundle pass on | [`wiring::read`] |
//! | The merged values of an Instance | [`values::read`] |
//! | Which Instances, Operators and OperatorVersions exist | [`resources::list`] |
//! | All that a report of a problem needs | [`diagnostics::collect`] |
//!
//! Drop the future to cancel one.

mod censor;
mod collection;
pub mod comparison;
pub mod diagnostics;
pub mod drift;
pub mod driver;
mod evidence;
mod findings;
pub mod health;
pub mod hint;
pub mod history;
mod investigator;
mod known_secrets;
mod logs;
pub mod part;
pub mod plans;
mod read_error;
pub mod resources;
mod scrub;
pub mod values;
pub mod why;
pub mod wiring;

pub use self::findings::Finding;
pub(crate) use self::investigator::Investigator;
pub use self::known_secrets::KnownSecrets;
pub use self::read_error::{LogError, ReadError};
