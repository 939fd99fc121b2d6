//! Helm's hooks as steps.

use kadenz_tests::*;

use super::*;

#[test]
fn hooks_run_around_the_main_step_by_weight_and_with_their_delete_policies() {
    let t = Test::new();
    let objects = [
        hook(&job("a-heavy", ""), "pre-install", 10, "hook-succeeded"),
        hook(&job("b-light", "never-ready"), "pre-install", 9, ""),
        hook(
            &config_map("z-input", ""),
            "pre-install,pre-upgrade",
            -5,
            "before-hook-creation,hook-succeeded",
        ),
        hook(&job("migrate", ""), "pre-upgrade", 0, ""),
        hook(&job("announce", ""), "post-install,post-upgrade", 0, "before-hook-creation"),
        hook(&job("unused", ""), "pre-rollback", 0, ""),
        deployment("web", "").replace("app:1", "app:{{ .Values.tag | default 1 }}"),
    ];
    chart(&t, "m", &objects.concat());
    let mut run = t.spawn(APPLY);
    t.wait_exists("job/b-light");
    assert!(t.exists("cm/z-input"));
    let released = t.mark();
    t.release_pods("job-name=b-light");
    run.wait().ok();
    let order = [
        "create job/a-heavy",
        "delete cm/z-input",
        "create deploy/web",
        "status pod/web-*",
        "create job/announce",
    ];
    t.audit().since(released).order(&order);
    assert_eq!(t.names("jobs"), ["announce", "b-light"]);
    let listed = ["unchanged Deployment/web", "unchanged Job/announce", "unchanged Job/b-light"];
    assert_eq!(actions(&apply(&t, "--state list").ok()), listed);
    assert_quiet(&t, APPLY);
    t.kadenz("diff m --instance a").ok();

    for tag in [2, 3] {
        let mark = t.mark();
        apply(&t, &format!("--set tag={tag}")).ok();
        let order =
            ["create cm/z-input", "create job/migrate", "write deploy/web", "create job/announce"];
        t.audit().since(mark).filter(|it| it.is_by_kadenz()).order(&order).times("create job", 2);
    }
    t.kadenz("uninstall --instance a").ok();
    assert_eq!(t.names("jobs"), [""; 0]);
}

#[test]
fn a_failed_hook_stops_the_plan_and_a_retry_runs_only_what_is_left() {
    let t = Test::new();
    let objects = [
        hook(&job("first", ""), "pre-install", 0, ""),
        hook(&job("check", "fail"), "pre-install", 1, "hook-failed"),
        config_map("main", ""),
    ];
    chart(&t, "m", &objects.concat());
    apply(&t, "").exits(1).err("Job check");
    t.wait_gone("job/check");
    t.kadenz("resume --instance a").exits(1).err("Job check");
    t.audit().times("create job/first", 1).times("create job/check", 2).never("create cm/main");

    t.edit("m/templates/all.yaml", r#""fail""#, r#""""#);
    apply(&t, "").ok();
    assert!(t.exists("cm/main"));
}

#[test]
fn delete_hooks_run_around_the_removal_and_test_hooks_on_request() {
    let t = Test::new();
    let objects = [
        hook(&job("drain", ""), "pre-delete", 0, "hook-succeeded"),
        hook(&job("sweep", ""), "post-delete", 0, "hook-succeeded"),
        hook(&job("probe", "{{ .Values.probe }}"), "test", 0, ""),
        annotated(&config_map("kept", ""), "kept", "helm.sh/resource-policy: keep"),
        deployment("web", ""),
    ];
    chart(&t, "m", &objects.concat());
    apply(&t, "").ok();
    t.audit().never("create job");
    for _ in 0..2 {
        t.kadenz("plan trigger --instance a --name test").ok();
    }
    t.audit().times("create job/probe", 2);
    apply(&t, "--set probe=fail").ok();
    t.kadenz("plan trigger --instance a --name test").exits(1).err("Job probe");

    t.kadenz("uninstall --instance a").ok();
    t.audit().order(&[
        "create job/drain",
        "status pod/drain-*",
        "delete deploy/web",
        "create job/sweep",
        "delete instance/a",
    ]);
    assert!(t.exists("cm/kept") && t.names("jobs").is_empty());
}

#[test]
fn a_hook_is_made_anew_at_each_event_that_it_names() {
    let t = Test::new();
    let both = "pre-install,post-install";
    let objects = [
        hook(&config_map("input", ""), both, 0, "before-hook-creation,hook-succeeded"),
        hook(&job("twice", ""), both, 1, ""),
        config_map("main", ""),
    ];
    chart(&t, "m", &objects.concat());
    apply(&t, "--dry-run").ok();
    apply(&t, "").ok();
    let audit = t.audit().by_kadenz().writes();
    let main = audit.first("create cm/main").time;
    for half in [audit.filter(|it| it.time < main), audit.since(main)] {
        half.order(&["create cm/input", "create job/twice", "delete cm/input"]);
    }
}

#[test]
fn a_hook_with_a_generated_name_gets_a_new_one_for_each_run() {
    let t = Test::new();
    let generated = |name, policy| {
        hook(&job(name, ""), "pre-install,pre-upgrade", 0, policy)
            .replace(&format!("\n  name: {name}\n"), &format!("\n  generateName: {name}-\n"))
    };
    chart(&t, "m", &(generated("stays", "hook-failed") + &generated("goes", "hook-succeeded")));
    for value in 1..=3 {
        apply(&t, &format!("--set a={value}")).ok();
    }
    let jobs = t.names("jobs");
    assert!(jobs.len() == 3 && jobs.iter().all(|name| name.starts_with("stays-")), "{jobs:?}");
    t.audit().times("create job/goes-*", 3);
    assert!(t.get("instance/a").items("/status/inventory").len() < 6, "what is gone is dropped");
    assert_quiet(&t, APPLY);

    t.kadenz("uninstall --instance a").ok();
    assert_eq!(t.names("jobs"), [""; 0]);
}

#[test]
fn a_rollback_runs_the_rollback_hooks_of_the_revision_that_it_restores() {
    let t = Test::new();
    let named = |name: &str, events| hook(&job(&format!("{name}-V"), ""), events, 0, "");
    let objects = [
        named("before", "pre-rollback"),
        named("after", "post-rollback"),
        named("upgrade", "pre-upgrade,post-upgrade"),
        config_map("main", "v: 'v-V'"),
    ];
    t.package("m", "dependencies: [{name: web, helm: {chart: ./web}, values: {v: 1}}]", &[]);
    chart(&t, "m/web", &objects.concat().replace("-V", "-{{ .Values.v }}"));
    apply(&t, "").ok();
    t.edit("m/operator.yaml", "v: 1", "v: 2");
    apply(&t, "").ok();

    let mark = t.mark();
    t.kadenz("rollback --instance a").ok();
    let order = ["create job/before-1", "write cm/main", "create job/after-1"];
    t.audit().since(mark).by_kadenz().order(&order).times("create job", 2);
}

#[test]
fn early_post_hooks_run_while_pods_wait_for_them_and_health_is_awaited_afterwards() {
    let t = Test::new();
    let migrate = hook(&job("migrate", ""), "post-install", 0, "");
    chart(&t, "m", &(deployment("web", "never-ready") + &migrate));
    let mut run = t.spawn(APPLY);
    t.wait_for("instance/a", |it| it.text("/status/waitingFor/0/object/name") == "web");
    t.wait_for("deploy/web", |it| it.at("/status/replicas") == 1);
    run.signal("INT").wait().exits(1);
    t.kadenz("why --instance a").out("migrate").out("--post-hooks early");
    t.audit().never("create job");

    let mut run = t.spawn("update --instance a --post-hooks early");
    t.wait_for("instance/a", |it| {
        it.text("/status/planStatus/deploy/phases/1/status") == "COMPLETE"
            && it.text("/status/waitingFor/0/object/name") == "web"
    });
    assert_eq!(t.get("job/migrate").at("/status/succeeded"), 1);
    assert_eq!(t.get("instance/a").text("/status/run/status"), "IN_PROGRESS");
    t.release_pods("app=web");
    run.wait().ok();
}

#[test]
fn a_hook_of_another_release_is_a_conflict() {
    let t = Test::new();
    let login = hook(&config_map("login", ""), "pre-install,pre-upgrade", 0, "");
    chart(&t, "other", &login);
    t.run("helm", "install other ./other").ok();
    chart(&t, "m", &["{{ if .Values.login }}\n", &login, "{{ end }}"].concat());
    apply(&t, "").ok();
    apply(&t, "--set login=true").exits(1).err("ConfigMap").err("--take-over");
    t.audit().by_kadenz().never("write cm/login");
}

#[test]
fn a_delete_hook_that_only_the_values_bring_runs() {
    let t = Test::new();
    chart(&t, "m", &(config_map("c", "") + "---\n{{ toYaml .Values.extra }}"));
    let backup = yaml(&hook(&job("backup", ""), "pre-delete", 0, "")).remove(0);
    t.write("values.yaml", format!("extra: {backup}"));
    apply(&t, "-f values.yaml").ok();
    t.kadenz("uninstall --instance a").ok();
    t.audit().order(&["create job/backup", "status pod/backup-*", "delete cm/c"]);
}

#[test]
fn a_hook_that_is_assumed_ready_is_not_deleted_while_it_runs() {
    let t = Test::new();
    chart(&t, "m", &hook(&job("migrate", "never-ready"), "post-install", 0, "hook-succeeded"));
    apply(&t, "--assume-ready Job/migrate").ok();
    t.audit().times("create job/migrate", 1).never("delete job/migrate");
}
