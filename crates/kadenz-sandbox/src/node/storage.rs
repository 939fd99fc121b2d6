//! Volumes for claims. The node provisions for every StorageClass that has a provisioner;
//! Kubernetes' own controller then binds the claim to the volume.

use serde_json::{Value, json};

use super::NAME;
use super::api::{Kind, Write, annotation, is_deleted, text};

const DRIVER: &str = "sandbox.kadenz.dev";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) fn default_class() -> Value {
    json!({
        "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": DRIVER,
        "allowVolumeExpansion": true,
    })
}

/// Tells the provisioner that a pod wants this claim, as the scheduler does.
pub(super) fn select_node(claim: &Value) -> Option<Write> {
    let patch = json!({"metadata": {"annotations": {SELECTED_NODE: NAME}}});
    annotation(claim, SELECTED_NODE).is_none().then(|| Write::patch(Kind::Claim, claim, patch))
}

pub(super) fn needs_volume(claim: &Value) -> bool {
    text(claim, "/spec/volumeName").is_empty() && !is_deleted(claim)
}

pub(super) fn provision(claim: &Value, class: &Value) -> Option<Write> {
    let waits = class["volumeBindingMode"] == "WaitForFirstConsumer"
        && annotation(claim, SELECTED_NODE).is_none();
    if waits || class["provisioner"] == "kubernetes.io/no-provisioner" {
        return None;
    }
    let (meta, spec, name) = (&claim["metadata"], &claim["spec"], volume_name(claim));
    let volume = json!({
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}},
        "spec": {
            "claimRef": {"namespace": meta["namespace"], "name": meta["name"], "uid": meta["uid"]},
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "accessModes": spec["accessModes"],
            "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"],
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "csi": {"driver": DRIVER, "volumeHandle": name},
        },
    });
    Some(Write::create(Kind::Volume, volume))
}

/// Grows a volume of ours to what its claim now asks for.
pub(super) fn expand(claim: &Value) -> Vec<Write> {
    let (wanted, name) = (&claim["spec"]["resources"]["requests"]["storage"], volume_name(claim));
    let status = &claim["status"];
    if status["phase"] != "Bound"
        || claim["spec"]["volumeName"] != name
        || status["capacity"]["storage"] == *wanted
    {
        return Vec::new();
    }
    let capacity = json!({"capacity": {"storage": wanted}});
    vec![
        Write::patch(Kind::Volume, &json!({"metadata": {"name": name}}), json!({"spec": capacity})),
        Write::status(Kind::Claim, claim, capacity),
    ]
}

/// Deletes a volume of ours whose claim is gone, if its policy says so.
pub(super) fn reclaim(volume: &Value) -> Option<Write> {
    let done = volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && volume["spec"]["csi"]["driver"] == DRIVER;
    (done && !is_deleted(volume)).then(|| Write::delete(Kind::Volume, volume))
}

fn volume_name(claim: &Value) -> String {
    format!("pvc-{}", text(claim, "/metadata/uid"))
}
