use kadenz_api::{HealthRule, build};
use serde_json::{Value, json};

use super::object;
use crate::health::{Health, Hints, StatusSchema, check_rule, judge};

pub(super) const UNSEEN: &str = "wait: its controller has not seen the latest change";

fn verdict(object: &Value, hints: &Hints) -> String {
    match judge(object, hints).health {
        Health::Ready(_) => "ready".into(),
        Health::Idle(reason) => format!("idle: {reason}"),
        Health::Waiting(reason) => format!("wait: {reason}"),
        Health::Failed(reason) => format!("fail: {reason}"),
    }
}

/// Rows of spec, status and verdict. The generation is 2, and observed unless the row says.
pub(super) fn table(header: &str, hints: Hints, rows: &[(&str, &str, &str)]) {
    for (spec, status, expected) in rows {
        let fields = format!("metadata: {{generation: 2}}, spec: {{{spec}}}, status: {{{status}}}");
        let mut subject = object(header, &fields);
        if !status.is_empty() && subject["status"]["observedGeneration"].is_null() {
            subject["status"]["observedGeneration"] = 2.into();
        }
        assert_eq!(verdict(&subject, &hints), *expected, "{header} {fields}");
    }
}

fn with_conditions() -> StatusSchema {
    StatusSchema { has_conditions: true, ..StatusSchema::default() }
}

#[test]
#[rustfmt::skip]
fn a_deployment_is_ready_only_when_its_current_rollout_is() {
    table("apps/v1 Deployment", Hints::default(), &[
        ("replicas: 0", "", UNSEEN),
        ("replicas: 0", "replicas: 0", "idle: it is scaled to zero"),
        ("replicas: 0", "replicas: 1", "wait: 1 old replica is still running"),
        ("paused: true", "observedGeneration: 1, replicas: 1", "idle: it is paused"),
        ("", "observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1", UNSEEN),
        ("replicas: 3", "replicas: 4, updatedReplicas: 1, availableReplicas: 3", "wait: 1 of 3 replicas are updated"),
        ("", "replicas: 2, updatedReplicas: 1, availableReplicas: 1", "wait: 1 old replica is still running"),
        ("replicas: 3", "replicas: 3, updatedReplicas: 3, availableReplicas: 1", "wait: 1 of 3 replicas are ready"),
        ("", "replicas: 1, updatedReplicas: 1, availableReplicas: 1", "ready"),
        ("", "replicas: 1, updatedReplicas: 1, conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]",
            "wait: 0 of 1 replicas are ready; ProgressDeadlineExceeded"),
    ]);
}

#[test]
#[rustfmt::skip]
fn sets_and_jobs_are_judged_by_their_real_status() {
    let partition = "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}";
    table("apps/v1 StatefulSet", Hints::default(), &[
        ("updateStrategy: {type: OnDelete}", "readyReplicas: 1, currentRevision: a, updateRevision: b", "ready"),
        ("replicas: 3", "readyReplicas: 2", "wait: 2 of 3 replicas are ready"),
        (partition, "readyReplicas: 3", "wait: 0 of 1 replicas are updated"),
        (partition, "readyReplicas: 3, updatedReplicas: 1, currentRevision: a, updateRevision: b", "ready"),
        ("", "readyReplicas: 1, updatedReplicas: 1, currentRevision: a, updateRevision: b", "wait: the new revision is not current yet"),
        ("", "replicas: 3, readyReplicas: 3, updatedReplicas: 3", "wait: 2 old replicas are still running"),
        ("minReadySeconds: 5", "readyReplicas: 1, updatedReplicas: 1", "wait: 0 of 1 replicas are available"),
    ]);
    table("apps/v1 DaemonSet", Hints::default(), &[
        ("", "", UNSEEN),
        ("", "desiredNumberScheduled: 0", "ready"),
        ("", "desiredNumberScheduled: 2, numberAvailable: 2", "wait: 0 of 2 pods are updated"),
        ("updateStrategy: {type: OnDelete}", "desiredNumberScheduled: 2, numberAvailable: 1", "wait: 1 of 2 pods are ready"),
    ]);
    table("apps/v1 ReplicaSet", Hints::default(), &[
        ("", "replicas: 1", "wait: 0 of 1 replicas are ready"),
        ("", "replicas: 1, availableReplicas: 1", "ready"),
    ]);
    table("batch/v1 Job", Hints::default(), &[
        ("completions: 3", "succeeded: 1, failed: 2", "wait: 1 of 3 pods have succeeded, and 2 failed"),
        ("completions: 3", "succeeded: 3, conditions: [{type: Complete, status: 'True'}]", "ready"),
        ("suspend: true", "", "idle: it is suspended"),
        ("suspend: true", "conditions: [{type: Failed, status: 'True', reason: Late}]", "fail: Late"),
        ("", "conditions: [{type: Failed, status: 'True', reason: BackoffLimitExceeded, message: too many}]", "fail: BackoffLimitExceeded: too many"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_finished_pod_is_healthy_and_a_hook_pod_must_finish() {
    let running = "phase: Running, conditions: [{type: Ready, status: 'True'}]";
    table("v1 Pod", Hints::default(), &[
        ("", running, "ready"),
        ("", "phase: Succeeded", "ready"),
        ("", "phase: Running", "wait: it is not ready"),
        ("", "phase: Pending, containerStatuses: [{name: a, state: {waiting: {reason: ErrImagePull}}}]", "wait: container a: ErrImagePull"),
        ("", "phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 3, message: output}}}]", "fail: container a exited with code 3"),
        ("", "phase: Failed, reason: Evicted", "fail: Evicted"),
    ]);
    let hook = Hints { run_to_completion: true, ..Hints::default() };
    table("v1 Pod", hook, &[("", running, "wait: it has not finished"), ("", "phase: Succeeded", "ready")]);
}

#[test]
#[rustfmt::skip]
fn other_built_in_kinds_wait_only_for_what_makes_them_usable() {
    let none = Hints::default();
    table("v1 Service", none, &[
        ("type: ExternalName", "", "ready"),
        ("clusterIP: None", "", "ready"),
        ("", "", "wait: it has no cluster IP"),
        ("type: LoadBalancer, clusterIP: a", "", "wait: its load balancer has no address"),
        ("type: LoadBalancer, clusterIP: a", "loadBalancer: {ingress: [{ip: b}]}", "ready"),
    ]);
    table("v1 Namespace", none, &[("", "phase: Active", "ready"), ("", "phase: Terminating", "wait: it is not active")]);
    table("v1 PersistentVolumeClaim", none, &[("", "phase: Bound", "ready"), ("", "phase: Pending", "wait: it is not bound to a volume")]);
    table("v1 PersistentVolumeClaim", Hints { waits_for_consumer: true, ..none }, &[
        ("", "phase: Pending", "ready"),
        ("", "phase: Lost", "wait: it has lost its volume"),
    ]);
    table("apiextensions.k8s.io/v1 CustomResourceDefinition", none, &[
        ("", "", "wait: it is not established"),
        ("", "conditions: [{type: Established, status: 'True'}]", "ready"),
    ]);
    table("apiregistration.k8s.io/v1 APIService", none, &[("", "conditions: [{type: Available, status: 'False', reason: MissingEndpoints}]", "wait: MissingEndpoints")]);
    for kind in ["autoscaling/v2 HorizontalPodAutoscaler", "policy/v1 PodDisruptionBudget"] {
        table(kind, Hints { status_schema: Some(&with_conditions()), ..none }, &[
            ("", "", "ready"),
            ("", "observedGeneration: 0, conditions: [{type: Ready, status: 'False'}]", "ready"),
        ]);
    }
    let deleted = object("v1 ConfigMap", "metadata: {deletionTimestamp: now}");
    assert_eq!(verdict(&deleted, &none), "wait: it is being deleted");
}

#[test]
#[rustfmt::skip]
fn a_custom_resource_is_judged_by_conditions_of_its_current_generation() {
    let nothing = Hints { status_schema: Some(&StatusSchema::default()), ..Hints::default() };
    table("x.io/v1 Thing", nothing, &[("", "", "ready"), ("", "observedGeneration: '1'", UNSEEN)]);
    table("x.io/v1 Thing", Hints { status_schema: Some(&with_conditions()), ..Hints::default() }, &[
        ("", "", "wait: its operator has not reported on it"),
        ("", "conditions: [{type: Ready, status: 'True'}]", "ready"),
        ("", "conditions: [{type: Ready, status: Unknown}]", "wait: condition Ready is Unknown"),
        ("", "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]", UNSEEN),
        ("", "conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True', reason: Busy}]", "wait: Busy"),
        ("", "conditions: [{type: Stalled, status: 'True', reason: Bad}]", "fail: Bad"),
        ("", "conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]", UNSEEN),
        ("", "observedGeneration: 1, conditions: [{type: Stalled, status: 'True'}]", UNSEEN),
        ("", "conditions: [{type: NotReady, status: 'True', reason: Creating}]", "wait: Creating"),
        ("", "conditions: [{type: Available, status: 'False'}]", "wait: condition Available is False"),
        ("", "conditions: [{type: Warning, status: 'True'}]", "ready"),
    ]);
}

fn rule(ready: &str, failed: &str) -> HealthRule {
    build!(HealthRule { api_version: "x.io/v1", kind: "Thing", ready, failed })
}

#[test]
#[rustfmt::skip]
fn a_rule_overrides_and_a_missing_field_means_not_yet() {
    let rules = [rule("self.status.up + 1 > 2", "self.status.phase == 'Failed'")];
    let status_schema = with_conditions();
    let hints = Hints { package_rules: &rules, status_schema: Some(&status_schema), ..Hints::default() };
    let not_yet = "wait: `self.status.up + 1 > 2` is not true yet";
    table("x.io/v2 Thing", hints, &[
        ("", "", not_yet),
        ("", "up: null", not_yet),
        ("", "up: 1", not_yet),
        ("", "up: 2", "ready"),
        ("", "up: 2, observedGeneration: 1", UNSEEN),
        ("", "up: 2, phase: Failed", "fail: `self.status.phase == 'Failed'` is true"),
        ("", "up: hunter2", "wait: its health rule `ready` failed on a value of the wrong type or range"),
    ]);
    table("other.io/v1 Thing", hints, &[("", "up: 2", "wait: its operator has not reported on it")]);
    for ready in [
        "self.status.conditions.exists(c, c.type == 'Up' && c.status == 'True')",
        "has(self.status.conditions) && size(self.status.conditions.filter(c, has(c.type)).map(c, c.type)) == 1",
        "self.status.conditions[0]['type'].matches('^U') && type(self.kind) == string",
    ] {
        let rules = [rule(ready, "")];
        table("x.io/v1 Thing", Hints { package_rules: &rules, ..hints }, &[("", "conditions: [{type: Up, status: 'True'}]", "ready")]);
    }
}

#[test]
fn a_rule_that_cannot_work_is_refused_with_its_cause() {
    for (ready, cause) in [
        (String::new(), "needs `ready`"),
        ("self.a ==".into(), "not valid CEL at column"),
        ("status.ready".into(), "the object is `self`"),
        ("x".repeat(3000), "the limit is 2048"),
        (format!("{}true{}", "(".repeat(1000), ")".repeat(1000)), "not valid CEL"),
        (format!("1{}", "+1".repeat(1000)), "Recursion limit"),
        (format!("self{}", ".a".repeat(1000)), "Recursion limit"),
    ] {
        let fault = check_rule(&rule(&ready, "")).unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
    check_rule(&rule("", "self.status.failed")).unwrap();
}

#[test]
fn a_rule_may_scan_an_object_but_not_multiply_its_work() {
    let mut thing = object("x.io/v1 Thing", "");
    thing["list"] = json!((0..2000).collect::<Vec<_>>());
    let costly = "wait: its health rule `ready` is too costly for this object";
    for (ready, expected) in [
        ("self.list.all(a, a >= 0)".to_owned(), "ready"),
        ("self.list.all(a, self.list.all(b, self.list.all(c, true)))".into(), costly),
        (format!("size(['abcd']{}) > 0", ".map(a, a + a + a + a + a + a)".repeat(15)), costly),
        (format!("{}true{}", "[1,2,3,4,5,6,7,8,9].all(a, ".repeat(10), ")".repeat(10)), costly),
    ] {
        let rules = [rule(&ready, "")];
        assert_eq!(
            verdict(&thing, &Hints { package_rules: &rules, ..Hints::default() }),
            expected,
            "{ready}"
        );
    }
}
