//! A tree comes back from a backup, with new UIDs, no status and no owner references.

use super::*;

/// Instances come before their versions and their workloads, as they do from Velero.
const KINDS: [&str; 6] = ["secrets", "cm", "instances", "operators", "operatorversions", "deploy"];
const SHARED: &str = "name: db, helm: {chart: ../db}, shared: true";

/// `shop` and `blog` share a chart with a password and a hook. `shop` has a folder with a Job, and
/// has been updated and run a plan by hand.
fn install(t: &Test) {
    let hook = job("init", "")
        .replace("  name: init", "  name: init\n  annotations: {helm.sh/hook: post-install}");
    chart(t, "db", &(secret("auth", "password: '{{ randAlphaNum 16 }}'") + &hook));
    write_folder(t, &(config_map("old", "") + &config_map("conf", "a: x, b: x")));
    note(
        t,
        "shop",
        &format!("dependencies: [{{{SHARED}}}, {{name: m, manifests: ./m, needs: [db]}}]"),
    );
    add_job_plan(t, "shop", "backup", "");
    note(t, "blog", &format!("dependencies: [{{{SHARED}}}]"));
    t.kadenz("apply ./shop --instance shop").ok();
    t.kadenz("update --instance shop -p TEXT=second").ok();
    t.kadenz("plan trigger --instance shop --name backup").ok();
    t.kadenz("apply ./blog --instance blog").ok();
}

fn write_folder(t: &Test, more: &str) {
    t.write("shop/m/all.yaml", deployment("web", "") + &job("migrate", "") + more);
}

fn lose_namespace(t: &Test) {
    t.kubectl("delete namespace $NS").ok();
    t.kubectl("create namespace $NS").ok();
}

/// The restored trees in `home` run nothing again, and can be changed, pruned and uninstalled.
fn check_recovery(t: &Test, home: &Api, flags: &str, first: &str) {
    let kadenz = |command: &str| t.kadenz(format!("{command} {flags}")).ok();
    kadenz("resume --instance shop").lacks("created").lacks("drift");
    assert_eq!(kadenz("history --instance shop -o json").json().items("").len(), 2);
    assert_eq!(kadenz("apply ./shop --instance shop -o json").json()["changed"], false);
    assert_eq!(
        home.get("cm/conf").text("/metadata/ownerReferences/0/uid"),
        home.get("instance/shop-m").uid()
    );

    write_folder(t, &config_map("conf", "a: x"));
    kadenz("apply ./shop --instance shop");
    assert!(!home.exists("cm/old"));
    assert_eq!(home.get("cm/conf")["data"], json!({"a": "x"}));
    kadenz("rollback --instance shop --to 1");
    assert_eq!((home.names("jobs"), text_of(home, "shop")), (vec![], "none".into()));

    kadenz("uninstall --instance shop");
    assert_eq!(
        (home.names("instances"), password(home)),
        (vec!["blog".into(), "db".into()], first.into())
    );
    kadenz("uninstall --instance blog");
    assert_clean(home);
    assert!(!home.exists("secret/auth") && !home.exists("deploy/web"));
}

/// A `resume` after a stall would be leave to go on, so under a controller none is sent.
fn assert_stalls(t: &Test, home: &Api, why: &str) {
    if t.leases().is_empty() {
        t.kadenz(format!("resume --instance db -n {}", home.ns)).exits(1).err(why);
    }
    let stalled = home.wait_stalled("db").condition("Stalled").clone();
    assert!(
        stalled["reason"] == "RestoreIncomplete" && stalled.text("/message").contains(why),
        "{stalled}"
    );
}

under_each_driver! {
    fn a_restored_tree_goes_on_where_it_was(t) {
        install(t);
        let (first, backup) = (password(t), Backup::of(t, &KINDS));
        lose_namespace(t);
        backup.restore(t);
        check_recovery(t, t, "", &first);
    }

    fn a_tree_that_is_restored_under_another_name_leaves_the_original_alone(t) {
        install(t);
        let (copy, mark) = (t.namespace("$NS-b"), t.mark());
        Backup::of(t, &KINDS).restore(&copy);
        t.kadenz("gc --delete -n $NS-b").ok().err("No object was found");
        check_recovery(t, &copy, "-n $NS-b", &password(t));
        assert_untouched(&t.audit().since(mark).filter(|request| request.namespace == t.ns));
    }

    fn a_backup_from_the_middle_of_a_change_or_without_secrets_stalls(t) {
        chart(t, "db", &(secret("auth", "password: '{{ randAlphaNum 16 }}'") + &config_map("a", "")));
        t.kadenz("apply ./db --instance db").ok();
        let (mut backup, copy) = (Backup::of(t, &KINDS), t.namespace("$NS-b"));
        let state = backup.0.extract_if(.., |it| it.name().starts_with("kadenz.db.")).collect();
        backup.restore(&copy);
        assert_stalls(t, &copy, "restored without Secret");
        Backup(state).restore(&copy);
        t.kadenz("resume --instance db -n $NS-b").ok();
        assert_eq!(password(&copy), password(t));

        let (mut backup, copy) = (Backup::of(t, &KINDS), t.namespace("$NS-c"));
        let instance = backup.0.iter_mut().find(|it| it["kind"] == "Instance").unwrap();
        instance["spec"]["request"] = json!({"id": "late", "uninstall": true});
        backup.restore(&copy);
        assert_stalls(t, &copy, "backed up during an uninstall");
        assert!(copy.exists("cm/a"));
    }
}

#[test]
fn a_tree_is_restored_into_another_cluster() {
    let (t, other) = (Test::new(), Test::private());
    install(&t);
    other.kadenz("init --crd-only").ok();
    t.add_context("other", &other);
    Backup::of(&t, &KINDS).restore(&other);
    check_recovery(&t, &other, "--context other", &password(&t));
}

#[test]
fn a_checkpoint_too_large_for_its_annotation_is_kept_in_a_secret() {
    let t = Test::new();
    t.package("app", "", &[("all.yaml", &config_map("a", ""))]);
    t.params("app", "[{name: TEXT}]");
    let noise = t.sh("head -c 40000 /dev/urandom | base64 -w 0").ok().stdout;
    t.kadenz(format!("apply ./app --instance a -p TEXT=x{noise}")).ok();
    assert!(t.exists("secret/kadenz.a.checkpoint"));

    let copy = t.namespace("$NS-b");
    Backup::of(&t, &KINDS).restore(&copy);
    t.kadenz("uninstall --instance a -n $NS-b").ok();
    assert!(!copy.exists("cm/a") && t.exists("cm/a"));
}

#[test]
fn a_root_that_is_restored_without_a_checkpoint_waits_to_be_told() {
    let t = Test::new();
    chart(&t, "db", &secret("auth", "password: '{{ randAlphaNum 16 }}'"));
    t.kadenz("apply ./db --instance db").ok();
    let (first, mut backup) = (password(&t), Backup::of(&t, &KINDS));
    backup
        .0
        .iter_mut()
        .filter(|it| it["kind"] == "Instance")
        .for_each(|it| it["metadata"]["annotations"] = json!({}));
    lose_namespace(&t);
    backup.restore(&t);
    t.kadenz("resume --instance db").exits(1).err("restored without a checkpoint");
    t.kadenz("resume --instance db").ok();
    assert_eq!(password(&t), first);
}
