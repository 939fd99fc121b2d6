//! Internal to kadenz: templates, and YAML read as Kubernetes reads it.
//!
//! Nothing here reads a file, the environment or the network, and all work is bounded by
//! [`limits`].

mod context;
mod draws;
pub mod go;
mod hbs;
pub mod limits;
pub mod params;
pub mod references;
mod template;
pub mod version;

pub use context::{Context, Output, Param, Site};
pub use draws::Draw;
pub use hbs::{render_parameter, render_value};
pub use template::{render, render_again};
