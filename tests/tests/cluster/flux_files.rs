//! `kadenz flux list` and `flux prepare`, which need no cluster.

use kadenz_tests::*;
use serde_json::json;

fn application() -> Test {
    let t = Test::offline();
    t.files(
        "my app",
        &[
            ("kustomization.yaml", "resources:\n  - base\n  - db\n  - web\n"),
            (
                "base/helmrepository.yaml",
                "kind: HelmRepository\nspec:\n  url: http://127.0.0.1:8080/a\n",
            ),
            ("db/helmrelease.yaml", "kind: HelmRelease\nmetadata: {name: db}"),
            (
                "web/helmrelease.yaml",
                "kind: HelmRelease\nmetadata: {name: web}\nspec: {dependsOn: [{name: db}]}",
            ),
        ],
    );
    t
}

#[test]
fn list_gives_each_release_as_a_table_or_json() {
    let t = application();
    t.kadenz("flux list 'my app'").ok().out("web    default     web      db");
    let expected = json!([
        {"name": "db", "namespace": "shop", "folder": "db", "dependsOn": []},
        {"name": "web", "namespace": "shop", "folder": "web", "dependsOn": ["db"]},
    ]);
    assert_eq!(
        t.kadenz("flux list 'my app' --fallback-namespace shop -o json").ok().json(),
        expected
    );
    t.kadenz("flux list 'my app/db'").exits(2).err("no kustomization.yaml");
}

#[test]
fn prepare_follows_a_mode_and_refuses_an_unknown_release() {
    let t = application();
    t.write("modes.yaml", "simplex: [db]");
    t.kadenz("flux prepare 'my app' --modes modes.yaml --mode simplex --repo-host ::1")
        .ok()
        .out("Enabled: 1. Disabled: db.")
        .err("web depends on db, which is disabled");
    assert!(t.read("my app/base/helmrepository.yaml").contains("http://[::1]:8080/a"));

    t.kadenz("flux prepare 'my app' --disable wbe").exits(2).err("no release \"wbe\"");
    assert_eq!(t.read("my app/kustomization.yaml"), "resources:\n  - base\n  - web\n");
    assert_eq!(t.kadenz("flux prepare 'my app' -o json").ok().json()["disabled"], json!([]));
}
