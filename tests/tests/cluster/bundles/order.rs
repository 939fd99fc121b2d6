//! `needs`, `when`, `timeout` and `namespace`: what starts when, and where.

use super::*;

under_each_driver! {
    fn each_node_starts_when_its_own_dependencies_are_ready(t) {
        server(t, "slow", "never-ready");
        note(t, "note", "");
        shop(t, &[
            "name: last, package: ../note, needs: [slow, c]",
            "name: slow, package: ../slow",
            "name: a, package: ../note",
            "name: b, package: ../note, needs: [a]",
            "name: c, package: ../note, needs: [b]",
        ]);
        let mut install = t.spawn("install ./shop --instance shop");
        // Two levels deeper than `slow`, which a wave would have waited for.
        t.wait_ready("shop-c");
        assert!(!t.exists("instance/shop-last") && !t.get("instance/shop").is_ready());
        t.release_pods("app=shop-slow");
        install.wait().ok();
        t.audit()
            .order(&["ready instance/shop-a", "create instance/shop-b"])
            .order(&["ready instance/shop-b", "create instance/shop-c"])
            .order(&["ready instance/shop-slow", "create instance/shop-last"])
            .order(&["ready instance/shop-last", "ready instance/shop"]);

        let mark = t.mark();
        t.kadenz("install ./shop --instance shop").ok();
        assert_untouched(&t.audit().since(mark));
    }

    fn a_dependency_in_another_namespace_gets_it_made_and_goes_with_its_parent(t) {
        note(t, "leaf", "");
        note(t, "note", "dependencies: [{name: leaf, package: ../leaf}]");
        shop(t, &["name: far, package: ../note, namespace: '{{Namespace}}-b', instanceName: away"]);
        t.kadenz("install ./shop --instance shop").ok();
        let there = t.within("$NS-b");
        assert_eq!(there.names("instances"), ["away", "away-leaf"]);
        assert!(there.exists("cm/away-leaf") && !t.exists("cm/away"));
        assert!(there.get("instance/away").items("/metadata/ownerReferences").is_empty());

        t.kadenz("uninstall --instance shop").ok().out("Namespace $NS-b");
        assert!(!there.exists("cm/away") && !there.exists("cm/away-leaf"));
        assert_eq!(t.get("ns/$NS-b").text("/status/phase"), "Active");
        assert_clean(&there);
        assert_clean(t);
    }

    fn a_timeout_stops_what_is_behind_it_and_resume_waits_again(t) {
        server(t, "slow", "never-ready");
        note(t, "note", "");
        shop(t, &["name: db, package: ../slow, timeout: 2s", "name: app, package: ../note, needs: [db]"]);
        t.kadenz("install ./shop --instance shop").exits(3).err("shop-db was not ready within 2s");
        assert_eq!(t.wait_stalled("shop").condition("Stalled")["reason"], "DeadlineExceeded");
        assert!(!t.exists("instance/shop-app"));

        t.release_pods("app=shop-db");
        t.wait_for("deploy/shop-db", |it| it.at("/status/availableReplicas") == 1);
        t.kadenz("resume --instance shop").ok();
        assert!(t.exists("cm/shop-app"));
    }
}

#[test]
fn a_package_runs_its_own_plan_after_its_dependencies() {
    let t = Test::new();
    server(&t, "db", "");
    note(&t, "app", "dependencies: [{name: db, package: ../db}]");
    t.kadenz("install ./app --instance app").ok();
    t.audit().order(&["write deploy/app-db", "ready instance/app-db", "write cm/app"]);
}

#[test]
fn when_adds_and_removes_a_child_and_leaves_the_others_alone() {
    let t = Test::new();
    note(&t, "note", "");
    shop(
        &t,
        &[
            "name: base, package: ../note",
            "name: cache, package: ../note, when: CACHE, needs: [base]",
            "name: plain, package: ../note, when: '!CACHE'",
            "name: web, package: ../note, needs: [cache]",
        ],
    );
    t.params("shop", "[{name: CACHE, type: boolean, default: false}]");
    t.kadenz("install ./shop --instance shop").ok();
    assert_eq!(t.names("instances"), ["shop", "shop-base", "shop-plain", "shop-web"]);
    t.audit().order(&["ready instance/shop-base", "create instance/shop-web"]);

    let mark = t.mark();
    t.kadenz("update --instance shop -p CACHE=true").ok();
    assert_eq!(t.names("instances"), ["shop", "shop-base", "shop-cache", "shop-web"]);
    assert!(t.exists("cm/shop-cache") && !t.exists("cm/shop-plain"));
    t.kadenz("update --instance shop -p CACHE=false").ok();
    assert!(!t.exists("instance/shop-cache") && !t.exists("cm/shop-cache"));
    assert_eq!(changed(&t.audit().since(mark), "cm"), ["shop-cache", "shop-plain"]);
}

#[test]
fn faults_in_the_wiring_are_refused_before_anything_is_written() {
    let t = Test::new();
    note(&t, "note", "");
    for (second, words) in [
        ("parameters: {TEXT: '{{Deps.a.txet}}'}", "txet"),
        ("parameters: {TEXT: '{{Deps.a.text}}'}", "WITH_A"),
        ("needs: [c]", "c"),
        ("when: NOPE", "NOPE"),
        ("parameters: {TXET: x}", "did you mean"),
        ("namespace: '{{Name}}_b'", "shop_b"),
    ] {
        let second = format!("name: b, package: ../note, {second}");
        shop(&t, &["name: a, package: ../note, when: WITH_A", &second]);
        t.params("shop", "[{name: WITH_A, type: boolean, default: true}]");
        t.kadenz("install ./shop --instance shop").exits(2).err("operator.yaml:6").err(words);
    }
    t.audit().no_writes();
}

#[test]
fn a_failure_climbs_to_the_root_while_an_independent_branch_finishes() {
    let t = Test::new();
    t.package("bad", "", &[("job.yaml.hbs", &job("migrate", "fail"))]);
    t.package("mid", "dependencies: [{name: db, package: ../bad}]", &[]);
    note(&t, "note", "");
    shop(
        &t,
        &[
            "name: mid, package: ../mid",
            "name: app, package: ../note, needs: [mid]",
            "name: other, package: ../note",
        ],
    );
    t.kadenz("install ./shop --instance shop").exits(1).err("shop-mid-db").err("Job migrate");
    let root = t.wait_stalled("shop");
    assert!(root.condition("Stalled").text("/message").contains("Job migrate"), "{root}");
    assert!(t.get("instance/shop-other").is_ready() && !t.exists("instance/shop-app"));
}

#[test]
fn a_child_of_someone_else_is_a_conflict_that_names_its_owner() {
    let t = Test::new();
    note(&t, "note", "");
    shop(&t, &["name: db, package: ../note, instanceName: db"]);
    t.kadenz("install ./shop --instance one").ok();
    let mark = t.mark();
    t.kadenz("install ./shop --instance two").exits(1).err("child of Instance $NS/one");
    t.kadenz("update --instance db -p TEXT=x").exits(2).err("one");
    t.audit().since(mark).no_writes();
}

#[test]
fn a_childs_clock_restarts_though_the_driver_died_just_after_it_changed_the_child() {
    let t = Test::new();
    let workload = deployment("{{Name}}", "never-ready").replace("app:1", "app:{{Params.TAG}}");
    t.package("db", "", &[("db.yaml.hbs", &workload)]);
    shop(&t, &["name: db, package: ../db, parameters: {TAG: '{{Params.TAG}}'}"]);
    ["db", "shop"].iter().for_each(|name| t.params(name, "[{name: TAG, default: a}]"));
    let mut install = t.spawn("install ./shop --instance shop");
    t.wait_exists("deploy/shop-db");
    t.release_pods("app=shop-db");
    install.wait().ok();

    // The child has its new spec, and its parent's record still says that it is ready.
    t.kadenz("update --instance shop -p TAG=b --no-wait").ok();
    t.patch("instance/shop-db", "spec: {parameters: {TAG: b}}");
    let _run = t.spawn("resume --instance shop");
    // The deadline runs only while there is no time of readiness.
    t.wait_for("instance/shop", |it| {
        let record = it.at("/status/children/0");
        record["state"] == "Progressing" && record["readyAt"].is_null()
    });
}
