//! One-off work: `kadenz.dev/expire-after`.

use kadenz_tests::*;

use super::*;

const EXPIRES: &str = "kadenz.dev/expire-after: 1s";
const CRON_JOB: &str = "---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: yearly
spec:
  schedule: '@yearly'
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}
";

#[test]
fn an_expired_object_stays_away_until_its_content_changes() {
    let t = Test::new();
    let _controller = t.controller();
    let once = annotated(&job("seed", ""), "seed", EXPIRES)
        + &annotated(&config_map("input", ""), "input", EXPIRES);
    t.write("m/00-once.yaml", once + &annotated(CRON_JOB, "yearly", EXPIRES));
    t.write("m/c.yaml", config_map("c", "k: one"));
    apply(&t, "--drift repair").ok();
    t.wait_gone("job/seed");
    t.wait_gone("cm/input");
    t.wait_ready("a");
    assert_eq!(apply(&t, "").ok().json()["changed"], false);

    t.edit("m/c.yaml", "one", "two");
    let expected = ["configured ConfigMap/c", "skipped ConfigMap/input", "skipped Job/seed"];
    assert_eq!(changes(&apply(&t, "").ok()), expected);
    t.edit("m/00-once.yaml", "job:1", "job:2");
    apply(&t, "").ok();
    t.wait_gone("job/seed");
    t.audit().times("create job/seed", 2).times("create cm/input", 1).never("delete cronjob");
}

#[test]
fn the_time_counts_from_the_end_of_the_phase() {
    let t = Test::new();
    let _controller = t.controller();
    t.write("m/a.yaml", annotated(&config_map("input", ""), "input", EXPIRES) + &job("slow", "2s"));
    apply(&t, "").ok();
    t.wait_gone("cm/input");
    wait_until("the deletion is logged", || t.audit().count("delete cm/input") > 0);
    let log = t.audit();
    let lifetime =
        log.first("delete cm/input").time.duration_since(log.first("create job/slow").time);
    assert!(lifetime.as_secs_f64() > 2.5, "{log}");
}

#[test]
fn with_no_controller_the_next_command_removes_what_is_due() {
    let t = Test::new();
    t.write(
        "m/a.yaml",
        annotated(&config_map("input", ""), "input", "kadenz.dev/expire-after: 1h"),
    );
    t.kadenz("apply m --instance a").ok().says("expire");
    let mut inventory = t.get("instance/a").at("/status/inventory").clone();
    inventory[0]["expiresAt"] = "2020-01-01T00:00:00Z".into();
    t.patch_status("instance/a", serde_json::json!({"inventory": inventory}));
    assert_eq!(actions(&apply(&t, "").ok()), ["deleted ConfigMap/input"]);
    assert!(!t.exists("cm/input"));
    assert_quiet(&t, APPLY);
}

#[test]
fn a_lifetime_that_is_no_duration_is_refused() {
    let t = Test::new();
    t.write("m/a.yaml", annotated(&config_map("c", ""), "c", "kadenz.dev/expire-after: soon"));
    t.kadenz("apply m --instance a").exits(2).err("soon").err("a.yaml");
    t.audit().no_writes();
}
