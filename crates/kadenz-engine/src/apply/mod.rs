//! Writes an Instance's objects, watches them, and deletes them.
//!
//! `group` takes a task's objects through the steps: whose they are, the inventory, the write
//! (`put`), and their health (`healthy`). `drift` watches them between plans. No deletion of a
//! lasting object is queued before `deletion` has put it to [`kadenz_object::guard`].

pub(crate) mod config;
pub(crate) mod deletion;
mod drift;
mod expiry;
mod group;
mod healthy;
mod once;
mod pipe;
mod post_hooks;
mod put;
mod reclaim;

use crate::manifests::Renderer;
use crate::pass::{Children, Findings, Inventory, Pass, Reads, Subject, Writes};
use crate::tree::Tree;

/// The parts of a pass that work on objects needs. It sees the children, but cannot change them.
pub(crate) struct Applier<'p, 'a> {
    pub subject: &'p mut Subject<'a>,
    pub reads: &'p Reads<'a>,
    pub writes: &'p mut Writes<'a>,
    pub inventory: &'p mut Inventory,
    pub children: &'p Children,
    pub findings: &'p mut Findings,
}

impl<'a> Pass<'a> {
    pub fn applier(&mut self) -> Applier<'_, 'a> {
        let Self { subject, reads, writes, inventory, children, findings } = self;
        Applier { subject, reads, writes, inventory, children, findings }
    }
}

impl<'a> Applier<'_, 'a> {
    pub fn renderer(&mut self) -> Renderer<'_, 'a> {
        let Self { subject, reads, inventory, findings, .. } = self;
        Renderer { subject, reads, inventory, findings }
    }

    pub fn tree(&self) -> Tree<'_> {
        let Self { subject, reads, inventory, children, .. } = self;
        Tree { subject, reads, inventory, children }
    }
}
