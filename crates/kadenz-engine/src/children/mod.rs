//! Child Instances. A `dependencies` entry and a KudoOperator task both become a `Wanted`,
//! and one mechanism makes it so.

mod change;
mod chart_values;
pub(crate) mod dependencies;
pub(crate) mod graph;
pub(crate) mod held;
pub(crate) mod kudo_task;
mod leave;
mod policy;
pub(crate) mod private;
pub(crate) mod pruning;
mod readiness;
mod shared;
mod wanted;

use crate::manifests::Renderer;
use crate::pass::{Children, Findings, Inventory, Pass, Reads, Subject, Writes};
use crate::tree::Tree;

/// The parts of a pass that work on children needs. It sees the inventory, but cannot change it.
pub(crate) struct Parent<'p, 'a> {
    subject: &'p mut Subject<'a>,
    reads: &'p Reads<'a>,
    writes: &'p mut Writes<'a>,
    inventory: &'p Inventory,
    children: &'p mut Children,
    findings: &'p mut Findings,
}

impl<'a> Pass<'a> {
    pub fn parent(&mut self) -> Parent<'_, 'a> {
        let Self { subject, reads, writes, inventory, children, findings } = self;
        Parent { subject, reads, writes, inventory, children, findings }
    }
}

impl<'a> Parent<'_, 'a> {
    fn renderer(&mut self) -> Renderer<'_, 'a> {
        let Self { subject, reads, inventory, findings, .. } = self;
        Renderer { subject, reads, inventory, findings }
    }

    fn tree(&self) -> Tree<'_> {
        let Self { subject, reads, inventory, children, .. } = self;
        Tree { subject, reads, inventory, children }
    }
}
