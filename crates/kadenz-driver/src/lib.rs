//! Internal to kadenz: runs the engine against a cluster
//!
//! A [`Session`] does so for one tree, and [`resident::run`] for every Instance. Both feed one
//! runner, whose unit of work is a pass: one reconciliation of one Instance.

mod driver;
mod events;
mod library;
mod metrics;
mod pass;
mod preview;
mod queue;
mod runner;
mod session;
mod state;

use std::sync::Arc;

pub use driver::{Admission, Driver, Host};
use kadenz_api::{Instance, ObjectId};
pub use metrics::Metrics;
pub use preview::{publication, rehearse};
pub use runner::{Happening, Runner};
pub use session::{Session, Update};
pub use state::read_revision;

/// An Instance's identity, as queues and watches share it.
type Id = Arc<ObjectId>;

fn id_of(instance: &Instance) -> ObjectId {
    ObjectId::instance(instance.namespace_name(), instance.name())
}
