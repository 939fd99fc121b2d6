//! What changed, kind by kind, between a dropped API version and the current one.

use serde_json::{Map, Value, json};

use super::{MissingField, rename};
use crate::{items, items_mut, put, put_default, take, text};

pub(super) fn workload(object: &mut Value, old: &str, kind: &str) -> Result<(), MissingField> {
    if object["spec"]["selector"].is_null() {
        let labels = &object["spec"]["template"]["metadata"]["labels"];
        if labels.as_object().is_none_or(Map::is_empty) {
            return Err(MissingField::Selector);
        }
        let selector = json!({"matchLabels": labels});
        put(object, &["spec", "selector"], selector);
    }
    take(object, &["spec", "rollbackTo"]);
    take(object, &["spec", "templateGeneration"]);
    match (old, kind) {
        ("extensions/v1beta1", "Deployment") => {
            put_default(object, &["spec", "progressDeadlineSeconds"], i32::MAX);
            put_default(object, &["spec", "revisionHistoryLimit"], i32::MAX);
            if text(object, "/spec/strategy/type") != "Recreate" {
                put_default(object, &["spec", "strategy", "rollingUpdate", "maxSurge"], 1);
                put_default(object, &["spec", "strategy", "rollingUpdate", "maxUnavailable"], 1);
            }
        }
        ("apps/v1beta1", "Deployment") => put_default(object, &["spec", "revisionHistoryLimit"], 2),
        ("extensions/v1beta1", "DaemonSet") | ("apps/v1beta1", "StatefulSet") => {
            put_default(object, &["spec", "updateStrategy", "type"], "OnDelete");
            if text(object, "/spec/updateStrategy/type") == "OnDelete" {
                take(object, &["spec", "updateStrategy", "rollingUpdate"]);
            }
        }
        _ => {}
    }
    Ok(())
}

/// An empty selector matched no pod, and now matches all. An absent one still matches none.
pub(super) fn disruption_budget(object: &mut Value) {
    let selector = &object["spec"]["selector"];
    if selector["matchLabels"].as_object().is_none_or(Map::is_empty)
        && items(selector, "/matchExpressions").is_empty()
    {
        take(object, &["spec", "selector"]);
    }
}

pub(super) fn binding(object: &mut Value, old: &str) {
    put_default(object, &["roleRef", "apiGroup"], "rbac.authorization.k8s.io");
    for subject in items_mut(object, "/subjects") {
        take(subject, &["apiVersion"]);
        if old.ends_with("v1alpha1") && subject["kind"] == "User" && subject["name"] == "*" {
            *subject = json!({"kind": "Group", "name": "system:authenticated"});
        }
    }
}

pub(super) fn ingress(object: &mut Value) {
    let backend = |backend: &mut Value| {
        rename(backend, &["serviceName"], &["service", "name"]);
        let by = if backend["servicePort"].is_string() { "name" } else { "number" };
        rename(backend, &["servicePort"], &["service", "port", by]);
    };
    rename(object, &["spec", "backend"], &["spec", "defaultBackend"]);
    object.pointer_mut("/spec/defaultBackend").map(backend);
    for rule in items_mut(object, "/spec/rules") {
        for path in items_mut(rule, "/http/paths") {
            put_default(path, &["pathType"], "ImplementationSpecific");
            path.get_mut("backend").map(backend);
        }
    }
}

pub(super) fn autoscaler(object: &mut Value) {
    for metric in items_mut(object, "/spec/metrics") {
        for (_, source) in metric.as_object_mut().into_iter().flatten() {
            rename(source, &["target"], &["describedObject"]);
            rename(source, &["metricName"], &["metric", "name"]);
            rename(source, &["selector"], &["metric", "selector"]);
            rename(source, &["metricSelector"], &["metric", "selector"]);
            // Of several targets, the last of these wins.
            for (from, to, kind) in [
                ("targetValue", "value", "Value"),
                ("averageValue", "averageValue", "AverageValue"),
                ("targetAverageValue", "averageValue", "AverageValue"),
                ("targetAverageUtilization", "averageUtilization", "Utilization"),
            ] {
                if let Some(amount) = take(source, &[from]).filter(|amount| !amount.is_null()) {
                    put(source, &["target"], json!({"type": kind, to: amount}));
                }
            }
        }
    }
}

pub(super) fn webhooks(object: &mut Value) -> Result<(), MissingField> {
    for webhook in items_mut(object, "/webhooks") {
        // The current version has no way to say "unknown", and to claim "None" would have dry
        // runs call a webhook that may act on them.
        if !matches!(text(webhook, "/sideEffects"), "None" | "NoneOnDryRun") {
            let name = text(webhook, "/name");
            return Err(MissingField::SideEffects(name.into()));
        }
        put_default(webhook, &["failurePolicy"], "Ignore");
        put_default(webhook, &["matchPolicy"], "Exact");
        put_default(webhook, &["timeoutSeconds"], 30);
        put_default(webhook, &["admissionReviewVersions"], ["v1beta1"]);
    }
    Ok(())
}

pub(super) fn endpoint_slice(object: &mut Value) {
    for endpoint in items_mut(object, "/endpoints") {
        rename(endpoint, &["topology", "kubernetes.io/hostname"], &["nodeName"]);
        rename(endpoint, &["topology", "topology.kubernetes.io/zone"], &["zone"]);
        take(endpoint, &["topology"]);
    }
}
