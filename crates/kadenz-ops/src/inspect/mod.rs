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
//! | The merged values of an Instance | [`values::read`] |
//! | Which Instances, Operators and OperatorVersions exist | [`resources::list`] |
//! | All that a report of a problem needs | [`diagnostics::collect`] |
//!
//! Drop the future to cancel one.

pub mod diagnostics;
pub mod driver;
mod evidence;
mod findings;
pub mod health;
pub mod history;
mod investigator;
pub mod plans;
mod read_error;
pub mod resources;
mod scrub;
pub mod values;
pub mod why;

pub use self::findings::{Finding, kubectl};
pub(crate) use self::investigator::Investigator;
pub use self::read_error::{LogError, ReadError};
