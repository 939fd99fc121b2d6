//! `operators/registry`.

use kadenz_tests::*;
use serde_json::json;

use super::*;

const CHOICES: &str = "
IMAGE: registry:3
REPLICAS: 2
PORT: 443
HOST_PORT: 5443
LABELS: {team: '1.10'}
NODE_SELECTOR: {kubernetes.io/os: linux}
SERVICE_ACCOUNT: puller
STORAGE_QUOTA: 2Gi
TLS_CERTIFICATE: \"planted certificate\\n\"
TLS_KEY: \"planted key\\n\"
EXTRA_ENV: [{name: REGISTRY_LOG_LEVEL, value: debug}]
EXTRA_VOLUMES: [{name: extra, emptyDir: {}}]
EXTRA_VOLUME_MOUNTS: [{name: extra, mountPath: /extra}]
";

#[test]
fn each_choice_reaches_the_objects_and_the_key_stays_secret() {
    let t = Test::new();
    t.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}}");
    t.write("choices.yaml", CHOICES);
    let command = "apply registry --instance r -P choices.yaml -o json";
    t.kadenz(command).ok().lacks("planted");
    let workload = t.get("deploy/r");
    let pod = workload.at("/spec/template/spec");
    for (found, expected) in [
        (workload.at("/spec/replicas"), json!(2)),
        (workload.at("/spec/template/metadata/labels/team"), json!("1.10")),
        (pod.at("/containers/0/image"), json!("registry:3")),
        (pod.at("/containers/0/ports/0/hostPort"), json!(5443)),
        (pod.at("/nodeSelector"), json!({"kubernetes.io/os": "linux"})),
        (pod.at("/serviceAccountName"), json!("puller")),
        (t.get("svc/r").at("/spec/ports/0/port"), json!(443)),
        (t.get("pvc/r-data").at("/spec/resources/requests/storage"), json!("2Gi")),
        (
            t.get("instance/r").at("/status/outputs/url"),
            json!(format!("https://r.{}.svc:443", t.ns)),
        ),
    ] {
        assert_eq!(*found, expected);
    }
    for (list, name) in [
        ("/containers/0/env", "REGISTRY_LOG_LEVEL"),
        ("/containers/0/volumeMounts", "extra"),
        ("/volumes", "extra"),
    ] {
        assert!(pod.items(list).iter().any(|it| it["name"] == name), "{list}");
    }
    assert_eq!(t.get("secret/r-tls").data("tls.key"), "planted key\n");
    t.kubectl("get instances,operatorversions,deploy,cm,events -o yaml").ok().lacks("planted");
    assert_quiet(&t, command);

    t.edit("choices.yaml", "planted key", "renewed key");
    assert_eq!(
        changes(&t.kadenz(command).ok()),
        ["configured Deployment/r", "configured Secret/r-tls"]
    );
}

#[test]
fn a_daemon_set_on_a_host_path_replaces_the_deployment_and_leaves_its_claim() {
    let t = Test::new();
    t.kadenz("apply registry --instance r").ok();
    let output = t
        .kadenz(
            "apply registry --instance r -p WORKLOAD=DaemonSet -p HOST_PATH=/srv/images -o json",
        )
        .ok();
    assert_eq!(
        changes(&output),
        ["created DaemonSet/r", "deleted Deployment/r", "skipped PersistentVolumeClaim/r-data"]
    );
    let volumes = t.get("ds/r").items("/spec/template/spec/volumes").to_vec();
    assert!(volumes.iter().any(|it| it.at("/hostPath/path") == "/srv/images"));
}

#[test]
fn a_kept_service_holds_its_address_through_an_uninstall() {
    let t = Test::new();
    t.kadenz("install registry --instance r -p KEEP_SERVICE=true").ok();
    let service = t.get("svc/r");
    t.kadenz("uninstall --instance r").ok().says("Service");
    assert!(!t.exists("deploy/r"));
    t.kadenz("install registry --instance r").ok();
    assert_eq!(t.get("svc/r").at("/spec/clusterIP"), service.at("/spec/clusterIP"));
    t.audit().never("delete svc");
    t.kadenz("uninstall --instance r").ok();
    assert!(!t.exists("svc/r") && t.exists("pvc/r-data"));
}
