use kadenz_api::{Patch, PatchTarget, build};

use super::{object, yaml};
use crate::patch::{apply, describe, matches};

fn patch(text: &str) -> Patch {
    serde_json::from_value(yaml(text)).unwrap()
}

#[test]
#[rustfmt::skip]
fn a_merge_matches_named_items_and_replaces_other_lists() {
    for (before, changes, after) in [
        ("a: 1, b: {c: 2}, args: [p, q]", "a: null, b: {d: 3}, args: [r]", "b: {c: 2, d: 3}, args: [r]"),
        ("containers: [{name: a, image: i}, {name: b}]", "containers: [{name: c, gone: null}, {name: a, tty: true}, {name: b, $patch: delete}]",
            "containers: [{name: a, image: i, tty: true}, {name: c}]"),
        ("env: [{name: A, value: v}]", "env: [{name: A, valueFrom: {k: r}}]", "env: [{name: A, valueFrom: {k: r}}]"),
        ("ports: [{name: a, port: 1}]", "ports: [{port: 2}]", "ports: [{port: 2}]"),
        ("volumes: [{name: a, emptyDir: {}}]", "volumes: [{name: a, $patch: replace, nfs: {}}]", "volumes: [{name: a, nfs: {}}]"),
        ("volumeMounts: [{name: a, mountPath: /1}, {name: a, mountPath: /2}]", "volumeMounts: [{name: a, mountPath: /2, readOnly: true}]",
            "volumeMounts: [{name: a, mountPath: /1}, {name: a, mountPath: /2, readOnly: true}]"),
    ] {
        let mut subject = object("v1 Pod", before);
        apply(&patch(&format!("merge: {{{changes}}}")), &mut subject).unwrap();
        assert_eq!(subject, object("v1 Pod", after));
    }
}

#[test]
#[rustfmt::skip]
fn a_failed_patch_changes_nothing_and_quotes_no_value() {
    let before = object("v1 Secret", "metadata: {name: s}, data: {a: marker}");
    let doubling: Vec<_> = (0..40).map(|n| format!("{{op: copy, from: /data, path: /data/k{n}}}")).collect();
    for (text, cause) in [
        ("{}", "needs `merge` or `json`"),
        ("{merge: {}, json: [{}]}", "not both"),
        ("merge: {metadata: {name: marker}}", "cannot change"),
        ("merge: {data: {$patch: marker}}", "data.$patch: must be"),
        ("json: [{op: marker}]", "operation 1 needs an `op`"),
        ("json: [{op: add, path: /b, value: 1}, {op: test, path: /data/a, value: marker2}]", "operation 2, at /data/a"),
        (&format!("json: [{}]", doubling.join(", ")), "has grown"),
    ] {
        let mut subject = before.clone();
        let fault = apply(&patch(text), &mut subject).unwrap_err().to_string();
        assert!(fault.contains(cause) && !fault.contains("marker"), "{fault}");
        assert_eq!(subject, before);
    }
}

#[test]
fn a_target_matches_by_the_fields_that_it_sets() {
    let mut web = object("apps/v1 Deployment", "metadata: {name: web}");
    let target = build!(PatchTarget { kind: "Deployment", name: "web" });
    assert!(matches(&target, &web) && matches(&PatchTarget::default(), &web));
    assert!(!matches(&build!(PatchTarget { namespace: "shop" }), &web));
    assert_eq!(describe(&target), "Deployment web");
    apply(&patch("json: [{op: add, path: /spec, value: {replicas: 2}}]"), &mut web).unwrap();
    assert_eq!(web["spec"]["replicas"], 2);
}
