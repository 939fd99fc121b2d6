//! `approval: manual`.

use super::*;

const SECRET: &str =
    "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: hunter2}}";

#[test]
fn a_change_is_recorded_and_waits_for_the_approval_of_its_own_commit() {
    let mut site = Site::new();
    let t = &site.t;
    t.write("repo/shop/old.yaml", config_map("old", ""));
    let first = t.push("repo");
    site.create("--approval manual").ok().out("waits for approval: 2 to create");
    assert!(!t.exists("instance/shop"));
    t.kadenz(format!("stack approve shop {first:.7}")).ok().out("is ready");
    t.kadenz("stack diff shop").ok().says("no change");

    t.git("repo", "rm --quiet shop/old.yaml");
    t.write("repo/shop/key.yaml", SECRET);
    let (mark, second) = (t.mark(), release(t, "2"));
    site.sync().exits(4).out("1 to create, 1 to change, 1 to delete");
    let diff = t.kadenz("stack diff shop").exits(4).out("will be deleted").out("+  version: \"2\"");
    diff.out(&format!("{second:.12}")).lacks("hunter2");
    assert_eq!(
        t.kadenz("stack diff shop -o json").exits(4).json().text("/revision"),
        on_main(&second)
    );
    t.kadenz("why --instance shop").ok().out("waits for approval");

    let third = release(t, "3");
    site.sync().exits(4);
    t.kadenz(format!("stack approve shop {second}")).exits(1).err(&format!("{third:.12}"));
    t.kadenz("stack approve shop main").exits(1);
    tree_writes(&t.audit().since(mark)).no_writes();

    t.kadenz(format!("stack approve shop {}", on_main(&third))).ok();
    assert!(running(t) == "3" && !t.exists("cm/old"));
    for secret in ["hunter2", "aHVudGVyMg"] {
        assert_never_told(t, &mut site.controller, secret);
    }

    // The approval is used up, so it does not undo a later change by hand.
    t.kadenz("stack suspend shop").ok();
    t.write("hotfix.yaml", config_map("app", "version: hotfix"));
    t.kadenz("apply hotfix.yaml --instance shop").ok();
    t.kadenz("stack resume shop").exits(4);
    t.kadenz(format!("stack approve shop {third}")).ok();

    t.write("repo/README.md", "news");
    t.push("repo");
    site.sync().ok();
}

#[test]
fn an_approval_reports_its_own_change_while_later_commits_arrive() {
    let site = Site::new();
    let t = &site.t;
    t.write("repo/shop/db.yaml", deployment("db", "never-ready"));
    let commit = t.push("repo");
    site.create("--approval manual --interval 1s").ok();
    let wait_fetched = |commit: &str| {
        t.wait_for(STACK, |it| it.text("/status/fetchedRevision") == on_main(commit))
    };

    let mut approve = t.spawn(format!("stack approve shop {commit}"));
    t.wait_exists("deploy/db");
    t.write("repo/README.md", "news");
    wait_fetched(&t.push("repo"));
    t.release_pods("app=db");
    approve.wait().ok();

    t.write("repo/shop/job.yaml", job("migrate", "never-ready"));
    let commit = t.push("repo");
    wait_fetched(&commit);
    let mut approve = t.spawn(format!("stack approve shop {commit}"));
    t.wait_exists("job/migrate");
    assert!(wait_fetched(&release(t, "2")).is("Reconciling"));
    t.patch("job/migrate", "{spec: {activeDeadlineSeconds: 1}}");
    approve.wait().exits(1).err("migrate").err("waits for approval");
}

#[test]
fn a_reapply_waits_for_approval_and_ends_only_one_hold() {
    let site = Site::new();
    let t = &site.t;
    site.create("").ok();
    let bad = release(t, "2");
    site.sync().ok();
    t.patch(STACK, "{spec: {approval: manual, interval: 1s}}");
    t.kadenz("rollback --instance shop").ok();

    t.kadenz("stack sync shop --reapply").exits(4);
    t.kadenz(format!("stack approve shop {bad}")).ok();
    assert_eq!(running(t), "2");

    t.kadenz("rollback --instance shop").ok();
    release(t, "3");
    wait_reason(t, "AwaitingApproval");
    release(t, "2");
    wait_reason(t, "RolledBack");
}

#[test]
fn an_approval_lets_nothing_else_through() {
    let mut site = Site::new();
    let t = &site.t;
    t.write("repo/other/app.yaml", config_map("app", "version: other"));
    let seen = t.push("repo");
    site.create("--approval manual").ok();

    // The branch moves between the approval and the controller's look at it.
    site.controller.signal("TERM").wait().ok();
    t.kadenz(format!("stack approve shop {seen} --no-wait")).ok();
    let later = release(t, "2");
    let _controller = t.controller();
    t.wait_for(STACK, |it| it.text("/status/pending/revision") == on_main(&later));

    // The commit is the approved one again, and the Stack asks for another folder of it.
    t.patch(STACK, "{spec: {path: other}}");
    site.sync().exits(4);
    t.kadenz(format!("stack approve shop {later}")).exits(1).err("only its id");
    t.git("repo", &format!("reset --hard {seen}"));
    t.push_as_it_is("repo");
    site.sync().exits(4).out(&format!("{seen:.12}"));
    assert!(!t.exists("instance/shop"));

    t.kadenz(format!("stack approve shop {}", t.get(STACK).text("/status/pending/id"))).ok();
    assert_eq!(running(t), "other");
}
