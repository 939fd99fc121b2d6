//! Upgrades, history, rollback and suspension of a whole tree.

use super::*;

/// `web` needs `app`, which needs `db`.
fn stack(t: &Test) {
    for name in ["db", "app", "web"] {
        note(t, name, "");
    }
    shop(
        t,
        &[
            "name: web, package: ../web, needs: [app]",
            "name: app, package: ../app, needs: [db], parameters: {TEXT: '{{Params.TEXT}}'}",
            "name: db, package: ../db",
        ],
    );
    t.params("shop", "[{name: TEXT, default: one}]");
}

fn release(t: &Test, version: &str) {
    for folder in ["db", "app", "web", "shop"] {
        set_version(t, folder, version);
    }
}

fn versions(t: &Test) -> [String; 3] {
    ["db", "app", "web"].map(|name| t.get(&format!("cm/shop-{name}")).data("version"))
}

fn history(t: &Test, field: &str) -> Value {
    let revisions = t.kadenz("history --instance shop -o json").ok().json();
    revisions.items("").iter().map(|revision| revision[field].clone()).collect()
}

under_each_driver! {
    fn an_upgrade_runs_dependencies_first_and_a_failure_stops_what_is_behind_it(t) {
        stack(t);
        t.kadenz("install ./shop --instance shop").ok();
        release(t, "2.0.0");
        let mark = t.mark();
        t.kadenz("upgrade ./shop --instance shop").ok();
        t.audit().since(mark).order(&[
            "ready instance/shop-db",
            "write instance/shop-app",
            "ready instance/shop-app",
            "write instance/shop-web",
        ]);

        release(t, "3.0.0");
        add_job_plan(t, "app", "upgrade", "fail");
        let mark = t.mark();
        t.kadenz("upgrade ./shop --instance shop").exits(1).err("Job shop-app-upgrade");
        assert_eq!(versions(t), ["3.0.0", "2.0.0", "2.0.0"]);
        t.audit().since(mark).never("write instance/shop-web");

        t.kadenz("rollback --instance shop").ok();
        assert_eq!(versions(t), ["2.0.0"; 3]);
        assert_eq!(history(t, "status"), json!(["COMPLETE", "COMPLETE", "FATAL_ERROR", "COMPLETE"]));
    }

    fn a_rollback_restores_the_whole_tree_and_stands(t) {
        stack(t);
        t.kadenz("install ./shop --instance shop").ok();
        t.kadenz("update --instance shop -p TEXT=two").ok();
        release(t, "2.0.0");
        t.edit("shop/operator.yaml", "name: web,", "name: front,");
        t.kadenz("upgrade ./shop --instance shop").ok();
        assert_eq!(t.names("instances"), ["shop", "shop-app", "shop-db", "shop-front"]);

        t.kadenz("rollback --instance shop --to 1").ok();
        assert_eq!(t.names("instances"), ["shop", "shop-app", "shop-db", "shop-web"]);
        assert_eq!((versions(t), text_of(t, "shop-app")), (["1.0.0"; 3].map(String::from), "one".into()));
        t.kadenz("history --instance shop").ok().out("rollback to 1");

        let mark = t.mark();
        for name in t.names("instances") {
            t.patch(&format!("instance/{name}"), "metadata: {annotations: {poke: again}}");
        }
        t.kadenz("resume --instance shop").ok();
        t.audit().since(mark).never("change cm");
        assert_eq!(history(t, "revision"), json!([1, 2, 3, 4]));
    }

    fn a_suspended_tree_is_left_alone_until_unsuspend(t) {
        stack(t);
        t.kadenz("install ./shop --instance shop --drift repair").ok();
        t.kadenz("suspend --instance shop").ok();
        for name in t.names("instances") {
            t.wait_for(&format!("instance/{name}"), |it| it.condition("Ready")["reason"] == "Suspended");
        }
        t.patch("cm/shop-db", "data: {text: by hand}");
        let mark = t.mark();
        t.kadenz("update --instance shop -p TEXT=two").exits(1).err("unsuspend");
        t.kadenz("why --instance shop").ok().out("suspended");
        t.audit().since(mark).never("change cm");

        t.kadenz("unsuspend --instance shop").ok();
        assert_eq!([text_of(t, "shop-app"), text_of(t, "shop-db")], ["two", "none"]);
    }
}

#[test]
fn suspending_halfway_holds_back_what_has_not_started() {
    let t = Test::new();
    let _controller = t.controller();
    server(&t, "slow", "never-ready");
    note(&t, "note", "");
    shop(&t, &["name: db, package: ../slow", "name: app, package: ../note, needs: [db]"]);
    t.kadenz("install ./shop --instance shop --no-wait").ok();
    t.wait_exists("deploy/shop-db");
    t.kadenz("suspend --instance shop").ok();
    t.release_pods("app=shop-db");
    t.wait_for("deploy/shop-db", |it| it.at("/status/availableReplicas") == 1);
    assert!(!t.exists("instance/shop-app"));
    t.kadenz("unsuspend --instance shop").ok();
    assert!(t.exists("cm/shop-app"));
}

#[test]
fn a_suspended_tree_can_be_uninstalled() {
    let t = Test::new();
    stack(&t);
    t.kadenz("install ./shop --instance shop").ok();
    t.kadenz("suspend --instance shop").ok();
    t.kadenz("uninstall --instance shop").ok();
    assert_clean(&t);
}

#[test]
fn ten_revisions_are_kept_with_their_versions_and_the_rest_is_collected() {
    let t = Test::new();
    note(&t, "db", "");
    shop(&t, &["name: db, package: ../db, parameters: {TEXT: '{{Params.TEXT}}'}"]);
    t.params("shop", "[{name: TEXT, default: first}]");
    t.kadenz("install ./shop --instance shop").ok();
    for folder in ["db", "shop"] {
        set_version(&t, folder, "2.0.0");
    }
    t.kadenz("upgrade ./shop --instance shop").ok();
    for revision in 3..=10 {
        t.kadenz(format!("update --instance shop -p TEXT={revision}")).ok();
    }
    assert_eq!(t.names("operatorversions"), ["db-1.0.0", "db-2.0.0", "shop-1.0.0", "shop-2.0.0"]);

    t.kadenz("update --instance shop -p TEXT=11").ok();
    assert_eq!(history(&t, "revision"), json!(Vec::from_iter(2..=11)));
    assert_eq!(t.names("operatorversions"), ["db-2.0.0", "shop-2.0.0"]);
    assert!(
        !t.exists("secret/kadenz.shop.revision-1") && t.exists("secret/kadenz.shop.revision-2")
    );
    t.kadenz("rollback --instance shop --to 1").exits(2).err("no revision 1");
    t.kadenz("rollback --instance shop --to 2").ok();
    assert_eq!(text_of(&t, "shop-db"), "first");
}

#[test]
fn a_rollback_reaches_a_child_in_another_namespace_and_an_edit_without_a_new_version() {
    let t = Test::new();
    note(&t, "db", "");
    shop(&t, &["name: db, package: ../db, namespace: $NS-b"]);
    let there = t.within("$NS-b");
    t.kadenz("install ./shop --instance shop").ok();
    t.edit("db/params.yaml", "none", "edited");
    t.kadenz("upgrade ./shop --instance shop").ok();
    assert_eq!(text_of(&there, "shop-db"), "edited");
    assert_eq!(there.names("operatorversions").len(), 1);
    t.kadenz("rollback --instance shop").ok();
    assert_eq!(text_of(&there, "shop-db"), "none");
}
