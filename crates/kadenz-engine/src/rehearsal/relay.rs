//! Carries outputs down a chain of dependencies, one link at a time.
//!
//! A round of a parent looks at all its children, and a chain would take a round for each link.
//! A relay goes on from where a round stopped, and looks only at the next link. The round that
//! follows it judges the result.

use jiff::Timestamp;
use kadenz_api::{Instance, InstanceStatus};

use crate::children::Backlog;
use crate::pass::{Notes, Pass};
use crate::{Action, Mode, World};

/// A link may write a namespace, a release, a Secret and its Instance. More is left to a round.
const WRITES_PER_LINK: usize = 8;

pub(super) struct Relay {
    /// Without its status, which is in `notes`.
    parent: Instance,
    notes: Notes,
    backlog: Backlog,
    writes: usize,
}

pub(super) enum Leg {
    Ask,
    Write(Vec<Action>),
    End,
}

impl Relay {
    /// `parent` has the status of the round that left `backlog`.
    pub fn new(parent: &Instance, backlog: Backlog) -> Self {
        let mut parent = parent.clone();
        let notes = Notes::of(parent.status.take().unwrap_or_default());
        Self { parent, notes, backlog, writes: 0 }
    }

    pub fn parent(&self) -> &Instance {
        &self.parent
    }

    /// Goes on to the next question or write.
    pub fn run(&mut self, world: &dyn World, now: Timestamp) -> Leg {
        let mut pass = Pass::new(&self.parent, world, Mode::Rehearsal, now);
        pass.swap(&mut self.notes);
        let leg = loop {
            let Backlog { inputs, links, taken } = &mut self.backlog;
            let Some(link) = links.front() else { break Leg::End };
            // The next round meets any fault again, and reports it.
            let _ = pass.drive_dependency(inputs, link, taken);
            let lanes = std::mem::take(&mut pass.decision.lanes);
            let actions: Vec<_> = lanes.into_iter().flatten().collect();
            if !pass.asks.is_empty() {
                break Leg::Ask;
            }
            if !actions.is_empty() && self.writes < WRITES_PER_LINK {
                self.writes += 1;
                break Leg::Write(actions);
            }
            links.pop_front();
            self.writes = 0;
        };
        pass.swap(&mut self.notes);
        leg
    }

    pub fn into_status(self) -> InstanceStatus {
        self.notes.into_status()
    }
}
