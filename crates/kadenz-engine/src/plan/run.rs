//! The life of a plan run: its start, its end, and what comes before its first phase.

use kadenz_api::ExecutionStatus::{Complete, FatalError};
use kadenz_api::{RunKind, plan_name, reason};

use super::{preflight, walk};
use crate::children::{dependencies, graph};
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::pass::{FailedJob, Findings, Inventory, Pass, Subject, Writes};
use crate::start::{self, NewRun};
use crate::state;
use crate::stop::{Flow, Stop};

/// Moves the running plan on. `Ok` means that it has ended, well or badly.
pub(crate) fn run_plan(pass: &mut Pass, inputs: &mut Inputs) -> Flow {
    match try_plan(pass, inputs) {
        Ok(()) => complete_run(&mut pass.subject, &mut pass.writes, &mut pass.findings),
        // Writes that are already queued are made and noted first; the fault then comes again.
        Err(Stop::Fatal(_)) if pass.writes.has_queued() => return Err(Stop::Wait),
        Err(Stop::Fatal(fault)) => fail_run(
            &mut pass.subject,
            &mut pass.writes,
            &mut pass.inventory,
            &mut pass.findings,
            *fault,
        ),
        Err(Stop::Retry(error)) => {
            pass.findings.note_error(&error);
            return Err(Stop::Wait);
        }
        Err(stop) => return Err(stop),
    }
    Ok(())
}

fn try_plan(pass: &mut Pass, inputs: &mut Inputs) -> Flow {
    let version = inputs.version.clone();
    let run = pass.subject.run().cloned().unwrap_or_default();
    let plan = version.spec.plans.get(&run.plan).ok_or_else(|| {
        Fault::new(
            reason::INVALID_OPERATOR_VERSION,
            format!("{} has no plan {}", version.name, run.plan),
        )
    })?;
    let begun = pass.subject.plan_status().is_some_and(|status| status.started_at.is_some());
    if !begun && run.kind != RunKind::Cleanup {
        graph::check_graph(&pass.subject, &pass.reads, &version)?;
    }
    if run.kind == RunKind::Change || plan_name::is_lifecycle(&run.plan) {
        dependencies::drive_dependencies(pass, inputs)?;
        if is_held(&pass.subject) {
            pass.subject.change_accepted(|accepted| {
                if !plan.phases.is_empty() && !accepted.held_plans.contains(&run.plan) {
                    accepted.held_plans.push(run.plan.clone());
                }
            });
            return Ok(());
        }
        // Another plan leaves a changed output for the `update` that then follows it.
        if plan_name::is_lifecycle(&run.plan)
            && dependencies::note_read_outputs(&mut pass.subject, &pass.reads, inputs)?
            && begun
        {
            start::start_run(
                &mut pass.subject,
                &mut pass.inventory,
                &mut pass.children,
                &mut pass.findings,
                &version,
                NewRun { plan: &run.plan, kind: RunKind::Change, queued: run.queued },
            );
        }
    } else {
        dependencies::read_dependencies(&pass.reads, &pass.children, &mut pass.findings, inputs)?;
    }
    let now = pass.subject.now();
    if pass.subject.plan_status().is_some_and(|status| status.started_at.is_none()) {
        preflight::check_before_writing(&mut pass.applier(), inputs, &run.plan)?;
        pass.subject.plan_status().into_iter().for_each(|status| status.started_at = Some(now));
    }
    walk::walk(pass, inputs, &run.plan, plan)
}

/// Whether the run ends with its dependencies, and leaves the Instance's own steps for later.
fn is_held(subject: &Subject) -> bool {
    subject.spec().scope.is_limited()
        && subject.run().is_some_and(|run| run.kind == RunKind::Change)
}

fn complete_run(subject: &mut Subject, writes: &mut Writes, findings: &mut Findings) {
    subject.set_run_status(Complete);
    subject.record_first();
    let run = subject.run().cloned().unwrap_or_default();
    findings.inform(
        "PlanFinished",
        &format!("Execution of plan {} finished with status COMPLETE", run.plan),
    );

    let is_held = is_held(subject);
    let Some(accepted) = subject.accepted_mut() else { return };
    accepted.held_plans.retain(|plan| is_held || *plan != run.plan);
    let whole = match run.plan.as_str() {
        plan_name::DEPLOY => true,
        plan_name::UPGRADE => accepted.deployed,
        plan_name::UPDATE => accepted.upgraded,
        _ => false,
    };
    if whole || run.kind == RunKind::Change {
        let moved = accepted.deployed && !accepted.upgraded;
        accepted.deployed |= !is_held || accepted.held_plans.is_empty();
        accepted.upgraded = true;
        accepted.applied = run.queued.is_empty();
        accepted.regenerating &= !accepted.applied;
        // A root's history still refers to what it and its children left.
        let in_history = subject
            .instance()
            .parent()
            .is_some_and(|(namespace, _)| namespace == subject.namespace());
        if moved && !in_history && subject.status().history.is_empty() {
            state::collect(subject, writes);
        }
    }
}

pub(crate) fn fail_run(
    subject: &mut Subject,
    writes: &mut Writes,
    inventory: &mut Inventory,
    findings: &mut Findings,
    fault: Fault,
) {
    let message = findings.show(&fault);
    subject.set_run_status(FatalError);
    if let Some(run) = subject.run_mut() {
        (run.reason, run.message) = (fault.reason.clone(), message.clone());
    }
    if let Some(plan) = subject.plan_status() {
        plan.message = message;
    }
    for FailedJob { id, removal } in findings.take_failed_jobs() {
        inventory.change(&id, |entry| entry.failed = true);
        removal.into_iter().for_each(|action| writes.queue(action));
    }
    subject.record_first();
    findings.report(fault);
}
