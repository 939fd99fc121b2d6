//! One module for each verb: its flags as `Args`, and `Args::run`.

pub mod completion;
pub mod flux;
pub mod sandbox;
