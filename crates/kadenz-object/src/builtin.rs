//! The kinds that Kubernetes itself serves, for decisions that are made without a cluster.

use kadenz_api::ObjectId;

/// Whether the API server, and not a CRD or an extension server, serves this group.
pub fn is_builtin(group: &str) -> bool {
    matches!(group, "" | "apps" | "autoscaling" | "batch" | "extensions" | "policy")
        || matches!(
            group.strip_suffix(".k8s.io"),
            Some(
                "admissionregistration"
                    | "apiextensions"
                    | "apiregistration"
                    | "authentication"
                    | "authorization"
                    | "certificates"
                    | "coordination"
                    | "discovery"
                    | "events"
                    | "flowcontrol.apiserver"
                    | "internal.apiserver"
                    | "networking"
                    | "node"
                    | "rbac.authorization"
                    | "resource"
                    | "scheduling"
                    | "storage"
                    | "storagemigration"
            )
        )
}

/// A best guess. Of custom kinds, those named `Cluster…` and a few well-known ones are taken to
/// be cluster-scoped.
pub fn is_namespaced(group: &str, kind: &str) -> bool {
    if let Some((_, namespaced)) = find(group, kind) {
        return namespaced;
    }
    let by_name = kind.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty());
    !by_name && !matches!(kind, "GatewayClass" | "VolumeSnapshotClass" | "VolumeSnapshotContent")
}

/// The resource name of a built-in kind, or of one of ours.
pub fn plural(group: &str, kind: &str) -> Option<&'static str> {
    find(group, kind).map(|(plural, _)| plural)
}

/// Whether the object makes pods, and so is gone only when they are.
pub fn has_dependents(id: &ObjectId) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("apps" | "extensions", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
            | ("batch", "Job" | "CronJob")
            | ("", "ReplicationController")
    )
}

fn find(group: &str, kind: &str) -> Option<(&'static str, bool)> {
    let row = KINDS.iter().find(|row| row.1 == kind && row.0 == group)?;
    Some((row.2, row.3))
}

const ADMISSION: &str = "admissionregistration.k8s.io";
const FLOW: &str = "flowcontrol.apiserver.k8s.io";
const NETWORKING: &str = "networking.k8s.io";
const RBAC: &str = "rbac.authorization.k8s.io";
const RESOURCE: &str = "resource.k8s.io";
const STORAGE: &str = "storage.k8s.io";

/// Group, kind, plural, and whether it is namespaced.
#[rustfmt::skip]
const KINDS: &[(&str, &str, &str, bool)] = &[
    ("", "ConfigMap", "configmaps", true),
    ("", "Endpoints", "endpoints", true),
    ("", "Event", "events", true),
    ("", "LimitRange", "limitranges", true),
    ("", "Namespace", "namespaces", false),
    ("", "Node", "nodes", false),
    ("", "PersistentVolume", "persistentvolumes", false),
    ("", "PersistentVolumeClaim", "persistentvolumeclaims", true),
    ("", "Pod", "pods", true),
    ("", "PodTemplate", "podtemplates", true),
    ("", "ReplicationController", "replicationcontrollers", true),
    ("", "ResourceQuota", "resourcequotas", true),
    ("", "Secret", "secrets", true),
    ("", "Service", "services", true),
    ("", "ServiceAccount", "serviceaccounts", true),
    (ADMISSION, "MutatingAdmissionPolicy", "mutatingadmissionpolicies", false),
    (ADMISSION, "MutatingAdmissionPolicyBinding", "mutatingadmissionpolicybindings", false),
    (ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", false),
    (ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", false),
    (ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings", false),
    (ADMISSION, "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", false),
    ("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", false),
    ("apiregistration.k8s.io", "APIService", "apiservices", false),
    ("apps", "ControllerRevision", "controllerrevisions", true),
    ("apps", "DaemonSet", "daemonsets", true),
    ("apps", "Deployment", "deployments", true),
    ("apps", "ReplicaSet", "replicasets", true),
    ("apps", "StatefulSet", "statefulsets", true),
    ("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", true),
    ("batch", "CronJob", "cronjobs", true),
    ("batch", "Job", "jobs", true),
    ("certificates.k8s.io", "CertificateSigningRequest", "certificatesigningrequests", false),
    ("coordination.k8s.io", "Lease", "leases", true),
    ("discovery.k8s.io", "EndpointSlice", "endpointslices", true),
    ("events.k8s.io", "Event", "events", true),
    ("extensions", "PodSecurityPolicy", "podsecuritypolicies", false),
    (FLOW, "FlowSchema", "flowschemas", false),
    (FLOW, "PriorityLevelConfiguration", "prioritylevelconfigurations", false),
    ("kudo.dev", "Instance", "instances", true),
    ("kudo.dev", "Operator", "operators", true),
    ("kudo.dev", "OperatorVersion", "operatorversions", true),
    (NETWORKING, "IPAddress", "ipaddresses", false),
    (NETWORKING, "Ingress", "ingresses", true),
    (NETWORKING, "IngressClass", "ingressclasses", false),
    (NETWORKING, "NetworkPolicy", "networkpolicies", true),
    (NETWORKING, "ServiceCIDR", "servicecidrs", false),
    ("node.k8s.io", "RuntimeClass", "runtimeclasses", false),
    ("policy", "PodDisruptionBudget", "poddisruptionbudgets", true),
    ("policy", "PodSecurityPolicy", "podsecuritypolicies", false),
    (RBAC, "ClusterRole", "clusterroles", false),
    (RBAC, "ClusterRoleBinding", "clusterrolebindings", false),
    (RBAC, "Role", "roles", true),
    (RBAC, "RoleBinding", "rolebindings", true),
    (RESOURCE, "DeviceClass", "deviceclasses", false),
    (RESOURCE, "ResourceClaim", "resourceclaims", true),
    (RESOURCE, "ResourceClaimTemplate", "resourceclaimtemplates", true),
    (RESOURCE, "ResourceSlice", "resourceslices", false),
    ("scheduling.k8s.io", "PriorityClass", "priorityclasses", false),
    (STORAGE, "CSIDriver", "csidrivers", false),
    (STORAGE, "CSINode", "csinodes", false),
    (STORAGE, "CSIStorageCapacity", "csistoragecapacities", true),
    (STORAGE, "StorageClass", "storageclasses", false),
    (STORAGE, "VolumeAttachment", "volumeattachments", false),
    (STORAGE, "VolumeAttributesClass", "volumeattributesclasses", false),
];
