//! One module for each verb: its flags as `Args`, and `Args::run`.

pub mod completion;
pub mod controller;
pub mod diagnostics;
pub mod flux;
pub mod gc;
pub mod get;
pub mod graph;
pub mod history;
pub mod init;
pub mod lock;
pub mod package;
pub mod plan;
pub mod repo;
pub mod sandbox;
pub mod search;
pub mod status;
pub mod test;
pub mod version;
pub mod why;
