//! Starts plans.

use kadenz_api::ExecutionStatus::Complete;
use kadenz_api::RunKind;
use kadenz_object::PublishedVersion;

use crate::admit::{check_manual_plan, first_of};
use crate::pass::{Children, Findings, Inventory, Subject};
use crate::stop::Flow;

pub(crate) struct NewRun<'a> {
    pub plan: &'a str,
    pub kind: RunKind,
    /// The plans that follow it.
    pub queued: Vec<String>,
}

impl<'a> NewRun<'a> {
    /// A run that no other follows.
    pub fn of(plan: &'a str, kind: RunKind) -> Self {
        Self { plan, kind, queued: Vec::new() }
    }
}

/// Starts the plan that the last change queued or held, or that a user asked for. Tells whether it did.
pub(crate) fn start_next(
    subject: &mut Subject,
    inventory: &mut Inventory,
    children: &mut Children,
    findings: &mut Findings,
    version: &PublishedVersion,
) -> Flow<bool> {
    let last = subject.run().filter(|run| run.status == Complete);
    if let Some((next, rest)) = last.and_then(|run| run.queued.split_first()) {
        let run = NewRun { plan: &next.clone(), kind: RunKind::Change, queued: rest.to_vec() };
        start_run(subject, inventory, children, findings, version, run);
        return Ok(true);
    }
    let is_released = last.is_some() && !subject.spec().scope.is_limited();
    let held = subject.accepted().and_then(|it| it.held_plans.first()).filter(|_| is_released);
    if let Some(plan) = held.cloned() {
        subject.change_accepted(|accepted| accepted.held_plans.retain(|it| *it != plan));
        // The package may have lost the plan since.
        let plan = first_of(&version.spec, &[&plan]);
        start_run(
            subject,
            inventory,
            children,
            findings,
            version,
            NewRun::of(&plan, RunKind::Change),
        );
        return Ok(true);
    }

    if !subject.has_new_execution() {
        return Ok(false);
    }
    let plan = &subject.spec().plan_execution.plan_name;
    let uid = &subject.spec().plan_execution.uid;
    if !uid.is_empty()
        && subject.status().plan_status.get(plan).is_some_and(|last| last.uid == *uid)
    {
        // An older spec has come back, as after a revert in git.
        subject.see_execution();
        return Ok(false);
    }
    check_manual_plan(&version.spec, plan)?;
    subject.see_execution();
    let run = NewRun::of(plan, RunKind::Manual);
    start_run(subject, inventory, children, findings, version, run);
    Ok(true)
}

pub(crate) fn start_run(
    subject: &mut Subject,
    inventory: &mut Inventory,
    children: &mut Children,
    findings: &mut Findings,
    version: &PublishedVersion,
    run: NewRun,
) {
    let NewRun { plan, kind, queued } = run;
    subject.begin_run(&version.spec, plan, kind, queued);
    inventory.change_all(|entry| entry.redrawn.clear());
    children.restart_clocks(subject.now());
    findings.inform("PlanStarted", &format!("Execution of plan {plan} started"));
}
