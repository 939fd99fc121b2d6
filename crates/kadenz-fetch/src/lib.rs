//! Internal to kadenz: bytes from HTTP servers and OCI registries, with a cache.

pub mod proxy;
