//! An operator and its custom resource in one tree, and `health` rules.

use super::*;
use crate::apply::WIDGET_CRD;

const WIDGET: &str = "widget.$NS.example.org/w";

/// `health` goes to the package that has the Widget.
fn operator_and_widget(t: &Test, health: &str) {
    t.package(
        "operator",
        "",
        &[("crd.yaml", WIDGET_CRD), ("operator.yaml", &deployment("operator", ""))],
    );
    let widget =
        "{apiVersion: $NS.example.org/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}";
    t.package("widget", health, &[("widget.yaml", widget)]);
    shop(
        t,
        &[
            "name: operator, package: ../operator",
            "name: widget, package: ../widget, needs: [operator]",
        ],
    );
}

fn rule(ready: &str) -> String {
    format!(
        "health: [{{apiVersion: $NS.example.org/v1, kind: Widget, ready: \"{ready}\", failed: \"self.status.phase == 'Broken'\"}}]"
    )
}

/// An Instance also names the Widget while it waits for the kind, so that alone does not tell.
fn wait_until_the_widget_holds_its_instance(t: &Test) {
    t.wait_exists(WIDGET);
    t.wait_for("instance/shop-widget", |it| {
        let message = it.condition("Ready").text("/message");
        message.contains("Widget w") && !message.contains("has no kind")
    });
}

under_each_driver! {
    fn a_resource_comes_after_its_crd_and_is_gone_before_its_operator_is_touched(t) {
        operator_and_widget(t, "");
        t.kadenz("install ./shop --instance shop").ok();
        t.patch(WIDGET, "metadata: {finalizers: [example.org/operator]}");

        let mark = t.mark();
        let mut uninstall = t.spawn("uninstall --instance shop --purge");
        t.wait_for(WIDGET, |it| !it.text("/metadata/deletionTimestamp").is_empty());
        t.wait_for("instance/shop-widget", |it| it["status"].to_string().contains("example.org/operator"));
        t.audit().since(mark).never("write instance/shop-operator").never("delete deploy");
        t.patch(WIDGET, "metadata: {finalizers: null}");
        uninstall.wait().ok();
        assert!(!t.exists("deploy/operator") && !t.exists("crd/widgets.$NS.example.org"));
    }

    fn a_health_rule_holds_the_tree_until_it_is_met_and_fails_it_when_broken(t) {
        operator_and_widget(t, &rule("self.status.phase == 'Up'"));
        let mut install = t.spawn("install ./shop --instance shop");
        wait_until_the_widget_holds_its_instance(t);
        t.patch_status(WIDGET, "{phase: Broken}");
        install.wait().exits(1).err("Widget w").err("Broken");
        t.patch_status(WIDGET, "{phase: Up}");
        t.kadenz("resume --instance shop").ok();
    }
}

#[test]
fn a_resource_whose_crd_is_yet_to_come_is_not_yet_checkable() {
    let t = Test::new();
    operator_and_widget(&t, "");
    let note = "will be created, not yet checkable";
    t.kadenz("install ./shop --instance shop --dry-run")
        .ok()
        .out(&format!("Widget $NS/w ({note})"));
    t.kadenz("diff ./shop --instance shop").exits(4).out(&format!("Widget $NS/w: {note}"));
    t.audit().no_writes();
}

#[test]
fn a_rule_that_costs_too_much_leaves_the_object_waiting_and_says_so() {
    let t = Test::new();
    let all = "self.status.items.all";
    operator_and_widget(
        &t,
        &rule(&format!("{all}(a, {all}(b, {all}(c, {all}(d, a + b + c + d >= 0))))")),
    );
    let _install = t.spawn("install ./shop --instance shop");
    wait_until_the_widget_holds_its_instance(&t);
    t.patch_status(WIDGET, json!({"items": Vec::from_iter(0..300)}));
    t.wait_for("instance/shop-widget", |it| {
        it.condition("Ready").text("/message").contains("too costly")
    });
}
