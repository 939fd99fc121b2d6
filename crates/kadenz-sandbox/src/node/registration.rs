//! The objects that the node brings: itself, and a default StorageClass.

use std::env::consts::ARCH;

use jiff::Timestamp;
use serde_json::json;

use super::api::{Kind, Write};
use super::{ADDRESS, NAME, storage};

/// Nothing watches for heartbeats, so a node that is Ready once stays so.
pub(super) async fn register(client: &kube::Client, kubelet_port: u16) -> Result<(), kube::Error> {
    let arch = if ARCH == "aarch64" { "arm64" } else { "amd64" };
    let node = json!({"metadata": {
        "name": NAME,
        "labels": {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "kubernetes.io/arch": arch},
    }});
    let room = json!({"cpu": "1k", "memory": "4Ti", "pods": "100k"});
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": ADDRESS}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
        "capacity": room,
        "allocatable": room,
        "conditions": [{
            "type": "Ready",
            "status": "True",
            "reason": "Simulated",
            "message": "this node is simulated and runs no containers",
            "lastTransitionTime": Timestamp::now(),
        }],
        "nodeInfo": {
            // Tells `up` that the registration is this process's.
            "bootID": std::process::id().to_string(),
            "kubeletVersion": client.apiserver_version().await?.git_version,
            "containerRuntimeVersion": "simulated://1",
            "operatingSystem": "linux",
            "architecture": arch,
        },
    });
    Write::create(Kind::StorageClass, storage::default_class()).send(client).await?;
    Write::create(Kind::Node, node.clone()).send(client).await?;
    Write::status(Kind::Node, &node, status).send(client).await
}
