//! Removes children, or lets go of them.

use std::collections::BTreeSet;

use kadenz_api::names::annotation;
use kadenz_api::{ChildRecord, ChildState, Instance, Request, Sharing, build, reason};

use super::shared::set_sharing;
use crate::pass::{Flow, Pass, all};
use crate::{Fault, Write};

impl Pass<'_> {
    /// Removes dependencies, each once none of the others needs it.
    pub(crate) fn remove_dependencies(&mut self, doomed: impl Fn(&ChildRecord) -> bool) -> Flow {
        loop {
            let left = self.children.select(|record| !record.task && doomed(record));
            let needed: BTreeSet<_> = left.iter().flat_map(|record| &record.needs).collect();
            let mut free: Vec<_> =
                left.iter().filter(|record| !needed.contains(&record.name)).collect();
            if free.is_empty() || self.rehearsing() {
                // Records of different versions of a package may need each other.
                free = left.iter().collect();
            }
            let results: Vec<_> =
                free.into_iter().map(|record| self.remove_child(record)).collect();
            if !results.iter().any(Result::is_ok) || self.acting() || !self.asks.is_empty() {
                let stop = all(results).map(drop);
                let is_left =
                    !self.children.select(|record| !record.task && doomed(record)).is_empty();
                return if is_left { stop.and(Err(crate::pass::Stop::Wait)) } else { stop };
            }
        }
    }

    /// Done when the child is gone, or is no longer ours.
    pub(crate) fn remove_child(&mut self, record: &ChildRecord) -> Flow {
        let id = record.id();
        self.new_lane();
        match self.other(&id.namespace, &id.name, true)? {
            Some(live) if record.shared => self.stop_using(record, &live)?,
            Some(live) if self.is_parent_of(&live) => self.dismiss(record, &live)?,
            Some(_) => {}
            // Its values may have been stored just before a crash.
            None if record.state == ChildState::Pending
                && self.status.accepted.iter().any(|it| !it.secret_parameters.is_empty()) =>
            {
                let forget = Write::Forget {
                    namespace: id.namespace.clone(),
                    instance: id.name.clone(),
                    name: None,
                };
                self.perform(format_args!("delete the state of {id:#}"), "", forget)?;
            }
            None => {}
        }
        self.children.remove(&id);
        Ok(())
    }

    fn removal(&self) -> Request {
        // A child that is merely switched off leaves its data, whatever a later uninstall says.
        let own = if self.instance.is_leaving() {
            self.instance.spec.request.clone()
        } else {
            Request::default()
        };
        build!(Request {
            id: format!("removal-{}", self.instance.spec.request.id),
            uninstall: true,
            retry: true,
            delete_data: own.delete_data,
            purge: own.purge,
            skip_cleanup: own.skip_cleanup,
            orphan: own.orphan,
        })
    }

    fn dismiss(&mut self, record: &ChildRecord, live: &Instance) -> Flow {
        let mut child = live.clone();
        child.spec.request = self.removal();
        self.await_removal(record, live, &child)
    }

    fn await_removal(&mut self, record: &ChildRecord, live: &Instance, child: &Instance) -> Flow {
        let id = record.id();
        self.children.change(&id, |record| record.state = ChildState::Removing);
        self.change_child(live, child)?;
        let stop = self.wait(&id, "it is being removed");
        let failed = |it: &kadenz_api::Condition| {
            Fault::new(
                reason::DEPENDENCY_FAILED,
                format!("{} was not removed: {}", id.name, it.message),
            )
        };
        Err(live.stalled().map_or(stop, |stalled| failed(stalled).into()))
    }

    /// The last user closes it and removes it, in one compare-and-swap.
    fn stop_using(&mut self, record: &ChildRecord, live: &Instance) -> Flow {
        let mut sharing = Sharing::of(live);
        let mut child = live.clone();
        if !sharing.users.iter().any(|user| self.is_us(user)) {
            return Ok(());
        }
        let others = self.other_users(&sharing)?;
        if sharing.closed || (others.is_empty() && !sharing.standalone) {
            // We stay on the list, so that after a crash it is still ours to wait for.
            (sharing.closed, sharing.users) = (true, vec![self.user()]);
            set_sharing(&mut child, &sharing);
            child.spec.request = self.removal();
            return self.await_removal(record, live, &child);
        }
        sharing.users = others;
        set_sharing(&mut child, &sharing);
        if sharing.users.is_empty() {
            child
                .metadata
                .annotations
                .iter_mut()
                .for_each(|annotations| drop(annotations.remove(annotation::USERS)));
        }
        self.change_child(live, &child)
    }
}
