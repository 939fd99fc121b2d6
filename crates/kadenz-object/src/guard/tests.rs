use serde_json::json;

use super::*;

const EVERYTHING: Consent = Consent { data: true, purge: true };
const HELD: Ownership = Ownership::Held { release: ("shop", "web"), was_adopted: false };

/// Its UID is its name.
fn object(kind: &str, name: &str, mut metadata: Value) -> Value {
    let (api_version, kind) = kind.rsplit_once(' ').unwrap_or(("v1", kind));
    (metadata["name"], metadata["uid"], metadata["namespace"]) =
        (name.into(), name.into(), "shop".into());
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

fn owned_by(uid: &str) -> Value {
    json!({"ownerReferences": [{"kind": "Thing", "name": uid, "uid": uid}]})
}

fn verdict(live: &Value, consent: Consent, ownership: Ownership, held: &[Value]) -> String {
    let contents = Contents { held: held.to_vec(), owners: vec![object("Pod", "far", json!({}))] };
    let goes_too = |inner: &Value| inner["metadata"]["name"] == "ours";
    let case = Case { live, consent, ownership, contents: Some(&contents), goes_too: &goes_too };
    judge(&case).map_or_else(|why| why.to_string(), |()| "goes".into())
}

#[test]
fn a_namespace_or_crd_goes_only_if_all_that_it_holds_would_go_anyway() {
    let kept = json!({"annotations": {annotation::KEEP: "true"}});
    let widget = |name, metadata| object("a.example/v1 Widget", name, metadata);
    for (held, expected) in [
        (vec![], "goes"),
        (vec![widget("ours", json!({})), widget("made", owned_by("ours"))], "goes"),
        (vec![widget("left", owned_by("gone"))], "goes"),
        (vec![widget("going", json!({"deletionTimestamp": "now"}))], "goes"),
        (vec![widget("theirs", json!({}))], "it holds Widget shop/theirs"),
        (vec![widget("made", owned_by("far"))], "it holds Widget shop/made"),
        (vec![widget("ours", kept)], "it holds Widget shop/ours"),
        (vec![widget("a", owned_by("b")), widget("b", owned_by("a"))], "it holds Widget shop/a"),
    ] {
        for kind in ["Namespace", "apiextensions.k8s.io/v1 CustomResourceDefinition"] {
            let live = object(kind, "x", json!({}));
            assert_eq!(verdict(&live, EVERYTHING, HELD, &held), expected, "{kind} {held:?}");
            assert_eq!(verdict(&live, Consent::default(), HELD, &held), "needs --purge");
        }
    }
}

#[test]
fn what_kubernetes_puts_in_a_namespace_does_not_keep_it_and_a_claim_does() {
    let namespace = object("Namespace", "x", json!({}));
    let furniture = [
        object("ServiceAccount", "default", json!({})),
        object("ConfigMap", "kube-root-ca.crt", json!({})),
    ];
    assert_eq!(verdict(&namespace, EVERYTHING, HELD, &furniture), "goes");

    let claim = [object("PersistentVolumeClaim", "data-db-0", json!({}))];
    let without_data = Consent { data: false, ..EVERYTHING };
    assert_eq!(
        verdict(&namespace, without_data, HELD, &claim),
        "it holds claims, and needs --delete-data"
    );
    assert_eq!(
        verdict(&namespace, EVERYTHING, HELD, &claim),
        "it holds PersistentVolumeClaim shop/data-db-0"
    );

    let unseen = Case {
        live: &namespace,
        consent: EVERYTHING,
        ownership: HELD,
        contents: None,
        goes_too: &|_| true,
    };
    assert_eq!(judge(&unseen), Err(Spared::Unseen));
}

#[test]
fn claims_do_not_go_with_their_owner_unasked() {
    let takes = Spared::TakesClaims.to_string();
    let mut set = object("apps/v1 StatefulSet", "db", json!({}));
    assert_eq!(verdict(&set, Consent::default(), HELD, &[]), "goes");
    set["spec"] = json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}});

    let mut claim = [object("PersistentVolumeClaim", "data", owned_by("db"))];
    let database = object("a.example/v1 Database", "db", json!({}));
    for owner in [&set, &database] {
        assert_eq!(verdict(owner, Consent::default(), HELD, &claim), takes);
        assert_eq!(verdict(owner, EVERYTHING, HELD, &claim), "goes");
    }
    claim[0]["metadata"]["annotations"] = json!({annotation::KEEP: "true"});
    assert_eq!(verdict(&set, EVERYTHING, HELD, &claim), takes);
}

#[test]
fn another_tools_mark_counts_if_that_tool_set_it_after_us() {
    let key = "argocd.argoproj.io/tracking-id";
    let marked = |manager: &str, time: &str| {
        let fields = json!({"f:metadata": {"f:annotations": {format!("f:{key}"): {}}}});
        let managers = json!([
            {"manager": "kadenz", "time": "2026-01-02T00:00:00Z", "fieldsV1": {}},
            {"manager": manager, "time": time, "operation": "Update", "fieldsV1": fields},
        ]);
        object("ConfigMap", "a", json!({"annotations": {key: "app"}, "managedFields": managers}))
    };
    let taken_over = Ownership::Held { release: ("shop", "web"), was_adopted: true };
    let (before, after) = ("2026-01-01T00:00:00Z", "2026-01-03T00:00:00Z");
    for (live, ownership, goes) in [
        (marked("argocd", after), HELD, false),
        (marked("argocd", after), taken_over, false),
        (marked("argocd", after), Ownership::Orphaned { has_release: false }, false),
        (marked("argocd", before), taken_over, true),
        (marked("kadenz", after), HELD, true),
    ] {
        assert_eq!(
            verdict(&live, EVERYTHING, ownership, &[]) == "goes",
            goes,
            "{live} {ownership:?}"
        );
    }
}
