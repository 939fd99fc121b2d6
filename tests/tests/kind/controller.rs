//! The controller inside the cluster, from its image.

use std::process::Command;

use kadenz_api::names::{SYSTEM_NAMESPACE, label};
use kadenz_tests::*;

use crate::{busybox, cluster, show};

/// The leader's pod, and the other replica's.
fn replicas(t: &Test) -> (Value, Value) {
    let system = t.within(SYSTEM_NAMESPACE);
    eventually(|| {
        let holder = holder(t);
        let ready = system.list("pods").into_iter().filter(Value::is_ready);
        let (leaders, others): (Vec<_>, Vec<_>) =
            ready.partition(|pod| holder.contains(pod.name()));
        match (leaders.as_slice(), others.as_slice()) {
            ([leader], [other]) => Ok((leader.clone(), other.clone())),
            _ => Err(format!("the Lease is with {holder:?}; pods: {:?}", system.names("pods"))),
        }
    })
}

fn holder(t: &Test) -> String {
    let leases = t.within(SYSTEM_NAMESPACE).list(&format!("leases {}=controller", label::LEASE));
    leases.iter().map(|lease| lease.text("/spec/holderIdentity")).collect()
}

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn the_image_renders_a_chart_and_serves_metrics() {
    let t = cluster();
    show(t.kadenz("init --verify"));
    t.write("chart/Chart.yaml", "apiVersion: v2\nname: chart\nversion: 1.0.0\n");
    let found = r#"in: {{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.name }}"#;
    t.write("chart/templates/a.yaml", config_map("{{ .Release.Name }}", found));
    let (leader, _) = replicas(&t);
    show(t.kadenz("install ./chart --instance a --no-wait"));
    t.wait_ready("a");
    assert_eq!(t.get("cm/a").data("in"), t.ns);

    let port = leader.at("/spec/containers/0/ports/0/containerPort");
    let pod = t.within(SYSTEM_NAMESPACE).path(&format!("pod/{}:{port}", leader.name()));
    t.kubectl(format!("get --raw {pod}/proxy/metrics")).ok().out("kadenz_");
}

#[test]
#[ignore = "needs real pods: make e2e-kind"]
fn the_other_replica_finishes_an_install_when_the_leader_is_killed() {
    let t = cluster();
    let (leader, other) = replicas(&t);
    let mut gate = busybox("gate", "sleep 3600");
    gate["spec"]["template"]["spec"]["containers"][0]["readinessProbe"] =
        json!({"exec": {"command": ["test", "-e", "/tmp/open"]}, "periodSeconds": 1});
    t.package("db", "", &[("gate.yaml", &gate.to_string())]);
    let child = "dependencies: [{name: db, package: ../db}]";
    t.package("app", child, &[("last.yaml", &config_map("last", ""))]);
    show(t.kadenz("install ./app --instance app --no-wait"));
    let runs = |pod: &Value| pod.at("/status/phase") == "Running";
    wait_until("the child's pod runs", || t.list("pods app=gate").iter().any(runs));

    // No replacement may start, or it could take the Lease instead of the other replica.
    let node = leader.text("/spec/nodeName");
    let _unschedulable = UnschedulableNode::new(&t, node);
    // A stopped process cannot act on the kubelet's SIGTERM, so it dies holding the Lease.
    let container = leader.text("/status/containerStatuses/0/containerID");
    let mut stop = Command::new("docker");
    stop.args(["exec", node, "ctr", "-n", "k8s.io", "tasks", "kill", "--signal", "SIGSTOP"]);
    Process::start(stop.arg(container.trim_start_matches("containerd://"))).wait().ok();
    t.kubectl(format!("-n {SYSTEM_NAMESPACE} delete pod {} --grace-period 1", leader.name())).ok();
    assert!(!t.exists("cm/last"));

    t.kubectl("exec deploy/gate -- touch /tmp/open").ok();
    t.wait_ready("app");
    assert!(t.exists("cm/last"));
    assert!(holder(&t).contains(other.name()), "the Lease is with {}", holder(&t));
    println!("{} was killed, and {} finished the install", leader.name(), other.name());
}

/// Keeps new pods off a node while it lives.
struct UnschedulableNode<'a>(&'a Test, String);

impl<'a> UnschedulableNode<'a> {
    fn new(t: &'a Test, node: &str) -> Self {
        let node = format!("node/{node}");
        t.patch(&node, "spec: {unschedulable: true}");
        Self(t, node)
    }
}

impl Drop for UnschedulableNode<'_> {
    fn drop(&mut self) {
        self.0.try_patch(&self.1, "spec: {unschedulable: false}");
    }
}
