//! Internal to kadenz: runs the engine against a cluster
