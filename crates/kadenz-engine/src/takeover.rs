//! Picks up an Instance as KUDO left it, with no plan rerun and no pod restart.
//!
//! Its spec becomes the accepted one. KUDO kept no inventory, so that is rebuilt by rendering the
//! package and looking for each object. A plan that KUDO was running goes on where it was.

use kadenz_api::ExecutionStatus::{Complete, FatalError, InProgress, NeverRun};
use kadenz_api::names::{annotation, label};
use kadenz_api::{PlanStatus, Run, RunKind, TaskSite, build, plan_name, reason, task_kind};
use kadenz_object::{self as object, Observed, PublishedVersion, Target, pipe};
use serde_json::json;

use crate::action_id::Purpose;
use crate::admit::Proposal;
use crate::apply::{Applier, config};
use crate::children::kudo_task;
use crate::inputs::Inputs;
use crate::manifests::{Manifest, desired};
use crate::ownership::{self, Owner};
use crate::pass::{Children, Findings, Inventory, Pass, Reads, Subject, Writes};
use crate::plans::{sites, stage_of};
use crate::start::{self, NewRun};
use crate::stop::{Flow, Stop, all};
use crate::{accept, resolve, state};

pub(crate) fn take_over_from_kudo(pass: &mut Pass) -> Flow {
    let flow = try_take_over(pass);
    if flow.is_err() {
        // It is all recorded at once, when every object bears our marks.
        pass.discard_status();
    }
    flow
}

fn try_take_over(pass: &mut Pass) -> Flow {
    let version = resolve::wanted_version(&pass.subject, &pass.reads)?;
    let values = resolve::values_of(
        &pass.reads,
        &mut pass.findings,
        pass.subject.instance(),
        &version.spec,
    )?;
    let key = if values.secret.is_empty() { None } else { Some(pass.reads.key()?) };
    let key = key.as_ref().map(|key| key.as_slice());
    let proposal = Proposal {
        spec: &version.spec,
        values: &values,
        last: None,
        upgrade: false,
        earlier: None,
        rollback: false,
        key,
    };
    let mut accepted = accept::next_accepted(&pass.subject, &version, &proposal);
    pass.subject.accept(accepted.clone());
    let inputs = resolve::inputs(&pass.subject, version.clone(), &values);
    find_objects(&mut pass.applier(), &inputs)?;
    free_claims(&pass.subject, &pass.reads, &mut pass.writes, &pass.inventory)?;
    find_children(&pass.subject, &pass.reads, &mut pass.children, &inputs)?;
    let lifecycle = pass
        .subject
        .status()
        .plan_status
        .iter()
        .filter(|(name, plan)| plan_name::is_lifecycle(name) && plan.status != NeverRun);
    let latest = lifecycle.clone().max_by_key(|(_, plan)| plan.last_updated_timestamp);
    accepted.deployed = lifecycle.clone().any(|(_, plan)| plan.status == Complete);
    accepted.applied = latest.is_some_and(|(_, plan)| plan.status == Complete);
    accepted.upgraded =
        accepted.applied || latest.is_some_and(|(name, _)| name == plan_name::UPDATE);
    accepted.pruned = true;
    let plan = latest.map(|(name, _)| name.clone());
    state::add_revision(
        &mut pass.subject,
        &mut pass.writes,
        &version,
        accepted,
        &values,
        plan.as_ref(),
        Vec::new(),
    )?;
    resume_kudo_run(
        &mut pass.subject,
        &mut pass.inventory,
        &mut pass.children,
        &mut pass.findings,
        &version,
    );
    pass.findings.inform(
        "TakenOver",
        &format!("Taken over from KUDO, with {} objects", pass.inventory.entries().len()),
    );
    Ok(())
}

fn resume_kudo_run(
    subject: &mut Subject,
    inventory: &mut Inventory,
    children: &mut Children,
    findings: &mut Findings,
    version: &PublishedVersion,
) {
    let execution = &subject.spec().plan_execution;
    subject.see_execution();
    let kind_of = |plan: &str| match plan {
        plan_name::CLEANUP => RunKind::Cleanup,
        plan if plan_name::is_lifecycle(plan) => RunKind::Change,
        _ => RunKind::Manual,
    };
    let named = subject.status().plan_status.get(&execution.plan_name);
    if !execution.plan_name.is_empty()
        && named.is_none_or(|plan| plan.uid != execution.uid || plan.status == NeverRun)
    {
        let run = NewRun::of(&execution.plan_name, kind_of(&execution.plan_name));
        return start::start_run(subject, inventory, children, findings, version, run);
    }
    let is_latest = |(name, plan): &(&String, &PlanStatus)| {
        (**name == execution.plan_name, plan.last_updated_timestamp)
    };
    let ran = subject.status().plan_status.iter().filter(|(_, plan)| plan.status != NeverRun);
    let Some((name, plan)) = ran.max_by_key(is_latest) else { return };

    let status = if plan.status.is_terminal() { plan.status } else { InProgress };
    let mut run = build!(Run {
        plan: name,
        uid: &*plan.uid,
        kind: kind_of(name),
        status,
        started_at: subject.now()
    });
    if status == FatalError {
        let steps = plan.phases.iter().flat_map(|phase| &phase.steps);
        let cause = steps
            .map(|step| step.message.as_str())
            .find(|it| !it.is_empty())
            .unwrap_or("no cause was recorded");
        (run.reason, run.message) =
            (reason::PLAN_IN_FATAL_ERROR.into(), format!("plan {name} failed under KUDO: {cause}"));
    }
    let now = subject.now();
    subject.set_run(run);
    subject.plan_status().into_iter().for_each(|plan| plan.started_at = Some(now));
}

fn find_objects(applier: &mut Applier, inputs: &Inputs) -> Flow {
    let surveyed = applier.renderer().survey(inputs, true)?.into_iter();
    let mut manifests: Vec<_> = surveyed
        .flat_map(|(site, manifests)| {
            manifests.into_iter().flatten().map(move |it| (site.clone(), it))
        })
        .collect();
    for (site, task) in
        sites(&inputs.version.spec).into_iter().filter(|(_, task)| task.kind == task_kind::PIPE)
    {
        for entry in &task.spec.pipe {
            let metadata = json!({"name": pipe::object_name(applier.subject.name(), &site, &entry.key), "namespace": applier.subject.namespace()});
            let object = json!({"apiVersion": "v1", "kind": entry.kind, "metadata": metadata});
            manifests.push((site.clone(), Manifest::bare(object)));
        }
    }
    // Of several tasks that render one object, the first gives its site.
    all(manifests.iter().rev().map(|(site, manifest)| find_object(applier, inputs, site, manifest)))
        .map(drop)
}

fn find_object(
    applier: &mut Applier,
    inputs: &Inputs,
    site: &TaskSite,
    manifest: &Manifest,
) -> Flow {
    let desired = match desired::desire(applier.subject, applier.reads, inputs, manifest) {
        Err(Stop::Fatal(_)) => None,
        desired => desired?,
    };
    let Some(desired) = desired else { return Ok(()) };
    let id = &desired.target.id;
    let Some(live) = applier
        .reads
        .object(&desired.target)?
        .filter(|live| ownership::owner(applier.subject, id, live).is_ours())
    else {
        return Ok(());
    };
    let is_first = !applier.inventory.contains(id);
    applier.add_to_inventory(&desired, site, stage_of(&inputs.version.spec, site), true)?;
    if is_first && ownership::owner(applier.subject, id, &live) == Owner::Inherited {
        let mut changes = json!({"labels": {label::MANAGED: "true"}, "annotations": {annotation::OWNER: applier.subject.owner_mark()}});
        if let Some(config) =
            config::current_config(applier.reads, applier.inventory, &desired.object)?
        {
            changes["annotations"][annotation::CONFIG] = config.into();
        }
        if let Some(others) = applier
            .subject
            .references_without_ours(&live.value)
            .filter(|_| !applier.subject.may_be_collected(id, &live.value))
        {
            changes["ownerReferences"] = others.into();
        }
        applier.writes.new_lane();
        ownership::adopt(applier.subject, applier.reads, applier.writes, &desired.target, changes)?;
    }
    applier.inventory.change(id, |entry| {
        entry.uid = live.uid().into();
        (entry.fingerprint, entry.replicas) = (live.fingerprint.clone(), live.replicas());
    });
    Ok(())
}

/// KUDO made every claim that it applied ours to be collected, also those that no longer render.
fn free_claims(
    subject: &Subject,
    reads: &Reads,
    writes: &mut Writes,
    inventory: &Inventory,
) -> Flow {
    let claims = reads.list("v1", "PersistentVolumeClaim", subject.namespace())?;
    all(claims.iter().map(|claim| {
        let target = Target::new(object::id_of(claim), "v1");
        let others =
            subject.references_without_ours(claim).filter(|_| !inventory.contains(&target.id));
        let Some(others) = others else { return Ok(()) };
        writes.patch_metadata(
            &target,
            &Observed::whole(claim.clone()),
            json!({"ownerReferences": others}),
            Purpose::LetGo,
        )
    }))
    .map(drop)
}

fn find_children(
    subject: &Subject,
    reads: &Reads,
    children: &mut Children,
    inputs: &Inputs,
) -> Flow {
    let tasks = sites(&inputs.version.spec)
        .into_iter()
        .filter(|(_, task)| task.kind == task_kind::KUDO_OPERATOR);
    all(tasks.map(|(site, task)| {
        let record = kudo_task::task_record(subject, inputs, &site, task);
        if reads
            .instance(&record.namespace, &record.instance, true)?
            .is_some_and(|child| subject.is_parent_of(&child))
        {
            children.declare(record, None);
        }
        Ok(())
    }))
    .map(drop)
}
