//! Internal to kadenz: the loop round the engine, for one tree or for all.
//!
//! The unit of work is a *pass*: one reconciliation of one Instance. A pass answers the engine's
//! queries from the cluster, makes the writes that the engine decides, and stores the status.
//!
//! | To | Use |
//! |---|---|
//! | Take one tree to its end, in a command's own process | [`Session`] |
//! | Serve every Instance that a [`Host`] admits | [`Runner`] |
//! | Learn what a change would do, with no write | [`rehearse`] |
//!
//! # Guarantees
//!
//! - An Instance has one pass at a time, and a wake that comes during one is not lost.
//! - A write needs the Lease of the tree or of the controller, at the moment that it is sent.
//! - A status replaces only the status that the pass began from.
//! - A driver may be dropped at any point. Another carries on from the stored status.
//!
//! # Example
//!
//! ```no_run
//! use kadenz_api::Instance;
//! use kadenz_cluster::connect::Connection;
//! use kadenz_driver::{Session, Update};
//!
//! async fn is_ready_in_the_end(connection: &Connection, root: Instance) -> kadenz_cluster::Result<bool> {
//!     let mut session = Session::start(connection, root, Default::default()).await?;
//!     while session.next().await? != Update::Settled {}
//!
//!     let is_ready = session.root().is_some_and(|root| root.is_ready());
//!     session.close().await;
//!     Ok(is_ready)
//! }
//! ```

mod ahead;
mod blocking;
mod driver;
mod events;
mod footprint;
mod observer;
mod pass;
mod preview;
mod queue;
mod runner;
mod session;
mod state;
mod versions;

use std::sync::Arc;
use std::time::Duration;

pub use ahead::Ahead;
pub use driver::{Admission, Driver, Host};
use kadenz_api::ObjectId;
pub use observer::{Observation, Observer, report_progress};
pub use pass::tenant::account_fault;
pub use preview::{check, publication, rehearse};
pub use runner::{Runner, RunnerEvent};
pub use session::{HeadStart, Session, Update};
pub use state::{read_render, read_revision};

/// An Instance's identity, as queues and watches share it.
type Id = Arc<ObjectId>;

/// How long an unused connection or OperatorVersion is kept.
const IDLE: Duration = Duration::from_secs(600);
