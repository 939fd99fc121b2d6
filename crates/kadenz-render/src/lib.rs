//! Internal to kadenz: Handlebars and Go templates, and the parameter values and versions that they
//! work with.
//!
//! # Guarantees
//!
//! - Nothing here reads a file, a variable of the process or the network. A template sees its
//!   [`Context`], or the variables that are handed to [`go::expand`].
//! - All work is bounded by [`limits`], so no template can exhaust the stack or the memory.
//! - A parameter stays as it was written: `1.10` does not become `1.1`.
//! - A render that used randomness says so in its [`Output`], and [`render_again`] gives it the same
//!   random values.
//!
//! # Example
//!
//! ```
//! use kadenz_api::{OperatorVersionSpec, Parameter, build};
//! use kadenz_render::{Context, render};
//!
//! let mut spec = OperatorVersionSpec::default();
//! spec.parameters.push(build!(Parameter { name: "TAG" }));
//! let context = Context::new("shop", "default", &spec, |_| Some("1.10"));
//!
//! // The file's name chooses the language.
//! assert_eq!(render("a.yaml.hbs", "{{Name}}:{{Params.TAG}}", &context)?.text, "shop:1.10");
//! assert_eq!(render("a.yaml", "{{ .Name }}:{{ .Params.TAG }}", &context)?.text, "shop:1.10");
//! # Ok::<(), kadenz_object::Problem>(())
//! ```

mod context;
mod draws;
pub mod go;
mod hbs;
pub mod limits;
pub mod params;
mod reads;
pub mod references;
mod template;
pub mod version;

pub use context::{Context, Output, Param, Site};
pub use draws::Draw;
pub use hbs::{render_parameter, render_value};
pub use template::{render, render_again};
