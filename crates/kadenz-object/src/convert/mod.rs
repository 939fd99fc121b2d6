//! Rewrites objects of API versions that Kubernetes has dropped.
//!
//! A conversion keeps the meaning: where the current version has another default, the old one is
//! written out. What cannot be kept is an error that names the replacement.

mod crd;
mod error;
mod kinds;

use serde_json::Value;

pub use self::error::{ConvertError, MissingField};
use super::{put, put_default, take, text};

/// The current `apiVersion` of a kind, if Kubernetes has dropped this one.
pub fn successor(api_version: &str, kind: &str) -> Option<&'static str> {
    let (group, version) = api_version.split_once('/')?;
    let early = matches!(version, "v1alpha1" | "v1beta1");
    let beta = version == "v1beta1";
    Some(match (group, kind) {
        ("extensions", "Deployment" | "DaemonSet" | "ReplicaSet") if beta => "apps/v1",
        (
            "apps",
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" | "ControllerRevision",
        ) if beta || version == "v1beta2" => "apps/v1",
        ("extensions", "Ingress" | "NetworkPolicy")
        | ("networking.k8s.io", "Ingress" | "IngressClass")
            if beta =>
        {
            "networking.k8s.io/v1"
        }
        ("batch", "CronJob") if beta || version == "v2alpha1" => "batch/v1",
        ("policy", "PodDisruptionBudget") if beta => "policy/v1",
        ("autoscaling", "HorizontalPodAutoscaler") if matches!(version, "v2beta1" | "v2beta2") => {
            "autoscaling/v2"
        }
        (
            "rbac.authorization.k8s.io",
            "Role" | "RoleBinding" | "ClusterRole" | "ClusterRoleBinding",
        ) if early => "rbac.authorization.k8s.io/v1",
        (
            "admissionregistration.k8s.io",
            "MutatingWebhookConfiguration"
            | "ValidatingWebhookConfiguration"
            | "ValidatingAdmissionPolicy"
            | "ValidatingAdmissionPolicyBinding",
        ) if beta => "admissionregistration.k8s.io/v1",
        ("apiextensions.k8s.io", "CustomResourceDefinition") if beta => "apiextensions.k8s.io/v1",
        ("apiregistration.k8s.io", "APIService") if beta => "apiregistration.k8s.io/v1",
        ("scheduling.k8s.io", "PriorityClass") if early => "scheduling.k8s.io/v1",
        (
            "storage.k8s.io",
            "StorageClass" | "CSIDriver" | "CSINode" | "CSIStorageCapacity" | "VolumeAttachment",
        ) if early => "storage.k8s.io/v1",
        ("coordination.k8s.io", "Lease") if beta => "coordination.k8s.io/v1",
        ("node.k8s.io", "RuntimeClass") if beta => "node.k8s.io/v1",
        ("discovery.k8s.io", "EndpointSlice") if beta => "discovery.k8s.io/v1",
        ("events.k8s.io", "Event") if beta => "events.k8s.io/v1",
        ("certificates.k8s.io", "CertificateSigningRequest") if beta => "certificates.k8s.io/v1",
        ("flowcontrol.apiserver.k8s.io", "FlowSchema" | "PriorityLevelConfiguration")
            if early || matches!(version, "v1beta2" | "v1beta3") =>
        {
            "flowcontrol.apiserver.k8s.io/v1"
        }
        _ => return None,
    })
}

/// Whether Kubernetes once served this, and no longer does.
pub fn is_dropped(api_version: &str, kind: &str) -> bool {
    successor(api_version, kind).is_some() || replacement(api_version, kind).is_some()
}

/// What to use in place of a kind that is gone in every version.
fn replacement(api_version: &str, kind: &str) -> Option<&'static str> {
    match (api_version, kind) {
        ("policy/v1beta1" | "extensions/v1beta1", "PodSecurityPolicy") => {
            Some("Pod Security Admission (the namespace label pod-security.kubernetes.io/enforce)")
        }
        ("settings.k8s.io/v1alpha1", "PodPreset") => Some("a patch or a mutating webhook"),
        ("extensions/v1beta1", "ThirdPartyResource") => Some("a CustomResourceDefinition"),
        _ => None,
    }
}

/// The object in its kind's current API version.
pub fn convert(object: &Value) -> Result<Value, ConvertError> {
    let (old, kind) = (text(object, "/apiVersion"), text(object, "/kind"));
    let Some(new) = successor(old, kind) else {
        let (api_version, replacement) = (old.into(), replacement(old, kind));
        return Err(match replacement {
            Some(replacement) => {
                ConvertError::Removed { api_version, kind: kind.into(), replacement }
            }
            None => ConvertError::Unknown { api_version, kind: kind.into() },
        });
    };

    let mut converted = object.clone();
    take(&mut converted, &["status"]);
    rewrite(&mut converted, old, kind).map_err(|cause| ConvertError::Incomplete {
        api_version: old.into(),
        kind: kind.into(),
        successor: new,
        cause,
    })?;
    put(&mut converted, &["apiVersion"], new.into());
    Ok(converted)
}

fn rewrite(object: &mut Value, old: &str, kind: &str) -> Result<(), MissingField> {
    match kind {
        "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet" => {
            kinds::workload(object, old, kind)?;
        }
        "PodDisruptionBudget" => kinds::disruption_budget(object),
        "RoleBinding" | "ClusterRoleBinding" => kinds::binding(object, old),
        "Ingress" => kinds::ingress(object),
        "HorizontalPodAutoscaler" if old == "autoscaling/v2beta1" => kinds::autoscaler(object),
        "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
            kinds::webhooks(object)?;
        }
        "EndpointSlice" => kinds::endpoint_slice(object),
        "CustomResourceDefinition" => crd::convert(object)?,
        "PriorityLevelConfiguration" => {
            let (from, to) = ("assuredConcurrencyShares", "nominalConcurrencyShares");
            if let Some(limited) = object.pointer_mut("/spec/limited") {
                rename(limited, &[from], &[to]);
                if limited[to] == 0 {
                    put(limited, &[to], 30.into());
                }
            }
        }
        "CertificateSigningRequest" => {
            if matches!(text(object, "/spec/signerName"), "" | "kubernetes.io/legacy-unknown") {
                return Err(MissingField::Signer);
            }
            put_default(object, &["spec", "usages"], ["digital signature", "key encipherment"]);
        }
        _ => {}
    }
    Ok(())
}

fn rename(value: &mut Value, from: &[&str], to: &[&str]) {
    if let Some(moved) = take(value, from).filter(|moved| !moved.is_null()) {
        put(value, to, moved);
    }
}
