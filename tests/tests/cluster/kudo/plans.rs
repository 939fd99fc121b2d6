//! Plans: strategies, waiting, manual runs, cancelling and `cleanup`.

use super::*;

fn gated() -> Package {
    Package::new("app")
        .parameter("HOW", "default: never-ready")
        .apply("web", &deployment("web", "{{ .Params.HOW }}"))
        .apply("after", &config_map("after", ""))
        .deploy("web after")
}

fn with_backup(outcome: &str) -> Package {
    Package::new("app")
        .parameter("SIZE", "default: '1'")
        .apply("note", &echo("note", &["SIZE"]))
        .apply("backup", &job("backup", outcome))
        .deploy("note")
        .plan("backup", "backup")
}

#[test]
fn only_the_word_serial_makes_a_phase_or_step_wait() {
    let t = Test::new();
    let mut app = gated();
    for name in ["sibling", "beside", "other"] {
        app = app.apply(name, &config_map(name, ""));
    }
    let phases = "phases:
- {name: one, strategy: serial, steps: [{name: a, tasks: [web, sibling]}, {name: b, tasks: [after]}]}
- {name: two, strategy: Serial, steps: [{name: a, tasks: [web]}, {name: b, tasks: [beside]}]}
- {name: three, steps: [{name: empty}, {name: a, tasks: [other]}]}";
    app.raw_plan("deploy", phases).write(&t);
    let mut install = t.spawn("install ./app --instance a");
    let statuses = |it: &Value| -> Vec<String> {
        let phases = it.items("/status/planStatus/deploy/phases").iter();
        phases.flat_map(|it| it.items("/steps")).map(|it| it.text("/status").into()).collect()
    };
    let expected = ["IN_PROGRESS", "PENDING", "IN_PROGRESS", "COMPLETE", "COMPLETE", "COMPLETE"];
    let waiting = t.wait_for("instance/a", |it| statuses(it) == expected);
    assert_eq!(waiting.condition("Ready")["status"], "Unknown");
    assert_eq!(waiting.condition("Ready")["reason"], "PlanInProgress");
    assert!(t.exists("cm/sibling") && !t.exists("cm/after"));
    t.release_pods("app=web");
    install.wait().ok();
}

#[test]
fn a_plan_that_waits_and_retries_writes_no_status() {
    let t = Test::new();
    let app = Package::new("app").apply("bad", &config_map("refused", "'no spaces': a"));
    app.task("idle", "Dummy", "").deploy("idle+bad").write(&t);
    let _install = t.spawn("install ./app --instance a");
    t.wait_for("instance/a", |it| it.condition("Ready").text("/message").contains("no spaces"));
    let mark = t.mark();
    let refused = || t.audit().since(mark).writes().filter(|it| it.code == 422).requests.len();
    wait_until("the object is tried again", || refused() >= 2);
    t.audit().since(mark).never("status instance");
}

#[test]
fn a_corrected_parameter_takes_over_from_a_stuck_plan() {
    let t = Test::new();
    gated().write(&t);
    let _controller = t.controller();
    t.kadenz("install ./app --instance a -p HOW=image-pull-error --no-wait").ok();
    t.wait_exists("deploy/web");
    let app = gated().version("1.0.1").parameter("HOW", "required: false");
    t.kadenz("update --instance a -p HOW=crash-loop --no-wait").ok();
    t.wait_for("deploy/web", |it| it.to_string().contains("crash-loop"));
    app.write(&t);
    t.kadenz("upgrade ./app --instance a --unset HOW").ok();
    assert_eq!(runs(&t, "a"), ["deploy"; 3]);
    assert!(t.exists("cm/after"));
}

#[test]
fn a_step_waits_for_the_rollout_of_a_new_image() {
    let t = Test::new();
    let web = deployment("web", "{{ if ne .Params.TAG \"1\" }}never-ready{{ end }}");
    let app = Package::new("app").parameter("TAG", "default: 1");
    let app = app.apply("web", &web.replace("app:1", "app:{{ .Params.TAG }}"));
    app.apply("after", &echo("after", &["TAG"])).deploy("web after").write(&t);
    t.kadenz("install ./app --instance a").ok();
    let mut update = t.spawn("update --instance a -p TAG=2");
    let rolling = t.wait_for("deploy/web", |it| it.at("/status/replicas") == 2);
    assert_eq!(rolling.at("/status/readyReplicas"), 1);
    // The next command may time out before it writes, and then tells what this one recorded.
    t.wait_for("instance/a", |it| {
        it.condition("Ready").text("/message").contains("Deployment web")
    });
    update.kill();
    t.kadenz("resume --instance a --timeout 5s").exits(3).err("Deployment web");
    assert_eq!(t.get("cm/after").data("TAG"), "1");
    t.release_pods("app=web");
    t.kadenz("resume --instance a").ok();
    assert_eq!(t.get("cm/after").data("TAG"), "2");
}

#[test]
fn a_job_runs_once_in_each_plan_run_and_its_finished_pod_harms_nothing() {
    let t = Test::new();
    with_backup("never-ready").deploy("note backup").write(&t);
    let _controller = t.controller();
    for (change, count) in [("install ./app", 1), ("update -p SIZE=2", 2)] {
        let mut run = t.spawn(format!("{change} --instance a"));
        wait_until("the Job is made", || t.audit().count("create job") == count);
        let job = t.wait_for("job/backup", |it| it.at("/status/active") == 1);
        t.patch("instance/a", json!({"metadata": {"labels": {"wake": count.to_string()}}}));
        t.release_pods(&format!("controller-uid={}", job.uid()));
        run.wait().ok();
        t.audit().by_kadenz().times("write job", count).times("delete job", count - 1);
    }
    assert_eq!(t.list("pods")[0].at("/status/phase"), "Succeeded");
    assert!(t.get("instance/a").is_ready());
}

#[test]
fn a_deadline_or_a_cancel_ends_a_step_and_resume_carries_on() {
    let t = Test::new();
    gated().write(&t);
    t.kadenz("install ./app --instance a --phase-timeout 1s").exits(3).err("Deployment web");
    stalls(&t, "a", "DeadlineExceeded", "Deployment web");
    let _controller = t.controller();
    t.kadenz("update --instance a --phase-timeout 0 --no-wait").ok();
    wait_plan(&t, "a", "deploy", "IN_PROGRESS");
    t.kadenz("plan cancel --instance a").ok();
    stalls(&t, "a", "Cancelled", "cancelled");
    t.release_pods("app=web");
    t.kadenz("plan cancel --instance a").ok().says("no plan");
    assert!(!t.exists("cm/after"));
    t.kadenz("resume --instance a").ok();
    assert!(t.exists("cm/after"));
}

#[test]
fn a_manual_plan_runs_each_time_that_it_is_triggered() {
    let t = Test::new();
    with_backup("").write(&t);
    t.kadenz("install ./app --instance a").ok();
    assert_eq!(plan(&t, "a", "backup")["status"], "NEVER_RUN");
    t.kadenz("plan trigger --instance a --name backup").ok();
    t.kadenz("plan trigger --instance a --name backup --wait").ok();
    t.kadenz("plan status --instance a").ok().out("[COMPLETE]").out("[NOT ACTIVE]");
    t.kadenz("plan history --instance a").ok().out("backup").out("COMPLETE");
    t.kadenz("plan trigger --instance a --name bakup").exits(2).err("backup");
    t.kadenz("update --instance a -p SIZE=2").ok();
    t.kadenz("plan trigger --instance a --name deploy").ok();
    assert_eq!(runs(&t, "a"), ["deploy", "backup", "backup", "deploy", "deploy"]);
    t.audit().times("create job", 2).times("delete job", 1);
}

#[test]
fn a_manual_plan_leaves_ready_alone_and_a_new_spec_waits_behind_it() {
    let t = Test::new();
    with_backup("never-ready").write(&t);
    let _controller = t.controller();
    t.kadenz("install ./app --instance a").ok();
    t.patch("instance/a", "spec: {planExecution: {planName: backup}}");
    t.wait_exists("job/backup");
    assert!(t.get("instance/a").is_ready());
    t.patch("instance/a", "spec: {parameters: {SIZE: '2'}}");
    t.wait_for("instance/a", |it| it.is("Reconciling"));
    assert_eq!(t.get("cm/note").data("SIZE"), "1");
    t.release_pods("job-name=backup");
    t.wait_ready("a");
    assert_eq!(t.get("cm/note").data("SIZE"), "2");
    assert_eq!(runs(&t, "a"), ["deploy", "backup", "deploy"]);
}

#[test]
fn a_plan_that_is_asked_for_again_by_name_alone_runs_again() {
    let t = Test::new();
    with_backup("").plan("other", "backup").write(&t);
    t.kadenz("install ./app --instance a").ok();
    let requests = [
        ("{planName: backup}", 1),
        ("null", 1),
        ("{planName: backup}", 2),
        ("{planName: backup, uid: one}", 3),
        ("{planName: other}", 4),
    ];
    for (request, backups) in requests {
        t.patch("instance/a", format!("spec: {{planExecution: {request}}}"));
        t.kadenz("resume --instance a").ok();
        t.audit().times("create job", backups);
    }
}

#[test]
fn an_instance_is_not_ready_after_a_failed_plan_until_one_succeeds() {
    let t = Test::new();
    with_backup("fail").write(&t);
    t.kadenz("install ./app --instance a -p SIZE=1").ok();
    let mark = t.mark();
    t.kadenz("update --instance a -p SIZE=1 --wait").ok();
    t.audit().since(mark).no_writes();
    t.kadenz("plan trigger --instance a --name backup --wait").exits(1).err("Job backup");

    let _controller = t.controller();
    t.patch("instance/a", "spec: {policy: {drift: repair}}");
    assert_eq!(t.wait_stalled("a").condition("Ready")["reason"], "PlanInFatalError");
    t.kadenz("plan trigger --instance a --name deploy").ok();
    assert!(t.get("instance/a").is_ready());
}

#[test]
fn cleanup_follows_the_current_version_and_a_missing_one_blocks_nothing() {
    let t = Test::new();
    let plain = Package::new("app").apply("note", &config_map("{{ .Name }}", "")).deploy("note");
    let tidy = plain.clone().publish(&t).version("2.0.0").apply("bye", &job("bye-{{ .Name }}", ""));
    tidy.plan("cleanup", "bye").publish(&t);
    let _controller = t.controller();
    for (name, from, to) in [("gains", "1", "2"), ("loses", "2", "1"), ("orphan", "2", "2")] {
        for major in [from, to] {
            t.apply(instance(name, &format!("app-{major}.0.0"), ""));
            t.wait_ready(name);
        }
    }
    t.kubectl("delete instance gains loses").ok();
    t.delete("operatorversion/app-2.0.0");
    stalls(&t, "orphan", "InvalidOperatorVersion", "app-2.0.0");
    t.kubectl("delete instance orphan").ok();
    t.audit().order(&["create job/bye-gains", "delete cm/gains"]).times("create job", 1);
    assert_eq!(t.names("cm heritage=kudo"), [""; 0]);
}

#[test]
fn a_failed_cleanup_holds_the_instance_until_it_is_triggered_again() {
    let t = Test::new();
    let app = gated().apply("bye", &job("bye", "fail")).plan("cleanup", "bye").publish(&t);
    let _controller = t.controller();
    t.apply(instance("a", "app-1.0.0", ""));
    t.wait_exists("deploy/web");
    t.kadenz("plan trigger --instance a --name cleanup").exits(2);
    t.delete("instance/a");
    wait_plan(&t, "a", "cleanup", "FATAL_ERROR");
    assert_eq!(t.get("instance/a").items("/metadata/finalizers"), ["kudo.dev.instance.cleanup"]);
    assert!(t.exists("deploy/web"));
    app.apply("bye", &job("bye", "")).publish(&t);
    t.kadenz("plan trigger --instance a --name cleanup").ok();
    t.wait_gone("instance/a");
}

#[test]
fn a_direct_uninstall_runs_cleanup_and_can_skip_one_that_fails() {
    let t = Test::new();
    with_backup("fail").plan("cleanup", "backup").write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("uninstall --instance a").exits(1).err("Job backup").err("--skip-cleanup");
    assert!(t.exists("cm/note"));
    t.kadenz("uninstall --instance a --skip-cleanup").ok();
    assert!(!t.exists("cm/note") && !t.exists("job/backup") && !t.exists("instance/a"));
}
