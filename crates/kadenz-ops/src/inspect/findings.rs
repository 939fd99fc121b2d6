//! From an object's pods, claims and events to what is wrong, and what to try.
//!
//! Logs and termination messages are never quoted, since programs print secrets there.

use kadenz_object::{id_of, is_terminating, items, text};
use serde_json::Value;

use super::evidence::{Evidence, claim_names, containers};
use super::hint::{Hint, kubectl};
use super::logs::Log;

/// Something that holds an object up, and what to try.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub message: String,
    pub hint: Hint,
    /// Something is wrong, as opposed to slow.
    pub is_fault: bool,
}

fn fault(message: String, hint: impl Into<Hint>) -> Finding {
    Finding { message, hint: hint.into(), is_fault: true }
}

fn slow(message: String, hint: impl Into<Hint>) -> Finding {
    Finding { is_fault: false, ..fault(message, hint) }
}

/// Faults first. `events` are those of the object's namespace, oldest first.
pub fn of(evidence: &Evidence, events: &[Value]) -> Vec<Finding> {
    let Some(object) = &evidence.object else { return Vec::new() };
    let mut found = stale_pods(object, &evidence.pods);
    found.extend(evidence.pods.iter().filter_map(|it| pod(it, &evidence.claims, events)));
    if evidence.pods.is_empty() {
        found.extend(evidence.claims.iter().filter_map(|it| claim(it, events)));
    }
    if !found.iter().any(|finding| finding.is_fault) && object["kind"] != "Pod" {
        found.extend(owner(object, events));
    }

    found.sort_by_key(|finding| !finding.is_fault);
    found
}

fn name(object: &Value) -> &str {
    text(object, "/metadata/name")
}

fn run(verb: &str, object: &Value) -> Hint {
    Hint::default().command(kubectl(verb, &id_of(object), ""))
}

/// `: <message>`, or nothing if there is none.
fn because(message: &str) -> String {
    if message.trim().is_empty() { String::new() } else { format!(": {}", message.trim()) }
}

fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(object, "/status/conditions").iter().find(|it| it["type"] == kind).unwrap_or(&Value::Null)
}

/// The newest Warning about this very object, and not about an earlier one of its name.
fn warning<'a>(
    object: &Value,
    events: &'a [Value],
    wanted: impl Fn(&Value) -> bool,
) -> Option<&'a Value> {
    let uid = &object["metadata"]["uid"];
    events
        .iter()
        .rfind(|it| it["type"] == "Warning" && it["involvedObject"]["uid"] == *uid && wanted(it))
}

/// A StatefulSet waits for a pod to be ready before it replaces it, even when the template that
/// broke the pod has been corrected.
fn stale_pods(set: &Value, pods: &[Value]) -> Vec<Finding> {
    let (revision, strategy) =
        (text(set, "/status/updateRevision"), &set["spec"]["updateStrategy"]);
    let is_current =
        |pod: &Value| pod["metadata"]["labels"]["controller-revision-hash"] == revision;
    let unready = || pods.iter().filter(|pod| condition(pod, "Ready")["status"] != "True");
    let is_observed = set["status"]["observedGeneration"] == set["metadata"]["generation"];
    // While a pod of the new template is not ready, that template may be no better.
    if revision.is_empty() || !is_observed || unready().any(is_current) {
        return Vec::new();
    }

    // Below the partition, a pod would be made again as it is.
    let first = set["spec"]["ordinals"]["start"].as_u64().unwrap_or(0);
    let partition = strategy["rollingUpdate"]["partition"].as_u64().unwrap_or(0);
    let is_due = |pod: &&Value| {
        let ordinal = name(pod).rsplit('-').next().and_then(|it| it.parse::<u64>().ok());
        ordinal >= Some(first.saturating_add(partition)) && !is_terminating(pod)
    };
    let stale = |pod: &Value| {
        let message = format!(
            "pod {} has an earlier template and is not ready, so {} does not replace it",
            name(pod),
            id_of(set)
        );
        fault(
            message,
            Hint::from("delete it, and it is made anew: ").command(kubectl(
                "delete",
                &id_of(pod),
                "",
            )),
        )
    };
    unready().filter(is_due).map(stale).collect()
}

fn pod(pod: &Value, claims: &[Value], events: &[Value]) -> Option<Finding> {
    let (who, describe) = (format!("pod {}", name(pod)), run("describe", pod));
    if is_terminating(pod) {
        return Some(
            finalizers(pod).unwrap_or_else(|| slow(format!("{who} is shutting down"), describe)),
        );
    }
    if pod["status"]["phase"] == "Succeeded" || condition(pod, "Ready")["status"] == "True" {
        return None;
    }

    if let Some(finding) = containers(pod).find_map(|it| container(pod, it, events)) {
        return Some(finding);
    }
    if pod["status"]["phase"] == "Failed" {
        return Some(fault(
            format!("{who} failed{}", because(text(pod, "/status/message"))),
            describe,
        ));
    }

    if text(pod, "/spec/nodeName").is_empty() {
        let own = claims.iter().filter(|it| claim_names(pod).any(|wanted| wanted == name(it)));
        let unbound = own.filter_map(|it| claim(it, events)).find(|finding| finding.is_fault);
        let scheduled = condition(pod, "PodScheduled");
        return Some(match unbound {
            Some(finding) => {
                fault(format!("{who} cannot start: {}", finding.message), finding.hint)
            }
            None if scheduled["status"] == "False" => fault(
                format!("{who} cannot be scheduled{}", because(text(scheduled, "/message"))),
                "lower its requests, loosen its affinity and tolerations, or add nodes",
            ),
            None => slow(format!("{who} has no node yet"), describe),
        });
    }

    let is_running = pod["status"]["phase"] == "Running";
    let hint = if is_running { run("logs --all-containers", pod) } else { describe };
    let state = if is_running { "is running but not ready" } else { "is starting" };
    let is_current = |event: &Value| {
        event["reason"] != "FailedScheduling" && (!is_running || event["reason"] == "Unhealthy")
    };
    Some(match warning(pod, events, is_current) {
        Some(event) => fault(format!("{who} {state}{}", because(text(event, "/message"))), hint),
        None => slow(format!("{who} {state}"), hint),
    })
}

fn container(pod: &Value, status: &Value, events: &[Value]) -> Option<Finding> {
    let (who, container) = (format!("pod {}", name(pod)), text(status, "/name"));
    let logs = |previous| Hint::default().command(Log::of(pod, status, previous).command());
    let exit = |ended: &Value, previous: bool| match text(ended, "/reason") {
        "OOMKilled" => ("ran out of memory".to_owned(), "raise its memory limit".into()),
        _ if ended["exitCode"].is_null() => ("exits".into(), logs(previous)),
        _ => (format!("exited with code {}", ended["exitCode"]), logs(previous)),
    };
    let looping = |ended: &Value, previous: bool| {
        let ((how, hint), restarts) =
            (exit(ended, previous), status["restartCount"].as_u64().unwrap_or(0));
        let message = match restarts {
            0 => format!("{who} crashed: container {container} {how}"),
            _ => format!(
                "{who} is in a crash loop: container {container} {how} (restarts: {restarts})"
            ),
        };
        fault(message, hint)
    };

    let (ended, last) = (&status["state"]["terminated"], &status["lastState"]["terminated"]);
    let message = text(status, "/state/waiting/message");
    match text(status, "/state/waiting/reason") {
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            // The kubelet gives all its failures the reason `Failed`, so only the text tells.
            let is_cause = |event: &Value| text(event, "/message").starts_with("Failed to pull");
            let cause =
                warning(pod, events, is_cause).map_or(message, |event| text(event, "/message"));
            let specs =
                items(pod, "/spec/containers").iter().chain(items(pod, "/spec/initContainers"));
            let image = specs
                .filter(|it| it["name"] == container)
                .map(|it| text(it, "/image"))
                .collect::<String>();
            Some(fault(
                format!("{who} cannot pull image {image}{}", because(cause)),
                "check the image's name and tag, that the nodes reach its registry, and imagePullSecrets",
            ))
        }
        "CrashLoopBackOff" => Some(looping(last, true)),
        "CreateContainerConfigError" => Some(fault(
            format!("{who} cannot start container {container}{}", because(message)),
            "check the Secrets, ConfigMaps and security context that the container names",
        )),
        "CreateContainerError" | "RunContainerError" => Some(fault(
            format!("{who} cannot start container {container}{}", because(message)),
            "check the container's command and mounts",
        )),
        _ if ended.is_null() || (ended["exitCode"] == 0 && last.is_null()) => {
            let has_crashed = status["ready"] != true && status["restartCount"].as_u64() > Some(1);
            (has_crashed && !last.is_null()).then(|| looping(last, true))
        }
        _ if ended["exitCode"] == 0
            && items(pod, "/status/initContainerStatuses").contains(status) =>
        {
            None
        }
        _ if pod["spec"]["restartPolicy"] != "Never" => Some(looping(ended, false)),
        _ => {
            let (how, hint) = exit(ended, false);
            Some(fault(format!("{who} failed: container {container} {how}"), hint))
        }
    }
}

fn claim(claim: &Value, events: &[Value]) -> Option<Finding> {
    if claim["status"]["phase"] == "Bound" {
        return None;
    }

    let message = format!("claim {} is not bound", name(claim));
    let class = match text(claim, "/spec/storageClassName") {
        "" => "that there is a default storage class".into(),
        class => format!("that the storage class {class} exists and its provisioner runs"),
    };
    let hint = Hint::default()
        .words(format!("check {class}: "))
        .command("kubectl get storageclass".into());
    Some(match warning(claim, events, |_| true) {
        Some(event) => fault(message + &because(text(event, "/message")), hint),
        None if text(claim, "/spec/storageClassName").is_empty() => {
            fault(message + ": it has no storage class", hint)
        }
        None => slow(message, hint),
    })
}

fn finalizers(object: &Value) -> Option<Finding> {
    object["metadata"]["deletionTimestamp"].as_str()?;
    let finalizers = items(object, "/metadata/finalizers").iter().filter_map(Value::as_str);
    let finalizers: Vec<_> = finalizers.filter(|name| *name != "foregroundDeletion").collect();
    let message = format!("{} is held by the finalizer {}", id_of(object), finalizers.join(", "));
    (!finalizers.is_empty())
        .then(|| fault(message, "check that the controller behind that finalizer is running"))
}

/// What the object's own controller reports.
fn owner(object: &Value, events: &[Value]) -> Option<Finding> {
    let (id, replicas) = (id_of(object), condition(object, "ReplicaFailure"));
    let cannot_create = |message: &str| {
        let hint = "check the namespace's quota, its pod security level and the service account";
        fault(format!("{id} cannot create pods{}", because(message)), hint)
    };

    finalizers(object).or_else(|| {
        if replicas["status"] == "True" {
            return Some(cannot_create(text(replicas, "/message")));
        }
        let event = warning(object, events, |_| true)?;
        Some(match text(event, "/reason") {
            "FailedCreate" => cannot_create(text(event, "/message")),
            reason => slow(
                format!("{id} reported {reason}{}", because(text(event, "/message"))),
                run("describe", object),
            ),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn first(status: Value, node: &str, event: Option<(&str, &str, &str)>) -> Option<Finding> {
        let pod = json!({
            "kind": "Pod", "metadata": {"name": "db-0", "namespace": "shop", "uid": "pod"},
            "spec": {
                "nodeName": node, "containers": [{"name": "db", "image": "db:9"}],
                "volumes": [{"persistentVolumeClaim": {"claimName": "data"}}],
            },
            "status": status,
        });
        let evidence = Evidence {
            object: Some(json!({"kind": "StatefulSet", "metadata": {"name": "db", "uid": "set"}})),
            pods: vec![pod],
            claims: vec![
                json!({"metadata": {"name": "data", "uid": "claim"}, "spec": {"storageClassName": "fast"}}),
            ],
            errors: Vec::new(),
        };
        let event = event.map(|(uid, reason, message)| {
            json!({"type": "Warning", "involvedObject": {"uid": uid}, "reason": reason, "message": message})
        });
        of(&evidence, event.as_slice()).into_iter().next()
    }

    #[test]
    fn each_way_in_which_a_pod_sticks_is_named() {
        let with = |state: Value| {
            let last = json!({"terminated": {"exitCode": 7, "message": "password=hunter2"}});
            json!({"containerStatuses": [{"name": "db", "state": state, "restartCount": 4, "lastState": last}]})
        };
        let waiting = |reason: &str| with(json!({"waiting": {"reason": reason, "message": "m"}}));
        let unschedulable = json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "no cpu"}]});
        let running = json!({"phase": "Running"});
        for (status, node, event, message) in [
            (waiting("ErrImagePull"), "n", None, "pod db-0 cannot pull image db:9: m"),
            (
                waiting("ImagePullBackOff"),
                "n",
                Some(("pod", "Failed", "Failed to pull: 404")),
                "pod db-0 cannot pull image db:9: Failed to pull: 404",
            ),
            (
                waiting("CrashLoopBackOff"),
                "n",
                None,
                "pod db-0 is in a crash loop: container db exited with code 7 (restarts: 4)",
            ),
            (
                with(json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}})),
                "n",
                None,
                "pod db-0 is in a crash loop: container db ran out of memory (restarts: 4)",
            ),
            (
                waiting("CreateContainerConfigError"),
                "n",
                None,
                "pod db-0 cannot start container db: m",
            ),
            (unschedulable.clone(), "", None, "pod db-0 cannot be scheduled: no cpu"),
            (
                unschedulable,
                "",
                Some(("claim", "ProvisioningFailed", "no class")),
                "pod db-0 cannot start: claim data is not bound: no class",
            ),
            (
                running.clone(),
                "n",
                Some(("pod", "Unhealthy", "probe failed")),
                "pod db-0 is running but not ready: probe failed",
            ),
            (
                running.clone(),
                "n",
                Some(("an earlier pod", "Unhealthy", "stale")),
                "pod db-0 is running but not ready",
            ),
            (
                running,
                "n",
                Some(("set", "FailedCreate", "quota")),
                "StatefulSet db cannot create pods: quota",
            ),
        ] {
            assert_eq!(first(status, node, event).unwrap().message, message);
        }
    }

    #[test]
    fn a_pod_is_stale_only_if_deleting_it_would_help() {
        let pod = |ordinal: u8, revision: &str, ready: &str| {
            let labels = json!({"controller-revision-hash": revision});
            let status = json!({"conditions": [{"type": "Ready", "status": ready}]});
            json!({"metadata": {"name": format!("db-{ordinal}"), "labels": labels}, "status": status})
        };
        for (pods, partition, stale) in [
            ([pod(0, "old", "True"), pod(1, "old", "False")], 0, 1),
            ([pod(0, "old", "False"), pod(1, "new", "True")], 0, 1),
            ([pod(0, "old", "False"), pod(1, "new", "True")], 1, 0),
            ([pod(0, "old", "False"), pod(1, "new", "False")], 0, 0),
        ] {
            let spec = json!({"updateStrategy": {"rollingUpdate": {"partition": partition}}});
            let set = json!({"spec": spec, "status": {"updateRevision": "new"}});
            assert_eq!(stale_pods(&set, &pods).len(), stale, "{pods:?} from {partition}");
        }
    }

    #[test]
    fn a_ready_pod_is_no_finding() {
        assert_eq!(
            first(json!({"conditions": [{"type": "Ready", "status": "True"}]}), "n", None),
            None
        );
    }
}
