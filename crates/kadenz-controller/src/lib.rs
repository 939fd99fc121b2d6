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
pub mod resident;
mod runner;
mod session;

use std::sync::Arc;

use kadenz_api::{Instance, ObjectId};

pub use preview::{publication, rehearse};
pub use session::{Session, Update};

/// An Instance's identity, as queues and watches share it.
type Id = Arc<ObjectId>;

fn id_of(instance: &Instance) -> ObjectId {
    ObjectId::instance(instance.namespace_name(), instance.name())
}
