//! What a Stack does with a bad commit, a lost server, a stuck rollout and a rollback.

use super::*;

#[test]
fn a_broken_commit_touches_nothing_and_names_its_place() {
    let site = Site::new();
    let t = &site.t;
    site.create("").ok();
    let good = t.get(STACK);

    t.write("repo/shop/0-first.yaml", config_map("first", ""));
    t.write("repo/shop/b.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b\ndata: [");
    site.refuses().err("/repo//shop/b.yaml:4");
    let stack = t.get(STACK);
    assert!(stack.is("Stalled") && stack.condition("Ready")["reason"] == "InvalidSource");
    assert_eq!(stack.at("/status/appliedRevision"), good.at("/status/appliedRevision"));
    assert_eq!(stack.text("/status/fetchedRevision"), on_main(&t.git("repo", "rev-parse HEAD")));
    t.kadenz("why --instance shop").ok().out("shop/b.yaml:4").out("shop is ready");

    t.write("repo/shop/b.yaml", deployment("b", "").replace("replicas: 1", "replicas: many"));
    site.refuses().err("shop/b.yaml:2: ").err("replicas");

    t.git("repo", "rm -r --quiet shop");
    site.refuses().err("no file at or beneath shop");
    t.write("repo/shop/.gitkeep", "");
    site.refuses().err("there are no objects in").lacks("/tmp/");
    assert_eq!((running(t).as_str(), revisions(t)), ("1", 1));

    release(t, "2");
    site.sync().ok();
}

#[test]
fn a_fault_in_a_later_chart_stops_the_whole_commit_unless_it_may_be_a_lookup() {
    let site = Site::new();
    let t = &site.t;
    t.git("repo", "mv shop db");
    let app = |text: &str| chart(t, "repo/app", "1.0.0", &config_map("web", text));
    app("");
    // An output that the chart does not read excuses nothing.
    t.package(
        "repo/other",
        "outputs: [{name: text, value: a}]",
        &[("a.yaml", &config_map("other", ""))],
    );
    bundle(
        t,
        "repo/shop",
        "- {name: db, manifests: ../db}\n- {name: app, helm: {chart: ../app}, needs: [db]}\n- {name: other, package: ../other}",
    );
    t.push("repo");
    site.create("").ok();

    t.write("repo/db/late.yaml", config_map("late", "text: found"));
    app("text: {{ .Values.no.such }}");
    site.refuses().err("templates/all.yaml:6");

    app(r#"text: {{ (lookup "v1" "ConfigMap" .Release.Namespace "late").data.text }}"#);
    t.push("repo");
    site.sync().ok();
    assert_eq!(t.get("cm/web").data("text"), "found");
}

#[test]
fn why_tells_of_a_stack_that_has_no_tree_yet() {
    let site = Site::new();
    site.create("--branch mian").exits(1).err("no branch mian");
    site.t.kadenz("why --instance shop").ok().out("no branch mian").out("hint:");

    site.t.patch(STACK, "{spec: {interval: soon}}");
    site.sync().exits(1).err("spec.interval");
    site.t
        .kubectl("patch stack shop --type merge -p '{\"spec\": {\"source\": {\"git\": null}}}'")
        .exits(1)
        .err("either git or oci");
}

#[test]
fn an_unreachable_server_is_reported_once_and_waited_out() {
    let site = Site::new();
    let t = &site.t;
    site.create("--interval 1s").ok();

    site.server.set(|rules| rules.is_down = true);
    let stack = wait_reason(t, "FetchFailed");
    assert!(stack.is("Reconciling") && stack.condition("Ready").text("/message").contains("503"));
    site.wait_polls(1);
    let mark = t.mark();
    site.wait_polls(2);
    t.audit().since(mark).filter(|it| it.resource != "events").no_writes();

    let commit = release(t, "2");
    site.server.set(|rules| rules.is_down = false);
    wait_applied(t, &on_main(&commit));
}

#[test]
fn a_later_commit_supersedes_one_that_is_stuck() {
    let site = Site::new();
    let t = &site.t;
    t.git("repo", "mv shop app");
    bundle(
        t,
        "repo/shop",
        "- {name: db, manifests: ../db}\n- {name: app, manifests: ../app, needs: [db]}",
    );
    t.write("repo/db/db.yaml", deployment("db", "never-ready"));
    t.push("repo");
    site.create("--interval 1s --no-wait").ok();
    t.wait_exists("deploy/db");
    assert!(wait_reason(t, "Progressing").is("Reconciling") && !t.exists("cm/app"));

    t.write("repo/db/db.yaml", deployment("db", ""));
    wait_applied(t, &on_main(&t.push("repo")));
    assert_eq!(running(t), "1");
}

#[test]
fn a_failed_tree_is_tried_again_by_a_sync_and_not_by_a_poll() {
    let site = Site::new();
    let t = &site.t;
    t.write("repo/shop/job.yaml", job("migrate", "fail"));
    t.push("repo");
    site.create("--interval 1s").exits(1).err("migrate");
    assert!(wait_reason(t, "TreeFailed").is("Stalled"));

    let job = t.get("job/migrate");
    site.wait_polls(2);
    assert_eq!(t.get("job/migrate").uid(), job.uid());
    site.sync().exits(1);
    assert_ne!(t.get("job/migrate").uid(), job.uid());
}

#[test]
fn a_rollback_by_hand_holds_until_the_content_changes() {
    let mut site = Site::new();
    let t = &site.t;
    let first = t.git("repo", "rev-parse HEAD");
    site.create("").ok();
    release(t, "2");
    site.sync().ok();

    t.kadenz("rollback --instance shop").ok();
    let stack = wait_reason(t, "RolledBack");
    assert_eq!(stack.text("/status/appliedRevision"), on_main(&first));
    t.write("repo/README.md", "news");
    site.refuses().err("holds until the source moves on");

    // As after a restore.
    site.controller.signal("TERM").wait().ok();
    t.patch(STACK, "{metadata: {annotations: {kadenz.dev/sync: old, kadenz.dev/reapply: old}}}");
    for status in ["stack/shop/status", "instance/shop/status"] {
        t.request("PATCH", &t.path(status), Some(&json!({"status": null}))).ok();
    }
    let _controller = t.controller();
    wait_reason(t, "RolledBack");
    assert_eq!(running(t), "1");

    t.kadenz("stack sync shop --reapply").ok();
    assert_eq!(running(t), "2");
    t.kadenz("rollback --instance shop").ok();
    release(t, "3");
    site.sync().ok();
    assert_eq!(running(t), "3");
}

#[test]
fn a_rollback_is_not_undone_by_a_sync_that_began_before_it() {
    let site = Site::new();
    let t = &site.t;
    site.create("").ok();
    release(t, "2");
    site.sync().ok();

    t.write("repo/README.md", "news");
    let commit = t.push("repo");
    site.server.set(|rules| rules.holds = Some(format!("want {commit}")));
    let mut sync = t.spawn("stack sync shop");
    wait_until("it fetches", || site.server.log().iter().any(|it| it.body.contains(&commit)));
    t.kadenz("rollback --instance shop").ok();
    site.server.set(|rules| rules.holds = None);

    sync.wait().exits(1).err("rolled back");
    assert_eq!(running(t), "1");
}

#[test]
fn a_rollback_on_failure_holds_and_a_revert_ends_it() {
    let site = Site::new();
    let t = &site.t;
    site.create("--rollback-on-failure --interval 1s").ok();

    t.write("repo/shop/job.yaml", job("migrate", "fail"));
    release(t, "2");
    site.sync().exits(1).err("was rolled back to revision 1 after it failed").err("migrate");
    site.wait_polls(2);
    assert_eq!((running(t).as_str(), revisions(t)), ("1", 3));

    t.git("repo", "revert --no-edit HEAD");
    wait_applied(t, &on_main(&t.push("repo")));
    assert_eq!(revisions(t), 3);

    // The request to roll back is still in the spec, and makes no hold of a later edit.
    t.patch("instance/shop", "{spec: {policy: {rollbackOnFailure: false}}}");
    t.wait_for("instance/shop", |it| it.at("/spec/policy/rollbackOnFailure") == true);
}
