//! One module for each verb: its flags as `Args`, and `Args::run`.

pub mod completion;
pub mod sandbox;
