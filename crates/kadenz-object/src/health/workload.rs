//! The health of Pods, and of the kinds that make them.

use serde_json::Value;

use super::condition::{explain, find as condition};
use super::{Health, ready, unobserved, waiting};
use crate::{items, text};

pub(super) fn deployment(object: &Value) -> Health {
    if !is_observed(object) {
        return unobserved();
    }
    let (desired, updated) = (replicas(object), count(object, "updatedReplicas"));
    let progress = short_of(updated, desired, "replicas are updated")
        .or_else(|| surplus(count(object, "replicas"), updated))
        .or_else(|| short_of(count(object, "availableReplicas"), updated, "replicas are ready"));
    let deadline = condition(object, "Progressing", "False")
        .filter(|found| found["reason"] == "ProgressDeadlineExceeded");
    verdict(progress, condition(object, "ReplicaFailure", "True").or(deadline))
}

pub(super) fn stateful_set(object: &Value) -> Health {
    if !is_observed(object) {
        return unobserved();
    }
    let desired = replicas(object);
    let strategy = &object["spec"]["updateStrategy"];
    let rollout = || {
        if strategy["type"] == "OnDelete" {
            return None;
        }
        let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
        let due = desired.saturating_sub(partition);
        short_of(count(object, "updatedReplicas"), due, "replicas are updated").or_else(|| {
            let settled = strategy["rollingUpdate"].is_object()
                || object["status"]["currentRevision"] == object["status"]["updateRevision"];
            (!settled).then(|| "the new revision is not current yet".into())
        })
    };
    let available = || {
        object["spec"]["minReadySeconds"].as_i64().filter(|seconds| *seconds > 0)?;
        short_of(count(object, "availableReplicas"), desired, "replicas are available")
    };
    let progress = short_of(count(object, "readyReplicas"), desired, "replicas are ready")
        .or_else(rollout)
        .or_else(available)
        .or_else(|| surplus(count(object, "replicas"), desired));
    verdict(progress, None)
}

pub(super) fn daemon_set(object: &Value) -> Health {
    if !is_observed(object) {
        return unobserved();
    }
    let desired = count(object, "desiredNumberScheduled");
    let due = if text(object, "/spec/updateStrategy/type") == "OnDelete" { 0 } else { desired };
    let progress = short_of(count(object, "updatedNumberScheduled"), due, "pods are updated")
        .or_else(|| short_of(count(object, "numberAvailable"), desired, "pods are ready"));
    verdict(progress, None)
}

pub(super) fn replica_set(object: &Value) -> Health {
    if !is_observed(object) {
        return unobserved();
    }
    let desired = replicas(object);
    let progress = short_of(count(object, "availableReplicas"), desired, "replicas are ready")
        .or_else(|| surplus(count(object, "replicas"), desired));
    verdict(progress, condition(object, "ReplicaFailure", "True"))
}

pub(super) fn job(object: &Value) -> Health {
    if condition(object, "Complete", "True").is_some() {
        return ready("it is complete");
    }
    if let Some(failed) = condition(object, "Failed", "True") {
        return Health::Failed(explain(failed));
    }
    if object["spec"]["suspend"] == true {
        return waiting("it is suspended until its queue admits it");
    }
    let completions = object["spec"]["completions"].as_i64().unwrap_or(1);
    let progress = short_of(count(object, "succeeded"), completions, "pods have succeeded")
        .unwrap_or_else(|| "it is finishing".into());
    Health::Waiting(match count(object, "failed") {
        0 => progress,
        failed => format!("{progress}, and {failed} failed"),
    })
}

pub(super) fn pod(object: &Value, run_to_completion: bool) -> Health {
    match text(object, "/status/phase") {
        "Succeeded" => ready("it has succeeded"),
        "Failed" if !text(object, "/status/reason").is_empty() => {
            Health::Failed(explain(&object["status"]))
        }
        "Failed" => Health::Failed(trouble(object).unwrap_or_else(|| "it failed".into())),
        "Running" if condition(object, "Ready", "True").is_some() && !run_to_completion => {
            ready("it is running and ready")
        }
        phase => Health::Waiting(
            trouble(object)
                .or_else(|| condition(object, "PodScheduled", "False").map(explain))
                .unwrap_or_else(|| match phase {
                    "Running" if run_to_completion => "it has not finished".into(),
                    "Running" => "it is not ready".into(),
                    _ => "it has not started".into(),
                }),
        ),
    }
}

/// The first container that is stuck or has failed. Its termination message, which is the
/// container's own output, is left out.
fn trouble(pod: &Value) -> Option<String> {
    let init = items(pod, "/status/initContainerStatuses");
    init.iter().chain(items(pod, "/status/containerStatuses")).find_map(|container| {
        let (name, state) = (text(container, "/name"), &container["state"]);
        if let Some(code) = state["terminated"]["exitCode"].as_i64().filter(|code| *code != 0) {
            return Some(format!("container {name} exited with code {code}"));
        }
        let starting =
            matches!(text(state, "/waiting/reason"), "" | "PodInitializing" | "ContainerCreating");
        (!starting).then(|| format!("container {name}: {}", explain(&state["waiting"])))
    })
}

/// The controllers of these kinds always report a generation, so none means no report.
fn is_observed(object: &Value) -> bool {
    object["status"]["observedGeneration"].is_i64()
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

fn short_of(have: i64, want: i64, what: &str) -> Option<String> {
    (have < want).then(|| format!("{have} of {want} {what}"))
}

fn surplus(have: i64, want: i64) -> Option<String> {
    match have.saturating_sub(want) {
        ..=0 => None,
        1 => Some("1 old replica is still running".into()),
        more => Some(format!("{more} old replicas are still running")),
    }
}

fn verdict(progress: Option<String>, obstacle: Option<&Value>) -> Health {
    match (progress, obstacle) {
        (None, _) => ready("its rollout is complete"),
        (Some(progress), None) => Health::Waiting(progress),
        (Some(progress), Some(found)) => Health::Waiting(format!("{progress}; {}", explain(found))),
    }
}
