//! `-o json`, `--dry-run` and `--state`.

use std::fs;

use kadenz_tests::*;
use serde_json::json;

use super::*;

#[test]
fn a_dry_run_gives_the_report_of_the_real_run_and_writes_nothing() {
    let t = Test::new();
    let preview_and_apply = || {
        let mark = t.mark();
        let planned = apply(&t, "--dry-run").ok().json();
        t.audit().since(mark).no_writes();
        let done = apply(&t, "").ok();
        assert_eq!(planned, done.json());
        done
    };
    t.write("m/a.yaml", config_map("edited", "k: old"));
    let action = json!({"context": "test", "namespace": t.ns, "kind": "ConfigMap", "name": "edited", "action": "created"});
    assert_eq!(preview_and_apply().json(), json!({"changed": true, "actions": [action]}));

    t.write("m/b.yaml", config_map("same", "") + &config_map("dropped", "") + &claim("data"));
    preview_and_apply();
    t.edit("m/a.yaml", "old", "new");
    t.write("m/b.yaml", config_map("same", "") + &config_map("added", ""));
    let expected = [
        "configured ConfigMap/edited",
        "created ConfigMap/added",
        "deleted ConfigMap/dropped",
        "skipped PersistentVolumeClaim/data",
        "unchanged ConfigMap/same",
    ];
    assert_eq!(actions(&preview_and_apply()), expected);
    assert_eq!(preview_and_apply().json()["changed"], false);
}

#[test]
fn a_partial_failure_reports_what_was_done() {
    let t = Test::new();
    t.write("m/00-a.yaml", config_map("first", ""));
    t.write("m/10-b.yaml", job("migrate", "fail"));
    t.write("m/20-c.yaml", config_map("never", ""));
    let output = apply(&t, "").exits(1).err("Job migrate");
    assert_eq!(output.json()["changed"], true);
    assert_eq!(
        actions(&output),
        ["created ConfigMap/first", "created Job/migrate", "skipped ConfigMap/never"]
    );

    t.write("m/10-b.yaml", job("migrate", ""));
    assert_eq!(changes(&apply(&t, "").ok()), ["configured Job/migrate", "created ConfigMap/never"]);
}

#[test]
fn a_controller_gives_the_same_reports() {
    let t = Test::new();
    let _controller = t.controller();
    t.write("m/a.yaml", config_map("a", "k: old") + &config_map("b", ""));
    assert_eq!(actions(&apply(&t, "").ok()), ["created ConfigMap/a", "created ConfigMap/b"]);
    t.write("m/a.yaml", config_map("a", "k: new"));
    assert_eq!(actions(&apply(&t, "").ok()), ["configured ConfigMap/a", "deleted ConfigMap/b"]);
    assert_eq!(apply(&t, "").ok().json()["changed"], false);
    t.patch("cm/a", "data: {k: edited}");
    assert_eq!(actions(&apply(&t, "").ok()), ["configured ConfigMap/a"]);
    assert_eq!(t.get("cm/a").data("k"), "new");
}

#[test]
fn an_edit_that_the_controller_has_yet_to_see_is_put_right() {
    let t = Test::new();
    let mut controller = t.controller();
    t.package("leaf", "", &[("map.yaml", &config_map("a", "k: ours"))]);
    t.package("m", "dependencies: [{name: leaf, package: ../leaf}]", &[]);
    apply(&t, "").ok();
    controller.signal("STOP");
    t.patch("cm/a", "data: {k: edited}");
    let mut command = t.spawn(APPLY);
    t.wait_for("instance/a", |it| it["metadata"]["generation"] != 1);
    controller.signal("CONT");
    assert!(actions(&command.wait().ok()).contains(&"configured ConfigMap/a".into()));
    assert_eq!(t.get("cm/a").data("k"), "ours");
}

#[test]
fn state_lists_and_removes_and_absent_twice_is_no_change() {
    let t = Test::new();
    t.write("m/a.yaml", config_map("c", "") + &claim("data"));
    apply(&t, "--state present").ok();
    assert_quiet(&t, &format!("{APPLY} --state list"));
    let listed = t.kadenz("apply --instance a --state list -o json").ok();
    assert_eq!(actions(&listed), ["unchanged ConfigMap/c", "unchanged PersistentVolumeClaim/data"]);

    fs::remove_dir_all(t.dir.join("m")).unwrap();
    let removed = apply(&t, "--state absent").ok();
    assert_eq!(actions(&removed), ["deleted ConfigMap/c", "skipped PersistentVolumeClaim/data"]);
    assert!(removed.json()["changed"] == true && !t.exists("cm/c") && t.exists("pvc/data"));
    assert_eq!(
        [t.names("instances"), t.names("operatorversions"), t.names("secrets")].concat(),
        [""; 0]
    );
    assert_quiet(&t, &format!("{APPLY} --state absent"));
}

#[test]
fn an_inventory_too_large_for_status_still_reports_prunes_and_uninstalls() {
    let t = Test::new();
    let folder = |count| (0..count).map(|n| config_map(&format!("c{n}"), "")).collect::<String>();
    let ours = || t.names("cm kudo.dev/instance=a").len();
    t.write("m/all.yaml", folder(510));
    assert_eq!(changes(&apply(&t, "").ok()).len(), 510);
    let instance = t.get("instance/a");
    assert!(instance.items("/status/inventory").is_empty());
    assert!(t.exists(&format!("secret/{}", instance.text("/status/inventorySecret"))));
    assert_quiet(&t, APPLY);

    t.write("m/all.yaml", folder(509));
    assert_eq!(changes(&apply(&t, "").ok()), ["deleted ConfigMap/c509"]);
    assert_eq!(t.names("secrets").iter().filter(|name| name.contains("inventory")).count(), 1);
    assert_eq!(changes(&apply(&t, "--state absent").ok()).len(), 509);
    assert_eq!((ours(), t.names("secrets")), (0, Vec::new()));
}
