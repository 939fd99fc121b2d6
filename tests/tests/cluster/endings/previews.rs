//! A preview that could not look says so, and `diff` does not exit 0.

use kadenz_tests::*;

use crate::apply::{secret, widget};

const READ: &str = "get, list, watch";
const INCOMPLETE: &str = "could not look at all of a";

under_both_drivers!(
    a_diff_that_may_not_read_the_state_or_an_object_fails,
    a_diff_that_may_not_read_a_child_fails,
    a_diff_whose_dry_runs_are_refused_fails,
    a_diff_of_a_suspended_instance_does_not_say_that_all_is_well,
);

/// The flag that acts as a user who may do `verbs` to kadenz's kinds, and to these core `kinds`.
fn user(t: &Test, name: &str, verbs: &str, kinds: &str) -> String {
    let rules = format!(
        "[{{apiGroups: [kudo.dev], resources: ['*'], verbs: [{verbs}]}},
          {{apiGroups: [''], resources: [{kinds}], verbs: [{verbs}]}}]"
    );
    let flag = format!("--kubeconfig {}", t.account(name, rules));
    wait_until("the role", || t.kubectl(format!("get instances {flag}")).code == Some(0));
    flag
}

fn a_diff_that_may_not_read_the_state_or_an_object_fails(t: &Test) {
    t.write("m/all.yaml", config_map("conf", "k: v") + &secret("login", "password: hunter2"));
    t.kadenz("apply ./m --instance a").ok();
    let reader = user(t, "reader", READ, "configmaps, secrets");
    t.kadenz(format!("diff --instance a {reader}")).ok().err("nothing of a would change");

    t.patch("cm/conf", "data: {k: edited}");
    for (name, kinds, hidden) in [("x", "configmaps", "secrets"), ("y", "secrets", "configmaps")] {
        let user = user(t, name, READ, kinds);
        for command in ["diff", "diff -o json", "resume --dry-run"] {
            let output = t.kadenz(format!("{command} --instance a {user}")).exits(1);
            output
                .err(INCOMPLETE)
                .err(hidden)
                .err("forbidden")
                .lacks("would change")
                .lacks("hunter2");
        }
    }
}

fn a_diff_that_may_not_read_a_child_fails(t: &Test) {
    let far = t.namespace("$NS-b");
    t.package("db", "", &[("db.yaml", &config_map("db", "k: v"))]);
    let dependencies = "dependencies: [{name: db, package: ../db, namespace: $NS-b, shared: true}]";
    t.package("app", dependencies, &[]);
    t.kadenz("apply ./app --instance a").ok();
    t.kadenz("diff --instance a").ok();
    let user = user(t, "near", READ, "'*'");
    let child = far.names("instances").remove(0);
    let output = t.kadenz(format!("diff --instance a {user}")).exits(1);
    output.err(&format!("could not look at all of {child}")).err("forbidden");
}

fn a_diff_whose_dry_runs_are_refused_fails(t: &Test) {
    t.write("m/all.yaml", config_map("conf", "k: v"));
    t.kadenz("apply ./m --instance a").ok();
    t.patch("cm/conf", "data: {k: edited}");
    let reads = "{apiGroups: ['*'], resources: ['*'], verbs: [get, list, watch]}";
    let writes = "{apiGroups: [kudo.dev], resources: ['*'], verbs: ['*']}";
    let kubeconfig = t.account("half-a-writer", format!("[{reads}, {writes}]"));
    let may_read = format!("get instances --kubeconfig {kubeconfig}");
    wait_until("the role", || t.kubectl(&may_read).code == Some(0));
    t.kadenz(format!("diff --instance a --kubeconfig {kubeconfig}"))
        .exits(1)
        .err("ConfigMap $NS/conf")
        .err("forbidden");
}

fn a_diff_of_a_suspended_instance_does_not_say_that_all_is_well(t: &Test) {
    t.write("m/all.yaml", config_map("conf", "k: v"));
    t.kadenz("apply ./m --instance a").ok();
    t.kadenz("suspend --instance a --dry-run").ok().lacks(INCOMPLETE);
    t.kadenz("suspend --instance a").ok();
    t.patch("cm/conf", "data: {k: edited}");
    let words = format!("{INCOMPLETE}: it is suspended");
    t.kadenz("diff --instance a").exits(1).err(&words);
    t.kadenz("diff --instance a --drift ignore").exits(4).err(&words);
    t.kadenz("apply ./m --instance a --dry-run").ok().err(&words);
}

#[test]
fn a_diff_that_cannot_get_past_a_missing_value_says_so() {
    let t = Test::new();
    t.package("app", "", &[("map.yaml.hbs", &config_map("conf", "k: '{{Params.K}}'"))]);
    t.params("app", "[{name: K, default: v}]");
    t.kadenz("apply ./app --instance a").ok();
    t.patch("instance/a", "spec: {parametersFrom: [{configMapRef: {name: absent}}]}");
    t.kadenz("diff --instance a").exits(1).err(INCOMPLETE).err("absent");
}

#[test]
fn a_diff_fails_when_discovery_does() {
    let t = Test::private();
    t.apply(
        "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.org},
          spec: {group: $NS.example.org, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
            service: {namespace: $NS, name: absent}}}",
    );
    wait_until("an outage", || t.request("GET", "/apis/$NS.example.org/v1", None).code == 503);
    t.write("m/all.yaml", widget("w"));
    for command in ["diff ./m --instance a", "apply ./m --instance a --dry-run"] {
        t.kadenz(command).exits(1).err("503");
    }
}
