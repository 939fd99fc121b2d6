//! The order in which the objects of a step are written.

use kadenz_api::ObjectId;
use serde_json::Value;

use super::{builtin, group_kind, items};

/// What one tier holds may need, or be bound by, what the earlier ones hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    NamespaceOrCrd,
    /// Classes, quotas and policies, which count only for what is made after them.
    Setting,
    Account,
    Role,
    Binding,
    Configuration,
    Volume,
    Claim,
    /// A pod's variables tell only of the Services that are older than it.
    Service,
    Workload,
    /// Scales a workload, or sends requests to it.
    Route,
    /// Its server is often one of the workloads, which it must not keep from being made.
    Webhook,
    /// A webhook may have to see it.
    Custom,
}

pub fn tier(id: &ObjectId) -> Tier {
    match id.kind.as_str() {
        _ if !builtin::is_builtin(&id.group) => Tier::Custom,
        _ if id.group == "admissionregistration.k8s.io" => Tier::Webhook,
        _ if builtin::has_dependents(id) => Tier::Workload,
        "Namespace" | "CustomResourceDefinition" => Tier::NamespaceOrCrd,
        "ServiceAccount" => Tier::Account,
        "ClusterRole" | "Role" => Tier::Role,
        "ClusterRoleBinding" | "RoleBinding" => Tier::Binding,
        "ConfigMap" | "Secret" => Tier::Configuration,
        "PersistentVolume" => Tier::Volume,
        "PersistentVolumeClaim" => Tier::Claim,
        "Service" | "Endpoints" | "EndpointSlice" => Tier::Service,
        "Pod" => Tier::Workload,
        "HorizontalPodAutoscaler" | "Ingress" | "APIService" => Tier::Route,
        _ => Tier::Setting,
    }
}

/// Whether this is a webhook configuration under which no pod can be made until its server answers.
pub fn blocks_pods(object: &Value) -> bool {
    const ON_THE_WAY: [&str; 7] =
        ["*", "*/*", "pods", "replicasets", "deployments", "statefulsets", "daemonsets"];
    let lists = |rule: &Value, list: &str, words: &[&str]| {
        items(rule, list).iter().filter_map(Value::as_str).any(|word| words.contains(&word))
    };
    let is_on_the_way = |rule: &Value| {
        lists(rule, "/apiGroups", &["*", "", "apps"]) && lists(rule, "/resources", &ON_THE_WAY)
    };
    let blocks = |webhook: &Value| {
        webhook["failurePolicy"] != "Ignore" && items(webhook, "/rules").iter().any(is_on_the_way)
    };
    group_kind(object).0 == "admissionregistration.k8s.io"
        && items(object, "/webhooks").iter().any(blocks)
}

/// Whether a live workload has yet to make its first pod.
pub fn is_starting(workload: &Value) -> bool {
    let (spec, status) = (&workload["spec"], &workload["status"]);
    let (wanted, made) = match group_kind(workload) {
        ("apps", "Deployment" | "StatefulSet") => (&spec["replicas"], &status["replicas"]),
        ("apps", "DaemonSet") => {
            (&status["desiredNumberScheduled"], &status["currentNumberScheduled"])
        }
        _ => return false,
    };
    let is_unseen = status["observedGeneration"].is_null();
    let is_empty = *wanted != 0 && made.as_i64().unwrap_or(0) == 0;
    // Pods that are refused may lack just what the webhook would give them.
    let is_refused = items(status, "/conditions").iter().any(|it| it["type"] == "ReplicaFailure");
    (is_unseen || is_empty) && !is_refused && spec["paused"] != true
}
