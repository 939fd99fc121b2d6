//! Child Instances. A `dependencies` entry and a KudoOperator task both become a [`Wanted`],
//! and one mechanism makes it so.

mod dependencies;
mod graph;
mod leave;
mod policy;
mod private;
mod readiness;
mod records;
mod shared;
mod task;
mod wanted;

pub(crate) use dependencies::Backlog;
pub(crate) use records::Records;
pub(crate) use task::child_id;
use wanted::Wanted;
