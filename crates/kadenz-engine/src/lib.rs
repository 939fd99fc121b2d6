//! Internal to kadenz: the next step for one Instance.
//!
//! [`decide`] takes an Instance, what is known of the [`World`], and the time. It gives either the
//! questions that must be answered first, or a status and the writes to make. [`Decision`]
//! describes the loop that a driver runs round it, and a [`Rehearsal`] runs that loop in memory.
//!
//! # Guarantees
//!
//! - **No I/O, no async, no clock.** The same Instance, answers and time give the same decision.
//! - **Nothing is kept between calls.** All that must be remembered is in the status, so a driver
//!   may die at any point and another can carry on.
//! - **Record, then create.** The status lists an object or child before the write that makes it,
//!   and the decision then asks for that status to be stored first.
//! - **Quiet when settled.** An Instance that is at rest gets no write and an unchanged status.
//! - **No secret in a message.** Statuses, events and faults are redacted before they leave.
//!
//! These assume a driver whose answers are no older than its own last write; see [`Query`].
//!
//! # Example
//!
//! A driver that knows nothing is asked for the Instance's OperatorVersion. Told that there is
//! none, the engine stalls the Instance and writes nothing.
//!
//! ```
//! use std::collections::HashMap;
//!
//! use jiff::Timestamp;
//! use kadenz_api::{Instance, InstanceSpec, ObjectReference, reason};
//! use kadenz_engine::{ActionId, Answer, Mode, Next, Outcome, Query, World, decide};
//!
//! #[derive(Default)]
//! struct Known(HashMap<Query, Answer>);
//!
//! impl World for Known {
//!     fn answer(&self, query: &Query) -> Option<Answer> {
//!         self.0.get(query).cloned()
//!     }
//!
//!     fn outcome(&self, _: &ActionId) -> Option<Outcome> {
//!         None
//!     }
//! }
//!
//! let mut instance = Instance::new("db", InstanceSpec::default());
//! instance.spec.operator_version = ObjectReference::named("postgres-1.0.0");
//!
//! let mut known = Known::default();
//! let decision = loop {
//!     match decide(&instance, &known, Mode::Direct, Timestamp::UNIX_EPOCH) {
//!         Next::Act(decision) => break decision,
//!         Next::Ask(queries) => known.0.extend(queries.into_iter().map(|query| {
//!             let absent = match query {
//!                 Query::OperatorVersion { .. } => Answer::OperatorVersion(None),
//!                 _ => Answer::Object(None),
//!             };
//!             (query, absent)
//!         })),
//!     }
//! };
//! assert!(decision.lanes.is_empty());
//! assert_eq!(decision.fault.unwrap().reason, reason::INVALID_OPERATOR_VERSION);
//! ```
//!
//! # Where things are
//!
//! Each module uses only those in its own row and below.
//!
//! | Modules | Their job |
//! |---|---|
//! | `rehearsal`, `chain` | A driver that works in memory |
//! | `decide`, `conditions` | The top of a pass, and its end |
//! | `restore`, `takeover`, `accept`, `rollback`, `settle`, `teardown` | The stages of an Instance's life |
//! | `plan`, `removal`, `bequest`, `helm` | Running a plan; removing in order; Helm's records |
//! | `children` | Child Instances |
//! | `apply` | Writing, watching and deleting objects |
//! | `manifests`, `tree` | Rendering objects; seeing the other parts of the tree |
//! | `ownership`, `resolve`, `start`, `state` | Small steps that many others take |
//! | `pass` | The state of one call, in parts. Read this first |
//! | `policy`, `mode` | All that differs between kinds of package, and between drivers |
//! | The others | The types of the interface, and functions of plain values |

mod accept;
mod action_id;
mod admit;
mod apply;
mod bequest;
mod chain;
mod checkpoint;
mod children;
mod conditions;
mod decide;
mod decision;
mod fault;
mod generated;
mod helm;
mod inputs;
mod kudo;
mod manifests;
mod message;
mod mode;
mod ownership;
mod pass;
mod plan;
mod plans;
mod policy;
mod progress;
mod rehearsal;
mod removal;
mod render;
mod resolve;
mod restore;
mod revisions;
mod rollback;
mod settle;
mod start;
mod state;
mod stop;
mod takeover;
mod teardown;
mod tree;
mod values;
mod world;

pub use action_id::{ActionId, Purpose};
pub use admit::check_manual_plan;
pub use checkpoint::{Checkpoint, UNSEEN, checkpoint_secret};
pub use conditions::{conditions, stall};
pub use decide::decide;
pub use decision::{Action, Decision, Event, Next, Stored, Write};
pub use fault::{Fault, Origin, reasons};
pub use generated::{Past, describe_redrawn};
pub use helm::helm_record_selector;
pub use kudo::is_left_by_kudo;
pub use message::describe_wait;
pub use mode::Mode;
pub use pass::{HISTORY, revision_secret};
pub use progress::is_mere_progress;
pub use rehearsal::{Change, Depth, Effect, Rehearsal, Report};
pub use render::{
    Assumed, ChartInput, ChartOutput, Continuity, Lineage, RenderJob, Renderable, Rendered,
};
pub use restore::as_recovered;
pub use revisions::{RevisionRecord, good_revisions, revision_touches};
pub use rollback::fallback_revision;
pub use world::{Answer, Outcome, Query, UNKNOWN, World};
