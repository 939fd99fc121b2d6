//! Which unmanaged objects an exclusive Instance may remove from its namespace.
//!
//! Any sign that an object is someone's keeps it.

use kadenz_api::names;
use serde_json::Value;

use super::{annotation, group_kind, is_kept, items, label, text};

/// `object` must have its `apiVersion` and `kind`; without them it is kept.
pub fn is_evictable(object: &Value) -> bool {
    !text(object, "/kind").is_empty()
        && items(object, "/metadata/ownerReferences").is_empty()
        && !is_kept(object)
        && !is_from_kadenz(object)
        && !is_from_kubernetes(object)
        && !is_release_record(object)
}

fn is_from_kadenz(object: &Value) -> bool {
    use names::label::{COLLECT, INSTANCE, LEASE, MANAGED, STATE_OF};
    let (group, kind) = group_kind(object);
    group == names::GROUP
        || annotation(object, names::annotation::OWNER).is_some()
        || [MANAGED, INSTANCE, STATE_OF, COLLECT, LEASE]
            .iter()
            .any(|key| label(object, key).is_some())
        || label(object, "app.kubernetes.io/managed-by") == Some(names::FIELD_MANAGER)
        || (kind == "Secret" && text(object, "/metadata/name").starts_with("kadenz."))
        || items(object, "/metadata/managedFields")
            .iter()
            .any(|entry| entry["manager"] == names::FIELD_MANAGER)
}

pub(crate) fn is_from_kubernetes(object: &Value) -> bool {
    let name = text(object, "/metadata/name");
    let by_kind = match group_kind(object) {
        ("", "ServiceAccount") => name == "default",
        ("", "ConfigMap") => matches!(
            name,
            "kube-root-ca.crt"
                | "openshift-service-ca.crt"
                | "extension-apiserver-authentication"
                | "kube-apiserver-legacy-service-account-token-tracking"
        ),
        ("", "Service") => name == "kubernetes" && text(object, "/metadata/namespace") == "default",
        ("", "Secret") => matches!(
            text(object, "/type"),
            "kubernetes.io/service-account-token" | "bootstrap.kubernetes.io/token"
        ),
        // A StatefulSet's claim has no owner, and only its name, `<template>-<set>-<n>`, tells.
        ("", "PersistentVolumeClaim") => name.rsplit_once('-').is_some_and(|(prefix, ordinal)| {
            prefix.contains('-') && ordinal.parse::<u32>().is_ok()
        }),
        // Endpoints follow their Service without an owner reference.
        ("", "Endpoints") => {
            name == "kubernetes" || label(object, "endpoints.kubernetes.io/managed-by").is_some()
        }
        ("discovery.k8s.io", "EndpointSlice") => name == "kubernetes",
        ("" | "events.k8s.io", "Event") => true,
        _ => false,
    };

    // The first manager need not be the maker, so only an object that no one else wrote counts.
    let managers = items(object, "/metadata/managedFields");
    let is_control_plane = |entry: &Value| {
        matches!(
            text(entry, "/manager"),
            "kube-apiserver" | "kube-controller-manager" | "kube-scheduler" | "kubelet"
        )
    };
    by_kind
        || label(object, "kubernetes.io/bootstrapping").is_some()
        || label(object, "addonmanager.kubernetes.io/mode").is_some()
        || (!managers.is_empty() && managers.iter().all(is_control_plane))
}

fn is_release_record(object: &Value) -> bool {
    text(object, "/type") == "helm.sh/release.v1"
        || text(object, "/metadata/name").starts_with(crate::HELM_RECORD_PREFIX)
}
