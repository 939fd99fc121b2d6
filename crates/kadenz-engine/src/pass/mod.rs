//! The state of one call of [`decide`](crate::decide), in six parts that each own theirs.
//!
//! | Part | Holds | To be given it allows |
//! |---|---|---|
//! | [`Subject`] | The Instance, its working status, the time | `&mut`: changing the status |
//! | [`Reads`] | The driver's answers, and the open questions | Asking about the cluster |
//! | [`Writes`] | The queued writes, and how earlier ones ended | `&mut`: changing the cluster |
//! | [`Inventory`] | The objects that the Instance has applied | `&mut`: changing that list |
//! | [`Children`] | The records of its child Instances | `&mut`: changing those |
//! | [`Findings`] | Waits, drift, events, and the secrets to keep out of them | `&mut`: reporting |
//!
//! A function takes the parts that it needs, in this order, so its signature shows what it may
//! touch. Where many functions need the same ones, they share a struct of borrows: a `Tree` only
//! reads, a `Renderer` cannot write, an `Applier` cannot change a child, and a `Parent` cannot
//! change the inventory. Only the steps that direct all of these take the whole [`Pass`].

mod children;
mod findings;
mod inventory;
mod reads;
mod subject;
mod writes;

use jiff::Timestamp;
use kadenz_api::{Instance, InstanceStatus};

pub(crate) use self::children::{Backlog, Children, Link, Taken};
pub(crate) use self::findings::{FailedJob, Findings};
pub(crate) use self::inventory::{Inventory, is_claimed};
pub(crate) use self::reads::Reads;
pub use self::subject::{HISTORY, revision_secret};
pub(crate) use self::subject::{RunMark, Subject, reference_to};
pub(crate) use self::writes::Writes;
use crate::decision::Decision;
use crate::mode::Mode;
use crate::world::World;

pub(crate) struct Pass<'a> {
    pub subject: Subject<'a>,
    pub reads: Reads<'a>,
    pub writes: Writes<'a>,
    pub inventory: Inventory,
    pub children: Children,
    pub findings: Findings,
}

/// A status, taken apart as a [`Pass`] works on it.
pub(crate) struct SplitStatus {
    rest: InstanceStatus,
    inventory: Inventory,
    children: Children,
}

impl SplitStatus {
    pub fn of(mut status: InstanceStatus) -> Self {
        Self {
            inventory: Inventory::new(std::mem::take(&mut status.inventory)),
            children: Children::new(std::mem::take(&mut status.children)),
            rest: status,
        }
    }

    pub fn join(mut self) -> InstanceStatus {
        self.rest.inventory = self.inventory.into_vec();
        self.rest.children = self.children.to_vec();
        self.rest
    }
}

impl<'a> Pass<'a> {
    pub fn new(instance: &'a Instance, world: &'a dyn World, mode: Mode, now: Timestamp) -> Self {
        let SplitStatus { rest, inventory, children } =
            SplitStatus::of(instance.status.clone().unwrap_or_default());
        let capabilities = mode.capabilities();
        Self {
            subject: Subject::new(instance, rest, capabilities, now),
            reads: Reads::new(instance, world, capabilities),
            writes: Writes::new(instance, world),
            inventory,
            children,
            findings: Findings::new(capabilities, now),
        }
    }

    /// Goes on with `other` as the working status, and leaves the present one there.
    pub fn swap_status(&mut self, other: &mut SplitStatus) {
        self.subject.swap_status(&mut other.rest);
        std::mem::swap(&mut self.inventory, &mut other.inventory);
        std::mem::swap(&mut self.children, &mut other.children);
    }

    /// Returns to the status that the pass began with, for work that is recorded whole or not at all.
    pub fn discard_status(&mut self) {
        let stored = self.subject.instance().status.clone().unwrap_or_default();
        self.swap_status(&mut SplitStatus::of(stored));
        self.subject.cancel_record_first();
    }

    pub fn into_decision(self) -> Decision {
        let Self { subject, writes, inventory, children, findings, .. } = self;
        let (rest, record_first) = subject.into_status();
        let status = SplitStatus { rest, inventory, children }.join();
        Decision { status, record_first, lanes: writes.into_lanes(), ..findings.into_decision() }
    }
}
