//! The resident controller: leadership, locks, its cache, and tenants.

use std::io::{Read, Write};
use std::net::TcpStream;

use kadenz_tests::*;

const WORK: &str = "[{apiGroups: ['', kudo.dev], resources: [configmaps, instances], verbs: [get, create, patch, delete]}]";

/// A hand-written OperatorVersion that applies one template.
fn version(name: &str, template: &str) -> Value {
    let step = json!({"name": "app", "tasks": ["app"]});
    json!({
        "apiVersion": "kudo.dev/v1beta1",
        "kind": "OperatorVersion",
        "metadata": {"name": name},
        "spec": {
            "operator": {"name": name},
            "version": "1.0.0",
            "parameters": [{"name": "TEXT", "default": "none"}],
            "templates": {"app.yaml": template},
            "tasks": [{"name": "app", "kind": "Apply", "spec": {"resources": ["app.yaml"]}}],
            "plans": {"deploy": {"strategy": "serial", "phases": [{"name": "main", "strategy": "serial", "steps": [step]}]}},
        },
    })
}

fn note() -> Value {
    version("note", &config_map("'{{ .Name }}'", "text: '{{ .Params.TEXT }}'"))
}

fn instance(name: &str, version: &str, more: &str) -> String {
    format!(
        "{{apiVersion: kudo.dev/v1beta1, kind: Instance, metadata: {{name: {name}}}, spec: {{operatorVersion: {{name: {version}}}, {more}}}}}"
    )
}

fn wait_status_says(t: &Test, name: &str, words: &str) {
    t.wait_for(&format!("instance/{name}"), |it| it.at("/status").to_string().contains(words));
}

#[test]
fn a_restarted_controller_writes_nothing_and_a_deleted_instance_leaves_nothing() {
    let t = Test::new();
    let controller = t.controller();
    t.apply(note());
    t.apply(instance("a", "note", "parameters: {TEXT: hello}"));
    t.wait_ready("a");
    assert_eq!(t.get("cm/a").data("text"), "hello");
    wait_until("the last event", || {
        t.list("events").iter().any(|it| it.text("/reason") == "PlanFinished")
    });
    drop(controller);

    let mark = t.mark();
    let _controller = t.controller();
    t.apply(instance("b", "note", ""));
    t.wait_ready("b");
    t.audit().since(mark).never("change instance/a").never("change cm/a");

    t.delete("instance/a");
    t.wait_gone("instance/a");
    assert!(!t.exists("cm/a") && t.list("secrets kadenz.dev/state-of=a").is_empty());
}

#[test]
fn changes_of_a_referenced_config_map_and_of_a_hand_written_version_are_noticed() {
    let t = Test::new();
    let _controller = t.controller();
    t.apply(config_map("settings", "TEXT: one"));
    t.apply(instance("a", "note", "parametersFrom: [{configMapRef: {name: settings}}]"));
    wait_status_says(&t, "a", "note");
    t.apply(note());
    t.wait_ready("a");
    t.patch("cm/settings", "data: {TEXT: two}");
    t.wait_for("cm/a", |it| it.data("text") == "two");
}

#[test]
fn an_object_that_loses_its_label_is_still_watched() {
    let t = Test::new();
    let _controller = t.controller();
    t.apply(note());
    t.apply(instance("a", "note", ""));
    t.wait_ready("a");
    t.patch("cm/a", "metadata: {labels: {kadenz.dev/managed: null}}");
    t.wait_for("instance/a", |it| it.is("Drifted"));
    t.delete("cm/a");
    t.wait_for("instance/a", |it| !it.is_ready());
}

#[test]
fn a_malformed_instance_delays_no_other() {
    let t = Test::new();
    t.apply(note());
    t.apply(instance("bad", "note", "request: {rollbackTo: 99999999999}"));
    let mut controller = t.controller();
    t.apply(instance("good", "note", ""));
    t.wait_ready("good");
    controller.wait_says("is malformed");
}

#[test]
fn a_controller_leaves_a_locked_tree_and_other_shards_alone() {
    let t = Test::new();
    t.apply(note());
    t.apply(json!({
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "kadenz.locked", "labels": {"kadenz.dev/lease": "tree"}},
        "spec": {"holderIdentity": "elsewhere", "renewTime": "2999-01-01T00:00:00.000000Z"},
    }));
    t.apply(instance("locked", "note", ""));
    t.apply(instance("sharded", "note", ""));
    t.patch("instance/sharded", "metadata: {labels: {kadenz.dev/shard: eu}}");
    let _controller = t.controller();
    t.wait_ready("locked");
    t.audit()
        .by_kadenz()
        .order(&["delete lease/kadenz.locked", "change instance/locked"])
        .never("change instance/sharded");
    let _shard = t.controller_with("--watch-namespace $NS --shard eu");
    t.wait_ready("sharded");
}

#[test]
fn a_frozen_leader_is_replaced_and_writes_nothing_when_it_wakes_and_sigterm_hands_over() {
    let t = Test::new();
    t.apply(note());
    let mut first = t.controller();
    let mut second = t.spawn("controller --watch-namespace $NS");
    second.wait_says("standing by");
    first.signal("STOP");
    t.apply(instance("a", "note", ""));
    t.wait_ready("a");

    let mark = t.mark();
    first.signal("CONT");
    first.wait_says("the Lease was lost");
    t.audit().since(mark).never("change instance/a").never("change cm/a");

    second.signal("TERM").wait().ok();
    t.apply(instance("b", "note", ""));
    t.wait_ready("b");
}

#[test]
fn probes_and_metrics_are_served_and_the_log_is_json() {
    let t = Test::new();
    let mut controller =
        t.controller_with("--watch-namespace $NS --listen 127.0.0.1:0 --log-format json");
    t.apply(note());
    t.apply(instance("a", "note", ""));
    controller.wait_says("PlanFinished");
    let log = controller.output().stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines
            .iter()
            .any(|line| line["reason"] == "PlanFinished" && line["spans"][0]["name"] == "instance"),
        "{log}"
    );

    let address = lines.iter().find_map(|line| line["address"].as_str()).unwrap();
    let get = |path: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.1\r\nHost: test\r\n\r\n").unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    };
    assert!(
        get("/healthz").starts_with("HTTP/1.1 200") && get("/readyz").starts_with("HTTP/1.1 200")
    );
    let metrics = get("/metrics");
    for line in [
        "kadenz_leader 1",
        "kadenz_plans_total{plan=\"deploy\",status=\"COMPLETE\"} 1",
        "kadenz_step_duration_seconds_count{plan=\"deploy\"} 1",
        "kadenz_api_requests_total{verb=\"watch\",code=\"200\"}",
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
}

#[test]
fn a_tenant_acts_with_its_accounts_rights_and_no_more() {
    let t = Test::new();
    t.account("deployer", WORK);
    let _controller = t.controller_with("--watch-namespace $NS --multi-tenant");
    t.apply(note());
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: vault}, stringData: {TEXT: hunter2}}");
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-role}}";
    t.apply(version("greedy", role));
    let account = "serviceAccountName: deployer";
    t.apply(instance("fine", "note", account));
    t.apply(instance("greedy", "greedy", account));
    t.apply(instance(
        "nosy",
        "note",
        &format!("{account}, parametersFrom: [{{secretRef: {{name: vault}}}}]"),
    ));
    t.apply(instance("nameless", "note", ""));

    t.wait_ready("fine");
    assert_eq!(
        t.audit().first("create cm/fine").user,
        format!("system:serviceaccount:{}:deployer", t.ns)
    );
    wait_status_says(&t, "greedy", "forbidden");
    wait_status_says(&t, "nosy", "forbidden");
    t.wait_stalled("nameless");
    assert!(!t.exists("clusterrole/$NS-role") && !t.exists("cm/nosy") && !t.exists("cm/nameless"));

    t.delete("instance/fine");
    t.wait_gone("instance/fine");
    assert!(!t.exists("cm/fine"));
}
