//! Internal to kadenz: plans, tasks and health, as pure functions

pub mod object;
