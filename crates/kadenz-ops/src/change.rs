//! Everything that changes a cluster, or previews a change.
//!
//! | To | Call |
//! |---|---|
//! | State a change | [`Change::apply`], [`install`](Change::install), [`update`](Change::update), [`upgrade`](Change::upgrade), [`rollback`](Change::rollback), [`uninstall`](Change::uninstall), [`resume`](Change::resume), [`suspend`](Change::suspend), [`trigger_plan`](Change::trigger_plan) and their like |
//! | Carry it out | [`Change::run`], or for several clusters [`Change::run_in_all`] and [`Change::run_in_waves`] |
//! | See its diff | [`Change::preview`] |
//! | See a package's objects, without a cluster | [`render()`] |
//! | Publish a package, and install nothing | [`publish()`] |
//! | List a tree's objects | [`list_objects`] |
//!
//! In each cluster, `propose` reads what is there and builds the next spec, `preflight` rehearses
//! it, `commit` writes it, and `follow` waits for the tree. `run` strings these together, and tells
//! what happened. A dry run gives the proposal to `preview` instead.
//!
//! Only the root Instance and what its spec refers to are written here. The engine does the rest:
//! in a controller if one is live, and otherwise in the caller's process.

mod actions;
mod cluster_state;
mod commit;
mod control;
mod diff;
mod drift;
mod event;
mod execution;
mod follow;
mod given;
mod list;
mod namespace;
mod next_request;
mod notices;
mod observe;
mod options;
mod outcome;
mod preflight;
mod preview;
mod proposal;
mod propose;
mod publish;
mod render;
mod request;
mod rollback;
mod run;
mod selection;
mod settings;
mod snapshot;
mod spec;
mod standing;
mod takeover;
mod values;
mod verdict;
mod versions;
mod waves;

pub use tokio_util::sync::CancellationToken;

pub use self::actions::{Action, Actions};
pub use self::event::{Awaited, Event, Warning};
pub use self::list::list_objects;
pub use self::options::{Deadline, EventHandler, RunOptions, Wait};
pub use self::outcome::{ChangeSet, Conclusion, Goal, Note, Outcome, Remark};
pub(crate) use self::preview::preview_repair;
pub use self::preview::{Item, Preview};
pub use self::publish::{PublishRequest, Published, publish};
pub use self::render::{RenderRequest, Rendered, RenderedObject, render};
pub use self::request::{Change, NamespacePolicy, Overrides, PackageSource, Removal, SameVersion};
pub use self::selection::{Selection, Selector, SelectorError};
pub use self::settings::Settings;
pub use self::values::ValueChanges;
pub use self::waves::waves_of;
