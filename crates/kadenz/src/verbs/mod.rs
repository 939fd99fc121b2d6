//! One module for each verb: its flags as `Args`, and `Args::run`.

pub mod completion;
pub mod flux;
pub mod get;
pub mod graph;
pub mod history;
pub mod plan;
pub mod sandbox;
pub mod test;
pub mod version;
