//! After a successful plan, removes what the package no longer wants.

use std::collections::BTreeSet;

use kadenz_api::{ChildRecord, ObjectId, plan_name, reason, task_kind};
use kadenz_object as object;
use kadenz_object::guard::Consent;
use kadenz_object::{Observed, Target, exclusive, is_data, is_namespace_or_crd};

use crate::children::child_id;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, all, ask};
use crate::task::sites;
use crate::{Fault, Query, values};

/// How many evictions a status lists.
const EVICTIONS_KEPT: usize = 500;

impl Pass<'_> {
    /// `dependencies` are the children that the package declares and has switched on.
    pub(super) fn prune(&mut self, inputs: &Inputs, dependencies: &BTreeSet<ObjectId>) -> Flow {
        let holds = self.flags().hold_prune;
        let allowed = self.instance.spec.policy.prune != Some(false) && !holds;
        let is_owed = self.status.accepted.as_ref().is_some_and(|accepted| !accepted.pruned);
        if is_owed {
            self.forget_spent_hooks()?;
        }
        let candidates = if is_owed { self.unclaimed(inputs, allowed)? } else { Vec::new() };
        let dropped = self.mark_dropped(dependencies, &candidates);
        let stays = |id: &ObjectId| !allowed || is_data(id) || is_namespace_or_crd(id);
        let (stay, go): (Vec<_>, Vec<_>) = candidates.into_iter().partition(stays);
        stay.iter().chain(dropped.iter().filter(|_| !allowed)).for_each(|id| self.retain(id));

        let due = self.children_due()?;
        let has_work = !go.is_empty()
            || (allowed && !dropped.is_empty())
            || !due.is_empty()
            || !self.taken_objects().is_empty();
        if has_work && !holds {
            if !self.may_prune(&due)? {
                return Ok(());
            }
            self.confirm_hand_overs()?;
            self.remove_in_order(go)?;
            let is_task = |id: &ObjectId| self.children.get(id).is_some_and(|record| record.task);
            let of_tasks: Vec<_> = due.iter().filter(|(id, _)| is_task(id)).collect();
            all(of_tasks.into_iter().map(|(_, child)| self.let_prune(child)))?;
            self.retire_dependencies(|record| allowed && record.dropped, &due)?;
        }
        self.status.pruning_due.clear();
        if !allowed {
            return Ok(());
        }

        let is_new_spec =
            Some(self.status.observed_generation) != self.instance.metadata.generation;
        if is_owed || is_new_spec {
            all(self.instance.spec.policy.exclusive.iter().map(|kind| self.evict(kind)))?;
        }
        self.status.accepted.iter_mut().for_each(|accepted| accepted.pruned = true);
        Ok(())
    }

    /// Gives the dependencies that are no longer `wanted`. Other parts read the mark, so it is
    /// stored before they are told to prune.
    fn mark_dropped(
        &mut self,
        wanted: &BTreeSet<ObjectId>,
        unclaimed: &[ObjectId],
    ) -> Vec<ObjectId> {
        let is_dropped = |record: &ChildRecord| match record.task {
            true => unclaimed.contains(&record.id()),
            false => !wanted.contains(&record.id()),
        };
        let dropped = self.children.select(is_dropped);
        for record in dropped.iter().filter(|record| !record.dropped) {
            self.children.change(&record.id(), |record| record.dropped = true);
            self.record();
        }
        dropped.iter().filter(|record| !record.task).map(ChildRecord::id).collect()
    }

    /// The objects and task children whose task is gone, or reran without them.
    fn unclaimed(&mut self, inputs: &Inputs, thorough: bool) -> Flow<Vec<ObjectId>> {
        let sites = sites(&inputs.release.spec);
        let tasks: BTreeSet<_> = sites.iter().map(|(site, _)| &site.task).collect();
        self.inventory
            .values_mut()
            .for_each(|entry| entry.tasks.retain(|task| tasks.contains(task)));
        let is_unclaimed =
            |entry: &&kadenz_api::InventoryEntry| !entry.incidental && entry.tasks.is_empty();
        if thorough && self.inventory.values().any(|entry| is_unclaimed(&entry)) {
            // An object may have moved to a task that this plan did not run.
            for (site, drafts) in self.survey(inputs, false)? {
                if let Some(fault) =
                    drafts.as_ref().err().filter(|_| plan_name::is_lifecycle(&site.plan))
                {
                    self.event(
                        true,
                        "PruningSkipped",
                        &format!(
                            "nothing is pruned, since task {} does not render: {fault}",
                            site.task
                        ),
                    );
                    return Ok(Vec::new());
                }
                let rendered = drafts
                    .iter()
                    .flatten()
                    .filter(|it| it.hook.is_none() && plan_name::is_lifecycle(&site.plan));
                for mut id in rendered.map(|draft| object::id_of(&draft.object)) {
                    if !self.inventory.contains_key(&id) {
                        id.namespace.clear();
                    }
                    if let Some(entry) =
                        self.inventory.get_mut(&id).filter(|entry| entry.tasks.is_empty())
                    {
                        (entry.tasks, entry.site) = (vec![site.task.clone()], site.clone());
                    }
                }
            }
        }
        let makers = sites.iter().filter(|(_, task)| task.kind == task_kind::KUDO_OPERATOR);
        let made: BTreeSet<_> = makers.map(|(_, task)| child_id(self.instance, task)).collect();
        let children =
            self.children.select(|it| it.task && !it.incidental && !made.contains(&it.id()));
        let objects =
            self.inventory.values().filter(is_unclaimed).map(|entry| entry.object.clone());
        Ok(objects.chain(children.iter().map(ChildRecord::id)).collect())
    }

    /// Deletes the namespace's unmanaged objects of one kind.
    fn evict(&mut self, named: &str) -> Flow {
        let Some(kind) =
            ask!(self, Kind, Query::NamedKind(named.into()))?.filter(|kind| kind.namespaced)
        else {
            let fault = Fault::new(
                reason::INVALID_SPEC,
                format!("the cluster has no namespaced kind {named} to be exclusive about"),
            );
            return Err(fault.hint("`kubectl api-resources --namespaced` lists the kinds").into());
        };
        let sources = self.instance.spec.parameters_from.iter().filter_map(values::reference);
        let read: Vec<_> = sources
            .map(|(kind, it, _)| ObjectId::new("", kind, self.namespace(), &it.name))
            .collect();
        let listed = self.list(&kind.api_version, &kind.kind, self.namespace())?;
        all(listed.iter().filter(|it| exclusive::is_evictable(it)).map(|stray| {
            let (target, live) = (
                Target::new(object::id_of(stray), object::version_of(stray)),
                Observed::whole(stray.clone()),
            );
            if self.inventory.contains_key(&target.id)
                || read.contains(&target.id)
                || live.is_terminating()
            {
                return Ok(());
            }
            self.new_lane();
            if self.examine(&target, &live, Consent::naming(&target.id))?.is_err() {
                return Ok(());
            }
            if !self.status.evicted.contains(&target.id)
                && self.status.evicted.len() < EVICTIONS_KEPT
            {
                self.status.evicted.push(target.id.clone());
                self.record();
            }
            self.start_deleting(&target, &live, true)
        }))
        .map(drop)
    }
}
