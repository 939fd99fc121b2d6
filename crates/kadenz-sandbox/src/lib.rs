//! A local Kubernetes control plane with a simulated node. Internal to kadenz: no stable API.
//!
//! etcd, kube-apiserver and kube-controller-manager are the real programs, run as the calling
//! user. They listen on 127.0.0.1 only and demand credentials. Everything that a sandbox keeps is
//! in one folder, and it never signals a process or deletes a file that it did not make.

mod binaries;
mod components;
mod credentials;
mod error;
mod folder;
mod lifecycle;
pub mod node;
mod places;
mod process;
mod readiness;

pub use components::Audit;
pub use error::Error;
pub use lifecycle::{Options, Running, down, stop_server, up};
pub use places::default_dir;
