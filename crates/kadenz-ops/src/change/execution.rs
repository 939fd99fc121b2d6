//! How far an Instance has come with its plans, and with the one in `spec.planExecution`. Pure.

use kadenz_api::{ExecutionStatus, Instance, condition_type};

/// Whether a plan is running, or is about to.
pub fn is_busy(live: &Instance) -> bool {
    let run = live.status.as_ref().and_then(|status| status.run.as_ref());
    run.is_some_and(|run| !run.status.is_terminal())
        || live.current_condition(condition_type::READY).is_none()
}

fn is_seen(live: &Instance) -> bool {
    let asked = &live.spec.plan_execution;
    let key = format!("{}/{}", asked.plan_name, asked.uid);
    live.status.as_ref().is_some_and(|status| status.execution_seen == key)
}

/// Whether the plan that `spec.planExecution` asks for has yet to start, and can.
pub fn is_waiting(live: &Instance) -> bool {
    let is_asked = !live.spec.plan_execution.plan_name.is_empty();
    is_asked && !is_seen(live) && live.stalled().is_none()
}

/// Whether that plan has yet to start, or is running.
pub fn is_open(live: &Instance) -> bool {
    is_waiting(live) || is_seen(live) && end(live).is_none()
}

/// How the plan that `spec.planExecution` asks for ended, once it has.
pub fn end(live: &Instance) -> Option<ExecutionStatus> {
    let plans = &live.status.as_ref()?.plan_status;
    let end = plans.get(&live.spec.plan_execution.plan_name)?.status;
    (is_seen(live) && end.is_terminal()).then_some(end)
}
