//! Removes children, or lets go of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kadenz_api::names::annotation;
use kadenz_api::{ChildRecord, ChildState, Instance, ObjectId, Request, Sharing, build, reason};
use kadenz_object as object;
use serde_json::json;

use super::shared::set_sharing;
use super::{Parent, change, pruning};
use crate::action_id::ActionId;
use crate::decision::Write;
use crate::fault::Fault;
use crate::ownership;
use crate::pass::Subject;
use crate::stop::{Flow, Stop, all};

/// The names of all that `dependants` need, directly or through others of `records`.
fn needed_by<'a>(
    dependants: &'a [ChildRecord],
    records: &'a [ChildRecord],
) -> BTreeSet<&'a String> {
    let mut needs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    records.iter().for_each(|record| needs.entry(&record.name).or_default().extend(&record.needs));
    let mut open: Vec<_> = dependants.iter().flat_map(|record| &record.needs).collect();
    let mut needed = BTreeSet::new();
    while let Some(name) = open.pop() {
        if needed.insert(name) {
            open.extend(needs.get(name).into_iter().flatten());
        }
    }
    needed
}

impl Parent<'_, '_> {
    /// Removes the `doomed` dependencies and lets those that are `due` prune, each once none of
    /// the others needs it.
    pub(crate) fn retire_dependencies(
        &mut self,
        unwanted: impl Fn(&ChildRecord) -> bool,
        due: &BTreeMap<ObjectId, Arc<Instance>>,
    ) -> Flow {
        let is_left = |it: &ChildRecord| !it.task && (unwanted(it) || due.contains_key(&it.id()));
        loop {
            let left = self.children.select(is_left);
            if left.is_empty() {
                return Ok(());
            }
            let records = self.children.select(|record| !record.task);
            let needed = needed_by(&left, &records);
            let mut free: Vec<_> =
                left.iter().filter(|record| !needed.contains(&record.name)).collect();
            if free.is_empty() || !self.subject.driver().orders_dependencies {
                // Records of different versions of a package may need each other.
                free = left.iter().collect();
            }
            let results = free.into_iter().map(|record| match due.get(&record.id()) {
                Some(child) => pruning::let_prune(self.writes, self.findings, child),
                None => self.remove_child(record),
            });
            let results: Vec<_> = results.collect();
            if !results.iter().any(Result::is_ok)
                || self.writes.has_queued()
                || self.reads.has_questions()
            {
                let stop = all(results).map(drop);
                let is_over = self.children.select(is_left).is_empty();
                return if is_over { stop } else { stop.and(Err(Stop::Wait)) };
            }
        }
    }

    /// Done when the child is gone, or is no longer ours.
    pub(crate) fn remove_child(&mut self, record: &ChildRecord) -> Flow {
        let id = record.id();
        self.writes.new_lane();
        match self.reads.instance(&id.namespace, &id.name, true)? {
            Some(live) if record.shared => self.stop_using(record, &live)?,
            Some(live) if self.subject.is_parent_of(&live) => self.remove_private(record, &live)?,
            Some(_) => {}
            // Its values may have been stored just before a crash.
            None if record.state == ChildState::Pending
                && may_have_values(self.subject, record) =>
            {
                let forget = Write::Forget {
                    namespace: id.namespace.clone(),
                    instance: id.name.clone(),
                    name: None,
                };
                self.writes.perform(ActionId::ForgetChildState(id.clone()), forget)?;
            }
            None => {}
        }
        self.children.remove(&id);
        Ok(())
    }

    fn remove_private(&mut self, record: &ChildRecord, live: &Instance) -> Flow {
        let mut child = live.clone();
        if is_kept(live) && !live.is_leaving() {
            child
                .metadata
                .annotations
                .iter_mut()
                .for_each(|it| drop(it.remove(annotation::PARENT)));
            child
                .metadata
                .owner_references
                .iter_mut()
                .for_each(|it| it.retain(|it| it.kind != "Instance"));
            child.metadata.owner_references.take_if(|owners| owners.is_empty());
            self.subject.retain(&record.id());
            return change::change_child(self.writes, live, &child);
        }
        if !live.is_leaving() && !self.subject.is_leaving() {
            self.remember(live)?;
        }
        child.spec.request = removal(self.subject);
        self.await_removal(record, live, &child)
    }

    /// Before any child goes: notes where the tree's claims are, for those that generated passwords.
    pub(crate) fn remember_children(&mut self) -> Flow {
        let has_begun = !self.children.select(|it| it.state == ChildState::Removing).is_empty();
        let records =
            self.children.select(|it| !it.shared && !has_begun && !self.subject.is_orphaning());
        all(records.iter().map(|record| {
            let live =
                self.tree().relative(&record.id())?.filter(|it| self.subject.is_parent_of(it));
            live.map_or(Ok(()), |live| self.remember(&live))
        }))
        .map(drop)
    }

    /// Notes a child that is about to go, all below it, and their StatefulSets.
    fn remember(&mut self, child: &Instance) -> Flow {
        let (mut open, mut seen) = (vec![Arc::new(child.clone())], BTreeSet::new());
        let (sets, stays) = (self.subject.status().former_sets.len(), !self.subject.is_leaving());
        while let Some(part) = open.pop() {
            let (id, status) = (part.id(), part.status.clone().unwrap_or_default());
            if is_kept(&part) || !seen.insert(id.clone()) {
                continue;
            }
            for set in self
                .tree()
                .inventory_of(&part)?
                .unwrap_or_default()
                .iter()
                .chain(&status.former_sets)
            {
                self.subject.remember_claims(self.inventory, set);
            }
            for former in status.former_children.into_iter().chain([id.clone()]).filter(|_| stays) {
                self.subject.remember_child(former);
            }
            for record in status.children.iter().filter(|record| !record.shared) {
                let live = self.tree().relative(&record.id())?;
                open.extend(live.filter(|it| it.parent() == Some((&id.namespace, &id.name))));
            }
        }

        if stays || self.subject.status().former_sets.len() > sets {
            self.subject.record_first();
        }
        Ok(())
    }

    fn await_removal(&mut self, record: &ChildRecord, live: &Instance, child: &Instance) -> Flow {
        let id = record.id();
        self.children.change(&id, |record| record.state = ChildState::Removing);
        change::change_child(self.writes, live, child)?;
        let stop = self.findings.wait(&id, "it is being removed");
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
        if !sharing.users.iter().any(|user| self.subject.is_us(user)) {
            return Ok(());
        }
        let others = ownership::other_users(self.subject, self.reads, &sharing)?;
        sharing.standalone |= is_kept(live) && !sharing.closed;
        if sharing.closed || (others.is_empty() && !sharing.standalone) {
            // We stay on the list, so that after a crash it is still ours to wait for.
            (sharing.closed, sharing.users) = (true, vec![self.subject.user()]);
            set_sharing(&mut child, &sharing);
            child.spec.request = removal(self.subject);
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
        change::change_child(self.writes, live, &child)
    }
}

/// A status of format revision 1 does not say, so there any secret parameter counts.
fn may_have_values(subject: &Subject, record: &ChildRecord) -> bool {
    record.has_values || subject.accepted().is_some_and(|it| !it.secret_parameters.is_empty())
}

fn removal(subject: &Subject) -> Request {
    // A child that is merely switched off leaves its data, whatever a later uninstall says.
    let own =
        if subject.is_leaving() { subject.spec().request.clone() } else { Request::default() };
    build!(Request {
        id: format!("removal-{}", subject.spec().request.id),
        uninstall: true,
        retry: true,
        delete_data: own.delete_data,
        purge: own.purge,
        skip_cleanup: own.skip_cleanup,
        orphan: own.orphan,
    })
}

fn is_kept(child: &Instance) -> bool {
    object::is_kept(&json!({"metadata": {"annotations": child.metadata.annotations}}))
}
