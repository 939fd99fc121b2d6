//! The harness itself: an assertion that cannot fail would make other tests worthless.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;

use kadenz_tests::*;

const INSTANCE: &str = "
apiVersion: kudo.dev/v1beta1
kind: Instance
metadata: {name: a}
spec: {operatorVersion: {name: a-1.0.0}}";

fn fails<T>(assertion: impl FnOnce() -> T) -> bool {
    catch_unwind(AssertUnwindSafe(assertion)).is_err()
}

#[test]
fn the_audit_log_gives_the_order_of_this_tests_writes() {
    let (t, other) = (Test::new(), Test::new());
    other.apply(config_map("foreign", ""));
    t.apply(INSTANCE);
    let ready = |status| json!({"conditions": [{"type": "Ready", "status": status, "observedGeneration": 1}]});
    t.patch_status("instance/a", ready("False"));
    t.apply(config_map("early", "in: $NS"));
    t.patch_status("instance/a", ready("True"));
    let mark = t.mark();
    t.namespace("$NS-b").apply(config_map("late", ""));
    t.kubectl("create configmap unreal --dry-run=server").ok();
    assert_eq!(t.get("cm/early").data("in"), t.ns);
    t.delete("cm/early");

    let log = t.audit();
    log.order(&["create cm/early", "ready instance/a", "write cm/late", "delete cm/early"]);
    log.times("status instance", 2).never("write cm/foreign").never("write cm/unreal").no_writes();
    log.since(mark).never("write cm/ear*").times("change cm/ear*", 1);
    assert!(fails(|| log.order(&["ready instance/a", "create cm/early"])));
    assert!(fails(|| log.order(&["create cm/early", "create cm/absent"])));
}

#[test]
fn an_account_has_only_the_rights_of_its_role() {
    let t = Test::new();
    let reader = t.account("reader", "[{apiGroups: [''], resources: [configmaps], verbs: [list]}]");
    t.env("KUBECONFIG", reader);
    eventually(|| match t.kubectl("get configmaps") {
        output if output.code == Some(0) => Ok(()),
        output => Err(output.to_string()),
    });
    t.kubectl("get secrets").exits(1).err("Forbidden").err(&format!("{}:reader", t.ns));
}

#[test]
fn assertions_on_output_fail_when_they_should() {
    let t = Test::offline();
    let output = || t.sh("kadenz --version; echo oops >&2; exit 3");
    output().exits(3).out("kadenz").err("oops").says("oops").lacks("fine");
    assert!(fails(|| output().ok()));
    assert!(fails(|| output().out("oops")));
    assert!(fails(|| output().lacks("oops")));
}

/// Runs itself in a second process, which plays the test run that is killed.
#[test]
fn a_killed_test_run_leaves_no_sandbox_and_no_program() {
    if std::env::var_os("KADENZ_TEST_VICTIM").is_some() {
        let t = Test::private();
        let mut program = Process::start(&mut t.command("sleep", "600"));
        println!("\n{}|", json!({"dir": t.sandbox().dir, "pid": program.pid()}));
        program.wait();
    }
    let t = Test::offline();
    let mut run = Command::new(std::env::current_exe().unwrap());
    run.args(["a_killed_test_run_leaves", "--nocapture"]).env("KADENZ_TEST_VICTIM", "1");
    let mut victim = Process::start(run.env("TMPDIR", &t.dir));
    let printed = victim.wait_says("}|").stdout;
    let left = yaml(printed.lines().find_map(|line| line.strip_suffix('|')).unwrap()).remove(0);
    victim.kill();

    wait_until("the sandbox is gone", || !std::path::Path::new(left.text("/dir")).exists());
    wait_until("the program is gone", || {
        let state = t.run("ps", format!("-o stat= -p {}", left["pid"])).stdout;
        state.is_empty() || state.starts_with('Z')
    });
}
