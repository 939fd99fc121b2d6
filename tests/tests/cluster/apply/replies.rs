//! What the server says to a write: refusals that can and cannot pass, and warnings.

use kadenz_tests::*;

use super::*;

/// Makes `m` a chart, from whose objects unknown fields are dropped as Helm 3 drops them.
fn chart(t: &Test, template: &str) {
    let about = "apiVersion: v2\nname: m\nversion: 1.0.0\n";
    t.files("m", &[("Chart.yaml", about), ("templates/all.yaml", template)]);
}

#[test]
fn what_can_never_succeed_fails_at_once_and_the_rest_is_written() {
    let large = |bytes: usize| "x".repeat(bytes);
    let web = |container: &str| format!("{}          {container}\n", deployment("bad", ""));
    let undecodable = secret("bad", "").replace("stringData: {  }", "data: {k: not-base64!}");
    for (bad, cause) in [
        (undecodable, "illegal base64"),
        (config_map("bad", "k: 1"), "expected string"),
        (config_map("bad", &format!("k: {}", large(1_100_000))), "Too long"),
        (config_map("bad", &format!("k: {}", large(3_300_000))), "so split it"),
        (web(&format!("args: [{}]", large(1_700_000))), "so split it"),
        (web("resources: {limits: {cpu: lots}}"), "quantities must match"),
        (web("ports: [{containerPort: 70000}]"), "between 1 and 65535"),
    ] {
        let t = Test::new();
        t.write("m/a.yaml", bad + &config_map("good", "") + &job("later", ""));
        apply(&t, "").exits(1).err(cause).lacks("not-base64!");
        assert!(t.exists("cm/good") && t.exists("job/later"), "{cause}");
    }
}

#[test]
fn every_invalid_object_of_a_step_is_named_in_a_package_too() {
    let t = Test::new();
    t.package("p", "", &[("all.yaml", &(config_map("one", "k: 1") + &config_map("two", "k: 2")))]);
    t.kadenz("install ./p --instance a").exits(1).err("ConfigMap $NS/one").err("ConfigMap $NS/two");
}

#[test]
fn a_full_quota_is_waited_out_and_holds_nothing_else_back() {
    let t = Test::new();
    t.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {persistentvolumeclaims: 0}}}");
    t.write("m/a.yaml", claim("data") + &deployment("web", ""));
    t.wait_for("resourcequota/q", |it| it.at("/status/used/persistentvolumeclaims") == "0");
    let mut run = t.spawn(APPLY);
    run.wait_says("exceeded quota");
    t.wait_for("deploy/web", |it| it.at("/status/availableReplicas") == 1);
    t.delete("resourcequota/q");
    run.wait().ok();
}

#[test]
fn warnings_and_dropped_fields_reach_the_user_whoever_drives() {
    for has_controller in [false, true] {
        let t = Test::new();
        let _controller = has_controller.then(|| t.controller());
        t.patch("ns/$NS", "metadata: {labels: {pod-security.kubernetes.io/warn: restricted}}");
        let certificate = secret("tls", "tls.crt: hunter2, tls.key: hunter2")
            .replace("kind: Secret,", "kind: Secret, type: kubernetes.io/tls,");
        let web = deployment("web", "") + "          imagePulPolicy: Always\n";
        chart(&t, &(web + &job("seed", "") + &certificate));

        for flags in ["--dry-run", ""] {
            let output = apply(&t, flags)
                .ok()
                .err("warning: Deployment $NS/web: would violate PodSecurity")
                .err("warning: Job $NS/seed: would violate PodSecurity")
                .err("warning: Secret $NS/tls: tls: failed to find any PEM data")
                .lacks("hunter2");
            let dropped = "the unknown field spec.template.spec.containers[0].imagePulPolicy";
            assert_eq!(output.stderr.matches(dropped).count(), 1, "{output}");
        }
        wait_until("there is an event", || {
            t.list("events").iter().any(|event| event["reason"] == "ServerWarning")
        });
        apply(&t, "").ok().lacks("warning:");
    }
}

#[test]
fn a_dropped_field_is_no_drift() {
    let t = Test::new();
    chart(&t, &(deployment("web", "") + "          typo: 1\n" + &autoscaler("web")));
    apply(&t, "").ok();
    t.kubectl("scale deploy/web --replicas 2").ok();
    assert_eq!(apply(&t, "").ok().json()["changed"], false);
    assert!(!t.get("instance/a").is("Drifted"));
}
