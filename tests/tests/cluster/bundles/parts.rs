//! `--only`, `--selector`, `--ignore-needs`, and a child that is suspended.

use super::*;

const APPLY: &str = "apply ./shop --instance shop";

/// `web` needs `data`, which is a bundle of `db` and `cache`. Each part shows `text`.
fn write_stack(t: &Test, text: &str) {
    note(t, "note", "");
    let part = |name: &str| format!("name: {name}, package: ../note, parameters: {{TEXT: {text}}}");
    let inner = format!(
        "dependencies: [{{{}, labels: {{tier: disk}}}}, {{{}}}]",
        part("db"),
        part("cache")
    );
    t.package("data", &inner, &[]);
    shop(t, &["name: data, package: ../data", &format!("{}, needs: [data]", part("web"))]);
}

/// Of `db`, `cache` and `web`.
fn texts(t: &Test) -> [String; 3] {
    ["shop-data-db", "shop-data-cache", "shop-web"].map(|name| text_of(t, name))
}

under_each_driver! {
    fn the_selected_parts_change_and_the_rest_is_held(t) {
        write_stack(t, "one");
        t.kadenz(APPLY).ok();
        write_stack(t, "two");

        t.kadenz("diff ./shop --instance shop --only web").exits(4).out("shop-web").lacks("shop-data");
        let mark = t.mark();
        t.kadenz(format!("{APPLY} --only web")).ok();
        t.audit().since(mark).never("change instance/shop-data*");
        assert_eq!(texts(t), ["one", "one", "two"]);
        t.kadenz("diff ./shop --instance shop --only web").ok();

        t.kadenz(format!("{APPLY} --selector tier=disk")).ok();
        assert_eq!(texts(t), ["two", "one", "two"]);
        t.kadenz("rollback --instance shop --only web").ok();
        assert_eq!(texts(t), ["two", "one", "one"]);
        t.kadenz(format!("{APPLY} --only data/cache")).ok();
        assert_eq!(texts(t), ["two", "two", "one"]);

        t.kadenz(format!("{APPLY} --only data/cash")).exits(2).err("did you mean `data/cache`?");
        t.kadenz(APPLY).ok();
        assert_eq!(texts(t), ["two", "two", "two"]);
        t.kadenz("rollback --instance shop").ok();
        assert_eq!(texts(t), ["two", "two", "one"]);
    }

    fn a_held_part_keeps_its_values_and_is_not_removed(t) {
        note(t, "note", "");
        let part = |name: &str| format!("name: {name}, package: ../note, parameters: {{TEXT: '{{{{Params.TEXT}}}}'}}");
        shop(t, &[&part("a"), &part("b"), &part("c")]);
        t.params("shop", "[{name: TEXT, default: one}]");
        t.kadenz(APPLY).ok();

        shop(t, &[&part("a"), &part("b"), &part("d")]);
        t.kadenz(format!("{APPLY} --only a -p TEXT=two")).ok();
        assert_eq!(["a", "b", "c"].map(|name| text_of(t, &format!("shop-{name}"))), ["two", "one", "one"]);
        assert!(!t.exists("instance/shop-d"));
        t.kadenz(format!("{APPLY} --only c")).ok();
        assert_eq!(t.names("instances"), ["shop", "shop-a", "shop-b"]);
        t.kadenz(APPLY).ok();
        assert_eq!(["b", "d"].map(|name| text_of(t, &format!("shop-{name}"))), ["two", "two"]);
    }

    fn a_rollback_returns_to_the_values_that_each_part_really_had(t) {
        note(t, "note", "");
        let part = |name: &str, package: &str| {
            format!("{{name: {name}, package: ../{package}, parameters: {{TEXT: '{{{{Params.TEXT}}}}'}}}}")
        };
        let data = format!("dependencies: [{}, {}]", part("db", "note"), part("cache", "note"));
        t.package("data", &data, &[]);
        t.package("shop", &format!("dependencies: [{}, {}]", part("data", "data"), part("web", "note")), &[]);
        t.params("data", "[{name: TEXT}]");
        t.params("shop", "[{name: TEXT, secret: true}]");
        let apply = |flags: &str| t.kadenz(format!("{APPLY} {flags}")).ok();

        apply("-p TEXT=one-1");
        apply("--only web -p TEXT=two-2");
        apply("--only data/db");
        t.kadenz("diff ./shop --instance shop --only data/db").ok();
        t.kadenz("diff ./shop --instance shop").exits(4).out("shop-data-cache").lacks("one-1");
        t.kadenz("diff --instance shop").ok();
        t.patch("cm/shop-data-cache", "{data: {version: by-hand}}");
        t.kadenz("diff --instance shop").exits(4).out("by-hand").lacks("one-1");
        apply("-p TEXT=three");
        t.kadenz("history --instance shop").ok().out("TEXT (only web)").out("(only data/db)");

        t.kadenz("rollback --instance shop").ok();
        assert_eq!(texts(t), ["two-2", "one-1", "two-2"]);
        t.kadenz("rollback --instance shop --to 2").ok();
        assert_eq!(texts(t), ["one-1", "one-1", "two-2"]);
        t.kubectl("get instances,operatorversions -o yaml").ok().lacks("two-2");
        t.kadenz("rollback --instance shop --to 3").ok();
        t.kadenz("update --instance shop --drift ignore").ok();
        assert_eq!(texts(t), ["two-2", "one-1", "two-2"]);
        t.kadenz("update --instance shop -p TEXT=four").ok();
        assert_eq!(texts(t), ["four", "four", "four"]);

        apply("--only web -p TEXT=five");
        apply("--only data -p TEXT=six");
        t.kadenz("rollback --instance shop --only web").ok();
        assert_eq!(texts(t), ["six", "six", "four"]);
    }

    fn a_fix_ships_while_a_dependency_is_sick(t) {
        server(t, "db", "");
        note(t, "note", "");
        let write = |text: &str| shop(t, &[
            "name: db, package: ../db",
            &format!("name: web, package: ../note, needs: [db], parameters: {{TEXT: {text}}}"),
            &format!("name: docs, package: ../note, parameters: {{TEXT: {text}}}"),
        ]);
        write("one");
        t.kadenz(APPLY).ok();
        server(t, "db", "never-ready");
        write("two");
        t.kadenz(format!("{APPLY} --only db --timeout 3s")).exits(3);

        t.kadenz(format!("{APPLY} --only docs")).ok();
        t.kadenz(format!("{APPLY} --only web --timeout 3s")).exits(3).says("shop-db");
        assert_eq!([text_of(t, "shop-docs"), text_of(t, "shop-web")], ["two", "one"]);
        t.kadenz(format!("{APPLY} --only web --ignore-needs")).ok();
        assert_eq!(text_of(t, "shop-web"), "two");
        assert!(!t.get("instance/shop").is_ready());
    }

    fn a_first_install_may_be_of_one_part(t) {
        write_stack(t, "one");
        t.kadenz(format!("{APPLY} --only data/db")).ok();
        assert_eq!(t.names("instances"), ["shop", "shop-data", "shop-data-db"]);
        t.kadenz(format!("{APPLY} --only data,web")).ok();
        assert_eq!(texts(t), ["one", "one", "one"]);
    }

    fn a_suspended_child_stays_as_it_is_until_it_is_resumed(t) {
        write_stack(t, "one");
        t.kadenz(APPLY).ok();
        t.kadenz("suspend --instance shop-web").ok();
        t.patch("cm/shop-web", "{data: {text: by-hand}}");

        write_stack(t, "two");
        t.kadenz(format!("{APPLY} --only data")).ok();
        assert_eq!(texts(t), ["two", "two", "by-hand"]);
        t.kadenz(APPLY).exits(1).says("shop-web").says("suspended");
        assert_eq!(text_of(t, "shop-web"), "by-hand");

        t.kadenz("unsuspend --instance shop-web").ok();
        t.kadenz(APPLY).ok();
        assert_eq!(texts(t), ["two", "two", "two"]);
    }
}
