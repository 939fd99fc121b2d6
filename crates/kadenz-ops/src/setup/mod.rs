//! Installs, checks and removes the CRDs and the controllers of a cluster.
//!
//! | To | Call |
//! |---|---|
//! | Install or upgrade a controller, with the CRDs | [`install()`] |
//! | Install or upgrade only the CRDs | [`install_crds`] |
//! | See what would be installed | [`Installation::fresh`] with no cluster, or [`plan`] |
//! | Compare the cluster with that | [`verify()`], or [`verify_crds`] |
//! | Take controllers away | [`remove()`] |
//!
//! Drop the future to cancel one. Each is safe to run again, and then finishes what is left.

mod access;
mod error;
mod event;
mod install;
mod manifests;
mod remove;
mod requests;
mod settings;
mod verify;

pub use self::error::SetupError;
pub use self::event::Event;
pub use self::install::{install, install_crds, plan};
pub use self::remove::remove;
pub use self::settings::{Installation, Settings, all_crds};
pub use self::verify::{verify, verify_crds};
pub use crate::controllers::{Controller, Scope};
