//! Internal to kadenz: cluster tests and benchmarks
