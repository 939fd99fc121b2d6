//! Internal to kadenz: plans, tasks and health, as pure functions
