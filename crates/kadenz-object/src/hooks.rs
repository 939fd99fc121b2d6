//! Splits a rendered chart into its main objects and its hooks, as Helm does.

use kadenz_api::HelmSection;
use serde_json::{Value, json};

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
/// come from the chart's `crds/` folder and not from its templates. A rollback has the steps of an
/// upgrade, with hooks of its own.
pub fn section(
    objects: &[Value],
    section: HelmSection,
    is_rollback: bool,
) -> Vec<(Value, Option<Hook>)> {
    let events: &[&str] = match section {
        HelmSection::Main => {
            let plain = objects.iter().filter(|object| !is_hook(object));
            return plain.map(|object| (object.clone(), None)).collect();
        }
        HelmSection::PreInstall => &["pre-install"],
        HelmSection::PostInstall => &["post-install"],
        HelmSection::PreUpgrade if is_rollback => &["pre-rollback"],
        HelmSection::PostUpgrade if is_rollback => &["post-rollback"],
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

pub fn is_hook(object: &Value) -> bool {
    annotation(object, HOOK).is_some()
}

/// A hook as a release record lists it. `path` is its template.
pub fn as_recorded(object: &Value, path: &str) -> Option<Value> {
    let words = |key| {
        let listed = annotation(object, key).into_iter().flat_map(|text| text.split(','));
        listed.map(|word| word.trim().to_lowercase()).collect::<Vec<_>>()
    };
    let events: Vec<_> = words(HOOK).iter().map(|it| it.replace("test-success", "test")).collect();
    is_hook(object).then(|| {
        json!({
            "name": text(object, "/metadata/name"),
            "kind": text(object, "/kind"),
            "path": path,
            "manifest": crate::yaml::to_go_yaml(object).trim_end(),
            "events": events,
            "weight": hook(object).weight,
            "delete_policies": words(POLICY),
            "last_run": {"phase": ""},
        })
    })
}

const HOOK: &str = "helm.sh/hook";
const POLICY: &str = "helm.sh/hook-delete-policy";
const KIND_ORDER: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange \
    PodSecurityPolicy PodDisruptionBudget ServiceAccount Secret SecretList ConfigMap StorageClass \
    PersistentVolume PersistentVolumeClaim CustomResourceDefinition ClusterRole ClusterRoleList \
    ClusterRoleBinding ClusterRoleBindingList Role RoleList RoleBinding RoleBindingList Service \
    DaemonSet Pod ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet \
    Job CronJob IngressClass Ingress APIService MutatingWebhookConfiguration \
    ValidatingWebhookConfiguration";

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
