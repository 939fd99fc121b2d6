//! Internal to kadenz: a local control plane with a simulated node
