//! A backup of the whole cluster, restored into an empty one, as Velero does it.

use std::sync::Arc;

use crate::cluster::Cluster;

impl Cluster {
    /// Everything gets a new UID and generation 1, and loses its status and its owner references.
    /// What is being deleted is not backed up. A finished Job is, with its result, if `with_jobs`.
    pub fn restore(&mut self, with_jobs: bool) {
        for (id, live) in std::mem::take(&mut self.objects) {
            let is_finished = id.kind == "Job" && !live.value["status"].is_null();
            if live.is_terminating() || (is_finished && !with_jobs) {
                self.left_out.insert(id);
                continue;
            }
            let mut value = live.value.clone();
            let mut lost = serde_json::json!({"metadata": {"ownerReferences": null}});
            if !is_finished {
                lost["status"] = serde_json::Value::Null;
            }
            json_patch::merge(&mut value, &lost);
            self.put(value);
        }
        for instance in std::mem::take(&mut self.instances).into_values() {
            let mut instance = Arc::unwrap_or_clone(instance);
            assert!(instance.metadata.deletion_timestamp.is_none(), "a backup would lack it");
            (instance.status, instance.metadata.uid) = (None, None);
            instance.metadata.owner_references = None;
            self.put_instance(instance);
        }
    }
}
