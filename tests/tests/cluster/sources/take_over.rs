//! Taking a release over from Helm, and handing one back.

use kadenz_tests::*;
use serde_json::json;

use super::*;

#[test]
fn take_over_adopts_a_helm_release_without_restarting_pods() {
    let t = Test::new();
    let web = deployment("web", "")
        .replace("replicas: 1", "replicas: {{ .Values.replicas | default 1 }}")
        + "          envFrom: [{secretRef: {name: auth}}]\n";
    let setup = hook(&config_map("setup", ""), "pre-install", 0, "");
    chart(&t, "m", &(web + LOOKED_UP + &setup + &config_map("c", "k: v, old: field")));
    t.run("helm", "install a ./m --set replicas=2").ok();
    t.wait_for("deploy/web", |it| it.at("/status/availableReplicas") == 2);
    let state = || (t.names("pods"), t.get("secret/auth").data("password"));
    let before = state();

    apply(&t, "--set replicas=2").exits(1).err("Helm release a").err("--take-over");
    t.kadenz("diff m --instance a --reset-values --take-over").exits(4).out("replicas");
    apply(&t, "--take-over --set replicas=2").ok();
    assert_eq!(state(), before);
    t.audit().by_kadenz().never("change cm/setup");
    assert_quiet(&t, APPLY);

    t.edit("m/templates/all.yaml", ", old: field", "");
    apply(&t, "").ok();
    assert_eq!((t.get("cm/c")["data"].clone(), state()), (json!({"k": "v"}), before));
}

#[test]
fn a_takeover_keeps_the_values_continues_the_revisions_and_prunes_what_is_gone() {
    let t = Test::new();
    let kept = annotated(&config_map("kept", ""), "kept", "helm.sh/resource-policy: keep");
    chart(
        &t,
        "old",
        &[config_map("c", SHOWS), config_map("gone", ""), kept, claim("data")].concat(),
    );
    t.run("helm", "install a ./old").ok();
    t.run("helm", "upgrade a ./old --set size=5").ok();
    chart(&t, "m", &config_map("c", SHOWS));
    let shown = || ["values", "release"].map(|key| t.get("cm/c").data(key));

    let expected = [
        "configured ConfigMap/c",
        "deleted ConfigMap/gone",
        "skipped ConfigMap/kept",
        "skipped PersistentVolumeClaim/data",
    ];
    assert_eq!(changes(&apply(&t, "--take-over --dry-run").ok()), expected);
    assert_eq!(changes(&apply(&t, "--take-over").ok()), expected);
    assert_eq!(shown(), [r#"{"size":5}"#, "3 false true"]);
    assert!(!t.exists("cm/gone") && t.exists("cm/kept") && t.exists("pvc/data"));
    assert_eq!(helm_history(&t), ["1 superseded", "2 superseded", "3 deployed"]);
    assert_quiet(&t, APPLY);

    apply(&t, "--set tag=x").ok();
    assert_eq!(shown(), [r#"{"size":5,"tag":"x"}"#, "4 false true"]);
    t.kadenz("rollback --instance a").ok();
    assert_eq!(shown()[0], r#"{"size":5}"#);
    apply(&t, "--reset-values").ok();
    assert_eq!(shown()[0], "{}");

    t.kadenz("uninstall --instance a").ok();
    assert_eq!(t.names("secrets"), [""; 0]);
}

#[test]
fn a_dependency_that_gives_no_values_keeps_those_of_its_release() {
    let t = Test::new();
    t.package("m", "dependencies: [{name: web, helm: {chart: ./web}}]", &[]);
    chart(&t, "m/web", &config_map("c", SHOWS));
    t.run("helm", "install a-web ./m/web --set size=5").ok();
    let _controller = t.controller();
    apply(&t, "--take-over").ok();
    assert_eq!(t.get("cm/c").data("values"), r#"{"size":5}"#);

    t.edit("m/operator.yaml", "./web}", "./web}, values: {tag: x}");
    apply(&t, "").ok();
    assert_eq!(t.get("cm/c").data("values"), r#"{"tag":"x"}"#);
}

#[test]
fn given_values_replace_those_of_the_release_with_a_warning() {
    let t = Test::new();
    chart(&t, "m", &config_map("c", SHOWS));
    t.run("helm", "install a ./m --set size=5,db.user=old,db.pin=1234").ok();
    apply(&t, "--take-over --set db.user=x").ok().err("which also set db.pin, size");
    assert_eq!(t.get("cm/c").data("values"), r#"{"db":{"user":"x"}}"#);
}

#[test]
fn giving_up_on_a_takeover_that_failed_leaves_the_release_to_helm() {
    for was_ours_before in [false, true] {
        let t = Test::new();
        let hooks = [
            hook(&job("check", "fail"), "pre-upgrade", 0, ""),
            hook(&job("wipe", ""), "pre-delete", 0, ""),
        ];
        chart(&t, "m", &(config_map("c", "") + &hooks.concat()));
        if was_ours_before {
            apply(&t, "").ok();
            t.kadenz("uninstall --instance a --orphan").ok();
        } else {
            t.run("helm", "install a ./m").ok();
        }
        apply(&t, "--take-over").exits(1).err("Job check");
        t.kadenz("uninstall --instance a").ok();
        assert!(t.exists("cm/c"));
        t.audit().never("create job/wipe");
        assert_eq!(helm_history(&t), ["1 deployed"]);
    }
}

#[test]
fn a_release_of_the_same_name_that_is_not_taken_over_keeps_its_records() {
    let t = Test::new();
    chart(&t, "other", &config_map("theirs", ""));
    t.run("helm", "install a ./other").ok();
    chart(&t, "m", &config_map("ours", ""));
    apply(&t, "").ok().err("Helm has another release of this name");
    assert_eq!(t.get("cm/ours").annotation("meta.helm.sh/release-name"), "");
    apply(&t, "--set again=1").ok();
    t.kadenz("uninstall --instance a").ok();
    assert!(t.exists("cm/theirs"));
    assert_eq!(helm_history(&t), ["1 deployed"]);
}

#[test]
fn after_an_orphaning_uninstall_a_plain_helm_upgrade_carries_on() {
    let t = Test::new();
    let web = deployment("web", "").replace("replicas: 1", "replicas: {{ .Values.replicas }}");
    chart(&t, "m", &[web, config_map("c", "k: v, old: field"), config_map("gone", "")].concat());
    apply(&t, "--set replicas=1").ok();
    apply(&t, "--set replicas=2").ok();
    t.kadenz("uninstall --instance a --orphan").ok();
    let records = t.list("secrets owner=helm");
    assert!(records.iter().all(|it| it.items("/metadata/ownerReferences").is_empty()));

    t.edit("m/templates/all.yaml", ", old: field", "");
    t.edit("m/templates/all.yaml", &config_map("gone", ""), "");
    t.run("helm", "upgrade a ./m --set replicas=3").ok();
    assert_eq!(t.get("deploy/web").at("/spec/replicas"), 3);
    assert_eq!(t.get("cm/c")["data"], json!({"k": "v"}));
    assert!(!t.exists("cm/gone"));
    assert_eq!(helm_history(&t), ["1 superseded", "2 superseded", "3 deployed"]);
    t.run("helm", "uninstall a").ok();
    t.wait_gone("deploy/web");
}
