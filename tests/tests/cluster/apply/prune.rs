//! Pruning, ownership, `--take-over` and `--exclusive`.

use kadenz_tests::*;
use serde_json::json;

use super::*;

#[test]
fn pruning_comes_last_and_spares_data_and_what_others_want() {
    let t = Test::new();
    let namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}\n";
    let role = "---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}}\n";
    let kept = annotated(&config_map("kept", ""), "kept", r#"kadenz.dev/keep: "true""#);
    let maps = config_map("old", "") + &config_map("wanted", "") + &config_map("moved", "");
    t.write("m/10-a.yaml", maps + &kept + &claim("data") + namespace + role + WIDGET_CRD);
    apply(&t, "").ok();
    let owner = t.apply(config_map("owner", ""));
    let mut references = t.get("cm/wanted").items("/metadata/ownerReferences").to_vec();
    references.push(
        json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner.uid()}),
    );
    t.patch("cm/wanted", json!({"metadata": {"ownerReferences": references}}));

    std::fs::remove_file(t.dir.join("m/10-a.yaml")).unwrap();
    t.write("m/20-b.yaml", deployment("new", "") + &config_map("moved", ""));
    let expected = [
        "created Deployment/new".to_owned(),
        format!("deleted ClusterRole/{}", t.ns),
        "deleted ConfigMap/old".into(),
        "skipped ConfigMap/kept".into(),
        "skipped ConfigMap/wanted".into(),
        format!("skipped CustomResourceDefinition/widgets.{}.example.org", t.ns),
        format!("skipped Namespace/{}-b", t.ns),
        "skipped PersistentVolumeClaim/data".into(),
    ];
    assert_eq!(changes(&apply(&t, "").ok()), expected);
    let log = t.audit();
    log.order(&["status pod/new-*", "delete cm/old"]).times("delete cm", 1);
    log.never("delete pvc").never("delete crd").never("delete namespace");
    assert_quiet(&t, APPLY);
}

#[test]
fn no_prune_holds_until_prune() {
    let t = Test::new();
    t.write("m/a.yaml", config_map("a", "") + &config_map("old", ""));
    apply(&t, "").ok();
    t.write("m/a.yaml", config_map("a", ""));
    assert_eq!(changes(&apply(&t, "--no-prune").ok()), ["skipped ConfigMap/old"]);
    assert_quiet(&t, APPLY);
    assert_eq!(changes(&apply(&t, "--prune").ok()), ["deleted ConfigMap/old"]);
    assert_eq!(actions(&apply(&t, "").ok()), ["unchanged ConfigMap/a"]);
}

#[test]
fn an_error_or_an_empty_input_prunes_nothing() {
    let t = Test::new();
    t.write("m/a.yaml", config_map("old", ""));
    apply(&t, "").ok();
    t.apply(config_map("stray", ""));
    t.write("m/a.yaml", "# nothing\n---\n");
    apply(&t, "").exits(2).err("no object");
    t.write("m/a.yaml", config_map("new", ""));
    t.write("m/b.yaml", job("check", "fail"));
    apply(&t, "--exclusive configmap").exits(1);
    t.audit().never("delete cm");

    t.write("m/b.yaml", "");
    let expected = ["deleted ConfigMap/old", "deleted ConfigMap/stray", "deleted Job/check"];
    assert_eq!(changes(&apply(&t, "").ok()), expected);
}

#[test]
fn two_instances_never_touch_each_others_objects() {
    let t = Test::new();
    t.write("m/a.yaml", config_map("mine", "of: a"));
    t.write("other/a.yaml", config_map("theirs", "of: b"));
    apply(&t, "").ok();
    t.kadenz("apply other --instance b").ok();
    let mark = t.mark();
    t.write("m/b.yaml", config_map("theirs", "of: a"));
    apply(&t, "").exits(1).err(&format!("Instance {}/b", t.ns)).err("--take-over");
    t.write("m/b.yaml", "");
    apply(&t, "--exclusive cm").ok();
    apply(&t, "--state absent").ok();
    t.audit().since(mark).never("change cm/theirs");
}

#[test]
fn take_over_adopts_an_object_in_place_and_its_old_fields_become_ours() {
    let t = Test::new();
    t.write("m/a.yaml", deployment("web", "") + &config_map("c", "k: v, old: field"));
    t.kubectl("apply -f m").ok();
    let before = t.wait_for("deploy/web", |it| it.at("/status/availableReplicas") == 1);
    apply(&t, "").exits(1).err("--take-over");
    assert_eq!(
        actions(&apply(&t, "--take-over").ok()),
        ["configured ConfigMap/c", "configured Deployment/web"]
    );
    assert!(t.get("deploy/web").uid() == before.uid() && t.names("rs").len() == 1);
    assert_quiet(&t, APPLY);

    t.write("m/a.yaml", config_map("c", "k: v"));
    assert_eq!(changes(&apply(&t, "").ok()), ["configured ConfigMap/c", "deleted Deployment/web"]);
    assert_eq!(t.get("cm/c")["data"], json!({"k": "v"}));
}

#[test]
fn an_object_that_was_taken_over_outlives_its_first_instance() {
    let t = Test::new();
    t.write("m/a.yaml", config_map("c", ""));
    apply(&t, "").ok();
    t.kadenz("apply m --instance b --take-over").ok();
    apply(&t, "").exits(1).err(&format!("Instance {}/b", t.ns));
    apply(&t, "--state absent").ok();
    let references = t.get("cm/c").items("/metadata/ownerReferences").to_vec();
    assert_eq!(references.iter().map(|it| it.text("/name")).collect::<Vec<_>>(), ["b"]);
}

fn exclusive_removes_strays(t: &Test) {
    let owner = t.apply(secret("owner", ""));
    let reference =
        json!({"apiVersion": "v1", "kind": "Secret", "name": "owner", "uid": owner.uid()});
    t.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "owned", "ownerReferences": [reference]}}));
    t.apply(config_map("stray", ""));
    t.wait_exists("cm/kube-root-ca.crt");
    t.write("m/a.yaml", config_map("ours", ""));
    let expected = ["created ConfigMap/ours", "deleted ConfigMap/stray"];
    assert_eq!(actions(&apply(t, "--exclusive ConfigMap --dry-run").ok()), expected);
    assert_eq!(actions(&apply(t, "--exclusive ConfigMap").ok()), expected);

    for _ in 0..2 {
        t.apply(config_map("later", ""));
        let output = apply(t, "").ok();
        assert_eq!(changes(&output), ["deleted ConfigMap/later"]);
        assert_eq!(output.json()["changed"], true);
    }
    assert_eq!(t.names("cm"), ["kube-root-ca.crt", "ours", "owned"]);
    assert_eq!(changes(&apply(t, "").ok()), [""; 0]);
}

#[test]
fn exclusive_removes_strays_also_when_the_input_is_unchanged() {
    let t = Test::new();
    exclusive_removes_strays(&t);
    assert_quiet(&t, APPLY);
}

#[test]
fn exclusive_removes_strays_under_a_controller() {
    let t = Test::new();
    let _controller = t.controller();
    exclusive_removes_strays(&t);
}

#[test]
fn exclusive_spares_our_own_state_and_refuses_an_unknown_kind() {
    let t = Test::new();
    t.apply(secret("stray", ""));
    t.write("m/a.yaml", secret("ours", "k: v"));
    t.kadenz("apply m --instance a --exclusive Widgit").exits(2).err("Widgit");
    t.audit().no_writes();
    let output = apply(&t, "--exclusive secrets --exclusive serviceaccounts").ok();
    assert_eq!(actions(&output), ["created Secret/ours", "deleted Secret/stray"]);
    t.audit().times("delete secret", 1).never("delete serviceaccount");
}
