//! What a user can ask of kadenz, as a library. It is internal, and has no stable API.
//!
//! An operation takes a plain request, and gives a typed result and progress events. It never
//! prints, prompts, exits or handles a signal, and it reads neither standard input nor the
//! environment.

#![deny(clippy::print_stdout, clippy::print_stderr, clippy::exit)]

mod cluster;
mod controllers;
pub mod error;
pub mod gc;
pub mod inspect;
pub mod paged;
#[cfg(test)]
mod send;
pub mod setup;
pub mod tree;
pub mod values_secret;

pub use kadenz_cluster::connect::Connection;

pub use self::cluster::Cluster;
pub use self::error::{Error, ErrorKind, Result};
