//! A command whose change gives way to another exits 1, at once, and names the other.

use jiff::SignedDuration;
use kadenz_tests::*;

use super::holder::Holder;

/// Flags with which `app` does not become ready until its pods are released.
const STUCK: &str = "--instance a -p OUTCOME=never-ready";

under_both_drivers!(
    each_verb_that_sets_a_spec_gives_way_to_a_change_that_never_ends,
    an_apply_that_was_rolled_back_fails_although_the_instance_is_ready,
    an_update_gives_way_to_a_suspend_an_edit_and_an_uninstall,
    the_same_spec_a_resume_and_a_trigger_supersede_nothing,
    a_suspend_that_was_undone_fails,
    an_uninstall_that_was_called_off_or_given_other_flags_fails,
    a_trigger_answers_for_its_own_run,
);

/// A Deployment whose pods do as `OUTCOME` says, and two plans: `slow` waits to be released.
fn app(t: &Test) {
    let task = |name: &str| json!({"name": name, "kind": "Apply", "spec": {"resources": [format!("{name}.yaml.hbs")]}});
    let plan = |task: &str| {
        let phase =
            json!({"name": "p", "strategy": "serial", "steps": [{"name": "s", "tasks": [task]}]});
        json!({"strategy": "serial", "phases": [phase]})
    };
    let operator = json!({
        "apiVersion": "kadenz.dev/v1", "name": "app", "operatorVersion": "1.0.0",
        "tasks": [task("web"), task("slow"), task("quick")],
        "plans": {"deploy": plan("web"), "slow": plan("slow"), "quick": plan("quick")},
    });
    t.write("app/operator.yaml", operator.to_string());
    let web =
        deployment("web", "{{Params.OUTCOME}}") + &config_map("size", "size: '{{Params.SIZE}}'");
    t.write("app/templates/web.yaml.hbs", web);
    t.write("app/templates/slow.yaml.hbs", job("slow", "never-ready"));
    t.write("app/templates/quick.yaml.hbs", config_map("quick", "k: v"));
    t.params("app", "[{name: OUTCOME, default: ''}, {name: SIZE, default: 1}]");
}

fn installed(t: &Test) {
    app(t);
    t.kadenz("install ./app --instance a").ok();
}

/// Starts a command, and waits until it has written the Instance.
#[track_caller]
fn written(t: &Test, command: impl Args) -> Process {
    let generation = |instance: &Value| instance.at("/metadata/generation").as_i64();
    let before = t.try_get("instance/a").as_ref().and_then(generation);
    let mut run = t.spawn(command);
    eventually(|| match t.try_get("instance/a").as_ref().and_then(generation) > before {
        true => Ok(()),
        false => Err(format!("nothing was written by\n{}", run.output())),
    });
    run
}

/// As [`written`], and waits until the spec has become a revision.
#[track_caller]
fn accepted(t: &Test, command: impl Args) -> Process {
    let run = written(t, command);
    t.wait_for("instance/a", |it| it.is("Reconciling"));
    run
}

#[track_caller]
fn lost(run: &mut Process, words: &str) {
    run.wait().exits(1).err(words).err("kadenz status --instance a").lacks("a is ready");
}

fn each_verb_that_sets_a_spec_gives_way_to_a_change_that_never_ends(t: &Test) {
    app(t);
    let by_size =
        "this change of a was superseded by another command that changed the parameter SIZE";
    let mut install = accepted(t, format!("install ./app {STUCK}"));
    let mut update = accepted(t, "update --instance a -p SIZE=2");
    lost(&mut install, by_size);
    let mut apply = accepted(t, format!("apply ./app {STUCK} -p SIZE=3 -o json"));
    lost(&mut update, by_size);
    t.edit("app/operator.yaml", "1.0.0", "1.1.0");
    let mut upgrade = accepted(t, "upgrade ./app --instance a");
    lost(&mut apply, "superseded by another command that changed the package to app-1.1.0");
    assert_eq!(apply.output().json()["changed"], true);
    let mut rollback = accepted(t, "rollback --instance a --to 2");
    lost(&mut upgrade, "superseded by a rollback to revision 2");
    t.kadenz("update --instance a --unset OUTCOME").ok();
    lost(&mut rollback, "the rollback of a was superseded by another command");
}

fn an_apply_that_was_rolled_back_fails_although_the_instance_is_ready(t: &Test) {
    installed(t);
    let mut apply = accepted(t, format!("apply ./app {STUCK}"));
    t.kadenz("rollback --instance a").ok();
    lost(&mut apply, "superseded by a rollback to revision 1");
}

fn an_update_gives_way_to_a_suspend_an_edit_and_an_uninstall(t: &Test) {
    installed(t);
    let mut update = accepted(t, format!("update {STUCK}"));
    t.kadenz("suspend --instance a").ok();
    lost(&mut update, "superseded by a suspend");

    let mut unsuspend = accepted(t, "unsuspend --instance a");
    t.kadenz("suspend --instance a").ok();
    lost(&mut unsuspend, "superseded by a suspend");
    t.kadenz("unsuspend --instance a --no-wait").ok();

    let mut update = accepted(t, "update --instance a -p SIZE=2");
    t.kubectl(r#"patch instance a --type merge -p '{"spec": {"parameters": {"SIZE": "3"}}}'"#).ok();
    lost(&mut update, "superseded by an edit of the Instance that changed the parameter SIZE");

    let mut update = accepted(t, "update --instance a -p SIZE=4");
    t.kadenz("uninstall --instance a").ok();
    lost(&mut update, "superseded by an uninstall");
}

fn the_same_spec_a_resume_and_a_trigger_supersede_nothing(t: &Test) {
    installed(t);
    let first = accepted(t, format!("apply ./app {STUCK}"));
    // With --force, each sends a request of its own.
    let second = written(t, format!("apply ./app {STUCK} --force"));
    let resume = written(t, "resume --instance a --take-over");
    let trigger = written(t, "plan trigger --instance a --name quick");
    wait_until("the new pod", || t.names("pods app=web").len() == 2);
    t.release_pods("app=web");
    for mut run in [first, second, resume, trigger] {
        run.wait().ok().lacks("superseded");
    }
}

fn a_suspend_that_was_undone_fails(t: &Test) {
    installed(t);
    let _lock = Holder::of_tree(t, "a", SignedDuration::ZERO);
    let mut suspend = written(t, "suspend --instance a");
    t.kadenz("unsuspend --instance a --no-wait").ok();
    lost(&mut suspend, "the suspension of a was superseded by an unsuspend");
}

fn an_uninstall_that_was_called_off_or_given_other_flags_fails(t: &Test) {
    installed(t);
    let lock = Holder::of_tree(t, "a", SignedDuration::ZERO);
    let mut uninstall = written(t, "uninstall --instance a");
    t.patch("instance/a", "spec: {request: {uninstall: false}}");
    lost(
        &mut uninstall,
        "the uninstall of a was superseded by an edit of the Instance that called",
    );

    let mut uninstall = written(t, "uninstall --instance a --delete-data");
    let mut orphan = written(t, "uninstall --instance a --orphan");
    lost(&mut uninstall, "superseded by an uninstall with --orphan");
    drop(lock);
    orphan.wait().ok();
    assert!(t.exists("deploy/web"));
}

fn a_trigger_answers_for_its_own_run(t: &Test) {
    installed(t);
    let lock = Holder::of_tree(t, "a", SignedDuration::ZERO);
    let mut replaced = written(t, "plan trigger --instance a --name slow");
    t.patch("instance/a", "spec: {planExecution: {planName: quick, uid: by-hand}}");
    lost(&mut replaced, "plan slow of a was superseded by a trigger of plan quick");
    drop(lock);
    t.kadenz("resume --instance a").ok();

    // A change waits behind this plan, so it runs to its end; the change itself never ends.
    let mut slow = written(t, "plan trigger --instance a --name slow");
    t.wait_exists("job/slow");
    let _update = written(t, format!("update {STUCK}"));
    t.release_pods("job-name=slow");
    slow.wait().ok().out("plan slow of a is complete");

    t.kadenz("update --instance a --unset OUTCOME").ok();
    let _lock = Holder::of_tree(t, "a", SignedDuration::ZERO);
    let mut deploy = written(t, "plan trigger --instance a --name deploy");
    t.kadenz("suspend --instance a --no-wait").ok();
    lost(&mut deploy, "plan deploy of a was superseded by a suspend");
}
