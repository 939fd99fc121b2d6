//! What is looked at before a deletion.

use super::*;
use crate::apply::{WIDGET_CRD, widget};
use crate::safety::DATABASE;

const CRD: &str = "crd/widgets.$NS.example.org";
const KEEP: &str = "metadata: {annotations: {kadenz.dev/keep: 'true'}}";

fn namespace(name: &str) -> String {
    format!("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {name}}}\n")
}

fn database_that_deletes_its_claims() -> String {
    format!("---{DATABASE}  persistentVolumeClaimRetentionPolicy: {{whenDeleted: Delete}}\n")
}

#[track_caller]
fn assert_claim_is_free(t: &Test) {
    let claim = t.get("pvc/data-db-0");
    assert!(claim.items("/metadata/ownerReferences").is_empty(), "{claim}");
    t.audit().never("delete pvc");
}

/// A CRD whose resources may have these fields.
fn crd_with(fields: &str) -> String {
    let spec = format!("properties: {{spec: {{type: object, properties: {{{fields}}}}}}}");
    WIDGET_CRD.replace("x-kubernetes-preserve-unknown-fields: true", &spec)
}

under_each_driver! {
    fn purge_spares_what_holds_anything_of_anyone_else(t) {
        t.write("op/all.yaml", format!("{WIDGET_CRD}{}{}", namespace("$NS-b"), namespace("$NS-c")));
        t.write("app/all.yaml", widget("orders"));
        t.kadenz("apply ./op --instance op").ok();
        t.kadenz("apply ./app --instance app").ok();
        t.within("$NS-b").apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: theirs}}");

        for flags in ["--dry-run", ""] {
            t.kadenz(format!("uninstall --instance op --purge --delete-data {flags}"))
                .ok()
                .says("it holds Widget $NS/orders")
                .says("it holds Role $NS-b/theirs")
                .out("kept       Namespace $NS-b")
                .out("1 deleted, 2 kept");
        }
        t.audit().by_kadenz().never("delete crd").times("delete ns", 1).times("delete ns/$NS-c", 1);
    }

    fn claims_outlive_their_retention_policy_and_stay_known(t) {
        t.write("m/all.yaml", config_map("a", "") + &database_that_deletes_its_claims());
        t.kadenz("apply ./m --instance a").ok();
        t.wait_for("pvc/data-db-0", |it| !it.items("/metadata/ownerReferences").is_empty());
        t.write("m/all.yaml", config_map("a", ""));
        for flags in ["--dry-run", ""] {
            t.kadenz(format!("apply ./m --instance a {flags}")).ok().out("skipped    PersistentVolumeClaim");
        }
        assert_claim_is_free(t);

        t.kadenz("uninstall --instance a --dry-run").ok().out("kept       PersistentVolumeClaim");
        t.kadenz("uninstall --instance a --delete-data").ok().out("2 deleted");
        t.wait_gone("pvc/data-db-0");
    }

    fn the_claims_of_a_removed_child_go_with_the_roots_data(t) {
        t.write("shop/db/all.yaml", database_that_deletes_its_claims());
        let spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}";
        t.write("shop/db/claim.yaml", format!("{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: plain}}, spec: {spec}}}"));
        shop(t, &["name: db, manifests: ./db, when: DB"]);
        t.params("shop", "[{name: DB, type: boolean, default: true}]");
        t.kadenz("apply ./shop --instance shop").ok();
        t.kadenz("update --instance shop -p DB=false").ok();
        assert_claim_is_free(t);
        t.kadenz("uninstall --instance shop --delete-data").ok();
        wait_until("the claims are gone", || t.names("pvc").is_empty());
    }

    fn delete_data_spares_the_claims_of_a_stateful_set_that_is_kept(t) {
        t.write("m/all.yaml", DATABASE);
        t.kadenz("apply ./m --instance a").ok();
        t.patch("sts/db", KEEP);
        t.kadenz("uninstall --instance a --delete-data").ok();
        t.audit().never("delete pvc").never("delete sts");
    }

    fn a_claim_outlives_the_custom_resource_that_owns_it(t) {
        t.write("m/all.yaml", format!("{WIDGET_CRD}{}", widget("db")));
        t.kadenz("apply ./m --instance a").ok();
        let uid = t.get("widget.$NS.example.org/db").uid().to_owned();
        let owner = json!({"apiVersion": "$NS.example.org/v1", "kind": "Widget", "name": "db", "uid": uid});
        t.apply(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {
                "name": "data-db-0",
                "ownerReferences": [owner],
            },
            "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
        }));
        // An operator's own StatefulSet, with a claim that would go with it.
        let set = database_that_deletes_its_claims().replace("{name: db}", &format!("{{name: made, ownerReferences: [{owner}]}}"));
        t.apply(set);
        t.wait_for("pvc/data-made-0", |it| !it.items("/metadata/ownerReferences").is_empty());

        t.kadenz("uninstall --instance a --dry-run").ok().out("kept       PersistentVolumeClaim $NS/data-made-0");
        t.kadenz("uninstall --instance a").ok();
        for claim in ["pvc/data-db-0", "pvc/data-made-0"] {
            t.wait_for(claim, |it| it.items("/metadata/ownerReferences").len() == 1);
        }
        t.audit().never("delete pvc");
    }

    fn keep_works_on_a_live_object_and_on_a_live_child(t) {
        t.write("shop/m/all.yaml", config_map("a", "") + &config_map("b", ""));
        note(t, "note", "");
        shop(t, &["name: m, manifests: ./m", "name: note, package: ../note"]);
        t.kadenz("apply ./shop --instance shop").ok();
        t.patch("cm/a", KEEP);
        t.patch("instance/shop-note", KEEP);
        t.kadenz("resume --instance shop").ok();
        t.wait_for("cm/a", |it| it.items("/metadata/ownerReferences").is_empty());

        t.kadenz("uninstall --instance shop").ok().out("kept       ConfigMap $NS/a");
        t.audit().times("delete cm", 1).times("delete cm/b", 1);
        t.kadenz("uninstall --instance shop-note").ok();
    }

    fn what_another_tool_has_adopted_is_neither_pruned_nor_collected(t) {
        chart(t, "web", &config_map("a", ""));
        t.write("m/all.yaml", config_map("a", "") + &config_map("b", "") + &config_map("c", ""));
        t.kadenz("apply ./m --instance m").ok();
        t.run("helm", "install web ./web --take-ownership --force-conflicts").ok();
        t.write("m/all.yaml", config_map("b", "") + &config_map("c", ""));
        t.kadenz("apply ./m --instance m").ok().out("skipped    ConfigMap $NS/a");

        t.kadenz("uninstall --instance m --orphan").ok();
        t.apply_as("argocd-controller", config_map("b", "theirs: now"));
        t.kadenz("gc --delete").ok().out("Helm release web manages it").out("argocd-controller manages it");
        t.audit().times("delete cm", 1).times("delete cm/c", 1);
    }

    fn an_orphaned_release_is_helms_with_or_without_force(t) {
        chart(t, "web", &config_map("a", "text: '{{ .Values.text }}'"));
        for (text, flags) in [("one", ""), ("two", "--force-conflicts")] {
            t.kadenz("apply ./web --instance web --set text=ours --take-over").ok();
            t.kadenz("uninstall --instance web --orphan").ok();
            t.kadenz("gc --delete").ok().out("Helm release web manages it");
            t.run("helm", format!("upgrade web ./web --set text={text} {flags}")).ok();
            assert_eq!(text_of(t, "a"), text);
        }
    }

    fn orphan_needs_no_rights_on_the_objects(t) {
        t.account("deployer", "[{apiGroups: [''], resources: [configmaps], verbs: ['*']}]");
        t.write("m/all.yaml", config_map("a", ""));
        t.kadenz("apply ./m --instance m --service-account deployer").ok();
        t.delete("rolebinding/deployer");
        let can_read = "auth can-i get cm --as system:serviceaccount:$NS:deployer";
        wait_until("the rights are gone", || t.kubectl(can_read).code != Some(0));

        t.kadenz("uninstall --instance m --orphan").ok();
        assert!(t.get("cm/a").items("/metadata/ownerReferences").is_empty());
    }

    fn a_crd_is_not_narrowed_under_anyone_elses_resource(t) {
        t.write("op/all.yaml", crd_with("a: {type: string}, b: {type: string}, c: {type: string}"));
        t.kadenz("apply ./op --instance op").ok();
        t.apply("{apiVersion: $NS.example.org/v1, kind: Widget, metadata: {name: w}, spec: {b: data}}");
        let fields = || t.get(CRD).at("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties").as_object().unwrap().len();

        t.write("op/all.yaml", crd_with("a: {type: string}, b: {type: string}"));
        t.kadenz("apply ./op --instance op").ok();
        assert_eq!(fields(), 2, "nobody uses c");
        t.write("op/all.yaml", crd_with("a: {type: string}"));
        t.kadenz("apply ./op --instance op --dry-run").ok().err("Widget $NS/w uses it");
        t.kadenz("apply ./op --instance op").ok();
        assert_eq!(fields(), 2);
    }
}
