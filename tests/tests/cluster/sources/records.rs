//! Helm release records, as the real `helm` reads and writes them.

use kadenz_tests::*;
use serde_json::{Value, json};

use super::*;

fn drift(instance: &Value) -> &str {
    let mut conditions = instance.items("/status/conditions").iter();
    conditions.find(|it| it["type"] == "Drifted").map_or("", |it| it.text("/message"))
}

#[test]
fn helm_tells_the_truth_about_each_successful_revision() {
    let t = Test::new();
    let check = hook(&job("check", "{{ .Values.outcome }}"), "pre-upgrade", 3, "");
    chart(&t, "m", &(config_map("c", SHOWS) + &check));
    t.write("m/values.yaml", "{v: 0, unset: default}");
    t.write("patch.yaml", "{target: {name: c}, merge: {data: {patched: 'yes'}}}");
    let helm = |command: &str| t.run("helm", format!("{command} -o json")).ok().json();

    apply(&t, "--set v=1").ok();
    assert_eq!(t.get("cm/c").data("release"), "1 true false");
    assert_eq!(t.get("cm/c").annotation("meta.helm.sh/release-name"), "a");
    apply(&t, "--set outcome=fail").exits(1);
    assert_eq!(helm_history(&t), ["1 deployed"]);
    apply(&t, "--reset-values --set v=2 --patch patch.yaml").ok();
    assert_eq!(t.get("cm/c").data("release"), "3 false true");

    let listed = &helm("list")[0];
    assert_eq!(["/name", "/revision", "/chart"].map(|it| listed.text(it)), ["a", "3", "m-1.0.0"]);
    assert_eq!(helm("status a").text("/info/status"), "deployed");
    assert_eq!(helm("get values a"), json!({"v": 2}));
    assert_eq!(helm("get values a --all"), json!({"v": 2, "unset": "default"}));
    let manifest = t.run("helm", "get manifest a").ok().out("# Source: m/templates/all.yaml");
    assert_eq!(manifest.lacks("check").yaml()[0]["data"], t.get("cm/c")["data"]);
    t.run("helm", "get hooks a").ok().out("name: check");
    assert_quiet(&t, APPLY);

    t.kadenz("rollback --instance a --to 1").ok();
    assert_eq!(helm_history(&t), ["1 superseded", "3 superseded", "4 deployed"]);
    assert_eq!(helm("status a").text("/info/description"), "Rollback to 1");
    assert_eq!(helm("get values a"), json!({"v": 1}));
    t.kadenz("uninstall --instance a").ok();
    assert_eq!(t.names("secrets"), [""; 0]);
}

#[test]
fn ten_records_are_kept() {
    let t = Test::new();
    chart(&t, "m", &config_map("c", "k: v"));
    for value in 1..=11 {
        apply(&t, &format!("--set v={value}")).ok();
    }
    let history = helm_history(&t);
    assert_eq!((history.len(), history[0].as_str()), (10, "2 superseded"));
}

#[test]
fn a_revision_by_helm_is_drift_that_only_apply_undoes() {
    let t = Test::new();
    chart(&t, "m", &config_map("c", SHOWS));
    chart(
        &t,
        "theirs",
        &(config_map("c", &format!("{SHOWS}, more: x")) + &config_map("extra", "")),
    );
    let _controller = t.controller();
    apply(&t, "--set v=1 --drift repair").ok();
    let ours = t.get("cm/c")["data"].clone();

    let mark = t.mark();
    t.run("helm", "upgrade a ./theirs --set v=2").ok();
    t.wait_for("instance/a", |it| {
        drift(it).contains("revision 2 of the Helm release") && drift(it).contains("ConfigMap c")
    });
    t.audit().since(mark).by_kadenz().never("write cm/c");
    t.kadenz("diff m --instance a").exits(4);

    apply(&t, "").ok();
    assert_eq!(t.get("cm/c")["data"], ours);
    assert!(!t.exists("cm/extra"));
    assert_eq!(helm_history(&t), ["1 superseded", "2 superseded", "3 deployed"]);
    assert_eq!(drift(&t.get("instance/a")), "");

    t.patch("cm/c", "data: {values: edited}");
    t.wait_for("cm/c", |it| it["data"] == ours);
}

#[test]
fn a_revision_by_helm_that_changes_no_object_is_drift_too() {
    let t = Test::new();
    let left_by_helm = hook(&config_map("input", ""), "pre-upgrade", 0, "");
    chart(&t, "m", &(config_map("c", "k: v") + &left_by_helm));
    apply(&t, "").ok();
    t.run("helm", "upgrade a ./m --set unused=1").ok();
    t.kadenz("diff --instance a").exits(4).says("Helm release");
    apply(&t, "").ok();
    assert_eq!(helm_history(&t), ["1 superseded", "2 superseded", "3 deployed"]);
    assert_quiet(&t, APPLY);
}

#[test]
fn a_controller_tells_of_an_upgrade_by_helm_that_fails_before_it_changes_anything() {
    let t = Test::new();
    chart(&t, "m", &config_map("c", "k: v"));
    let refused = hook(&config_map("input", "'no such key': v"), "pre-upgrade", 0, "");
    chart(&t, "theirs", &(config_map("c", "k: v") + &refused));
    let _controller = t.controller();
    apply(&t, "").ok();

    t.run("helm", "upgrade a ./theirs").exits(1);
    assert_eq!(helm_history(&t), ["1 deployed", "2 failed"]);
    t.wait_for("instance/a", |it| drift(it).contains("revision 2 of the Helm release"));
}

#[test]
fn a_deleted_record_is_written_again_under_both_drivers() {
    let t = Test::new();
    chart(&t, "m", &config_map("c", SHOWS));
    apply(&t, "").ok();
    t.delete("secret/sh.helm.release.v1.a.v1");
    apply(&t, "").ok();
    assert_eq!(helm_history(&t), ["1 deployed"]);

    let _controller = t.controller();
    let deleted = t.get("secret/sh.helm.release.v1.a.v1");
    t.delete("secret/sh.helm.release.v1.a.v1");
    assert_eq!(t.wait_exists("secret/sh.helm.release.v1.a.v1")["data"], deleted["data"]);
    t.audit().times("write cm/c", 1);
}

#[test]
fn records_can_be_turned_off_and_on() {
    let t = Test::new();
    t.package("m", "dependencies: [{name: web, helm: {chart: ./web, record: false}}]", &[]);
    chart(&t, "m/web", &config_map("c", SHOWS));
    apply(&t, "").ok();
    assert_eq!(t.names("secrets owner=helm"), [""; 0]);
    assert_eq!(t.get("cm/c").annotation("meta.helm.sh/release-name"), "");

    t.edit("m/operator.yaml", ", record: false", "");
    apply(&t, "").ok();
    assert_eq!(t.names("secrets owner=helm"), ["sh.helm.release.v1.a-web.v1"]);
    apply(&t, "--no-helm-record").ok();
    assert_eq!(t.names("secrets owner=helm"), [""; 0]);
}

#[test]
fn an_account_without_rights_on_secrets_gets_its_chart_and_a_warning() {
    let t = Test::new();
    t.account("deployer", "[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]");
    chart(&t, "m", &config_map("c", SHOWS));
    apply(&t, "--service-account deployer").ok().err("gets no Helm release record");
    assert_eq!(t.names("secrets owner=helm"), [""; 0]);
    assert_quiet(&t, APPLY);
    t.kadenz("uninstall --instance a").ok();
}

#[test]
fn a_chart_of_format_revision_1_stays_as_it_is_and_is_recorded_from_its_next_change() {
    let t = Test::new();
    chart(&t, "m", &(config_map("c", SHOWS) + &job("once", "")));
    apply(&t, "--no-helm-record").ok();
    apply(&t, "--helm-record --no-wait").ok();
    t.patch_status("instance/a", "{formatRevision: 1, accepted: {helm: null}}");

    let mark = t.mark();
    assert_eq!(changes(&apply(&t, "").ok()), [""; 0]);
    t.audit().since(mark).never("write cm").never("write secret");
    assert_quiet(&t, APPLY);

    apply(&t, "--set v=1").ok();
    assert_eq!(t.get("cm/c").data("release"), "2 false true");
    assert_eq!(helm_history(&t), ["2 deployed"]);
    t.audit().times("create job/once", 1);
}

#[test]
fn an_uninstall_also_removes_what_someones_helm_upgrade_added() {
    let t = Test::new();
    chart(&t, "m", &config_map("c", ""));
    chart(&t, "theirs", &(config_map("c", "") + &config_map("extra", "")));
    apply(&t, "").ok();
    t.run("helm", "upgrade a ./theirs").ok();
    t.kadenz("uninstall --instance a").ok();
    assert!(!t.exists("cm/extra") && t.names("secrets").is_empty());
}
