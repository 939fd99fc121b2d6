//! A local Kubernetes control plane with a simulated node, for trying kadenz and for testing it.
//! etcd, kube-apiserver and kube-controller-manager are the real programs. The [`node`] reports
//! pods, volumes and load balancers as a real one would, and runs no container.
//!
//! This crate is internal to kadenz, and has no stable API.
//!
//! # Guarantees
//!
//! - The servers run as the calling user, listen on 127.0.0.1 only, and demand credentials.
//! - Everything that a sandbox keeps is in one folder. The programs are in the user's cache.
//! - It never signals a process or deletes a file that it did not make.
//! - [`up`] and [`down`] can be repeated, and exclude each other. A failed `up` stops what it started.
//!
//! # Example
//!
//! ```no_run
//! use std::path::Path;
//!
//! use kadenz_sandbox::Options;
//!
//! let dir = kadenz_sandbox::default_dir()?;
//! let kadenz = Path::new("/usr/local/bin/kadenz");
//! let progress = |news: &str| eprintln!("{news}");
//! let running = kadenz_sandbox::up(&Options { dir: &dir, audit: None, kadenz, progress: &progress })?;
//! println!("export KUBECONFIG={}", running.kubeconfig.display());
//! kadenz_sandbox::down(&dir)?;
//! # Ok::<(), kadenz_sandbox::Error>(())
//! ```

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
pub use error::{CondaError, DownloadError, Error};
pub use lifecycle::{Options, Running, down, stop_server, up};
pub use places::default_dir;
