//! Volumes for claims. The node provisions for every StorageClass that has a provisioner;
//! Kubernetes' own controller then binds the claim to the volume.

use k8s_openapi::api::core::v1::{
    CSIPersistentVolumeSource, ObjectReference, PersistentVolume, PersistentVolumeClaim,
    PersistentVolumeSpec,
};
use k8s_openapi::api::storage::v1::StorageClass;
use kadenz_object::{annotation, is_terminating, text};
use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::NAME;
use super::api::{Kind, Write};

const DRIVER: &str = "sandbox.kadenz.dev";
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

pub(super) fn default_class() -> StorageClass {
    StorageClass {
        metadata: annotated("standard", "storageclass.kubernetes.io/is-default-class", "true"),
        provisioner: DRIVER.into(),
        allow_volume_expansion: Some(true),
        ..Default::default()
    }
}

fn annotated(name: &str, key: &str, value: &str) -> ObjectMeta {
    let annotations = Some([(key.into(), value.into())].into());
    ObjectMeta { name: Some(name.into()), annotations, ..Default::default() }
}

/// Tells the provisioner that a pod wants this claim, as the scheduler does.
pub(super) fn select_node(claim: &Value) -> Option<Write> {
    let patch = json!({"metadata": {"annotations": {SELECTED_NODE: NAME}}});
    annotation(claim, SELECTED_NODE).is_none().then(|| Write::patch(Kind::Claim, claim, patch))
}

pub(super) fn needs_volume(claim: &Value) -> bool {
    text(claim, "/spec/volumeName").is_empty() && !is_terminating(claim)
}

pub(super) fn provision(claim: &Value, class: &Value) -> Option<Write> {
    let waits = class["volumeBindingMode"] == "WaitForFirstConsumer"
        && annotation(claim, SELECTED_NODE).is_none();
    if waits || class["provisioner"] == "kubernetes.io/no-provisioner" {
        return None;
    }

    let name = volume_name(claim);
    let PersistentVolumeClaim { metadata, spec, .. } = Deserialize::deserialize(claim).ok()?;
    let (ObjectMeta { namespace, name: claim_name, uid, .. }, wanted) = (metadata, spec?);
    let spec = PersistentVolumeSpec {
        claim_ref: Some(ObjectReference { namespace, name: claim_name, uid, ..Default::default() }),
        capacity: Some([wanted.resources?.requests?.remove_entry("storage")?].into()),
        access_modes: wanted.access_modes,
        volume_mode: wanted.volume_mode,
        storage_class_name: wanted.storage_class_name,
        persistent_volume_reclaim_policy: class["reclaimPolicy"].as_str().map(Into::into),
        csi: Some(CSIPersistentVolumeSource {
            driver: DRIVER.into(),
            volume_handle: name.clone(),
            ..Default::default()
        }),
        ..Default::default()
    };

    let metadata = annotated(&name, "pv.kubernetes.io/provisioned-by", DRIVER);
    Some(Write::create(
        Kind::Volume,
        &PersistentVolume { metadata, spec: Some(spec), status: None },
    ))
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
        Write::status(Kind::Claim, claim, &capacity),
    ]
}

/// Deletes a volume of ours whose claim is gone, if its policy says so.
pub(super) fn reclaim(volume: &Value) -> Option<Write> {
    let done = volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
        && volume["spec"]["csi"]["driver"] == DRIVER;
    (done && !is_terminating(volume)).then(|| Write::delete(Kind::Volume, volume))
}

fn volume_name(claim: &Value) -> String {
    format!("pvc-{}", text(claim, "/metadata/uid"))
}
