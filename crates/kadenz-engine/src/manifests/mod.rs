//! From a package's tasks to the objects that the server should hold.
//!
//! A task's templates, files or chart give [`Manifest`]s, with users' patches applied. Each then
//! becomes a [`Desired`]: placed, labelled and hashed. Nothing here writes to the cluster.

pub(crate) mod chart;
pub(crate) mod crds;
pub(crate) mod desired;
pub(crate) mod helm_marks;
pub(crate) mod manifest;
pub(crate) mod rendering;
mod survey;

pub(crate) use self::desired::Desired;
pub(crate) use self::manifest::Manifest;
use crate::pass::{Findings, Inventory, Pass, Reads, Subject};

/// The parts of a pass that rendering needs. The status notes which stored renders are in use.
pub(crate) struct Renderer<'p, 'a> {
    pub subject: &'p mut Subject<'a>,
    pub reads: &'p Reads<'p>,
    pub inventory: &'p Inventory,
    pub findings: &'p mut Findings,
}

impl<'a> Pass<'a> {
    pub fn renderer(&mut self) -> Renderer<'_, 'a> {
        let Self { subject, reads, inventory, findings, .. } = self;
        Renderer { subject, reads, inventory, findings }
    }
}
