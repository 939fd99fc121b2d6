//! The harness of the cluster tests. Internal to kadenz.
//!
//! Tests run the `kadenz` binary against a real API server, and judge it by what that server holds
//! and by its audit log. Every helper panics, with all that it knows, instead of returning an error.
//!
//! ```text
//! let t = Test::new();
//! t.package("app", "", &[("app.yaml", &deployment("{{ .Name }}", ""))]);
//! t.kadenz("install ./app --instance web").ok();
//! assert!(t.get("instance/web").is_ready());
//! t.audit().order(&["create instance/web", "write deployment/web", "ready instance/web"]);
//! ```
//!
//! | Variable | Effect |
//! |---|---|
//! | `KADENZ_TEST_SANDBOX` | Use the sandbox in this folder, and leave it running |
//! | `KADENZ_TEST_DEADLINE` | Seconds after which any wait fails; 120 by default |

#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod api;
mod audit;
mod backup;
mod browser;
mod conditions;
mod connection;
mod fixtures;
mod git;
mod marks;
mod object;
mod page;
pub mod platform;
mod process;
mod sandbox;
mod slow_link;
mod test;
mod wait;

pub use api::Api;
pub use audit::{Audit, Request};
pub use backup::Backup;
pub use conditions::contradictions;
pub use connection::Reply;
pub use fixtures::{config_map, deployment, job};
pub use git::{GitServer, Rules, Served, SshServer};
pub use marks::drop_marks;
pub use object::{Documents, Object, yaml};
pub use page::{Page, Ui};
pub use process::{Args, Output, Process, kadenz_binary};
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use slow_link::SlowLink;
pub use test::{Controller, Test, project};
pub use wait::{eventually, set_deadline, wait_until};
