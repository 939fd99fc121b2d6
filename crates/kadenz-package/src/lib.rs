//! Internal to kadenz: loads, verifies, fetches and resolves packages.
//!
//! An operator package, a chart, a kustomization, a Flux application and a folder of manifests all
//! load into one [`Package`]. [`resolve()`] gives it with all that it depends on, as a [`Graph`].
//!
//! | To change | See |
//! |---|---|
//! | The kinds of source, or to add one | [`source`] |
//! | The keys of `operator.yaml` and `params.yaml` | `format/shape.rs` |
//! | Where a package can be, such as a URL or a registry | `format/locator.rs`, then `resolve/store.rs` |
//! | Environments, values files and their encryption | `environment`, [`values`], [`sops`] |
//! | How a Stack finds the newest revision of its source | [`tracking`] |
//! | How versions are chosen | `resolve` |
//! | How a helmfile becomes a stack | [`helmfile`] |
//! | How charts are read and rendered | [`helm`] |
//!
//! # Guarantees
//!
//! - Everything is synchronous, and nothing talks to a cluster.
//! - A loader gets its root folder and variables as a [`HostEnv`], and its credentials as
//!   [`downloads::Settings`]. Of the process it uses only the temporary folder, and standard input
//!   for the path `-`.
//! - What comes in an archive or from git reads no variable, no file outside it and no network.
//! - The same content has the same digest, wherever it came from.
//! - Input is bounded by [`limits`], and no [`Error`] shows a login.
//!
//! # Example
//!
//! ```
//! use kadenz_package::{Options, resolve};
//!
//! let folder = tempfile::tempdir()?;
//! let manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";
//! std::fs::write(folder.path().join("settings.yaml"), manifest)?;
//!
//! let mut options = Options { name: "shop".into(), ..Options::default() };
//! options.host.root = folder.path().into();
//! let graph = resolve(".", &options)?;
//! assert_eq!(graph.root().title(), "shop 0.0.0");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod archive;
mod checkout;
pub mod downloads;
mod environment;
mod error;
mod files;
mod folder;
mod format;
mod graph;
pub mod helm;
pub mod helmfile;
mod host;
pub mod limits;
mod location;
mod lock;
mod logins;
mod options;
mod pack;
mod package;
mod plain;
mod program;
pub mod repository;
mod resolve;
mod sample;
pub mod scaffold;
pub mod sops;
pub mod source;
mod splice;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
pub mod tracking;
pub mod values;
mod vendor;
pub mod verify;

pub use error::Error;
pub use folder::write_file;
pub use format::{environment_schema, operator_schema, params_schema};
pub use graph::{Environment, Graph};
pub use host::{HostEnv, Keys};
pub use lock::{LOCK_FILE, Lock, Pin, Update};
pub use options::Options;
pub use pack::{Packed, pack};
pub use package::{Files, Package, Part, Place};
pub use resolve::{load, lock, resolve, resolve_in_cluster};
pub use splice::{Installed, release_parameters, splice};
