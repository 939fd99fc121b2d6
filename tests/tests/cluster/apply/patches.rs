//! Patches in a package, on an Instance and from `--patch`.

use kadenz_tests::*;
use serde_json::json;

use super::*;

const PATCHES: &str = "
- target: {kind: Deployment, name: web}
  merge:
    spec:
      template:
        spec:
          containers:
            - name: app
              env: [{name: B, value: patched}]
              volumeMounts: [{name: tmp, readOnly: true}]
          volumes: [{name: tmp, emptyDir: {medium: Memory}}]
- target: {kind: Deployment}
  json: [{op: add, path: /spec/revisionHistoryLimit, value: 3}]
";

fn web() -> String {
    deployment("web", "")
        + "          env: [{name: A, value: a}, {name: B, value: b}]
          volumeMounts: [{name: tmp, mountPath: /tmp}]
        - {name: side, image: side:1}
      volumes: [{name: tmp, emptyDir: {}}, {name: other, emptyDir: {}}]
"
}

#[test]
fn patches_match_by_name_and_last_through_upgrades() {
    let t = Test::new();
    t.package("m", "", &[("web.yaml.hbs", &web())]);
    t.write("patches.yaml", PATCHES);
    apply(&t, "--patch patches.yaml").ok();
    t.edit("m/operator.yaml", "1.0.0", "2.0.0");
    t.edit("m/templates/web.yaml.hbs", "app:1", "app:2");
    t.kadenz("upgrade ./m --instance a").ok();

    let live = t.get("deploy/web");
    let pod = live.at("/spec/template/spec");
    assert_eq!(live.at("/spec/revisionHistoryLimit"), 3);
    assert_eq!(
        (pod.text("/containers/0/image"), pod.text("/containers/1/name")),
        ("app:2", "side")
    );
    assert_eq!(
        pod["containers"][0]["env"],
        json!([{"name": "A", "value": "a"}, {"name": "B", "value": "patched"}])
    );
    assert_eq!(
        pod["containers"][0]["volumeMounts"],
        json!([{"name": "tmp", "mountPath": "/tmp", "readOnly": true}])
    );
    assert_eq!(
        (pod.text("/volumes/0/emptyDir/medium"), pod.text("/volumes/1/name")),
        ("Memory", "other")
    );
    assert_quiet(&t, APPLY);

    apply(&t, "--no-patches").ok();
    assert_eq!(t.get("deploy/web").at("/spec/template/spec/containers/0/env/1/value"), "b");
}

#[test]
fn a_patch_that_matches_nothing_or_cannot_apply_is_refused_before_any_write() {
    let t = Test::new();
    t.write("m/a.yaml", config_map("c", ""));
    for (patch, message) in [
        ("{target: {kind: ConfigMap, name: typo}, merge: {data: {k: v}}}", "matches nothing"),
        ("{target: {kind: ConfigMap}, json: [{op: remove, path: /data/absent}]}", "/data/absent"),
    ] {
        t.write("patch.yaml", patch);
        t.kadenz("apply m --instance a --patch patch.yaml").exits(2).err(message);
    }
    t.audit().no_writes();
}

#[test]
fn a_task_and_a_dependency_carry_patches() {
    let t = Test::new();
    let patch =
        |key: &str| json!([{"target": {"kind": "ConfigMap"}, "merge": {"data": {key: "yes"}}}]);
    t.package("child", "", &[("c.yaml.hbs", &config_map("c", ""))]);
    t.edit(
        "child/operator.yaml",
        r#""resources":"#,
        &format!(r#""patches":{},"resources":"#, patch("task")),
    );
    t.package(
        "m",
        &format!("dependencies: [{{name: c, package: ../child, patches: {}}}]", patch("parent")),
        &[],
    );
    apply(&t, "").ok();
    assert_eq!(t.get("cm/c")["data"], json!({"task": "yes", "parent": "yes"}));
}

#[test]
fn a_controller_follows_the_patches_of_an_instance() {
    let t = Test::new();
    let _controller = t.controller();
    t.write("m/a.yaml", config_map("c", "k: v"));
    apply(&t, "").ok();
    t.patch("instance/a", "spec: {patches: [{target: {name: c}, merge: {data: {k: patched}}}]}");
    t.wait_ready("a");
    assert_eq!(t.get("cm/c").data("k"), "patched");

    t.patch("instance/a", "spec: {patches: [{target: {name: typo}, merge: {data: {k: x}}}]}");
    assert!(t.wait_stalled("a").condition("Stalled").text("/message").contains("matches nothing"));
    assert_eq!(t.get("cm/c").data("k"), "patched");
}
