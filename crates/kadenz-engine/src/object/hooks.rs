//! Splits a rendered chart into its main objects and its hooks, as Helm does.

use kadenz_api::HelmSection;
use serde_json::Value;

use super::{annotation, text};

/// How Helm runs a hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hook {
    pub weight: i64,
    /// What an earlier run left is deleted first.
    pub delete_before: bool,
    pub delete_on_success: bool,
    pub delete_on_failure: bool,
}

/// The objects of one section, in the order in which to apply them.
///
/// Hooks go by weight, then name, then Helm's order of kinds. `Crds` is always empty, since those
/// come from the chart's `crds/` folder and not from its templates.
pub fn section(objects: &[Value], section: HelmSection) -> Vec<(Value, Option<Hook>)> {
    let events: &[&str] = match section {
        HelmSection::Main => {
            let plain = objects.iter().filter(|object| annotation(object, HOOK).is_none());
            return plain.map(|object| (object.clone(), None)).collect();
        }
        HelmSection::PreInstall => &["pre-install"],
        HelmSection::PostInstall => &["post-install"],
        HelmSection::PreUpgrade => &["pre-upgrade"],
        HelmSection::PostUpgrade => &["post-upgrade"],
        HelmSection::PreDelete => &["pre-delete"],
        HelmSection::PostDelete => &["post-delete"],
        HelmSection::Test => &["test", "test-success"],
        _ => &[],
    };
    let mut hooks: Vec<_> = objects
        .iter()
        .filter(|object| events.iter().any(|event| lists(object, HOOK, event)))
        .map(|object| (object, hook(object)))
        .collect();
    hooks.sort_by_key(|(object, hook)| {
        let kind = text(object, "/kind");
        let rank = KIND_ORDER.split_whitespace().position(|known| known == kind);
        (hook.weight, text(object, "/metadata/name"), rank.unwrap_or(usize::MAX), kind)
    });
    hooks.into_iter().map(|(object, hook)| (object.clone(), Some(hook))).collect()
}

const HOOK: &str = "helm.sh/hook";
const POLICY: &str = "helm.sh/hook-delete-policy";
const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange \
    PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass \
    PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList \
    ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service \
    DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet \
    Job CronJob IngressClass Ingress APIService";

fn hook(object: &Value) -> Hook {
    // Helm never deletes a CRD for a policy, since its resources would go with it.
    let deletable = text(object, "/kind") != "CustomResourceDefinition";
    let weight = annotation(object, "helm.sh/hook-weight").and_then(|text| text.parse().ok());
    let by_default = annotation(object, POLICY).is_none();
    Hook {
        weight: weight.unwrap_or(0),
        delete_before: deletable && (by_default || lists(object, POLICY, "before-hook-creation")),
        delete_on_success: deletable && lists(object, POLICY, "hook-succeeded"),
        delete_on_failure: deletable && lists(object, POLICY, "hook-failed"),
    }
}

fn lists(object: &Value, key: &str, word: &str) -> bool {
    let mut words = annotation(object, key).unwrap_or_default().split(',');
    words.any(|listed| listed.trim().eq_ignore_ascii_case(word))
}
