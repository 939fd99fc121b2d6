//! Internal to kadenz: bytes from HTTP servers and OCI registries, with a cache.
//!
//! Logins and certificates are handed in, and no error shows one. Every call blocks, and may be made
//! from any thread, inside an async runtime or not.

pub mod address;
mod cache;
mod error;
mod http;
pub mod oci;
pub mod proxy;
mod runtime;
pub mod tls;

pub use address::Login;
pub use cache::{Cache, sha256};
pub use error::{Cause, Error};
pub use http::{Access, Client, Limits};
pub use tls::Tls;
