//! A chart's `crds/` folders.

use kadenz_tests::*;

use super::*;

const CRD: &str = "crd/widgets.$NS.example.org";

/// A later form of [`WIDGET_CRD`].
fn with_category() -> String {
    WIDGET_CRD.replace("plural: widgets", "plural: widgets, categories: [$NS]")
}

fn has_category(t: &Test) -> bool {
    !t.get(CRD).items("/spec/names/categories").is_empty()
}

#[test]
fn crds_go_first_are_upgraded_and_are_not_rolled_back() {
    let t = Test::new();
    let early = widget("early").replace("early", "early, annotations: {helm.sh/hook: pre-install}");
    chart(&t, "web", &(early + &widget("w")));
    t.write("web/crds/widget.yaml", WIDGET_CRD);
    t.kadenz("diff ./web --instance a").exits(4);
    t.kadenz("install ./web --instance a").ok();
    t.audit().order(&[
        "create crd",
        "create widget.$NS.example.org/early",
        "create widget.$NS.example.org/w",
    ]);

    t.edit("web/crds/widget.yaml", "plural: widgets", "plural: widgets, categories: [$NS]");
    t.edit("web/Chart.yaml", "1.0.0", "1.1.0");
    let categories = || t.get("crd/widgets.$NS.example.org").items("/spec/names/categories").len();
    t.kadenz("upgrade ./web --instance a").ok();
    assert_eq!(categories(), 1);
    t.kadenz("rollback --instance a").ok();
    assert_eq!(categories(), 1);
    assert_quiet(&t, "resume --instance a -o json");
    t.kadenz("uninstall --instance a").ok();
    t.audit().never("delete crd");
}

#[test]
fn someone_elses_crd_is_left_as_it_is_until_it_is_taken_over() {
    let t = Test::new();
    t.apply(WIDGET_CRD);
    chart(&t, "m", &widget("w"));
    t.write("m/crds/widget.yaml", with_category());
    apply(&t, "").ok().err("was installed by someone else");
    t.audit().by_kadenz().never("write crd");

    apply(&t, "--take-over --set a=1").ok();
    assert!(has_category(&t));
}

#[test]
fn the_policy_skips_crds_or_only_creates_them() {
    let t = Test::new();
    chart(&t, "m", &config_map("c", ""));
    t.write("m/crds/widget.yaml", WIDGET_CRD);
    apply(&t, "--crds skip").ok();
    assert!(!t.exists(CRD));
    apply(&t, "--crds create --set a=1").ok();
    assert!(t.exists(CRD));

    t.write("m/crds/widget.yaml", with_category());
    apply(&t, "").ok();
    assert!(!has_category(&t));
    apply(&t, "--crds upgrade --set a=2").ok();
    assert!(has_category(&t));
}

#[test]
fn the_crds_of_a_subchart_that_is_switched_on_come_before_every_hook() {
    let t = Test::new();
    let early = widget("early").replace("early", "early, annotations: {helm.sh/hook: pre-upgrade}");
    let guard = "{{ if .Capabilities.APIVersions.Has \"$NS.example.org/v1\" }}\n";
    chart(&t, "m", &[guard, &early, "{{ end }}"].concat());
    let needs =
        "dependencies: [{name: kinds, version: 1.0.0, alias: extra, condition: extra.wanted}]";
    t.write("m/Chart.yaml", t.read("m/Chart.yaml") + needs);
    chart(&t, "m/charts/kinds", "");
    t.write("m/charts/kinds/crds/widget.yaml", WIDGET_CRD);

    apply(&t, "--set extra.wanted=false").ok();
    assert!(!t.exists(CRD));
    apply(&t, "--set extra.wanted=true").ok();
    t.audit().order(&["create crd", "create widget.$NS.example.org/early"]);
    t.run("helm", "get manifest a").ok().lacks("CustomResourceDefinition");
    assert_quiet(&t, APPLY);
}

#[test]
fn a_crd_that_another_instance_uses_may_grow_and_is_never_narrowed() {
    let t = Test::new();
    let open = "x-kubernetes-preserve-unknown-fields: true";
    chart(&t, "m", "");
    let give = |fields: &str| t.write("m/crds/widget.yaml", WIDGET_CRD.replace(open, fields));
    let fields = || t.get(CRD).at("/spec/versions/0/schema/openAPIV3Schema/properties").to_string();
    give("properties: {one: {type: string}}");
    apply(&t, "").ok();
    give("properties: {one: {type: string}, two: {type: string}}");
    t.kadenz("apply m --instance b").ok();
    assert!(fields().contains("two"));

    give("properties: {two: {type: string}}");
    t.kadenz("apply m --instance c").ok().err("another Instance uses it");
    assert!(fields().contains("one"));
}
