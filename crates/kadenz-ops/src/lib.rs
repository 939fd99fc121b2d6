//! What a user can ask of kadenz, as a library. It is internal, and has no stable API.
//!
//! | To | Use |
//! |---|---|
//! | Apply, preview, roll back or uninstall | [`change`] |
//! | Read a tree of Instances | [`tree`] |
//! | Explain a tree: why it waits, its history, plans and health | [`inspect`] |
//! | Hear of every change to trees and Stacks | [`live`] |
//! | Create, sync or approve a Stack | [`stack`] |
//! | Find and delete what no Instance owns | [`gc`] |
//! | Install, check or remove the CRDs and the controller | [`setup`] |
//!
//! # Guarantees
//!
//! - An operation takes a plain request, and gives a typed result and progress events.
//! - It never prints, prompts, exits or handles a signal, and it reads neither standard input nor
//!   the environment.
//! - Its future is `Send`, and may be dropped at any point. A change can also be cancelled in good
//!   order, and then tells how far it came.
//!
//! # Example
//!
//! ```no_run
//! use kadenz_ops::change::{Change, RunOptions, ValueChanges};
//!
//! # async fn example(connection: kadenz_ops::Connection, graph: kadenz_package::Graph) -> kadenz_ops::Result {
//! let change = Change::apply("shop", graph, ValueChanges::default());
//! let outcome = change.run(&connection.into(), &RunOptions::default()).await;
//! for (object, action) in outcome.changes.actions.iter() {
//!     println!("{} {object}", action.as_str());
//! }
//! outcome.result.map(drop)
//! # }
//! ```

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

pub mod change;
mod cluster;
mod controllers;
pub mod error;
pub mod gc;
pub mod inspect;
pub mod live;
mod origins;
pub mod paged;
mod published;
#[cfg(test)]
mod send;
pub mod setup;
pub mod stack;
pub mod tree;
pub mod values_secret;

pub use kadenz_cluster::connect::Connection;

pub use self::cluster::Cluster;
pub use self::error::{Error, ErrorKind, Result};
