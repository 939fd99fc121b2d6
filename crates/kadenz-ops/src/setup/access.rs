//! The namespace, account and roles that all controllers share.

use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use k8s_openapi::api::rbac::v1::{
    ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kadenz_api::names::{GROUP, STACK_GROUP, SYSTEM_NAMESPACE};
use serde_json::{Value, json};

use crate::controllers::NAME;

const RBAC: &str = "rbac.authorization.k8s.io";
const RESOURCES: &[&str] = &["instances", "operators", "operatorversions"];
const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "update", "patch", "delete", "deletecollection"];

/// What outlives the controllers: everyone may still read Instances, and see that none runs.
pub fn permanent() -> Vec<Value> {
    const LEASE_READER: &str = "kadenz-lease-reader";

    let restricted = ("pod-security.kubernetes.io/enforce", "restricted");
    let namespace = Namespace {
        metadata: cluster_scoped(SYSTEM_NAMESPACE, &[restricted]),
        ..Default::default()
    };

    let rules = Some(vec![rule("coordination.k8s.io", &["leases"], READ)]);
    let lease_reader = Role { metadata: namespaced(LEASE_READER), rules };
    let everyone = Subject {
        api_group: Some(RBAC.into()),
        kind: "Group".into(),
        name: "system:authenticated".into(),
        namespace: None,
    };
    let binding = RoleBinding {
        metadata: namespaced(LEASE_READER),
        role_ref: role_ref("Role", LEASE_READER),
        subjects: Some(vec![everyone]),
    };

    vec![json!(namespace), json!(lease_reader), json!(binding), json!(aggregated("view", READ))]
}

/// A package may hold any object, RBAC included, so nothing less than `cluster-admin` serves.
pub fn account() -> [Value; 2] {
    let account = ServiceAccount { metadata: namespaced(NAME), ..Default::default() };
    let subject = Subject {
        api_group: None,
        kind: "ServiceAccount".into(),
        name: NAME.into(),
        namespace: Some(SYSTEM_NAMESPACE.into()),
    };
    let binding = ClusterRoleBinding {
        metadata: cluster_scoped(NAME, &[]),
        role_ref: role_ref("ClusterRole", "cluster-admin"),
        subjects: Some(vec![subject]),
    };
    [json!(account), json!(binding)]
}

/// Lets a namespace's editors make Instances and Stacks. Safe only while every controller is multi-tenant.
/// It leaves each `status` out, since that says what the controller deletes.
pub fn edit_role() -> Value {
    json!(aggregated("edit", WRITE))
}

/// Adds `verbs` on kadenz's resources to one of Kubernetes' own roles.
fn aggregated(role: &str, verbs: &[&str]) -> ClusterRole {
    let label = format!("{RBAC}/aggregate-to-{role}");
    ClusterRole {
        metadata: cluster_scoped(&format!("kadenz-{role}"), &[(&label, "true")]),
        rules: Some(vec![rule(GROUP, RESOURCES, verbs), rule(STACK_GROUP, &["stacks"], verbs)]),
        aggregation_rule: None,
    }
}

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> PolicyRule {
    let owned = |words: &[&str]| words.iter().map(ToString::to_string).collect();
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(owned(resources)),
        verbs: owned(verbs),
        ..Default::default()
    }
}

fn role_ref(kind: &str, name: &str) -> RoleRef {
    RoleRef { api_group: RBAC.into(), kind: kind.into(), name: name.into() }
}

fn cluster_scoped(name: &str, labels: &[(&str, &str)]) -> ObjectMeta {
    let labels = labels.iter().chain(&[("app.kubernetes.io/name", "kadenz")]);
    ObjectMeta {
        name: Some(name.into()),
        labels: Some(labels.map(|&(key, value)| (key.into(), value.into())).collect()),
        ..Default::default()
    }
}

fn namespaced(name: &str) -> ObjectMeta {
    ObjectMeta { namespace: Some(SYSTEM_NAMESPACE.into()), ..cluster_scoped(name, &[]) }
}
