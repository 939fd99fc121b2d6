//! Ranges, the lock file and archives, as an install meets them.

use super::*;

fn publish(t: &Test, name: &str, version: &str, more: &str) {
    let folder = format!("repo/{version}/{name}");
    note(t, &folder, more);
    set_version(t, &folder, version);
}

fn version_of(t: &Test, instance: &str) -> String {
    t.get(&format!("cm/{instance}")).data("version")
}

#[test]
fn private_children_get_a_version_each_and_a_shared_one_is_explained_first() {
    let t = Test::new();
    let graph = |shared: bool| {
        publish(&t, "c", "0.1.0", "");
        publish(&t, "c", "0.2.0", "");
        publish(
            &t,
            "b",
            "1.0.0",
            &format!("dependencies: [{{name: c, version: ^0.1, shared: {shared}}}]"),
        );
        note(
            &t,
            "a",
            &format!("dependencies: [{{name: c, version: ^0.2, shared: {shared}}}, {{name: b}}]"),
        );
    };
    graph(true);
    t.kadenz("install ./a --instance a --repo ./repo")
        .exits(2)
        .err("a 1.0.0 needs c ^0.2")
        .err("b 1.0.0 needs c ^0.1");
    t.audit().no_writes();
    graph(false);
    t.kadenz("install ./a --instance a --repo ./repo").ok();
    assert_eq!([version_of(&t, "a-c"), version_of(&t, "a-b-c")], ["0.2.0", "0.1.0"]);
}

#[test]
fn install_honours_the_lock_and_locked_refuses_a_stale_one() {
    let t = Test::new();
    publish(&t, "db", "1.0.0", "");
    shop(&t, &["name: db, version: ^1.0"]);
    t.kadenz("lock ./shop --repo ./repo").ok();
    publish(&t, "db", "1.1.0", "");
    t.kadenz("install ./shop --instance shop --repo ./repo --locked").ok();
    assert_eq!(version_of(&t, "shop-db"), "1.0.0");

    shop(&t, &["name: db, version: ^1.1"]);
    let mark = t.mark();
    t.kadenz("upgrade ./shop --instance shop --repo ./repo --locked").exits(2).err("kadenz.lock");
    t.audit().since(mark).no_writes();
    t.kadenz("lock ./shop --repo ./repo").ok();
    t.kadenz("upgrade ./shop --instance shop --repo ./repo --locked").ok();
    assert_eq!(version_of(&t, "shop-db"), "1.1.0");

    t.edit("repo/1.1.0/db/params.yaml", "none", "other");
    t.kadenz("upgrade ./shop --instance shop --repo ./repo").exits(2).err("db");
}

#[test]
fn an_archive_with_dependencies_installs_with_all_its_sources_gone() {
    let t = Test::new();
    publish(&t, "leaf", "1.0.0", "");
    publish(&t, "db", "1.2.0", "dependencies: [{name: leaf}]");
    t.write("plain/a.yaml", config_map("plain", "text: here"));
    shop(&t, &["name: db, version: ^1", "name: plain, manifests: ../plain, needs: [db]"]);
    t.kadenz("package create ./shop --with-dependencies --repo ./repo --destination dist").ok();
    for folder in ["repo", "plain", "shop"] {
        std::fs::remove_dir_all(t.dir.join(folder)).unwrap();
    }
    t.kadenz("install dist/shop-1.0.0.tgz --instance shop").ok();
    assert_eq!(t.names("instances"), ["shop", "shop-db", "shop-db-leaf", "shop-plain"]);
    assert_eq!([version_of(&t, "shop-db"), text_of(&t, "plain")], ["1.2.0", "here"]);
}

#[test]
fn a_version_stays_while_another_tree_uses_it_or_it_was_published_on_purpose() {
    let t = Test::new();
    note(&t, "note", "");
    note(&t, "kept", "");
    shop(&t, &["name: a, package: ../note", "name: b, package: ../kept"]);
    t.kadenz("install ./kept --skip-instance").ok();
    t.kadenz("install ./shop --instance shop").ok();
    t.kadenz("install ./note --instance alone").ok();
    t.kadenz("uninstall --instance shop").ok();
    assert_eq!(t.names("operatorversions"), ["kept-1.0.0", "note-1.0.0"]);
    t.kadenz("uninstall --instance alone").ok();
    assert_eq!(t.names("operatorversions"), ["kept-1.0.0"]);
    assert_eq!(t.names("operators"), ["kept"]);
}
