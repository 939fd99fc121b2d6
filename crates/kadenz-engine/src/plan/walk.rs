//! Walks the phases and steps of the running plan.

use jiff::Timestamp;
use kadenz_api::ExecutionStatus::{Complete, Error, FatalError, InProgress, Pending};
use kadenz_api::{Phase, PhaseStatus, Plan, Step, StepStatus, TaskSite, build, reason};

use super::task;
use crate::children::kudo_task;
use crate::fault::Fault;
use crate::inputs::Inputs;
use crate::message::{describe, shorten};
use crate::pass::{Findings, Pass, Writes};
use crate::plans::{is_serial, outline};
use crate::stop::{Flow, Stop, worst};

/// Whether the walk ends after an item that left things as `so_far`.
fn halts(strategy: &str, so_far: &Flow) -> bool {
    matches!(so_far, Err(Stop::Fatal(_))) || (so_far.is_err() && is_serial(strategy))
}

pub(super) fn walk(pass: &mut Pass, inputs: &Inputs, name: &str, plan: &Plan) -> Flow {
    let mut status = pass.subject.take_plan_status(name);
    let before = status.phases.clone();
    // A hand-written OperatorVersion can change under a run.
    status.phases = outline(name, plan, Pending).phases;
    let mut flow = Ok(());
    for (index, (phase, progress)) in plan.phases.iter().zip(&mut status.phases).enumerate() {
        let fits = |old: &&PhaseStatus| {
            old.name == phase.name
                && old.steps.iter().map(|it| &it.name).eq(phase.steps.iter().map(|it| &it.name))
        };
        if let Some(old) = before.get(index).filter(fits) {
            progress.clone_from(old);
        }
        if !halts(&plan.strategy, &flow) {
            flow = worst(flow, run_phase(pass, inputs, name, phase, progress));
        }
    }
    let flow = within(
        &pass.writes,
        &mut pass.findings,
        flow,
        status.started_at,
        &plan.timeout,
        0,
        &format!("plan {name}"),
    );
    if status.phases != before {
        status.last_updated_timestamp = Some(pass.subject.now());
    }
    pass.subject.put_plan_status(name, status);
    worst(flow, pass.applier().expire_in_passing())
}

fn run_phase(
    pass: &mut Pass,
    inputs: &Inputs,
    plan: &str,
    phase: &Phase,
    progress: &mut PhaseStatus,
) -> Flow {
    let (waits, mut flow) = (pass.findings.wait_count(), Ok(()));
    for (step, progress) in phase.steps.iter().zip(&mut progress.steps) {
        if !halts(&phase.strategy, &flow) {
            let site = build!(TaskSite { plan, phase: &*phase.name, step: &*step.name });
            flow = worst(flow, run_step(pass, inputs, site, step, progress));
        }
    }
    if progress.status == Complete {
        return flow;
    }
    let started = *progress.started_at.get_or_insert(pass.subject.now());
    let policy = &pass.subject.spec().policy.phase_timeout;
    let limit = if phase.timeout.is_empty() { policy } else { &phase.timeout };
    let flow = within(
        &pass.writes,
        &mut pass.findings,
        flow,
        Some(started),
        limit,
        waits,
        &format!("phase {}", phase.name),
    );
    progress.status = match &flow {
        Ok(()) => Complete,
        Err(Stop::Fatal(_)) if !pass.writes.has_queued() => FatalError,
        Err(_) => InProgress,
    };
    if flow.is_ok() {
        pass.inventory.start_expiry(plan, &phase.name, pass.subject.now());
    }
    flow
}

fn run_step(
    pass: &mut Pass,
    inputs: &Inputs,
    site: TaskSite,
    step: &Step,
    progress: &mut StepStatus,
) -> Flow {
    if progress.status == Complete {
        return kudo_task::recheck_children(pass, inputs, &site, step);
    }
    let started = *progress.started_at.get_or_insert(pass.subject.now());
    let (waits, mut flow) = (pass.findings.wait_count(), Ok(()));
    pass.writes.new_lane();
    for task in &step.tasks {
        let site =
            build!(TaskSite { plan: &*site.plan, phase: &*site.phase, step: &*site.step, task });
        flow = worst(flow, task::run_task(pass, inputs, &site, started));
        if matches!(flow, Err(Stop::Fatal(_))) {
            break;
        }
    }
    let mut message = String::new();
    if let Err(Stop::Retry(error)) = &flow {
        message = shorten(pass.findings.note_error(error));
        flow = Err(Stop::Wait);
    } else if flow.is_err() && progress.status == Error && pass.writes.has_queued() {
        // The error stands until the next try has an outcome, so that a repeat changes nothing.
        message.clone_from(&progress.message);
    }
    let flow = within(
        &pass.writes,
        &mut pass.findings,
        flow,
        Some(started),
        &step.timeout,
        waits,
        &format!("step {}", step.name),
    );
    progress.status = match &flow {
        Ok(()) => Complete,
        Err(Stop::Fatal(fault)) if !pass.writes.has_queued() => {
            message = pass.findings.show(fault);
            FatalError
        }
        Err(_) if message.is_empty() => InProgress,
        Err(_) => Error,
    };
    progress.message = message;
    if flow.is_ok() {
        // After a crash, a finished step must not run again behind a later one's writes.
        pass.subject.record_first();
    }
    flow
}

/// Turns a wait into a failure once `limit` has passed. Its own waits begin at `first_wait`.
fn within(
    writes: &Writes,
    findings: &mut Findings,
    flow: Flow,
    start: Option<Timestamp>,
    limit: &str,
    first_wait: usize,
    what: &str,
) -> Flow {
    if !matches!(flow, Err(Stop::Wait | Stop::Retry(_)))
        || !findings.is_overdue(writes, start, limit)
    {
        return flow;
    }
    let waits = describe(findings.waits_from(first_wait));
    let message = format!("{what} did not finish within {limit}: {waits}");
    Err(Fault::new(reason::DEADLINE_EXCEEDED, message).hint("`kadenz resume` waits again").into())
}
