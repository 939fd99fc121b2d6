//! Internal to kadenz: plans, tasks and health, as pure functions.
//!
//! [`decide`] takes an Instance, what is known of the world, and the time. It gives either the
//! questions that must be answered first, or a status and the writes to make. It keeps nothing
//! between calls: all that must be remembered is in the status. [`Decision`] describes the loop
//! that a driver runs round it, and a [`Rehearsal`] runs that loop in memory.

mod accept;
mod admit;
mod children;
mod conditions;
mod decide;
mod decision;
mod examine;
mod fault;
mod generated;
mod helm;
mod inputs;
mod ownership;
mod pass;
mod progress;
mod rehearsal;
mod render;
mod restore;
mod run;
mod settle;
mod state;
mod takeover;
mod task;
mod tree;
mod values;
mod walk;
mod world;

pub use admit::check_manual_plan;
pub use conditions::describe_wait;
pub use decide::decide;
pub use decision::{Action, Decision, Event, Mode, Next, RevisionRecord, Stored, Write};
pub use fault::{Fault, Origin, reasons};
pub use generated::{Continuity, Lineage, Past, describe_redrawn};
pub use helm::helm_record_selector;
pub use progress::is_mere_progress;
pub use rehearsal::{Change, Depth, Effect, Rehearsal, Report, UNKNOWN};
pub use render::{Assumed, ChartInput, ChartOutput, RenderJob, Rendered, Source};
pub use restore::{Checkpoint, UNSEEN, as_recovered, checkpoint_secret};
pub use state::{HISTORY, revision_secret};
pub use takeover::is_left_by_kudo;
pub use world::{Answer, Outcome, Query, World};
