//! After a successful plan, removes what the package no longer wants.

use std::collections::BTreeSet;

use kadenz_api::{ChildRecord, InventoryEntry, ObjectId, plan_name, reason, task_kind};
use kadenz_object::guard::Consent;
use kadenz_object::{self as object, Observed, Target, exclusive, is_data, is_namespace_or_crd};

use crate::apply::Applier;
use crate::children::kudo_task::child_id;
use crate::children::pruning;
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::manifests::Renderer;
use crate::pass::{Children, Findings, Inventory, Pass, Reads, Subject};
use crate::plans::sites;
use crate::stop::{Flow, all};
use crate::tree::hand_over;
use crate::{removal, values};

/// How many evictions a status lists.
const EVICTIONS_KEPT: usize = 500;

/// `dependencies` are the children that the package declares and has switched on.
pub(super) fn prune(pass: &mut Pass, inputs: &Inputs, dependencies: &BTreeSet<ObjectId>) -> Flow {
    let holds = pass.subject.flags().hold_prune;
    let allowed = pass.subject.spec().policy.prune != Some(false) && !holds;
    let is_owed = pass.subject.accepted().is_some_and(|accepted| !accepted.pruned);
    if is_owed {
        forget_spent_hooks(&pass.subject, &pass.reads, &mut pass.inventory)?;
    }
    let candidates = if is_owed {
        unclaimed(
            &mut pass.subject,
            &pass.reads,
            &mut pass.inventory,
            &pass.children,
            &mut pass.findings,
            inputs,
            allowed,
        )?
    } else {
        Vec::new()
    };
    let dropped = mark_dropped(&mut pass.subject, &mut pass.children, dependencies, &candidates);
    let stays = |id: &ObjectId| !allowed || is_data(id) || is_namespace_or_crd(id);
    let (stay, go): (Vec<_>, Vec<_>) = candidates.into_iter().partition(stays);
    stay.iter().chain(dropped.iter().filter(|_| !allowed)).for_each(|id| pass.subject.retain(id));

    let due = pruning::children_due(&pass.subject, &pass.reads, &pass.children)?;
    let has_work = !go.is_empty()
        || (allowed && !dropped.is_empty())
        || !due.is_empty()
        || !pass.inventory.taken_objects().is_empty();
    if has_work && !holds {
        if !pruning::may_prune(
            &mut pass.subject,
            &pass.reads,
            &pass.inventory,
            &pass.children,
            &due,
        )? {
            return Ok(());
        }
        hand_over::confirm_hand_overs(
            &pass.subject,
            &pass.reads,
            &mut pass.inventory,
            &pass.children,
        )?;
        removal::remove_in_order(pass, go)?;
        let is_task = |id: &ObjectId| pass.children.get(id).is_some_and(|record| record.task);
        let of_tasks: Vec<_> = due.iter().filter(|(id, _)| is_task(id)).collect();
        all(of_tasks
            .into_iter()
            .map(|(_, child)| pruning::let_prune(&mut pass.writes, &mut pass.findings, child)))?;
        pass.parent().retire_dependencies(|record| allowed && record.dropped, &due)?;
    }
    pass.subject.set_pruning_due(String::new());
    if !allowed {
        return Ok(());
    }

    let is_new_spec = Some(pass.subject.status().observed_generation)
        != pass.subject.instance().metadata.generation;
    if is_owed || is_new_spec {
        all(pass
            .subject
            .spec()
            .policy
            .exclusive
            .iter()
            .map(|kind| evict(&mut pass.applier(), kind)))?;
    }
    pass.subject.change_accepted(|accepted| accepted.pruned = true);
    Ok(())
}

/// As [`prune`], for the dependencies in `spec.scope` alone. The rest waits for a whole change.
pub(super) fn prune_parts(pass: &mut Pass, dependencies: &BTreeSet<ObjectId>) -> Flow {
    let (spec, mut staying) = (pass.subject.spec(), dependencies.clone());
    let held = pass.children.select(|it| spec.scope.holds(&it.name));
    staying.extend(held.iter().map(ChildRecord::id));
    let dropped = mark_dropped(&mut pass.subject, &mut pass.children, &staying, &[]);
    let dropped = if spec.policy.prune == Some(false) { Vec::new() } else { dropped };

    let due = pruning::children_due(&pass.subject, &pass.reads, &pass.children)?;
    if !(pass.subject.flags().hold_prune || dropped.is_empty() && due.is_empty()) {
        if !pruning::may_prune(
            &mut pass.subject,
            &pass.reads,
            &pass.inventory,
            &pass.children,
            &due,
        )? {
            return Ok(());
        }
        pass.parent().retire_dependencies(|record| dropped.contains(&record.id()), &due)?;
    }
    pass.subject.set_pruning_due(String::new());
    Ok(())
}

/// Gives the dependencies that are no longer `wanted`. Other parts read the mark, so it is
/// stored before they are told to prune.
fn mark_dropped(
    subject: &mut Subject,
    children: &mut Children,
    wanted: &BTreeSet<ObjectId>,
    unclaimed: &[ObjectId],
) -> Vec<ObjectId> {
    let is_dropped = |record: &ChildRecord| match record.task {
        true => unclaimed.contains(&record.id()),
        false => !wanted.contains(&record.id()),
    };
    let dropped = children.select(is_dropped);
    for record in dropped.iter().filter(|record| !record.dropped) {
        children.change(&record.id(), |record| record.dropped = true);
        subject.record_first();
    }
    dropped.iter().filter(|record| !record.task).map(ChildRecord::id).collect()
}

/// The objects and task children whose task is gone, or reran without them.
fn unclaimed(
    subject: &mut Subject,
    reads: &Reads,
    inventory: &mut Inventory,
    children: &Children,
    findings: &mut Findings,
    inputs: &Inputs,
    thorough: bool,
) -> Flow<Vec<ObjectId>> {
    let sites = sites(&inputs.version.spec);
    let tasks: BTreeSet<_> = sites.iter().map(|(site, _)| &site.task).collect();
    inventory.change_all(|entry| entry.tasks.retain(|task| tasks.contains(task)));
    let is_unclaimed = |entry: &&InventoryEntry| !entry.incidental && entry.tasks.is_empty();
    if thorough && inventory.entries().any(|entry| is_unclaimed(&entry)) {
        // An object may have moved to a task that this plan did not run.
        for (site, manifests) in
            (Renderer { subject, reads, inventory, findings }).survey(inputs, false)?
        {
            if let Some(fault) =
                manifests.as_ref().err().filter(|_| plan_name::is_lifecycle(&site.plan))
            {
                findings.warn(
                    "PruningSkipped",
                    &format!(
                        "nothing is pruned, since task {} does not render: {fault}",
                        site.task
                    ),
                );
                return Ok(Vec::new());
            }
            let rendered = manifests
                .iter()
                .flatten()
                .filter(|it| it.hook.is_none() && plan_name::is_lifecycle(&site.plan));
            for mut id in rendered.map(|manifest| object::id_of(&manifest.object)) {
                if !inventory.contains(&id) {
                    id.namespace.clear();
                }
                if let Some(entry) = inventory.get_mut(&id).filter(|entry| entry.tasks.is_empty()) {
                    (entry.tasks, entry.site) = (vec![site.task.clone()], site.clone());
                }
            }
        }
    }
    let makers = sites.iter().filter(|(_, task)| task.kind == task_kind::KUDO_OPERATOR);
    let made: BTreeSet<_> = makers.map(|(_, task)| child_id(subject.instance(), task)).collect();
    let children = children.select(|it| it.task && !it.incidental && !made.contains(&it.id()));
    let objects = inventory.entries().filter(is_unclaimed).map(|entry| entry.object.clone());
    Ok(objects.chain(children.iter().map(ChildRecord::id)).collect())
}

/// Deletes the namespace's unmanaged objects of one kind.
fn evict(applier: &mut Applier, named: &str) -> Flow {
    let Some(kind) = applier.reads.named_kind(named)?.filter(|kind| kind.namespaced) else {
        let fault = Fault::new(
            reason::INVALID_SPEC,
            format!("the cluster has no namespaced kind {named} to be exclusive about"),
        );
        return Err(fault.hint("`kubectl api-resources --namespaced` lists the kinds").into());
    };
    let sources = applier.subject.spec().parameters_from.iter().filter_map(values::reference);
    let read: Vec<_> = sources
        .map(|(kind, it, _)| ObjectId::new("", kind, applier.subject.namespace(), &it.name))
        .collect();
    let listed = applier.reads.list(&kind.api_version, &kind.kind, applier.subject.namespace())?;
    all(listed.iter().filter(|it| exclusive::is_evictable(it)).map(|stray| {
        let (target, live) = (
            Target::new(object::id_of(stray), object::version_of(stray)),
            Observed::whole(stray.clone()),
        );
        if applier.inventory.contains(&target.id)
            || read.contains(&target.id)
            || live.is_terminating()
        {
            return Ok(());
        }
        applier.writes.new_lane();
        if applier.check_deletion(&target, &live, Consent::naming(&target.id))?.is_err() {
            return Ok(());
        }
        if !applier.subject.status().evicted.contains(&target.id)
            && applier.subject.status().evicted.len() < EVICTIONS_KEPT
        {
            applier.subject.note_evicted(&target.id);
        }
        applier.writes.start_deleting(&target, &live, true)
    }))
    .map(drop)
}

/// Drops the entries of hooks that no task renders any more, once they are gone. Each run of a
/// hook with a generated name would otherwise leave one.
fn forget_spent_hooks(subject: &Subject, reads: &Reads, inventory: &mut Inventory) -> Flow {
    let has_hooks = subject.helm_release().revision != 0;
    let spent = inventory.entries().filter(|it| has_hooks && it.incidental && it.tasks.is_empty());
    let targets: Vec<_> = spent.map(Target::of).collect();
    let lives = all(targets.iter().map(|target| reads.object(target)))?;
    for (target, _) in targets.iter().zip(lives).filter(|(_, live)| live.is_none()) {
        inventory.remove(&target.id);
    }
    Ok(())
}
