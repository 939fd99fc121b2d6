//! What the driver tells of its own work, for a process that keeps metrics.

use std::time::Duration;

use jiff::Timestamp;
use kadenz_api::{ExecutionStatus, InstanceStatus, PlanStatus, StepStatus};

/// Is called on the driver's own tasks, so it should not block.
pub trait Observer: Send + Sync {
    fn observe(&self, observation: Observation<'_>);
}

/// Observes nothing.
impl Observer for () {
    fn observe(&self, _: Observation<'_>) {}
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation<'a> {
    /// So many Instances wait for their turn.
    QueueDepth(usize),
    PassEnded(Duration),
    StepEnded {
        plan: &'a str,
        took: Duration,
    },
    PlanEnded {
        plan: &'a str,
        status: ExecutionStatus,
    },
    ReadFailed,
    WriteFailed,
    PassFailed,
}

/// Reports and logs the steps and the plan that ended between two stored statuses.
pub fn report_progress(
    observer: &dyn Observer,
    old: &InstanceStatus,
    new: &InstanceStatus,
    now: Timestamp,
) {
    let Some(run) = &new.run else { return };
    let _plan = tracing::info_span!("plan", plan = run.plan).entered();
    let plan = new.plan_status.get(&run.plan);
    let before = old.plan_status.get(&run.plan);
    let before = before.filter(|old| Some(&old.uid) == plan.map(|plan| &plan.uid));

    let is_new = |(phase, step): &(&str, &StepStatus)| {
        !ended(before).any(|(old_phase, old)| old_phase == *phase && old.name == step.name)
    };
    for (phase, step) in ended(plan).filter(is_new) {
        let took = step.started_at.and_then(|start| now.duration_since(start).try_into().ok());
        let took: Duration = took.unwrap_or_default();
        observer.observe(Observation::StepEnded { plan: &run.plan, took });
        let _step = tracing::info_span!("step", phase, step = step.name).entered();
        tracing::debug!(seconds = took.as_secs_f64(), status = %step.status, "the step ended");
    }

    let had_ended =
        old.run.as_ref().is_some_and(|old| old.uid == run.uid && old.status.is_terminal());
    if run.status.is_terminal() && !had_ended {
        observer.observe(Observation::PlanEnded { plan: &run.plan, status: run.status });
    }
}

/// The steps that are over, each with its phase's name.
fn ended(plan: Option<&PlanStatus>) -> impl Iterator<Item = (&str, &StepStatus)> {
    let phases = plan.into_iter().flat_map(|plan| &plan.phases);
    let steps = phases.flat_map(|phase| phase.steps.iter().map(|step| (phase.name.as_str(), step)));
    steps.filter(|(_, step)| step.status.is_terminal())
}
