//! What counts as a change, what restarts pods, and fields that cannot change.

use kadenz_tests::*;

use super::*;

const SERVICE: &str = "---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: LoadBalancer, loadBalancerClass: example.org/one, ports: [{port: 80}]}
";

/// A Deployment that reads the ConfigMap `settings` and the Secret `token`.
fn reader(name: &str) -> String {
    deployment(name, "")
        + "          envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: token}}]\n"
}

fn rollouts(t: &Test, name: &str) -> usize {
    t.names(&format!("rs app={name}")).len()
}

#[test]
fn defaults_foreign_labels_and_other_spellings_are_no_change() {
    let t = Test::new();
    t.write(
        "m/a.yaml",
        deployment("web", "")
            + "          resources: {limits: {cpu: 1000m}}\n"
            + &secret("s", "k: text"),
    );
    apply(&t, "").ok();
    t.patch("deploy/web", "metadata: {labels: {team: theirs}, annotations: {note: theirs}}");
    t.patch("secret/s", "data: {theirs: eA==}");
    t.wait_for("deploy/web", |it| {
        it.at("/status/observedGeneration") == it.at("/metadata/generation")
    });
    assert_quiet(&t, APPLY);
    t.kadenz("diff m --instance a").ok();

    let mark = t.mark();
    t.edit("m/a.yaml", "1000m", "1");
    t.edit("m/a.yaml", "stringData: { k: text }", "data: {k: dGV4dA==}");
    let output = apply(&t, "").ok();
    t.audit().since(mark).by_kadenz().never("change deploy").never("change secret/s");
    assert_eq!(output.json()["changed"], false, "{}", output.all());
}

#[test]
fn a_manual_edit_or_deletion_is_put_right_though_the_hash_is_intact() {
    let t = Test::new();
    t.write(
        "m/a.yaml",
        deployment("web", "")
            + &config_map("c", "k: v")
            + &secret("s", "k: v")
            + &config_map("same", ""),
    );
    apply(&t, "--drift ignore").ok();
    let hash = t.get("deploy/web").annotation("kadenz.dev/hash").to_owned();
    t.kubectl("set image deploy/web app=app:edited").ok();
    t.patch("secret/s", "data: {k: null}");
    t.delete("cm/c");
    assert!(!hash.is_empty() && t.get("deploy/web").annotation("kadenz.dev/hash") == hash);

    let expected = ["configured Deployment/web", "configured Secret/s", "created ConfigMap/c"];
    assert_eq!(changes(&apply(&t, "--dry-run").ok()), expected);
    assert_eq!(changes(&apply(&t, "").ok()), expected);
    assert_eq!(t.get("deploy/web").at("/spec/template/spec/containers/0/image"), "app:1");
    assert_eq!((t.get("secret/s").data("k"), t.get("cm/c").data("k")), ("v".into(), "v".into()));
    assert_quiet(&t, APPLY);
}

#[test]
fn an_immutable_field_is_named_and_force_keeps_a_services_address() {
    let t = Test::new();
    t.write("m/a.yaml", deployment("web", ""));
    t.write("m/b.yaml", SERVICE);
    apply(&t, "").ok();
    let (service, web) = (t.get("svc/web"), t.get("deploy/web"));

    t.edit("m/a.yaml", "app: web", "app: other");
    let refused = apply(&t, "");
    assert_ne!(refused.err("spec.selector").err("--force").code, Some(0));
    assert_eq!(t.get("deploy/web").uid(), web.uid());

    t.edit("m/b.yaml", "org/one", "org/two");
    assert_eq!(
        changes(&apply(&t, "--force").ok()),
        ["configured Deployment/web", "configured Service/web"]
    );
    let replaced = t.get("svc/web");
    assert!(replaced.uid() != service.uid() && t.get("deploy/web").uid() != web.uid());
    for field in ["/spec/clusterIP", "/spec/ports/0/nodePort"] {
        assert!(!service.at(field).is_null() && replaced.at(field) == service.at(field), "{field}");
    }
    assert_quiet(&t, APPLY);

    t.edit("m/a.yaml", "app: other", "app: third");
    apply(&t, "").exits(1).err("--force");
}

#[test]
fn force_never_replaces_a_claim_or_a_crd() {
    let t = Test::new();
    t.write("m/a.yaml", claim("data") + WIDGET_CRD);
    apply(&t, "").ok();
    for (old, new, field) in
        [("ReadWriteOnce", "ReadWriteMany", "spec"), ("Namespaced", "Cluster", "spec.scope")]
    {
        t.write("m/a.yaml", (claim("data") + WIDGET_CRD).replace(old, new));
        apply(&t, "--force").exits(1).err(field).err("never replaces");
    }
    t.audit().never("delete pvc").never("delete crd");
}

#[test]
fn workloads_restart_when_their_configuration_changes_and_only_then() {
    let t = Test::new();
    t.write(
        "m/00-config.yaml",
        config_map("settings", "k: one") + &config_map("other", "k: unread"),
    );
    t.write(
        "m/web.yaml",
        reader("web") + &deployment("bystander", "") + &secret("token", "k: first"),
    );
    apply(&t, "").ok();
    for (file, old, new, expected) in [
        ("m/00-config.yaml", "unread", "changed", 1),
        ("m/00-config.yaml", "name: settings", "name: settings\n  labels: {a: b}", 1),
        ("m/00-config.yaml", "k: one", "k: two", 2),
        ("m/web.yaml", "k: first", "k: second", 3),
    ] {
        t.edit(file, old, new);
        apply(&t, "").ok();
        assert_eq!((rollouts(&t, "web"), rollouts(&t, "bystander")), (expected, 1), "{new}");
    }
    assert_quiet(&t, APPLY);
}

#[test]
fn a_controller_restarts_a_workload_when_someone_elses_secret_changes() {
    let t = Test::new();
    let _controller = t.controller();
    t.apply(secret("token", "k: first"));
    t.write("m/web.yaml", reader("web") + &config_map("settings", ""));
    apply(&t, "").ok();
    t.apply(secret("token", "k: second"));
    wait_until("the Deployment rolls", || rollouts(&t, "web") == 2);
    apply(&t, "").ok();
    assert!(rollouts(&t, "web") == 2 && !t.get("instance/a").is("Drifted"));
}

#[test]
fn replicas_that_an_autoscaler_set_are_left_alone() {
    let t = Test::new();
    t.write("m/a.yaml", deployment("web", "") + &autoscaler("web") + &deployment("fixed", ""));
    apply(&t, "--drift repair").ok();
    t.kubectl("scale deploy/web --replicas 3").ok();
    t.wait_for("deploy/web", |it| it.at("/status/availableReplicas") == 3);
    t.kadenz("diff --instance a").ok();
    let mark = t.mark();
    assert_eq!(apply(&t, "").ok().json()["changed"], false);
    t.audit().since(mark).by_kadenz().never("change deploy");

    t.kubectl("scale deploy/fixed --replicas 2").ok();
    t.edit("m/a.yaml", "app:1", "app:2");
    apply(&t, "").ok();
    let replicas =
        ["web", "fixed"].map(|name| t.get(&format!("deploy/{name}")).at("/spec/replicas").clone());
    assert_eq!(replicas, [3, 1]);
}
