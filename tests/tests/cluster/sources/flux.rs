//! `flux:` dependencies. The test plays Flux's helm-controller.

use kadenz_tests::*;
use serde_json::json;

use super::*;

fn answer(t: &Test, release: &str, condition: &str) {
    let object = format!("helmrelease/{release}");
    let generation = t.wait_exists(&object).at("/metadata/generation").clone();
    let said =
        json!({"type": condition, "status": "True", "reason": "Played", "message": "said by Flux"});
    t.patch_status(&object, json!({"observedGeneration": generation, "conditions": [said]}));
}

#[test]
fn releases_follow_depends_on_and_disabled_ones_leave_in_reverse() {
    let t = Test::new();
    let crd = WIDGET_CRD
        .replace("$NS.example.org", "helm.toolkit.fluxcd.io")
        .replace("v1\n      served", "v2\n      served");
    t.apply(crd.replace("widgets", "helmreleases").replace("Widget", "HelmRelease"));
    t.package("m", "dependencies: [{name: app, flux: ./app, disable: []}]", &[]);
    t.write("m/app/kustomization.yaml", "{namespace: $NS, resources: [web, api, db, base.yaml]}");
    t.write("m/app/base.yaml", config_map("base", ""));
    for (name, needs) in [("db", ""), ("api", "{name: db}"), ("web", "{name: api}")] {
        let release = format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}}}\nspec: {{dependsOn: [{needs}]}}"
        );
        t.files(
            &format!("m/app/{name}"),
            &[
                ("kustomization.yaml", "resources: [helmrelease.yaml]"),
                ("helmrelease.yaml", &release),
            ],
        );
    }
    let mut run = t.spawn(APPLY);
    answer(&t, "db", "Ready");
    answer(&t, "api", "Stalled");
    run.wait().exits(1).err("HelmRelease api").err("said by Flux");
    answer(&t, "api", "Ready");
    let mut run = t.spawn(APPLY);
    answer(&t, "web", "Ready");
    run.wait().ok();
    t.audit().order(&[
        "create cm/base",
        "create helmrelease/db",
        "status helmrelease/db",
        "create helmrelease/api",
        "status helmrelease/api",
        "create helmrelease/web",
    ]);
    assert_quiet(&t, APPLY);

    t.patch("helmrelease/web", "metadata: {finalizers: [finalizers.fluxcd.io]}");
    t.edit("m/operator.yaml", "disable: []", "disable: [api, web]");
    let mut run = t.spawn(APPLY);
    t.wait_for("helmrelease/web", |it| !it.text("/metadata/deletionTimestamp").is_empty());
    let released = t.mark();
    t.patch("helmrelease/web", "metadata: {finalizers: null}");
    run.wait().ok();
    t.audit().since(released).times("delete helmrelease/api", 1);
    assert_eq!(t.names("helmreleases"), ["db"]);
}
