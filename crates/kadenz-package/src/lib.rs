//! Internal to kadenz: loads, verifies, fetches and resolves packages
