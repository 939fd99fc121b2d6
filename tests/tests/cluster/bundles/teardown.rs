//! Uninstall in reverse, and the ways out when it cannot finish.

use super::*;

const HOLD: &str = "metadata: {finalizers: [example.org/hold]}";
const RELEASE: &str = "metadata: {finalizers: null}";
const CLAIM: &str = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";

/// The root has a ConfigMap of its own. `app` needs `db`, and `other` needs nothing.
fn stack(t: &Test) {
    note(t, "note", "");
    note(
        t,
        "shop",
        "dependencies: [{name: db, package: ../note}, {name: app, package: ../note, needs: [db]}, {name: other, package: ../note}]",
    );
}

fn removes_in_reverse(t: &Test, start: impl FnOnce() -> Process) {
    stack(t);
    t.kadenz("install ./shop --instance shop").ok();
    t.patch("cm/shop-app", HOLD);
    let mark = t.mark();
    let mut removal = start();
    t.wait_gone("instance/shop-other");
    t.wait_for("cm/shop-app", |it| !it.text("/metadata/deletionTimestamp").is_empty());
    t.audit().since(mark).never("write instance/shop-db").never("delete cm/shop-db");
    t.kadenz("why --instance shop").ok().out("shop-app");
    t.patch("cm/shop-app", RELEASE);
    removal.wait().ok();
    t.audit().since(mark).order(&["delete cm/shop", "delete cm/shop-app", "delete cm/shop-db"]);
    assert_clean(t);
}

under_each_driver! {
    fn uninstall_removes_dependants_first_and_waits_until_they_are_gone(t) {
        removes_in_reverse(t, || t.spawn("uninstall --instance shop"));
    }

    fn skip_cleanup_is_the_way_past_a_child_whose_cleanup_fails(t) {
        note(t, "note", "");
        note(t, "app", "");
        add_job_plan(t, "app", "cleanup", "fail");
        shop(t, &["name: db, package: ../note", "name: app, package: ../app, needs: [db]"]);
        t.kadenz("install ./shop --instance shop").ok();
        t.kadenz("uninstall --instance shop").exits(1).err("Job shop-app-cleanup").err("--skip-cleanup");
        assert!(t.exists("cm/shop-app") && t.exists("cm/shop-db"));
        t.kadenz("uninstall --instance shop --skip-cleanup").ok();
        assert!(!t.exists("cm/shop-db") && !t.exists("job/shop-app-cleanup"));
        assert_clean(t);
    }

    fn orphan_leaves_the_objects_and_gc_finds_them(t) {
        stack(t);
        t.kadenz("install ./shop --instance shop").ok();
        t.kadenz("install ./note --instance alive").ok();
        t.kadenz("uninstall --instance shop --orphan").ok();
        assert_eq!(t.names("instances"), ["alive"]);
        assert!(t.get("cm/shop-db").items("/metadata/ownerReferences").is_empty());

        t.kadenz("gc").ok().out("ConfigMap $NS/shop-db").out("would be deleted").lacks("alive");
        t.audit().never("delete cm");
        t.kadenz("gc --delete").ok();
        assert_eq!(t.names("cm kadenz.dev/managed"), ["alive"]);
    }
}

#[test]
fn kubectl_delete_under_a_controller_removes_in_reverse_too() {
    let t = Test::new();
    let _controller = t.controller();
    removes_in_reverse(&t, || Process::start(&mut t.command("kubectl", "delete instance shop")));
}

#[test]
fn an_interrupted_uninstall_is_finished_by_resume() {
    let t = Test::new();
    stack(&t);
    t.kadenz("install ./shop --instance shop").ok();
    t.patch("cm/shop-app", HOLD);
    let mut uninstall = t.spawn("uninstall --instance shop");
    t.wait_for("cm/shop-app", |it| !it.text("/metadata/deletionTimestamp").is_empty());
    uninstall.kill();
    t.patch("cm/shop-app", RELEASE);
    t.kadenz("resume --instance shop").ok();
    assert!(!t.exists("cm/shop-db"));
    assert_clean(&t);
}

#[test]
fn a_half_installed_tree_is_removed() {
    let t = Test::new();
    t.package("bad", "", &[("job.yaml.hbs", &job("migrate", "fail"))]);
    note(&t, "note", "");
    shop(&t, &["name: db, package: ../bad", "name: app, package: ../note, needs: [db]"]);
    t.kadenz("install ./shop --instance shop").exits(1);
    t.kadenz("uninstall --instance shop").ok();
    assert!(!t.exists("job/migrate"));
    assert_clean(&t);
}

#[test]
fn the_claim_of_a_child_outlives_it_unless_data_is_to_be_deleted() {
    let t = Test::new();
    t.package("db", "", &[("claim.yaml", CLAIM)]);
    shop(&t, &["name: db, package: ../db, when: DB"]);
    t.params("shop", "[{name: DB, type: boolean, default: true}]");
    t.kadenz("install ./shop --instance shop").ok();
    t.kadenz("update --instance shop -p DB=false").ok().out("PersistentVolumeClaim $NS/data");
    t.kadenz("update --instance shop -p DB=true").ok();
    t.kadenz("uninstall --instance shop").ok().out("PersistentVolumeClaim $NS/data");
    t.kadenz("gc --delete").ok().out("--delete-data");
    t.kadenz("install ./shop --instance shop").ok();
    t.audit().never("delete pvc");
    t.kadenz("uninstall --instance shop --delete-data").ok();
    assert!(!t.exists("pvc/data"));
}

#[test]
fn a_deleted_namespace_ends_although_the_service_account_went_with_it() {
    let t = Test::new();
    let mut controller = wide_controller(&t);
    let b = t.namespace("$NS-b");
    b.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}");
    t.kubectl("create rolebinding deployer -n $NS-b --clusterrole cluster-admin --serviceaccount $NS-b:deployer").ok();
    t.kubectl("create clusterrolebinding $NS-deployer --clusterrole cluster-admin --serviceaccount $NS-b:deployer").ok();
    let role =
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS-role}}";
    t.package("db", "", &[("role.yaml", role), ("a.yaml", &config_map("a", ""))]);
    add_job_plan(&t, "db", "cleanup", "never-ready");
    shop(&t, &["name: db, package: ../db"]);
    let ask = "auth can-i delete clusterroles --as system:serviceaccount:$NS-b:deployer";
    wait_until("the binding is in force", || t.kubectl(ask).stdout.starts_with("yes"));
    t.kadenz("install ./shop --instance shop -n $NS-b --service-account deployer").ok();

    t.delete("clusterrolebinding/$NS-deployer");
    wait_until("the binding has lapsed", || t.kubectl(ask).stdout.starts_with("no"));
    t.delete("ns/$NS-b");
    b.wait_gone("instance/shop-db");
    b.wait_gone("instance/shop");
    assert!(t.exists("clusterrole/$NS-role"));
    wait_until("the controller reports what is left", || {
        controller.output().all().contains(&format!("ClusterRole {}-role", t.ns))
    });
    t.kadenz("gc -n $NS-b").ok().out("ClusterRole $NS-role");
}
