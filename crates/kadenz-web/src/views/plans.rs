//! The plans that a part has run, with their phases and steps.

use jiff::Timestamp;
use kadenz_api::{ExecutionStatus, PhaseStatus, PlanStatus, StepStatus};
use kadenz_ops::inspect::plans::latest;
use kadenz_ops::tree::Node;
use serde_json::{Value, json};

use super::key;

/// The latest plan first.
pub fn of(node: &Node) -> Value {
    let all = node.status().into_iter().flat_map(|status| &status.plan_status);
    let mut ran: Vec<_> =
        all.filter(|(_, plan)| plan.status != ExecutionStatus::NeverRun).collect();
    let last = node.status().and_then(latest).map(|(name, _)| name);
    ran.sort_by_key(|(name, it)| {
        std::cmp::Reverse((Some(name.as_str()) == last, it.last_updated_timestamp))
    });

    let waits = node.waits().iter().filter(|wait| !wait.object.is_instance()).map(|wait| {
        let object = (!wait.object.name.is_empty()).then(|| wait.object.to_string());
        json!({"object": object, "reason": wait.reason, "isError": wait.error, "since": wait.since})
    });
    json!({
        "key": key(&node.id),
        "plans": Vec::from_iter(ran.into_iter().map(|(name, it)| plan(name, it))),
        "waits": Vec::from_iter(waits),
    })
}

fn plan(name: &str, plan: &PlanStatus) -> Value {
    let step = |it: &StepStatus| stage(&it.name, it.status, &it.message, it.started_at, Vec::new());
    let phase = |it: &PhaseStatus| {
        stage(&it.name, it.status, &it.message, it.started_at, it.steps.iter().map(step).collect())
    };
    let phases = plan.phases.iter().map(phase).collect();
    stage(name, plan.status, &plan.message, plan.started_at, phases)
}

/// A plan, a phase or a step.
fn stage(
    name: &str,
    status: ExecutionStatus,
    message: &str,
    started_at: Option<Timestamp>,
    within: Vec<Value>,
) -> Value {
    let progress = match status {
        ExecutionStatus::Complete => "complete",
        ExecutionStatus::InProgress => "running",
        ExecutionStatus::Error => "retrying",
        ExecutionStatus::FatalError => "failed",
        _ => "pending",
    };
    json!({
        "name": name,
        "progress": progress,
        "message": message,
        "startedAt": started_at,
        "within": within,
    })
}
