//! Internal to kadenz: bytes from HTTP servers, OCI registries and git, with a cache.
//!
//! # Guarantees
//!
//! - Logins, certificates, proxies and the cache's folder are handed in. Only the system's
//!   authorities, and the credential helpers that a handed-in file names, are found by the process's
//!   variables.
//! - A login goes only to its own server, and no [`Error`] shows one.
//! - Every download is bounded by its [`Limits`], and each request, a redirected one too, goes only
//!   where the client is [`Allowed`] to.
//! - What a registry, a git server or the [`Cache`] gives is checked against its digest.
//! - Every call blocks, and may be made from any thread, inside an async runtime or not.
//!
//! # Example
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use kadenz_fetch::{Access, Cache, Client, Limits, address, proxy};
//!
//! let limits = Limits { bytes: 1 << 20, time: Duration::from_secs(30) };
//! let client = Client::new(limits, proxy::Rules::default(), Cache::at("cache".into()));
//!
//! let (url, login) = address::parse("https://me:password@charts.example.org/index.yaml")?;
//! let index = client.document(&url, &Access { login, ..Access::default() })?;
//! # Ok::<(), kadenz_fetch::Error>(())
//! ```

pub mod address;
mod allowed;
mod cache;
mod error;
pub mod git;
mod http;
mod login;
pub mod oci;
pub mod proxy;
mod runtime;
pub mod tls;

pub use allowed::{Allowed, Prefix};
pub use cache::Cache;
pub use error::{Cause, Error, GitError, LoginError, ProtocolError, ReferenceError, TlsFileError};
pub use http::{Access, Client, Limits, Pools};
pub use login::{Hidden, Login};
pub use tls::{Pem, Tls};
