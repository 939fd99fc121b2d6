//! Pruning waits for the root.
//!
//! A child with something to prune becomes ready all the same, and says so in `status.pruningDue`.
//! Its parent adds that to its own. Once the root's plan is over, the word goes down again, in an
//! annotation that repeats what the child said.

use std::collections::BTreeMap;
use std::sync::Arc;

use kadenz_api::names::annotation;
use kadenz_api::{Instance, ObjectId};
use kadenz_object::hash;

use super::id_of;
use crate::pass::{Flow, Pass, all};

fn due_of(child: &Instance) -> &str {
    child.status.as_ref().map_or("", |status| &status.pruning_due)
}

impl Pass<'_> {
    /// The private children that stay, and wait to prune.
    pub(crate) fn children_due(&mut self) -> Flow<BTreeMap<ObjectId, Arc<Instance>>> {
        let records = self.children.select(|record| !record.shared && !record.dropped);
        let lives = all(records
            .iter()
            .map(|it| self.other(&it.namespace, &it.instance, it.ready_at.is_some())))?;
        let is_due =
            |it: &Arc<Instance>| self.is_parent_of(it) && it.is_ready() && !due_of(it).is_empty();
        Ok(lives.into_iter().flatten().filter(is_due).map(|child| (id_of(&child), child)).collect())
    }

    /// Whether the root has succeeded with the change that left us, or `due`, something to prune.
    pub(crate) fn may_prune(&mut self, due: &BTreeMap<ObjectId, Arc<Instance>>) -> Flow<bool> {
        let Some((namespace, name)) = self.instance.parent() else { return Ok(true) };
        let below: Vec<_> = due.values().map(|child| due_of(child)).collect();
        let token = hash::short(None, &(self.instance.metadata.generation, self.run_uid(), below));
        let is_allowed = self.instance.annotation(annotation::PRUNE) == Some(&token);
        self.status.pruning_due = token;
        if is_allowed {
            return Ok(true);
        }
        // A child whose parent is gone is a root.
        let is_alone = self.line_of(&self.id())?.len() == 1;
        Ok(is_alone && !self.may_not_read(&ObjectId::instance(namespace, name)))
    }

    /// Never done: a later pass finds that the child has nothing left to prune.
    pub(crate) fn let_prune(&mut self, live: &Instance) -> Flow {
        let mut child = live.clone();
        let annotations = child.metadata.annotations.get_or_insert_default();
        annotations.insert(annotation::PRUNE.into(), due_of(live).into());
        self.new_lane();
        self.change_child(live, &child)?;
        Err(self.wait(&id_of(live), "it is pruning"))
    }
}
