//! Carries outputs down a chain of dependencies, one link at a time.
//!
//! A round of a parent looks at all its children, and a chain would take a round for each link.
//! Where children are ready at once, as in a rehearsal, an [`OutputChain`] goes on from where a
//! round stopped, and looks only at the next link. The round that follows it judges the result.

use jiff::Timestamp;
use kadenz_api::{Instance, InstanceStatus};

use crate::children::dependencies;
use crate::decision::Action;
use crate::mode::Mode;
use crate::pass::{Backlog, Pass, SplitStatus};
use crate::world::World;

/// A link may write a namespace, an OperatorVersion, a Secret and its Instance. More is left to a round.
const WRITES_PER_LINK: usize = 8;

pub(crate) struct OutputChain {
    /// Without its status.
    parent: Instance,
    status: SplitStatus,
    backlog: Backlog,
    writes: usize,
}

/// What an [`OutputChain`] needs of its driver next.
pub(crate) enum ChainStep {
    Ask,
    Write(Vec<Action>),
    End,
}

impl OutputChain {
    /// `parent` has the status of the round that left `backlog`.
    pub fn new(parent: &Instance, backlog: Backlog) -> Self {
        let mut parent = parent.clone();
        let status = SplitStatus::of(parent.status.take().unwrap_or_default());
        Self { parent, status, backlog, writes: 0 }
    }

    pub fn parent(&self) -> &Instance {
        &self.parent
    }

    /// Goes on to the next question or write.
    pub fn advance(&mut self, world: &dyn World, mode: Mode, now: Timestamp) -> ChainStep {
        let mut pass = Pass::new(&self.parent, world, mode, now);
        pass.swap_status(&mut self.status);

        let step = loop {
            let Backlog { inputs, links, taken } = &mut self.backlog;
            let Some(link) = links.front() else { break ChainStep::End };
            // The next round meets any fault again, and reports it.
            let _ = dependencies::drive_dependency(&mut pass, inputs, link, taken);
            let actions = pass.writes.take_all();
            if pass.reads.has_questions() {
                break ChainStep::Ask;
            }
            if !actions.is_empty() && self.writes < WRITES_PER_LINK {
                self.writes += 1;
                break ChainStep::Write(actions);
            }
            links.pop_front();
            self.writes = 0;
        };

        pass.swap_status(&mut self.status);
        step
    }

    pub fn into_status(self) -> InstanceStatus {
        self.status.join()
    }
}
