//! Which plan a change runs, and which changes are refused.

use super::*;

fn app() -> Package {
    Package::new("app")
        .parameter("PLAIN", "default: a")
        .parameter("SIZE", "default: '1', trigger: resize")
        .parameter("KEY", "default: a, trigger: rotate")
        .parameter("DISK", "default: 1Gi, immutable: true")
        .apply("note", &echo("note", &["PLAIN", "SIZE", "DISK"]))
        .task("rest", "Dummy", "done: true")
        .deploy("note")
        .plan("resize", "note")
        .plan("rotate", "rest")
}

#[test]
fn a_change_runs_its_trigger_else_update_else_deploy() {
    let t = Test::new();
    app().write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("update --instance a -p PLAIN=b").ok();
    t.kadenz("update --instance a -p SIZE=2").ok();
    t.kadenz("update --instance a --unset SIZE").ok();
    app().version("2.0.0").write(&t);
    t.kadenz("upgrade ./app --instance a").ok();
    app().version("3.0.0").plan("update", "note").write(&t);
    t.kadenz("upgrade ./app --instance a").ok();
    t.kadenz("update --instance a -p PLAIN=c").ok();
    let expected = ["deploy", "deploy", "resize", "resize", "deploy", "update", "update"];
    assert_eq!(runs(&t, "a"), expected);
    assert_eq!(t.get("cm/note")["data"], json!({"PLAIN": "c", "SIZE": "1", "DISK": "1Gi"}));
}

#[test]
fn values_with_and_without_a_trigger_run_both_plans_and_two_triggers_are_refused() {
    let t = Test::new();
    app().write(&t);
    t.kadenz("install ./app --instance a").ok();
    t.kadenz("update --instance a -p PLAIN=b -p KEY=b").ok();
    assert_eq!(t.get("cm/note").data("PLAIN"), "b");
    assert_eq!(runs(&t, "a"), ["deploy", "deploy", "rotate"]);
    let mark = t.mark();
    t.kadenz("update --instance a -p SIZE=2 -p KEY=c").exits(2).err("resize, rotate");
    t.audit().since(mark).no_writes();
}

#[test]
fn an_upgrade_may_change_a_value_that_has_a_trigger_and_drops_removed_ones() {
    let t = Test::new();
    app().parameter("OLD", "default: a").write(&t);
    t.kadenz("install ./app --instance a -p OLD=b -p PLAIN=b").ok();
    app().version("2.0.0").plan("upgrade", "note").write(&t);
    t.kadenz("upgrade ./app --instance a -p SIZE=2").ok();
    assert_eq!(runs(&t, "a"), ["deploy", "upgrade"]);
    assert_eq!(t.get("instance/a")["spec"]["parameters"], json!({"PLAIN": "b", "SIZE": "2"}));
}

#[test]
fn an_immutable_value_cannot_be_altered_or_removed_even_in_an_upgrade() {
    let t = Test::new();
    app().write(&t);
    t.kadenz("install ./app --instance a -p DISK=5Gi").ok();
    app().version("2.0.0").write(&t);
    let mark = t.mark();
    for change in ["update -p DISK=6Gi", "update --unset DISK", "upgrade ./app -p DISK=6Gi"] {
        t.kadenz(format!("{change} --instance a")).exits(2).err("DISK is immutable");
    }
    t.audit().since(mark).no_writes();
}

#[test]
fn a_plain_patch_that_is_not_allowed_stalls_and_touches_nothing() {
    let t = Test::new();
    app().parameter("COUNT", "default: '1', value-type: integer").publish(&t);
    let _controller = t.controller();
    t.apply(instance("unknown", "app-1.0.0", "NOPE: x"));
    stalls(&t, "unknown", "InvalidSpec", "NOPE");
    t.apply(instance("a", "app-1.0.0", ""));
    t.wait_ready("a");
    let mark = t.mark();
    for name in ["DISK", "NOPE", "COUNT"] {
        t.patch("instance/a", json!({"spec": {"parameters": {name: "x", "PLAIN": "b"}}}));
        stalls(&t, "a", "InvalidSpec", name);
        t.patch("instance/a", "spec: {parameters: null}");
        t.wait_ready("a");
    }
    t.patch("instance/a", "spec: {planExecution: {planName: nope}}");
    stalls(&t, "a", "InvalidSpec", "no plan nope");
    t.audit().since(mark).never("change cm");
    assert_eq!(runs(&t, "a"), ["deploy"]);
}

#[test]
fn a_parameter_may_turn_immutable_and_then_keeps_the_default_that_it_had() {
    let t = Test::new();
    app().write(&t);
    t.kadenz("install ./app --instance a").ok();
    app().version("2.0.0").parameter("PLAIN", "default: b, immutable: true").write(&t);
    t.kadenz("upgrade ./app --instance a").exits(2).err("PLAIN");
    app().version("2.0.0").parameter("PLAIN", "default: a, immutable: true").write(&t);
    t.kadenz("upgrade ./app --instance a").ok();
    app().version("3.0.0").parameter("PLAIN", "default: c, immutable: true").write(&t);
    t.kadenz("upgrade ./app --instance a").ok();
    assert_eq!(t.get("cm/note").data("PLAIN"), "a");
}

#[test]
fn an_array_or_map_needs_no_value_and_its_whole_numbers_print_whole() {
    let t = Test::new();
    let body =
        "hosts: '{{ range .Params.HOSTS }}{{ . }} {{ end }}', labels: '{{ empty .Params.LABELS }}'";
    Package::new("app")
        .parameter("HOSTS", "type: array")
        .parameter("LABELS", "type: map, required: true")
        .apply("all", &config_map("lists", body))
        .deploy("all")
        .write(&t);
    t.kadenz("package verify ./app").ok();
    t.kadenz("install ./app --instance a").ok();
    assert_eq!(t.get("cm/lists")["data"], json!({"hosts": "", "labels": "true"}));
    t.kadenz("update --instance a -p HOSTS=[1000000,2.5]").ok();
    assert_eq!(t.get("cm/lists").data("hosts"), "1000000 2.5 ");
}
