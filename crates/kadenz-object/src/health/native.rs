//! The health of Kubernetes' own kinds. Each waits only for what makes it usable.

use kadenz_api::ObjectId;
use serde_json::Value;

use super::condition::{self, explain, is_stale, state};
use super::{Health, Hints, Judgement, Rule, idle, ready, unobserved, waiting, workload};
use crate::{group_kind, items, text};

pub(super) fn judge(object: &Value, hints: &Hints) -> Judgement {
    let (group, kind) = group_kind(object);
    // Of these kinds, only a workload is not usable until its controller has seen it.
    let is_workload = group == "apps" || (group, kind) == ("", "ReplicationController");
    if is_workload && is_stale(object, &object["status"]) {
        return unobserved().by(Rule::Generation);
    }

    let health = by_kind(object, hints);
    match idle::scaled_to_zero(object).filter(|_| is_workload && !health.holds_up()) {
        Some(idle) => idle.by(Rule::Idle),
        None => health.by(Rule::BuiltIn),
    }
}

fn by_kind(object: &Value, hints: &Hints) -> Health {
    let phase = text(object, "/status/phase");
    match group_kind(object) {
        ("apps", "Deployment") => workload::deployment(object),
        ("apps", "StatefulSet") => workload::stateful_set(object),
        ("apps", "DaemonSet") => workload::daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set(object),
        ("batch", "Job") => workload::job(object),
        ("", "Pod") => workload::pod(object, hints.run_to_completion),
        ("", "Service") => service(object),
        ("", "Namespace") if phase != "Active" => waiting("it is not active"),
        ("", "PersistentVolumeClaim") => match phase {
            "Bound" => ready("it is bound"),
            "Lost" => waiting("it has lost its volume"),
            _ if hints.waits_for_consumer => ready("it is bound once a pod uses it"),
            _ => waiting("it is not bound to a volume"),
        },
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            match condition::find(object, "NamesAccepted", "False") {
                Some(conflict) => Health::Waiting(explain(conflict)),
                None => require(object, "Established", "it is not established"),
            }
        }
        ("apiregistration.k8s.io", "APIService") => {
            require(object, "Available", "it is not available")
        }
        _ => ready("it exists"),
    }
}

fn service(object: &Value) -> Health {
    if object["spec"]["type"] == "ExternalName" {
        ready("it exists")
    } else if text(object, "/spec/clusterIP").is_empty() {
        waiting("it has no cluster IP")
    } else if lacks_load_balancer(object) {
        waiting("its load balancer has no address")
    } else {
        ready("it has an address")
    }
}

pub(super) fn lacks_load_balancer(service: &Value) -> bool {
    service["spec"]["type"] == "LoadBalancer"
        && items(service, "/spec/externalIPs").is_empty()
        && items(service, "/status/loadBalancer/ingress").is_empty()
}

fn require(object: &Value, name: &str, otherwise: &str) -> Health {
    if let Some(found) = condition::find(object, name, "True") {
        return Health::Ready(state(found));
    }
    condition::find(object, name, "False")
        .map_or_else(|| waiting(otherwise), |found| Health::Waiting(explain(found)))
}

/// The StorageClass that [`Hints::waits_for_consumer`] depends on, if the object is such a claim.
pub fn class_of_unbound_claim(object: &Value) -> Option<ObjectId> {
    let class = text(object, "/spec/storageClassName");
    let is_claim = group_kind(object) == ("", "PersistentVolumeClaim");
    (is_claim && object["status"]["phase"] != "Bound" && !class.is_empty())
        .then(|| ObjectId::new("storage.k8s.io", "StorageClass", "", class))
}

/// What looking up the StorageClass of an unbound claim gave.
#[derive(Clone, Copy, Debug)]
pub enum ClassLookup<'a> {
    Found(&'a Value),
    Absent,
    /// Rights in one namespace do not show classes.
    Unreadable,
}

/// The value for [`Hints::waits_for_consumer`]. A class that cannot be read counts, since the
/// claim's pod still has to start.
pub fn waits_for_consumer(class: ClassLookup) -> bool {
    match class {
        ClassLookup::Found(class) => binds_on_first_use(class),
        ClassLookup::Absent => false,
        ClassLookup::Unreadable => true,
    }
}

pub fn binds_on_first_use(class: &Value) -> bool {
    class["volumeBindingMode"] == "WaitForFirstConsumer"
}
