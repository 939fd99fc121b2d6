//! What a scheduler and a kubelet would write for a pod, as pure functions of the pod and the time.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{
    Binding, ContainerState, ContainerStateRunning, ContainerStateTerminated,
    ContainerStateWaiting, ContainerStatus, ObjectReference,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kadenz_object::{annotation, is_terminating, items, text};
use serde_json::{Map, Value, json};

use super::api::{Kind, Write};
use super::{ADDRESS, NAME, storage};

const READY_AFTER: &str = "sandbox.kadenz.dev/ready-after";
pub(super) const OUTCOME: &str = "sandbox.kadenz.dev/outcome";
/// When the pod was bound. Kubernetes' own timestamps are whole seconds, too coarse for `ready-after`.
const BOUND_AT: &str = "sandbox.kadenz.dev/bound-at";
const PIPE_POD: &str = "kudo.dev/pipepod";
/// Past a Job's default `backoffLimit`, so that the Job fails at once.
const CRASH_LOOP_RESTARTS: i32 = 10;

/// The state of a pod's main containers.
#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    NotReady,
    Ready,
    Succeeded,
    Failed,
    CrashLoop,
    ImagePullError,
    BadAnnotation(String),
}

pub(super) fn needs_node(pod: &Value) -> bool {
    text(pod, "/spec/nodeName").is_empty()
        && items(pod, "/spec/schedulingGates").is_empty()
        && !is_terminating(pod)
}

pub(super) fn claim_names(pod: &Value) -> Vec<String> {
    let name = |volume: &Value| match volume.get("ephemeral") {
        Some(_) => Some(format!("{}-{}", text(pod, "/metadata/name"), text(volume, "/name"))),
        None => volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned),
    };
    items(pod, "/spec/volumes").iter().filter_map(name).collect()
}

/// Binds the pod once its claims are bound. `None` stands for a claim that does not exist.
pub(super) fn schedule(pod: &Value, claims: &[Option<Value>], now: Timestamp) -> Vec<Write> {
    let is_bound = |claim: &Value| claim["status"]["phase"] == "Bound" && !is_terminating(claim);
    if !claims.iter().all(|claim| claim.as_ref().is_some_and(is_bound)) {
        return claims
            .iter()
            .flatten()
            .filter(|claim| !is_bound(claim))
            .filter_map(storage::select_node)
            .collect();
    }

    let metadata = ObjectMeta {
        name: Some(text(pod, "/metadata/name").into()),
        uid: Some(text(pod, "/metadata/uid").into()),
        annotations: Some([(BOUND_AT.into(), now.to_string())].into()),
        ..ObjectMeta::default()
    };
    let target = ObjectReference {
        kind: Some("Node".into()),
        name: Some(NAME.into()),
        ..Default::default()
    };
    vec![Write::binding(pod, &Binding { metadata, target })]
}

/// The next write for a pod on this node, and how long until it changes by itself.
pub(super) fn advance(pod: &Value, now: Timestamp) -> (Option<Write>, Option<Duration>) {
    if pod["spec"]["nodeName"] != NAME {
        return (None, None);
    }

    let finished = matches!(text(pod, "/status/phase"), "Succeeded" | "Failed");
    if is_terminating(pod) {
        // A pod that a finalizer keeps must be seen to end: the Job controller waits for that.
        if !finished && !items(pod, "/metadata/finalizers").is_empty() {
            return (report(pod, &State::Failed, now), None);
        }
        return (
            (pod["metadata"]["deletionGracePeriodSeconds"] != 0)
                .then(|| Write::delete(Kind::Pod, pod)),
            None,
        );
    }
    if finished {
        return (None, None);
    }

    let (state, wait) =
        state(pod, now).unwrap_or_else(|message| (State::BadAnnotation(message), None));
    (report(pod, &state, now), wait)
}

fn state(pod: &Value, now: Timestamp) -> Result<(State, Option<Duration>), String> {
    let policy = text(pod, "/spec/restartPolicy");
    let end = match annotation(pod, OUTCOME).unwrap_or_default() {
        "" if policy == "Always" || annotation(pod, PIPE_POD).is_some() => State::Ready,
        "" => State::Succeeded,
        // Its controller would replace a failed pod without end; a kubelet restarts the container instead.
        "fail" if policy != "Never" && has_workload(pod) => State::CrashLoop,
        "fail" => State::Failed,
        "crash-loop" => State::CrashLoop,
        "never-ready" => return Ok((State::NotReady, None)),
        "image-pull-error" => return Ok((State::ImagePullError, None)),
        other => {
            return Err(format!(
                "{OUTCOME}: {other:?} is not fail, never-ready, image-pull-error or crash-loop"
            ));
        }
    };

    let delay = match annotation(pod, READY_AFTER) {
        None | Some("" | "0") => return Ok((end, None)),
        Some(delay) => delay
            .parse()
            .map_err(|_| format!("{READY_AFTER}: {delay:?} is not a duration such as 2s"))?,
    };
    let left =
        SignedDuration::saturating_sub(delay, now.duration_since(started(pod).unwrap_or(now)));
    Ok(if left.is_positive() { (State::NotReady, Some(left.unsigned_abs())) } else { (end, None) })
}

fn has_workload(pod: &Value) -> bool {
    let built_in =
        |owner: &Value| matches!(text(owner, "/apiVersion"), "v1" | "apps/v1" | "batch/v1");
    items(pod, "/metadata/ownerReferences")
        .iter()
        .any(|owner| owner["controller"] == true && built_in(owner))
}

fn started(pod: &Value) -> Option<Timestamp> {
    annotation(pod, BOUND_AT).unwrap_or(text(pod, "/metadata/creationTimestamp")).parse().ok()
}

/// The status patch that brings the pod to `state`, if it is not there yet.
fn report(pod: &Value, state: &State, now: Timestamp) -> Option<Write> {
    let start = started(pod).unwrap_or(now);
    let phase = match state {
        State::Succeeded => "Succeeded",
        State::Failed => "Failed",
        State::ImagePullError | State::BadAnnotation(_) => "Pending",
        State::NotReady | State::Ready | State::CrashLoop => "Running",
    };

    let finished = matches!(state, State::Succeeded | State::Failed);
    let end = if finished { now } else { start };
    let main = items(pod, "/spec/containers").iter();
    let main = main.map(|spec| json!(container(pod, spec, state, start, end)));
    let init = items(pod, "/spec/initContainers").iter().map(|spec| {
        let is_running_sidecar = spec["restartPolicy"] == "Always" && !finished;
        let state = if is_running_sidecar { State::Ready } else { State::Succeeded };
        json!(ContainerStatus { ready: true, ..container(pod, spec, &state, start, start) })
    });

    let fields = [
        ("phase", json!(phase)),
        ("hostIP", json!(ADDRESS)),
        ("podIP", json!(ADDRESS)),
        ("startTime", json!(Time(start))),
        ("containerStatuses", main.collect()),
        ("initContainerStatuses", init.collect()),
    ];
    let differs =
        |(key, value): &(&str, Value)| pod["status"].get(key).unwrap_or(&json!([])) != value;
    let mut patch: Map<_, _> =
        fields.into_iter().filter(differs).map(|(key, value)| (key.to_owned(), value)).collect();

    let conditions = changed_conditions(pod, state, &format!("{now:.0}"));
    if !conditions.is_empty() {
        patch.insert("conditions".into(), conditions.into());
    }
    (!patch.is_empty()).then(|| Write::status(Kind::Pod, pod, &patch))
}

/// As JSON, since only a null takes a `reason` away, and `PodCondition` cannot say that.
fn changed_conditions(pod: &Value, state: &State, now: &str) -> Vec<Value> {
    let not_ready = match state {
        State::Ready => None,
        State::Succeeded => Some("PodCompleted"),
        State::Failed => Some("PodFailed"),
        _ => Some("ContainersNotReady"),
    };

    let present = items(pod, "/status/conditions");
    [("PodScheduled", None), ("Initialized", None), ("ContainersReady", not_ready), ("Ready", not_ready)]
        .into_iter()
        .filter_map(|(kind, reason)| {
            let status = if reason.is_none() { "True" } else { "False" };
            let same = present.iter().find(|old| old["type"] == kind && old["status"] == status);
            let since = same.and_then(|old| old["lastTransitionTime"].as_str()).unwrap_or(now);
            let changed = same.is_none_or(|old| old["reason"].as_str() != reason);
            changed.then(|| json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": since}))
        })
        .collect()
}

fn container(
    pod: &Value,
    spec: &Value,
    state: &State,
    start: Timestamp,
    end: Timestamp,
) -> ContainerStatus {
    let (name, image) = (text(spec, "/name"), text(spec, "/image"));
    let terminated = |exit_code, reason: &str| ContainerState {
        terminated: Some(ContainerStateTerminated {
            exit_code,
            reason: Some(reason.into()),
            started_at: Some(Time(start)),
            finished_at: Some(Time(end)),
            ..Default::default()
        }),
        ..Default::default()
    };
    let waiting = |reason: &str, message| ContainerState {
        waiting: Some(ContainerStateWaiting {
            reason: Some(reason.into()),
            message: Some(message),
        }),
        ..Default::default()
    };

    let current = match state {
        State::NotReady | State::Ready => ContainerState {
            running: Some(ContainerStateRunning { started_at: Some(Time(start)) }),
            ..Default::default()
        },
        State::Succeeded => terminated(0, "Completed"),
        State::Failed => terminated(1, "Error"),
        State::CrashLoop => {
            waiting("CrashLoopBackOff", format!("back-off 5m0s restarting failed container={name}"))
        }
        State::ImagePullError => {
            waiting("ImagePullBackOff", format!("Back-off pulling image {image:?}"))
        }
        State::BadAnnotation(message) => waiting("CreateContainerConfigError", message.clone()),
    };

    let earlier =
        items(pod, "/status/containerStatuses").iter().find(|status| status["name"] == name);
    let crashed =
        *state == State::CrashLoop || earlier.is_some_and(|status| status["restartCount"] != 0);
    ContainerStatus {
        name: name.into(),
        image: image.into(),
        ready: *state == State::Ready,
        started: Some(matches!(state, State::NotReady | State::Ready)),
        state: Some(current),
        last_state: Some(if crashed { terminated(1, "Error") } else { ContainerState::default() }),
        restart_count: if crashed { CRASH_LOOP_RESTARTS } else { 0 },
        ..Default::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(policy: &str, owned: bool, annotations: Value) -> Value {
        json!({
            "metadata": {
                "name": "p",
                "creationTimestamp": "2025-01-01T00:00:00Z",
                "annotations": annotations,
                "ownerReferences": [{"apiVersion": "apps/v1", "controller": owned}],
            },
            "spec": {"nodeName": NAME, "restartPolicy": policy, "containers": [{"name": "c", "image": "i"}]},
        })
    }

    fn now() -> Timestamp {
        "2025-01-01T00:00:01.5Z".parse().unwrap()
    }

    #[test]
    fn annotations_and_the_restart_policy_choose_the_state() {
        for (policy, owned, annotations, expected, wait_ms) in [
            ("Always", true, json!({}), State::Ready, None),
            ("OnFailure", true, json!({}), State::Succeeded, None),
            ("OnFailure", false, json!({PIPE_POD: "true"}), State::Ready, None),
            ("Never", true, json!({OUTCOME: "fail"}), State::Failed, None),
            ("Always", false, json!({OUTCOME: "fail"}), State::Failed, None),
            ("Always", true, json!({OUTCOME: "fail"}), State::CrashLoop, None),
            ("Never", true, json!({OUTCOME: "never-ready"}), State::NotReady, None),
            ("Always", true, json!({READY_AFTER: "2s"}), State::NotReady, Some(500)),
            ("Always", true, json!({READY_AFTER: "1500ms"}), State::Ready, None),
            (
                "Never",
                true,
                json!({READY_AFTER: "1m", OUTCOME: "fail"}),
                State::NotReady,
                Some(58_500),
            ),
        ] {
            let actual = state(&pod(policy, owned, annotations.clone()), now());
            assert_eq!(
                actual,
                Ok((expected, wait_ms.map(Duration::from_millis))),
                "{policy} {annotations}"
            );
        }
    }

    #[test]
    fn a_misspelt_annotation_shows_in_the_container_status() {
        for key in [OUTCOME, READY_AFTER] {
            let write = advance(&pod("Always", true, json!({key: "soon"})), now()).0.unwrap();
            let message = text(&write.body, "/status/containerStatuses/0/state/waiting/message");
            assert!(message.starts_with(&format!("{key}: \"soon\" is not")), "{message}");
        }
    }

    #[test]
    fn a_settled_pod_is_not_written_again() {
        for outcome in ["", "never-ready", "crash-loop", "image-pull-error"] {
            let mut pod = pod("Always", true, json!({OUTCOME: outcome}));
            pod["status"] = advance(&pod, now()).0.unwrap().body["status"].clone();
            assert!(advance(&pod, Timestamp::now()).0.is_none(), "{outcome}");
        }
    }
}
