//! `assumeReady` and `restartOnConfigChange`.

use kadenz_tests::*;

use super::*;

#[test]
fn what_is_assumed_ready_holds_nothing_up_even_in_a_run_that_waits() {
    let t = Test::new();
    let _controller = t.controller();
    let stuck = deployment("one", "never-ready") + &deployment("two", "never-ready");
    t.write("m/00-stuck.yaml", stuck + &job("seed", "never-ready"));
    t.write("m/later.yaml", config_map("later", ""));
    apply(&t, "--assume-ready Job,Deployment/one,Deployment.other/two --no-wait").ok();
    t.wait_for(
        "instance/a",
        |it| matches!(it.items("/status/waitingFor"), [only] if only.text("/object/name") == "two"),
    );
    assert!(!t.exists("cm/later"));

    t.kadenz("update --instance a --assume-ready job,Deployment.apps").ok();
    assert!(t.exists("cm/later"));
    assert_quiet(&t, APPLY);

    t.kadenz("update --instance a --no-assume-ready --no-wait").ok();
    t.wait_for("instance/a", |it| it.condition("Ready")["status"] == "False");
}

#[test]
fn a_dependency_carries_its_own_choices() {
    let t = Test::new();
    t.write("shop/db/a.yaml", deployment("db", "never-ready") + &config_map("c", "k: one"));
    let dependency = "dependencies:
  - {name: db, manifests: ./db, assumeReady: [Deployment/db], ignoreFields: [{paths: [/data]}]}";
    t.package("shop", dependency, &[]);
    t.kadenz("apply ./shop --instance shop").ok();
    t.edit("shop/db/a.yaml", "k: one", "k: two");
    t.kadenz("apply ./shop --instance shop").ok();
    assert_eq!(t.get("cm/c").data("k"), "one");
}

#[test]
fn restarts_can_be_turned_off_for_a_workload_or_for_all() {
    let t = Test::new();
    let reader = |name| deployment(name, "") + "          envFrom: [{configMapRef: {name: c}}]\n";
    let quiet =
        annotated(&reader("quiet"), "quiet", "kadenz.dev/restart-on-config-change: 'false'");
    for (value, flags, expected) in [
        ("one", "", [1, 1]),
        ("two", "", [2, 1]),
        ("two", "--no-config-restarts", [2, 1]),
        ("three", "", [2, 1]),
        ("three", "--config-restarts", [3, 1]),
    ] {
        t.write("m/a.yaml", reader("web") + &quiet + &config_map("c", &format!("k: {value}")));
        apply(&t, flags).ok();
        let rollouts = ["web", "quiet"].map(|name| t.names(&format!("rs app={name}")).len());
        assert_eq!(rollouts, expected, "{value} {flags}");
    }
    assert_quiet(&t, APPLY);
}
