//! The objects that the node brings: itself, and a default StorageClass.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    DaemonEndpoint, Node, NodeAddress, NodeCondition, NodeDaemonEndpoints, NodeStatus,
    NodeSystemInfo,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde_json::json;

use super::api::{Kind, Write};
use super::{ADDRESS, NAME, storage};

const OS: &str = "linux";
const ARCH: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };

pub(super) async fn register(client: &kube::Client, kubelet_port: u16) -> Result<(), kube::Error> {
    let status = status(kubelet_port, client.apiserver_version().await?.git_version);
    Write::create(Kind::StorageClass, &storage::default_class()).send(client).await?;
    Write::create(Kind::Node, &node()).send(client).await?;
    Write::status(Kind::Node, &json!(node()), &status).send(client).await
}

fn node() -> Node {
    let labels = [("hostname", NAME), ("os", OS), ("arch", ARCH)];
    let labels = labels.map(|(key, value)| (format!("kubernetes.io/{key}"), value.into()));
    let metadata =
        ObjectMeta { name: Some(NAME.into()), labels: Some(labels.into()), ..Default::default() };
    Node { metadata, ..Default::default() }
}

/// Nothing watches for heartbeats, so a node that is Ready once stays so.
fn status(kubelet_port: u16, kubelet_version: String) -> NodeStatus {
    let capacity = [("cpu", "1k"), ("memory", "4Ti"), ("pods", "100k")];
    let capacity = capacity.map(|(name, amount)| (name.into(), Quantity(amount.into())));
    let ready = NodeCondition {
        type_: "Ready".into(),
        status: "True".into(),
        reason: Some("Simulated".into()),
        message: Some("this node is simulated and runs no containers".into()),
        last_transition_time: Some(Time(Timestamp::now())),
        last_heartbeat_time: None,
    };
    let info = NodeSystemInfo {
        // Tells `up` that the registration is this process's.
        boot_id: std::process::id().to_string(),
        kubelet_version,
        container_runtime_version: "simulated://1".into(),
        operating_system: OS.into(),
        architecture: ARCH.into(),
        ..Default::default()
    };

    let kubelet_endpoint = Some(DaemonEndpoint { port: kubelet_port.into() });
    NodeStatus {
        addresses: Some(vec![NodeAddress { type_: "InternalIP".into(), address: ADDRESS.into() }]),
        daemon_endpoints: Some(NodeDaemonEndpoints { kubelet_endpoint }),
        capacity: Some(capacity.clone().into()),
        allocatable: Some(capacity.into()),
        conditions: Some(vec![ready]),
        node_info: Some(info),
        ..Default::default()
    }
}
