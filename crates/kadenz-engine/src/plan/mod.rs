//! Runs a plan: `run` moves it on and ends it, `walk` goes through its phases and steps, and
//! `task` hands each task to the module for its kind.

mod delete;
mod preflight;
pub(crate) mod run;
mod task;
mod walk;
