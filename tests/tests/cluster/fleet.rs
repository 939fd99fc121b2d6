//! Several controllers: how they share a fleet, and hand the lead over.

use kadenz_tests::*;

/// A parent and its child, each with a ConfigMap of its own name.
fn tree(t: &Test) {
    let note = config_map("'{{Name}}'", "");
    t.package("db", "", &[("note.yaml.hbs", &note)]);
    t.package("app", "dependencies: [{name: db, package: ../db}]", &[("note.yaml.hbs", &note)]);
}

fn log_lines(controller: &mut Process) -> Vec<Value> {
    let log = controller.output().stderr;
    let whole = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The Instances that a controller's JSON log has spans for, by name: a parent may hear of its
/// child's last status, and finish, before the child has logged it.
fn served(controller: &mut Process) -> Vec<String> {
    let lines = log_lines(controller);
    let finished = lines.iter().filter(|line| line["reason"] == "PlanFinished");
    let mut names: Vec<_> =
        finished.map(|line| line.text("/spans/0/instance").to_owned()).collect();
    names.sort();
    names
}

#[test]
fn each_tree_is_served_by_the_controller_of_its_namespace_and_shard() {
    let t = Test::new();
    tree(&t);
    t.namespace("$NS-b");
    let start = |share: &str| t.controller_with(format!("--log-format json {share}"));
    let mut controllers = [
        (start("--watch-namespace $NS"), "plain", ""),
        (start("--watch-namespace $NS --shard eu"), "eu", "--shard eu"),
        (start("--watch-namespace $NS-b"), "far", "-n $NS-b"),
    ];
    for (_, name, flags) in &controllers {
        t.kadenz(format!("install ./app --instance {name} {flags}")).ok();
    }
    assert_eq!(t.get("instance/eu-db").label("kadenz.dev/shard"), "eu");
    for (controller, name, _) in &mut controllers {
        wait_until("both plans are logged", || served(controller).len() >= 2);
        assert_eq!(served(controller), [name.to_string(), format!("{name}-db")]);
    }
}

#[test]
fn on_sigterm_the_leader_frees_its_lease_and_the_standby_finishes_the_install() {
    let t = Test::new();
    tree(&t);
    t.package("db", "", &[("db.yaml", &deployment("db", "never-ready"))]);
    let mut leader = t.controller();
    let mut standby = t.spawn("controller --watch-namespace $NS");
    standby.wait_says("standing by");
    t.kadenz("install ./app --instance a --no-wait").ok();
    wait_until("the child's pod exists", || !t.names("pods app=db").is_empty());

    leader.signal("TERM").wait().ok();
    let holder = |lease: &Value| lease.text("/spec/holderIdentity").to_owned();
    assert!(!t.leases().iter().map(holder).any(|now| now == holder(&leader.lease)));
    standby.wait_says("leading");
    t.release_pods("app=db");
    t.wait_ready("a");
    t.audit().by_kadenz().times("write deploy/db", 1);
    standby.signal("TERM").wait().ok();
}

#[test]
fn a_write_is_logged_within_its_instance_plan_and_step() {
    let t = Test::new();
    tree(&t);
    let mut controller = t.controller_with("--watch-namespace $NS --log-format json -v 2");
    t.kadenz("install ./db --instance a").ok();
    controller.wait_says("PlanFinished");
    let lines = log_lines(&mut controller);
    let write = lines.iter().find(|line| line.text("/object").starts_with("ConfigMap"));
    let write = write.unwrap_or_else(|| panic!("{}", controller.output()));
    let spans = write.items("/spans").iter();
    let spans: Vec<_> = spans.map(|span| span.text(&format!("/{}", span.text("/name")))).collect();
    assert_eq!(spans, ["a", "deploy", "note"], "{write}");
}
