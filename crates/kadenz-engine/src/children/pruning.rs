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

use super::change;
use crate::pass::{Children, Findings, Inventory, Reads, Subject, Writes};
use crate::stop::{Flow, all};
use crate::tree::Tree;

fn due_of(child: &Instance) -> &str {
    child.status.as_ref().map_or("", |status| &status.pruning_due)
}

/// The private children that stay, and wait to prune.
pub(crate) fn children_due(
    subject: &Subject,
    reads: &Reads,
    children: &Children,
) -> Flow<BTreeMap<ObjectId, Arc<Instance>>> {
    let scope = &subject.spec().scope;
    let records = children.select(|it| !it.shared && !it.dropped && !scope.holds(&it.name));
    let lives = all(records
        .iter()
        .map(|it| reads.instance(&it.namespace, &it.instance, it.ready_at.is_some())))?;
    let is_due = |it: &Arc<Instance>| {
        subject.is_parent_of(it)
            && (it.is_ready() || it.has_parts_ready())
            && !due_of(it).is_empty()
    };
    Ok(lives.into_iter().flatten().filter(is_due).map(|child| (child.id(), child)).collect())
}

/// Whether the root has succeeded with the change that left us, or `due`, something to prune.
pub(crate) fn may_prune(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &Inventory,
    children: &Children,
    due: &BTreeMap<ObjectId, Arc<Instance>>,
) -> Flow<bool> {
    let Some((namespace, name)) = subject.instance().parent() else { return Ok(true) };
    let below: Vec<_> = due.values().map(|child| due_of(child)).collect();
    let token =
        hash::short(None, &(subject.instance().metadata.generation, subject.run_uid(), below));
    let is_allowed = subject.instance().annotation(annotation::PRUNE) == Some(&token);
    subject.set_pruning_due(token);
    if is_allowed {
        return Ok(true);
    }
    // A child whose parent is gone is a root.
    let is_alone =
        (Tree { subject, reads, inventory, children }).ancestry_of(&subject.id())?.len() == 1;
    Ok(is_alone && reads.may_read_instance(&ObjectId::instance(namespace, name)))
}

/// Never done: a later pass finds that the child has nothing left to prune.
pub(crate) fn let_prune(writes: &mut Writes, findings: &mut Findings, live: &Instance) -> Flow {
    let mut child = live.clone();
    let annotations = child.metadata.annotations.get_or_insert_default();
    annotations.insert(annotation::PRUNE.into(), due_of(live).into());
    writes.new_lane();
    change::change_child(writes, live, &child)?;
    Err(findings.wait(&live.id(), "it is pruning"))
}
