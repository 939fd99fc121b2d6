//! Removes an Instance: `cleanup`, its objects, its claims, its dependencies, its CRDs and
//! Namespaces, and last itself. All but `cleanup` needs only the status.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::ExecutionStatus::{Complete, FatalError};
use kadenz_api::names::{annotation, label};
use kadenz_api::{
    ChildRecord, InventoryEntry, ObjectId, Run, RunKind, Sharing, build, plan_name, reason,
};
use kadenz_object::{
    self as object, Observed, Target, is_crd, is_data, is_namespace, is_namespace_or_crd, pods,
};
use serde_json::Value;

use crate::action_id::ActionId;
use crate::apply::deletion;
use crate::children::dependencies;
use crate::conditions::Verdict;
use crate::decision::Write;
use crate::fault::Fault;
use crate::helm::{delete_hooks, leave, takeover};
use crate::message::abridge;
use crate::pass::{Inventory, Pass, Reads, Subject, Writes};
use crate::plan::run;
use crate::start::{self, NewRun};
use crate::stop::{Flow, Stop, all};
use crate::{accept, bequest, ownership, removal, resolve};

pub(crate) fn tear_down(pass: &mut Pass) -> Flow<Verdict> {
    let deleted = pass.subject.instance().metadata.deletion_timestamp.is_some();
    if deleted && pass.reads.is_namespace_terminating()? {
        abandon(pass)?;
        return finish(&mut pass.subject, &mut pass.writes, None);
    }
    refuse_if_in_use(&pass.subject, &pass.reads)?;
    run_cleanup(pass)?;
    takeover::list_helms_additions(&mut pass.subject, &pass.reads, &mut pass.inventory)?;
    pass.parent().remember_children()?;
    bequest::replace_lost_renders(
        &mut pass.subject,
        &pass.reads,
        &pass.inventory,
        &pass.children,
        &mut pass.findings,
    )?;
    match list_claims(&mut pass.subject, &pass.reads, &mut pass.inventory) {
        // They would be listed only to be reported.
        Err(Stop::Retry(_)) if pass.subject.spec().request.orphan => {}
        listed => listed?,
    }
    let own = ObjectId::new("", "Namespace", "", pass.subject.namespace());
    let mut objects = pass.inventory.ids(|id| !is_data(id) && !is_namespace_or_crd(id));
    objects.extend(pass.children.select(|record| record.task).iter().map(ChildRecord::id));
    removal::remove_in_order(pass, objects)?;
    // A purge looks at what is left in the Namespace. Otherwise the records can go with the end.
    let request = &pass.subject.spec().request;
    let leaves_release_early = request.orphan || request.purge;
    if leaves_release_early {
        leave::leave_helm_release(&pass.subject, &pass.reads, &mut pass.writes)?;
    }
    removal::remove_in_order(pass, pass.inventory.ids(is_data))?;
    removal::remove_in_order(pass, pass.inventory.ids(is_crd))?;
    pass.parent().retire_dependencies(|_| true, &BTreeMap::new())?;
    bequest::bequeath(
        &mut pass.subject,
        &pass.reads,
        &mut pass.writes,
        &pass.inventory,
        &pass.children,
    )?;
    removal::remove_in_order(pass, pass.inventory.ids(|id| is_namespace(id) && *id != own))?;
    if pass.subject.spec().request.purge {
        let live = match pass.reads.fresh(&Target::new(own.clone(), "v1")) {
            // Rights in a namespace need not show the Namespace itself.
            Err(Stop::Retry(_)) if !pass.inventory.contains(&own) => None,
            live => live?,
        };
        if let Some(live) = live
            && removal::purges(&mut pass.applier(), &own, &live)?
        {
            return finish(&mut pass.subject, &mut pass.writes, Some(live.uid().into()));
        }
    }
    removal::remove(pass, &own)?;
    if leaves_release_early || pass.writes.has_queued() {
        return finish(&mut pass.subject, &mut pass.writes, None);
    }
    match leave::leave_helm_release(&pass.subject, &pass.reads, &mut pass.writes) {
        // The driver finishes only if they succeed.
        Ok(()) | Err(Stop::Wait) => end(&mut pass.subject, &mut pass.writes, None),
        Err(stop) => Err(stop),
    }
}

fn refuse_if_in_use(subject: &Subject, reads: &Reads) -> Flow {
    let sharing = Sharing::of(subject.instance());
    let users =
        if sharing.closed { Vec::new() } else { ownership::other_users(subject, reads, &sharing)? };
    if users.is_empty() {
        return Ok(());
    }
    let names: Vec<_> =
        users.iter().map(|user| format!("{}/{}", user.namespace, user.name)).collect();
    let fault =
        Fault::new(reason::IN_USE, format!("it is still used by {}", abridge(&names, ", ")));
    Err(fault.hint("uninstall them first").into())
}

fn run_cleanup(pass: &mut Pass) -> Flow {
    let was_deployed = pass.subject.accepted().is_some_and(|it| it.deployed);
    // Should the removal be called off, only a whole deploy brings the Instance back.
    pass.subject.change_accepted(|it| (it.deployed, it.applied) = (false, false));
    pass.subject.take_run_if(|run| run.kind != RunKind::Cleanup);
    let request = &pass.subject.spec().request;
    let skips = request.skip_cleanup
        || request.orphan
        || delete_hooks::leaves_release_to_helm(&pass.subject, &pass.inventory)
        || pass.subject.run().is_some_and(|run| run.status == Complete);
    let version = if skips { None } else { resolve::accepted_version(&pass.subject, &pass.reads)? };
    let version = version.map(|version| delete_hooks::with_delete_hooks(&pass.subject, version));
    let Some(version) =
        version.filter(|version| version.spec.plans.contains_key(plan_name::CLEANUP))
    else {
        pass.subject.take_run_if(|run| run.status != Complete);
        return Ok(());
    };
    let mut inputs =
        resolve::accepted_inputs(&pass.subject, &pass.reads, &mut pass.findings, version.clone())?;
    // A plan that never began made nothing, and may not render without its dependencies.
    if pass.subject.run().is_none() {
        let waits = pass.findings.wait_count();
        // A plan that is run again, and waits for a dependency, no longer shows its earlier run.
        let mut plans = pass.subject.status().plan_status.values();
        let began =
            was_deployed || plans.any(|plan| plan.started_at.is_some() || plan.status == Complete);
        // It would undo what now serves another part, as after a rename.
        let has_heir = pass.tree().has_handed_over()?;
        let read = if has_heir {
            Err(Stop::Wait)
        } else {
            dependencies::read_dependencies(
                &pass.reads,
                &pass.children,
                &mut pass.findings,
                &mut inputs,
            )
        };
        match read {
            Ok(()) if began => start::start_run(
                &mut pass.subject,
                &mut pass.inventory,
                &mut pass.children,
                &mut pass.findings,
                &version,
                NewRun::of(plan_name::CLEANUP, RunKind::Cleanup),
            ),
            Ok(()) | Err(Stop::Wait) => {
                pass.findings.drop_waits_from(waits);
                if began {
                    // For good, or it would start once the missing child's record is dropped.
                    pass.subject.set_run(build!(Run {
                        plan: plan_name::CLEANUP,
                        kind: RunKind::Cleanup,
                        status: Complete
                    }));
                    pass.subject.record_first();
                    let why = match has_heir {
                        true => "another part has its objects now",
                        false => "a dependency is missing",
                    };
                    pass.findings
                        .warn("CleanupSkipped", &format!("plan cleanup is skipped, since {why}"));
                }
                return Ok(());
            }
            Err(stop) => return Err(stop),
        }
    }
    accept::take_request(
        &mut pass.subject,
        &mut pass.inventory,
        &mut pass.children,
        &mut pass.findings,
        &version,
    );
    if pass.subject.has_new_execution()
        && pass.subject.spec().plan_execution.plan_name == plan_name::CLEANUP
    {
        pass.subject.see_execution();
        pass.subject.reopen_run();
    }
    if pass.subject.is_running() {
        run::run_plan(pass, &mut inputs)?;
    }
    match pass.subject.run().filter(|run| run.status == FatalError) {
        Some(run) => Err(Fault::new(&run.reason, &run.message).into()),
        None => Ok(()),
    }
}

/// Records the claims that our StatefulSets made, before the StatefulSets are gone.
fn list_claims(subject: &mut Subject, reads: &Reads, inventory: &mut Inventory) -> Flow {
    let sets = inventory.entries().filter(|it| !it.claim_prefixes.is_empty());
    let sets: Vec<_> = sets.chain(&subject.status().former_sets).cloned().collect();
    let mut namespaces: BTreeSet<_> =
        sets.iter().map(|set| set.object.namespace.as_str()).collect();
    // A StatefulSet that an earlier version had has left its labels on its claims.
    namespaces.extend(subject.spec().request.delete_data.then_some(subject.namespace()));
    let lists = all(namespaces
        .iter()
        .map(|namespace| reads.list("v1", "PersistentVolumeClaim", namespace)))?;
    let mut foreign = Vec::new();
    if lists.iter().any(|claims| !claims.is_empty()) {
        for namespace in namespaces {
            foreign.extend(foreign_sets(subject, reads, inventory, namespace)?);
        }
    }
    for claim in lists.iter().flat_map(|claims| claims.iter()) {
        let id = object::id_of(claim);
        let named = sets.iter().any(|set| pods::is_claim_of(set, &id));
        let labelled = object::label(claim, label::INSTANCE) == Some(subject.name())
            && (object::label(claim, label::HERITAGE) == Some("kudo")
                || object::annotation(claim, annotation::OWNER).is_some());
        let is_done = subject.status().retained.contains(&id)
            || !object::text(claim, "/metadata/deletionTimestamp").is_empty();
        if (named || (labelled && id.namespace == subject.namespace()))
            && !is_done
            && !foreign.iter().any(|set| pods::is_claim_of(set, &id))
            && !inventory.contains(&id)
        {
            let uid = object::text(claim, "/metadata/uid");
            inventory.add(build!(InventoryEntry {
                object: id,
                version: "v1",
                uid,
                incidental: true,
                adopted: true
            }));
            subject.record_first();
        }
    }
    Ok(())
}

/// The StatefulSets that stay, such as one that is kept, or that another Instance took over.
fn foreign_sets(
    subject: &Subject,
    reads: &Reads,
    inventory: &Inventory,
    namespace: &str,
) -> Flow<Vec<InventoryEntry>> {
    let sets = match subject.spec().request.delete_data {
        true => reads.list("apps/v1", "StatefulSet", namespace)?,
        false => reads.list_if_allowed("apps/v1", "StatefulSet", namespace)?,
    };
    let is_foreign = |set: &&Value| {
        let id = object::id_of(set);
        let is_spared = subject.status().retained.contains(&id)
            || deletion::is_spared_outright(subject, inventory, set);
        !ownership::owner(subject, &id, &Observed::whole((*set).clone())).is_ours()
            || (is_spared && !subject.is_orphaning())
    };
    let entry = |set| {
        build!(InventoryEntry {
            object: object::id_of(set),
            claim_prefixes: pods::claim_prefixes(set)
        })
    };
    Ok(sets.iter().filter(is_foreign).map(entry).collect())
}

/// The namespace is going, and with it perhaps our rights. What lies outside it gets one try.
fn abandon(pass: &mut Pass) -> Flow {
    let mut outside = pass
        .inventory
        .ids(|id| id.namespace != pass.subject.namespace() && !is_namespace_or_crd(id));
    outside.extend(
        pass.children
            .select(|it| it.namespace != pass.subject.namespace())
            .iter()
            .map(ChildRecord::id),
    );
    for id in outside {
        if let Err(Stop::Retry(_) | Stop::Fatal(_)) = removal::remove(pass, &id) {
            pass.subject.retain(&id);
        }
    }
    if pass.writes.has_queued() || pass.reads.has_questions() {
        return Err(Stop::Wait);
    }
    let own = ObjectId::new("", "Namespace", "", pass.subject.namespace());
    pass.inventory
        .ids(|id| is_namespace_or_crd(id) && *id != own)
        .iter()
        .for_each(|id| pass.subject.retain(id));
    pass.subject.forget_retained(|id| id.namespace == own.name);
    let left: Vec<_> = pass.subject.status().retained.iter().map(|id| format!("{id:#}")).collect();
    if !left.is_empty() {
        pass.findings.warn(
            "LeftBehind",
            &format!("the namespace was deleted, and this is left: {}", left.join(", ")),
        );
    }
    Ok(())
}

fn finish(
    subject: &mut Subject,
    writes: &mut Writes,
    namespace_uid: Option<String>,
) -> Flow<Verdict> {
    if writes.has_queued() {
        return Err(Stop::Wait);
    }
    end(subject, writes, namespace_uid)
}

fn end(subject: &mut Subject, writes: &mut Writes, namespace_uid: Option<String>) -> Flow<Verdict> {
    // Whoever follows the Instance learns from its last status what stays.
    if !subject.status().retained.is_empty() {
        subject.record_first();
    }
    writes.perform(ActionId::Finish, Write::Finish { namespace_uid })?;
    Ok(Verdict::Leaving)
}
