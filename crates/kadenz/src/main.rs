//! A dependency-aware operator of operators for Kubernetes

fn main() {}
