//! Real charts and a real kustomization, against what the real tools render.

use kadenz_tests::platform::corpus;
use kadenz_tests::*;
use serde_json::{Value, json};

use super::*;

/// Asserts that the Instance `a` holds exactly the rendered objects: applying them as kadenz's own
/// field manager would change nothing but kadenz's and Helm's marks.
fn assert_same_objects(t: &Test, rendered: &str) {
    let is_main = |it: &Value| it.is_object() && it.annotation("helm.sh/hook").is_empty();
    let expected: Vec<_> = yaml(rendered).into_iter().filter(is_main).collect();
    let id = |it: &Value| format!("{}/{}", it.text("/kind"), it.name());
    let mut names: Vec<_> = expected.iter().map(|it| format!("unchanged {}", id(it))).collect();
    names.sort();
    assert_eq!(actions(&t.kadenz("apply --instance a --state list -o json").ok()), names);

    t.write("rendered.yaml", rendered);
    let theirs = "apply --server-side --force-conflicts --field-manager kadenz --dry-run=server -o json -f rendered.yaml";
    for object in t.kubectl(theirs).ok().json().items("/items").iter().filter(|it| is_main(it)) {
        let live = t.get(&format!("{}/{}", object.text("/kind").to_lowercase(), object.name()));
        assert_eq!(without_marks(live), without_marks(object.clone()), "{}", id(object));
    }
}

fn without_marks(mut object: Value) -> Value {
    // `helm install` adds these to what `helm template` prints.
    for (map, key) in [
        ("labels", "app.kubernetes.io/managed-by"),
        ("annotations", "meta.helm.sh/release-name"),
        ("annotations", "meta.helm.sh/release-namespace"),
    ] {
        let marks = object["metadata"].get_mut(map).and_then(Value::as_object_mut);
        marks.into_iter().for_each(|marks| drop(marks.remove(key)));
    }
    drop_marks(&mut object);
    object["metadata"] = json!([object["metadata"]["labels"], object["metadata"]["annotations"]]);
    object["status"] = Value::Null;
    object
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_podinfos_chart_gives_helms_objects_and_runs_its_hooks() {
    let (t, chart) = (Test::new(), corpus("charts/podinfo"));
    let events =
        ["preInstall", "postInstall", "preUpgrade", "postUpgrade", "preDelete", "postDelete"];
    let hooks: String =
        events.map(|event| format!("  {event}: {{job: {{enabled: true}}}}\n")).concat();
    t.write("values.yaml", format!("redis: {{enabled: true}}\nhooks:\n{hooks}"));
    let command = format!("apply '{chart}' --instance a -f values.yaml -o json");
    t.kadenz(&command).ok();
    assert_same_objects(
        &t,
        &t.run("helm", format!("template a '{chart}' -f values.yaml")).ok().stdout,
    );
    assert_quiet(&t, &command);

    t.kadenz("plan trigger --instance a --name test").ok();
    t.kadenz("update --instance a --set replicaCount=2").ok();
    t.kadenz("uninstall --instance a").ok();
    t.audit().order(&[
        "create job/a-podinfo-pre-install",
        "create deploy/a-podinfo",
        "create job/a-podinfo-post-install",
        "create pod/a-podinfo-service-test-*",
        "create job/a-podinfo-pre-upgrade",
        "create job/a-podinfo-post-upgrade",
        "create job/a-podinfo-pre-delete",
        "delete deploy/a-podinfo",
        "create job/a-podinfo-post-delete",
    ]);
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_strimzis_chart_gives_helms_objects() {
    let (t, chart) = (Test::private(), corpus("charts/strimzi"));
    let command = format!("install '{chart}' --instance a -o json");
    t.kadenz(&command).ok();
    assert_same_objects(
        &t,
        &t.run("helm", format!("template a '{chart}' --include-crds")).ok().stdout,
    );
    assert_quiet(&t, &command);
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_podinfos_kustomization_gives_kustomizes_objects() {
    let (t, folder) = (Test::new(), corpus("kustomize/podinfo"));
    let command = format!("install '{folder}' --instance a -o json");
    t.kadenz(&command).ok();
    assert_same_objects(&t, &t.run("kustomize", ["build", &folder]).ok().stdout);
    assert_quiet(&t, &command);
}

const KAFKA: &str = "
apiVersion: kafka.strimzi.io/v1
kind: Kafka
metadata: {name: events}
spec:
  kafka:
    listeners: [{name: plain, port: 9092, type: internal, tls: false}]
";

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_a_bundle_of_strimzi_and_a_kafka_waits_for_it_and_leaves_in_reverse() {
    let t = Test::private();
    let children = "dependencies: [{name: strimzi, helm: {chart: ./strimzi}}, {name: kafka, manifests: ./kafka, needs: [strimzi]}]";
    t.package("m", children, &[]);
    t.run("cp", ["-r", "--no-preserve=mode", &corpus("charts/strimzi"), "m/strimzi"]).ok();
    t.write("m/kafka/kafka.yaml", KAFKA);
    t.kadenz("diff m --instance a").exits(4).out("not yet checkable");
    let mut run = t.spawn("install ./m --instance a");
    run.wait_says("Kafka events");
    // It says that too while it waits for the kind.
    t.wait_exists("kafka/events");
    t.patch("kafka/events", "metadata: {finalizers: [strimzi.io/played]}");
    t.patch_status(
        "kafka/events",
        "{observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]}",
    );
    run.wait().ok();
    t.audit().order(&[
        "ready instance/a-strimzi",
        "create kafka/events",
        "status kafka/events",
        "ready instance/a-kafka",
        "ready instance/a",
    ]);

    let mut run = t.spawn("uninstall --instance a");
    t.wait_for("kafka/events", |it| !it.text("/metadata/deletionTimestamp").is_empty());
    let released = t.mark();
    t.patch("kafka/events", "metadata: {finalizers: null}");
    run.wait().ok();
    assert!(t.audit().first("delete deploy/strimzi-cluster-operator").time > released);
    assert!(t.names("instances").is_empty() && t.exists("crd/kafkas.kafka.strimzi.io"));
}
