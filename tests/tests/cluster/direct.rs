//! Runs without a controller: their locks, their rights, and what they publish and collect.

use kadenz_tests::*;

const GATED: &str = "app=a-db";

/// `app`, with a child `db` whose pods wait to be released.
fn gated_stack(t: &Test) {
    t.package("db", "", &[("db.yaml.hbs", &deployment("{{Name}}", "never-ready"))]);
    let dependencies = "dependencies: [{name: db, package: ../db}]";
    t.package("app", dependencies, &[("app.yaml.hbs", &config_map("'{{Name}}'", "k: v"))]);
}

#[test]
fn a_run_with_nothing_to_do_takes_no_lock_and_writes_nothing() {
    let t = Test::new();
    t.package("app", "", &[("app.yaml.hbs", &config_map("'{{Name}}'", "k: v"))]);
    t.kadenz("install ./app --instance a").ok();
    assert!(t.names("leases").is_empty());
    let mark = t.mark();
    t.kadenz("install ./app --instance a").ok();
    t.audit().since(mark).never("change lease").no_writes();
}

#[test]
fn a_second_run_finishes_what_a_killed_one_began() {
    let t = Test::new();
    gated_stack(&t);
    let mut first = t.spawn("install ./app --instance a");
    t.wait_exists("deploy/a-db");
    first.kill();
    assert_eq!(t.names("leases"), ["kadenz.a"]);
    t.release_pods(GATED);
    t.kadenz("install ./app --instance a").ok().lacks("waiting for the lock");
    assert!(t.exists("cm/a") && t.names("leases").is_empty());
}

#[test]
fn two_runs_on_one_tree_both_end_and_only_one_drives_at_a_time() {
    let t = Test::new();
    gated_stack(&t);
    let mut first = t.spawn("install ./app --instance a");
    t.wait_exists("deploy/a-db");
    let mut second = t.spawn("resume --instance a");
    second.wait_says("a-db");
    // A run asks for the lock only once it has something to write, which the first would forestall.
    first.signal("STOP");
    t.release_pods(GATED);
    second.wait_says("waiting for the lock of a");
    first.signal("CONT");
    first.wait().ok();
    second.wait().ok();
    t.audit().times("write cm/a", 1).times("write deploy/a-db", 1);
    assert!(t.names("leases").is_empty());
}

#[test]
fn an_interrupted_run_releases_its_lock() {
    let t = Test::new();
    gated_stack(&t);
    let mut run = t.spawn("install ./app --instance a");
    t.wait_exists("deploy/a-db");
    run.signal("INT").wait();
    assert!(t.names("leases").is_empty());
}

#[test]
fn a_run_follows_a_controller_and_carries_on_when_that_stops() {
    let t = Test::new();
    gated_stack(&t);
    let mut controller = t.controller();
    let mut run = t.spawn("install ./app --instance a");
    t.wait_exists("deploy/a-db");
    run.wait_says("a-db");
    assert!(t.names("leases").is_empty());
    controller.signal("TERM").wait().ok();
    t.release_pods(GATED);
    run.wait().ok().says("has stopped");
    assert!(t.exists("cm/a"));
}

#[test]
fn a_user_of_one_namespace_who_may_not_watch_can_install_and_uninstall() {
    let t = Test::new();
    t.package("db", "", &[("db.yaml.hbs", &deployment("{{Name}}", "1s"))]);
    t.package("app", "dependencies: [{name: db, package: ../db}]", &[]);
    let rules =
        "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list, create, update, patch, delete]}]";
    t.env("KUBECONFIG", t.account("dev", rules));
    wait_until("the role", || t.kubectl("get configmaps").code == Some(0));
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("uninstall --instance a").ok();
    for kind in ["instances", "deployments", "operatorversions", "operators", "secrets", "leases"] {
        assert_eq!(t.names(kind), [""; 0], "{kind}");
    }
}

#[test]
fn large_content_and_a_large_inventory_live_in_secrets_that_go_with_the_instance() {
    let t = Test::new();
    let padding = format!("pad: '{}'", "x".repeat(1100));
    let many: String = (0..510).map(|n| config_map(&format!("c{n}"), &padding)).collect();
    t.package("big", "", &[("many.yaml", &many)]);
    t.kadenz("install ./big --instance a").ok();
    let (instance, version) = (t.get("instance/a"), t.get("operatorversion/big-1.0.0"));
    assert!(
        instance.items("/status/inventory").is_empty() && version.at("/spec/templates").is_null()
    );
    for secret in [instance.text("/status/inventorySecret"), version.text("/spec/content")] {
        assert!(t.exists(&format!("secret/{secret}")), "{secret}");
    }
    t.kadenz("uninstall --instance a").ok();
    assert!(
        t.list("configmaps kadenz.dev/managed=true").is_empty() && t.names("secrets").is_empty()
    );
}

#[test]
fn a_release_is_copied_to_a_childs_namespace_and_collected_there() {
    let t = Test::new();
    let other = t.namespace("$NS-b");
    t.package("db", "", &[("db.yaml.hbs", &config_map("'{{Name}}'", "k: v"))]);
    t.package("app", "dependencies: [{name: db, package: ../db, namespace: $NS-b}]", &[]);
    t.kadenz("install ./app --instance a").ok();
    assert!(other.exists("cm/a-db") && other.exists("operatorversion/db-1.0.0"));
    t.kadenz("uninstall --instance a").ok();
    assert!(other.names("operatorversions").is_empty() && t.names("operatorversions").is_empty());
}

#[test]
fn a_generated_password_is_kept_and_unknown_fields_of_a_kudo_package_are_dropped() {
    let t = Test::new();
    let operator = "{apiVersion: kudo.dev/v1beta1, name: old, operatorVersion: 1.0.0, kubernetesVersion: 1.15.0,
      tasks: [{name: a, kind: Apply, spec: {resources: [a.yaml]}}],
      plans: {deploy: {strategy: serial, phases: [{name: p, strategy: serial, steps: [{name: s, tasks: [a]}]}]}}}";
    let template = config_map("login", "password: '{{ randAlphaNum 20 }}'")
        + &config_map("size", "size: '{{ .Params.SIZE }}'")
        + "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: odd}, bogus: 1}\n";
    t.files("old", &[("operator.yaml", operator), ("templates/a.yaml", &template)]);
    let parameters = "[{name: SIZE, default: 1}, {name: OTHER, default: 1}]";
    t.write(
        "old/params.yaml",
        format!("{{apiVersion: kudo.dev/v1beta1, parameters: {parameters}}}"),
    );
    t.kadenz("install ./old --instance a").ok();
    let password = t.get("cm/login").data("password");
    t.kadenz("update --instance a -p OTHER=2").ok();
    assert_eq!((password.len(), t.get("cm/login").data("password")), (20, password));
    assert!(t.exists("serviceaccount/odd"));
}
