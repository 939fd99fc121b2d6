//! Several `--context`s, and `--wait-for-namespace`.

use kadenz_tests::*;

use super::*;

#[test]
fn clusters_run_side_by_side_and_pruning_waits_for_all() {
    let (t, west) = (Test::new(), Test::private());
    t.add_context("west", &west);
    let both = format!("{APPLY} --context test --context west");
    t.write("m/a.yaml", deployment("gate", "never-ready") + &config_map("old", ""));
    let mut run = t.spawn(&both);
    t.wait_exists("deploy/gate");
    west.release_pods("app=gate");
    west.wait_ready("a");
    t.release_pods("app=gate");
    let report = run.wait().ok().json();
    let places: Vec<_> = report
        .items("/actions")
        .iter()
        .map(|it| (it.text("/context"), it.text("/namespace")))
        .collect();
    assert_eq!(places, [("test", &*t.ns), ("test", &t.ns), ("west", &west.ns), ("west", &west.ns)]);

    west.apply(config_map("new", ""));
    t.edit("m/a.yaml", "name: old", "name: new");
    let failed = t.kadenz(&both).exits(1).err("west").err("--take-over");
    assert!(changes(&failed).contains(&"created ConfigMap/new".into()), "{}", failed.all());
    assert!(t.exists("cm/new") && t.exists("cm/old") && west.exists("cm/old"));

    west.delete("cm/new");
    let expected = ["created ConfigMap/new", "deleted ConfigMap/old", "deleted ConfigMap/old"];
    assert_eq!(changes(&t.kadenz(&both).ok()), expected);
    let mark = west.mark();
    assert_quiet(&t, &both);
    west.audit().since(mark).no_writes();

    t.kadenz(format!("{both} --state absent")).ok();
    assert!(!t.exists("cm/new") && !west.exists("cm/new"));
}

#[test]
fn wait_for_namespace_waits_until_someone_else_creates_it() {
    let t = Test::new();
    t.write("m/a.yaml", config_map("c", ""));
    apply(&t, "-n $NS-late").exits(1).err("--wait-for-namespace");
    apply(&t, "-n $NS-late --wait-for-namespace --timeout 5s").exits(3).err("-late");
    let mut run = t.spawn(format!("{APPLY} -n $NS-late --wait-for-namespace"));
    run.wait_says("-late");
    t.audit().no_writes();
    let late = t.namespace("$NS-late");
    run.wait().ok();
    assert!(late.exists("cm/c"));
}
