//! What holds a tree up: operators' own reports, the user's rules, and nothing that is idle.

use serde_json::Value;

use super::*;
use crate::apply::{WIDGET_CRD, annotated, widget};

const APPLY: &str = "apply ./shop --instance shop";
const WIDGET: &str = "widget.$NS.example.org/w";

/// A folder with `objects`, and one with the ConfigMap `late` that needs it. A Widget's schema
/// promises a phase.
fn two_parts(t: &Test, objects: &str) {
    let status = "status: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {phase: {type: string}} }";
    let crd = WIDGET_CRD.replace("true}}", &format!("true, properties: {{ {status} }} }} }}"));
    t.write("shop/early/all.yaml", crd + objects);
    t.write("shop/late/all.yaml", config_map("late", ""));
    shop(t, &["name: early, manifests: ./early", "name: late, manifests: ./late, needs: [early]"]);
}

/// The verdict, the rule and the reason that `kadenz health` gives for the object of this kind.
fn judged(t: &Test, flags: &str, kind: &str) -> String {
    let rows = t.kadenz(format!("health --instance shop -o json {flags}")).ok().json();
    let row: &Value = rows.as_array().unwrap().iter().find(|row| row["kind"] == kind).unwrap();
    ["/verdict", "/rule", "/reason"].map(|field| row.text(field)).join(", ")
}

fn with_spec(manifest: &str, field: &str) -> String {
    manifest.replacen("\nspec:\n", &format!("\nspec:\n  {field}\n"), 1)
}

fn suspended_job() -> String {
    with_spec(&job("migrate", ""), "suspend: true")
}

under_each_driver! {
    fn a_dependant_starts_only_when_the_operator_says_so(t) {
        two_parts(t, &widget("w"));
        let mut apply = t.spawn(APPLY);
        apply.wait_says("Widget w: its operator has not reported on it");
        assert_eq!(judged(t, "", "Widget"), "waiting, schema, its operator has not reported on it");

        t.patch_status(WIDGET, "{phase: Creating}");
        apply.wait_says("Widget w: phase is Creating");
        t.patch_status(WIDGET, "{phase: Running, conditions: [{type: Degraded, status: 'True', reason: NoQuorum}]}");
        apply.wait_says("Widget w: condition Degraded is True: NoQuorum");
        assert!(!t.exists("cm/late"));

        t.patch_status(WIDGET, "{conditions: []}");
        apply.wait().ok();
        assert_eq!(judged(t, "", "Widget"), "ready, fields, phase is Running");
        t.delete("cm/late");
        assert_eq!(judged(t, "", "ConfigMap"), "waiting, existence, it does not exist");
    }

    fn the_users_rules_reach_a_child_and_stay_until_they_are_dropped(t) {
        two_parts(t, &widget("w"));
        let rule = |ready: &str| t.write("rules.yaml", format!("{{kind: Widget, ready: \"{ready}\"}}"));
        rule("self.status.mood == 'fine'");
        let mut apply = t.spawn(format!("{APPLY} --health rules.yaml"));
        apply.wait_says("`self.status.mood == 'fine'` is not true yet");
        apply.signal("INT").wait();

        rule("true");
        assert!(judged(t, "", "Widget").starts_with("waiting, user"));
        assert!(judged(t, "--health rules.yaml", "Widget").starts_with("ready, user"));
        t.kadenz("resume --instance shop --health rules.yaml").ok();
        t.kadenz(APPLY).ok();
        assert!(t.exists("cm/late") && judged(t, "", "Widget").starts_with("ready, user"));

        let mut update = t.spawn("update --instance shop --no-health");
        update.wait_says("its operator has not reported on it");
        t.patch_status(WIDGET, "{phase: Ready}");
        update.wait().ok();
    }

    fn what_is_idle_holds_nothing_up_and_is_named(t) {
        two_parts(t, &(with_spec(&deployment("web", ""), "paused: true") + &suspended_job()));
        let idle = ["Deployment $NS/web: it is paused", "Job $NS/migrate: it is suspended"];
        t.kadenz(APPLY).ok().err(idle[0]).err(idle[1]);
        t.kadenz("status --instance shop").ok().out("Idle on purpose").out(idle[0]);
        assert_eq!(judged(t, "", "Job"), "ready, idle, idle on purpose: it is suspended");

        let mark = t.mark();
        t.kadenz(APPLY).ok();
        t.audit().since(mark).never("write job").never("write deploy");

        two_parts(t, &(deployment("web", "") + &job("migrate", "")));
        t.kadenz(APPLY).ok().lacks("idle");
        assert_eq!(t.get("job/migrate").condition("Complete").text("/status"), "True");
    }
}

#[test]
fn a_secret_that_an_operator_quotes_is_hidden_wherever_the_quote_is_cut() {
    let t = Test::new();
    let secret = "---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: 'hunter2  hunter3'} }\n";
    two_parts(&t, &(widget("w") + secret));
    let mut apply = t.spawn(APPLY);
    apply.wait_says("has not reported");
    let message = format!("{} hunter2  hunter3 {}", "a".repeat(272), "z".repeat(200));
    t.patch_status(WIDGET, json!({"phase": "Failed", "message": message}));
    apply.wait_says("phase is Failed").lacks("hunter");
    t.kadenz("health --instance shop").ok().out("phase is Failed").lacks("hunter");
    assert!(!t.get("instance/shop-early").to_string().contains("hunter"));

    let rules = "[{apiGroups: [kudo.dev, $NS.example.org], resources: ['*'], verbs: [get, list]}]";
    let viewer = t.account("viewer", rules);
    let seen = t.kadenz(format!("health --instance shop --kubeconfig {viewer}")).ok();
    seen.out("this user may not read it").out("when it was last waited for").lacks("hunter");
}

#[test]
fn a_suspended_hook_holds_up_what_follows_it() {
    let t = Test::new();
    let hook = annotated(&suspended_job(), "migrate", "helm.sh/hook: pre-install");
    t.write("c/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}");
    t.write("c/templates/all.yaml", hook + &config_map("main", ""));
    let mut install = t.spawn("install ./c --instance c");
    install.wait_says("Job migrate: it is suspended");
    assert!(!t.exists("cm/main"));
    t.patch("job/migrate", "spec: {suspend: false}");
    install.wait().ok();
}

#[test]
fn after_half_a_minute_of_silence_the_way_on_is_given_and_works() {
    let t = Test::new();
    let balancer = "---\n{apiVersion: v1, kind: Service, metadata: {name: edge, annotations: {sandbox.kadenz.dev/outcome: never-ready} }, spec: {type: LoadBalancer, ports: [{port: 80}]} }\n";
    two_parts(&t, &(widget("w") + balancer));
    let mut apply = t.spawn(format!("{APPLY} --assume-ready Certificate"));
    apply.wait_says("its load balancer has no address");
    t.kadenz("why --instance shop").ok().lacks("--assume-ready");

    apply.wait_says("Widget w has no status: its operator may not be installed");
    apply.wait_says("Service edge has no address: the cluster may have nothing that provides");
    apply.signal("INT").wait().err("--assume-ready Certificate,");
    let why = t.kadenz("why --instance shop").ok().out("Widget w has no status").all();
    let hint = why.lines().find_map(|line| line.split_once("without waiting: kadenz ")).unwrap().1;
    t.kadenz(hint).ok();
    assert!(t.exists("cm/late"));
}
