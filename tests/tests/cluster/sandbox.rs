//! `kadenz sandbox`: its life cycle, and what its simulated node does.

use std::fs;

use kadenz_tests::*;

const STATEFUL_SET: &str = "
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: 'db:1'}]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

#[test]
fn data_survives_an_outage_and_down_leaves_nothing() {
    let t = Test::private();
    let sandbox = t.sandbox();
    t.apply(config_map("kept", "a: b"));
    sandbox.run("up").ok().out("already running").out("pods are simulated");

    sandbox.run("pause").ok();
    assert_eq!(t.request("GET", "/version", None).code, 0);
    sandbox.run("up").ok().out("is running");
    assert_eq!(t.get("cm/kept").data("a"), "b");
    t.apply(deployment("web", ""));
    t.wait_for("deploy/web", |web| web.at("/status/readyReplicas") == 1);

    let folder = sandbox.dir.file_name().unwrap().to_str().unwrap();
    let (_, unique) = folder.rsplit_once(' ').unwrap();
    t.run("ps", "-A -ww -o args").ok().out(unique);
    sandbox.run("down").ok().out("stopped");
    assert!(!sandbox.dir.exists());
    t.run("ps", "-A -ww -o args").ok().lacks(&format!("{unique}/"));
    sandbox.run("down").ok().out("There is no sandbox");
}

#[test]
fn a_folder_with_other_files_is_left_alone() {
    let t = Test::offline();
    t.write("mine/kubeconfig", "precious");
    for action in ["up", "down", "pause"] {
        t.kadenz(format!("sandbox {action} --dir mine")).exits(2).err("not a sandbox").err("hint:");
    }
    assert_eq!(t.read("mine/kubeconfig"), "precious");
    assert_eq!(fs::read_dir(t.dir.join("mine")).unwrap().count(), 1);
}

#[test]
fn a_failed_start_says_why_and_leaves_nothing() {
    let t = Test::offline();
    t.env("KADENZ_SANDBOX_BIN", t.dir.join("bin"));
    t.kadenz("sandbox up --dir s").exits(2).err("has no executable etcd").err("hint:");
    assert!(!t.dir.join("s").exists());

    for name in ["etcd", "kube-apiserver", "kube-controller-manager"] {
        t.write(&format!("bin/{name}"), "#!/bin/sh\necho disk on fire >&2\n");
    }
    t.kadenz("sandbox up --dir s").exits(1).err("etcd stopped").err("disk on fire");
    assert!(!t.dir.join("s").exists());
}

#[test]
fn the_api_server_demands_credentials() {
    let t = Test::new();
    t.kubectl("get namespaces --token wrong").exits(1).err("logged in");
}

#[test]
fn claims_are_bound_and_their_volumes_reclaimed() {
    let t = Test::new();
    t.apply(STATEFUL_SET);
    t.wait_for("sts/db", |db| db.at("/status/readyReplicas") == 2);
    let volume = format!("pv/{}", t.get("pvc/data-db-1").text("/spec/volumeName"));
    assert!(t.exists(&volume));

    t.patch("pvc/data-db-1", "spec: {resources: {requests: {storage: 2Gi}}}");
    t.wait_for("pvc/data-db-1", |claim| claim.at("/status/capacity/storage") == "2Gi");

    t.delete("sts/db");
    t.wait_gone("pod/db-1");
    t.delete("pvc/data-db-1");
    t.wait_gone(&volume);
}

#[test]
fn a_load_balancer_gets_a_loopback_address() {
    let t = Test::new();
    t.apply("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: LoadBalancer, ports: [{port: 80}]}}");
    let service = t.wait_for("svc/a", |a| a.at("/status/loadBalancer/ingress/0/ip") == "127.0.0.1");
    assert!(service.text("/spec/clusterIP").starts_with("127.96."), "{service}");
}

#[test]
fn jobs_succeed_or_fail_as_annotated() {
    let t = Test::new();
    t.apply(job("good", "") + &job("slow", "300ms") + &job("bad", "fail"));
    for (name, condition) in [("good", "Complete"), ("slow", "Complete"), ("bad", "Failed")] {
        t.wait_for(&format!("job/{name}"), |job| job.is(condition));
    }
}

#[test]
fn an_annotated_pod_stays_unready_until_the_annotation_goes() {
    let t = Test::new();
    for (outcome, field, expected) in [
        ("never-ready", "/started", json!(true)),
        ("crash-loop", "/state/waiting/reason", json!("CrashLoopBackOff")),
        ("image-pull-error", "/state/waiting/reason", json!("ImagePullBackOff")),
    ] {
        t.apply(deployment(outcome, outcome));
        let stuck = |pod: &Value| *pod.at("/status/containerStatuses/0").at(field) == expected;
        let pods = || t.list(&format!("pods app={outcome}"));
        wait_until(outcome, || pods().iter().any(stuck));
        assert!(!pods()[0].is_ready());

        t.release_pods(&format!("app={outcome}"));
        t.wait_for(&format!("deploy/{outcome}"), |found| found.at("/status/readyReplicas") == 1);
    }
}

#[test]
fn logs_and_exec_reach_the_simulated_node() {
    let t = Test::new();
    t.apply(
        r#"
apiVersion: v1
kind: Pod
metadata: {name: a, annotations: {sandbox.kadenz.dev/files: '{"/tmp/key": "héllo"}'}}
spec: {containers: [{name: a, image: 'a:1'}]}"#,
    );
    t.wait_for("pod/a", Value::is_ready);
    t.kubectl("logs a").ok().out("simulated");
    t.sh("kubectl exec a -- tar cf - /tmp/key | tar xOf -").ok().out("héllo");
    t.kubectl("exec a -- date").exits(127).err("simulated");
}

#[test]
fn the_dependants_of_a_new_kind_are_collected() {
    let t = Test::new();
    t.apply(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: owners.$NS.example.org}
spec:
  group: $NS.example.org
  scope: Namespaced
  names: {kind: Owner, plural: owners}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]",
    );
    let version = "$NS.example.org/v1";
    let owner = t.apply(json!({"apiVersion": version, "kind": "Owner", "metadata": {"name": "a"}}));
    t.apply(config_map("owned", ""));
    let reference =
        json!({"apiVersion": version, "kind": "Owner", "name": "a", "uid": owner.uid()});
    t.patch("cm/owned", json!({"metadata": {"ownerReferences": [reference]}}));
    t.delete("owner.$NS.example.org/a");
    t.wait_gone("cm/owned");
}
