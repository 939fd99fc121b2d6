//! Internal to kadenz: discovery, the watch cache, and writes to a cluster

pub mod connect;
pub mod crds;
pub mod kudo;
