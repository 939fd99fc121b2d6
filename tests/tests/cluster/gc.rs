//! `kadenz gc`, on objects marked as an Instance would leave them.

use kadenz_tests::*;

fn left_by(owner: &str, kind: &str, name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": kind,
        "metadata": {
            "name": name,
            "labels": {"kadenz.dev/managed": "true"},
            "annotations": {"kadenz.dev/owner": format!("$NS/{owner}/an-old-uid")},
        },
    })
}

#[test]
fn gc_deletes_only_what_it_is_asked_to() {
    // A Namespace stays if any kind cannot be listed, as when another test deletes its CRD.
    let t = Test::private();
    t.kadenz("init --crd-only").ok();
    let mark = t.mark();
    t.apply("{apiVersion: kudo.dev/v1beta1, kind: Instance, metadata: {name: alive}, spec: {}}");
    t.apply(left_by("alive", "ConfigMap", "owned"));
    t.apply(left_by("gone", "ConfigMap", "orphan"));
    let mut kept = left_by("gone", "ConfigMap", "kept");
    kept["metadata"]["annotations"]["kadenz.dev/keep"] = "true".into();
    t.apply(kept);
    t.apply(left_by("gone", "Namespace", "$NS-b"));
    let mut claim = left_by("gone", "PersistentVolumeClaim", "data");
    claim["spec"] =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}});
    t.within("$NS-b").apply(claim);

    t.kadenz("gc --purge --delete-data")
        .ok()
        .out("/orphan")
        .out("would be deleted")
        .lacks("/owned");
    t.audit().since(mark).no_writes();
    t.kadenz("gc --delete --purge").ok().out("needs --delete-data");
    t.audit()
        .by_kadenz()
        .times("delete cm", 1)
        .times("delete cm/orphan", 1)
        .never("delete pvc")
        .never("delete ns");
    t.kadenz("gc --delete --delete-data").ok().out("needs --purge");
    t.within("$NS-b").wait_gone("pvc/data");
    t.kadenz("gc --delete --purge").ok();
    t.audit().by_kadenz().times("delete ns", 1);
    assert!(t.exists("cm/kept") && t.exists("cm/owned"));
}
