//! The tree as the unit: objects that move between parts, and pruning that waits for the root.

use super::*;

const APPLY: &str = "apply ./shop --instance shop";

/// Two folders, of which `late` needs `early`. Each also has a ConfigMap of its own name.
fn parts(t: &Test, early: &str, late: &str) {
    t.write("shop/early/all.yaml", config_map("early", "") + early);
    t.write("shop/late/all.yaml", config_map("late", "") + late);
    shop(t, &["name: early, manifests: ./early", "name: late, manifests: ./late, needs: [early]"]);
}

fn orders(text: &str) -> String {
    config_map("orders", &format!("text: {text}"))
}

fn owner(t: &Test, object: &str) -> String {
    t.get(object).annotation("kadenz.dev/owner").split('/').nth(1).unwrap().into()
}

under_each_driver! {
    fn an_object_moves_to_a_later_part_and_back_with_its_uid(t) {
        let moving = orders("one") + &job("migrate", "");
        parts(t, &moving, "");
        t.kadenz(APPLY).ok();
        for (early, late, holder) in [("", &*moving, "shop-late"), (&*moving, "", "shop-early")] {
            parts(t, early, late);
            let preview_then_run = t.kadenz(format!("{APPLY} --dry-run -o json")).ok().lacks("deleted").json();
            assert_eq!(t.kadenz(format!("{APPLY} -o json")).ok().lacks("warning").json(), preview_then_run);
            assert_eq!([owner(t, "cm/orders"), owner(t, "job/migrate")], [holder; 2]);
        }
        t.audit().never("delete cm").times("create cm/orders", 1).times("create job", 1);

        t.kadenz("uninstall --instance shop").ok();
        assert!(!t.exists("cm/orders"));
    }

    fn a_renamed_dependency_keeps_its_objects_and_runs_no_cleanup(t) {
        t.package("db", "", &[("all.yaml", &orders("one"))]);
        add_job_plan(t, "db", "cleanup", "");
        shop(t, &["name: db, package: ../db"]);
        t.kadenz(APPLY).ok();
        shop(t, &["name: database, package: ../db"]);
        t.kadenz(APPLY).ok().out("deleted    Instance $NS/shop-db").out("configured ConfigMap $NS/orders");
        assert_eq!(owner(t, "cm/orders"), "shop-database");

        t.kadenz("rollback --instance shop").ok();
        assert_eq!(t.names("instances"), ["shop", "shop-db"]);
        t.audit().never("delete cm").times("create cm/orders", 1).never("create job");
    }

    fn a_renamed_chart_runs_no_install_hook_and_keeps_its_password(t) {
        let hook = job("init", "").replace("  name: init", "  name: init\n  annotations: {helm.sh/hook: post-install}");
        chart(t, "shop/db", &(secret("auth", "password: '{{ randAlphaNum 16 }}'") + &hook));
        shop(t, &["name: db, helm: {chart: ./db}"]);
        t.kadenz(APPLY).ok();
        let first = password(t);
        shop(t, &["name: database, helm: {chart: ./db}"]);
        t.kadenz(APPLY).ok();
        assert_eq!((password(t), owner(t, "secret/auth")), (first, "shop-database".into()));
        t.audit().times("create job", 1);
    }

    fn nothing_is_pruned_anywhere_until_the_root_has_succeeded(t) {
        t.write("inner/m/all.yaml", config_map("early", "") + &orders("one"));
        t.package("inner", "dependencies: [{name: m, manifests: ./m}]", &[]);
        t.write("shop/late/all.yaml", config_map("late", "") + &config_map("old", ""));
        shop(t, &["name: inner, package: ../inner", "name: late, manifests: ./late, needs: [inner]"]);
        t.kadenz(APPLY).ok();

        t.write("inner/m/all.yaml", config_map("early", ""));
        t.write("shop/late/all.yaml", config_map("late", "") + &job("migrate", "fail"));
        t.kadenz(APPLY).exits(1).lacks("deleted");
        t.audit().never("delete cm");

        t.write("shop/late/all.yaml", config_map("late", ""));
        t.kadenz(APPLY).ok().out("deleted    ConfigMap $NS/orders");
        t.audit().order(&["delete cm/old", "delete cm/orders"]);
    }

    fn a_move_that_fails_and_is_rolled_back_returns_the_object(t) {
        parts(t, "", &orders("one"));
        t.kadenz(APPLY).ok();
        parts(t, &(orders("two") + &job("migrate", "fail")), "");
        t.kadenz(APPLY).exits(1);
        assert_eq!(text_of(t, "orders"), "two");

        t.kadenz("rollback --instance shop").ok();
        t.wait_for("cm/orders", |it| it.data("text") == "one");
        assert_eq!(owner(t, "cm/orders"), "shop-late");
        t.audit().never("delete cm");
    }

    fn two_parts_that_both_render_an_object_conflict(t) {
        parts(t, "", &orders("one"));
        t.kadenz(APPLY).ok();
        let mark = t.mark();
        parts(t, &orders("two"), &orders("one"));
        t.kadenz(APPLY).exits(1).err("ConfigMap $NS/orders belongs to");
        t.audit().since(mark).never("write cm");

        // No check renders a child's chart ahead, so only its turn tells.
        parts(t, "", &orders("one"));
        chart(t, "shop/chart", &orders("three"));
        let late = "name: late, manifests: ./late";
        shop(t, &[late, "name: chart, helm: {chart: ./chart}, needs: [late]"]);
        t.kadenz(APPLY).exits(1).err("belongs to Instance $NS/shop-late");
        assert_eq!(text_of(t, "orders"), "one");

        shop(t, &["name: first, helm: {chart: ./chart}", &format!("{late}, needs: [first]")]);
        t.kadenz(APPLY).exits(1).err("belongs to Instance $NS/shop-late");
        shop(t, &[late]);
        t.kadenz(APPLY).ok();
        t.wait_for("cm/orders", |it| it.data("text") == "one");
        t.audit().never("delete cm/orders");
    }

    fn what_a_removed_part_kept_is_still_the_trees(t) {
        t.write("shop/db/all.yaml", orders("one"));
        shop(t, &["name: db, manifests: ./db"]);
        t.kadenz(APPLY).ok();
        t.patch("cm/orders", "metadata: {annotations: {kadenz.dev/keep: 'true'}}");
        parts(t, "", "");
        t.kadenz(APPLY).ok().out("skipped    ConfigMap $NS/orders");

        t.kadenz("apply ./shop/db --instance other").exits(1).err("belongs to Instance $NS/shop-db");
        parts(t, "", &orders("two"));
        t.kadenz(APPLY).ok();
        assert_eq!(text_of(t, "orders"), "two");
    }
}
