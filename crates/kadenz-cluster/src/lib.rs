//! Internal to kadenz: discovery, the watch cache, and writes to a cluster
