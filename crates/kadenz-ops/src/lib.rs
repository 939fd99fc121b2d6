//! Internal to kadenz: what a user can ask.
