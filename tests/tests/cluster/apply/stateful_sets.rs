//! Replacing a StatefulSet, and one that is stuck on a pod.

use kadenz_tests::*;

use super::*;

fn database(outcome: &str) -> String {
    let workload = deployment("db", outcome).replace("Deployment", "StatefulSet");
    workload.replace("replicas: 1", "replicas: 2")
        + "  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
"
}

fn uids(t: &Test, kind: &str) -> Vec<String> {
    let living =
        t.list(kind).into_iter().filter(|it| it.at("/metadata/deletionTimestamp").is_null());
    living.map(|it| it.uid().to_owned()).collect()
}

#[test]
fn force_keeps_pods_and_claims_and_the_refusal_names_the_field() {
    let t = Test::new();
    t.write("m/a.yaml", database(""));
    apply(&t, "").ok();
    let (set, pods, claims) = (uids(&t, "sts"), uids(&t, "pods"), uids(&t, "pvc"));

    t.edit("m/a.yaml", "1Gi", "2Gi");
    let field = "spec.volumeClaimTemplates[0].spec.resources.requests.storage";
    for flags in ["--dry-run", ""] {
        apply(&t, flags).exits(1).err(field).err("keep its pods and claims");
    }
    for flags in ["--force --dry-run", "--force"] {
        assert_eq!(changes(&apply(&t, flags).ok()), ["configured StatefulSet/db"]);
    }
    assert_ne!(uids(&t, "sts"), set);
    assert_eq!((uids(&t, "pods"), uids(&t, "pvc")), (pods, claims.clone()));

    // The pods are adopted under the new selector, and then rolled one at a time.
    t.edit("m/a.yaml", "app: db", "app: other");
    apply(&t, "").exits(1).err("spec.selector");
    let mark = t.mark();
    apply(&t, "--force").ok();
    t.audit().since(mark).order(&["create sts/db", "delete pod/db-1", "delete pod/db-0"]);
    assert_eq!((t.names("pods app=other").len(), uids(&t, "pvc")), (2, claims));

    // Pods cannot take another claim, so they go. The set's policy would take the old claims too.
    t.edit("m/a.yaml", "name: data", "name: renamed");
    apply(&t, "--force").ok();
    assert_eq!(t.names("pvc"), ["data-db-0", "data-db-1", "renamed-db-0", "renamed-db-1"]);
    t.audit().never("delete pvc");
}

#[test]
fn why_names_the_pod_that_holds_up_a_corrected_or_rolled_back_set() {
    for correction in [APPLY, "rollback --instance a"] {
        let t = Test::new();
        let _controller = t.controller();
        t.write("m/a.yaml", database(""));
        apply(&t, "").ok();
        t.write("m/a.yaml", database("image-pull-error"));
        apply(&t, "--no-wait").ok();
        let why = |text: &str| {
            eventually(|| {
                let output = t.kadenz("why a").ok();
                if output.stdout.contains(text) { Ok(output) } else { Err(output.all()) }
            })
        };
        why("cannot pull image").lacks("kubectl delete");

        t.write("m/a.yaml", database("").replace("app:1", "app:2"));
        let mut run = t.spawn(correction);
        why(&format!("kubectl delete pod/db-1 -n {}", t.ns));
        t.delete("pod/db-1");
        run.wait().ok();
    }
}

#[test]
fn replicas_that_were_set_by_hand_outlast_a_replacement_and_the_changes_after_it() {
    let t = Test::new();
    t.write("m/a.yaml", database("").replace("  replicas: 2\n", ""));
    apply(&t, "").ok();
    t.kubectl("scale sts/db --replicas 3").ok();
    t.edit("m/a.yaml", "1Gi", "2Gi");
    apply(&t, "--force").ok();
    t.edit("m/a.yaml", "app:1", "app:2");
    apply(&t, "").ok();
    assert_eq!(t.get("sts/db").at("/spec/replicas"), 3);
}

#[test]
fn replicas_that_leave_one_part_of_a_tree_stay_for_an_autoscaler_in_another() {
    let t = Test::new();
    t.package("m", "dependencies: [{name: db, manifests: ./db}]", &[]);
    t.write("m/db/a.yaml", database(""));
    apply(&t, "").ok();
    t.edit("m/db/a.yaml", "  replicas: 2\n", "");
    apply(&t, "").ok();
    assert_eq!(t.get("sts/db").at("/spec/replicas"), 2);
}
