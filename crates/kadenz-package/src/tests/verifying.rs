//! `verify`: each error and warning of KUDO's.

use super::*;
use crate::testing::config_map;
use crate::verify::{StyleCheck, verify};

const VALID: &str = "plans: {deploy: {phases: [{name: p, steps: [{name: s, tasks: [a]}]}]}}
tasks:
  - {name: a, kind: Apply, spec: {resources: [a.yaml]}}
";

fn valid() -> Site {
    let site = Site::new();
    site.kudo("p", VALID).write("p/templates/a.yaml", config_map("{{ .Name }}"));
    site
}

/// Errors and warnings.
fn verified(site: &Site, style: &[StyleCheck]) -> (String, String) {
    let report = verify(
        &site.path("p"),
        style,
        &crate::Options { host: host(), ..Default::default() },
        false,
    )
    .unwrap();
    (site.shown(&report.errors), site.shown(&report.warnings))
}

#[test]
fn an_integer_default_is_valid() {
    let site = valid();
    site.params("p", "[{name: A, type: integer, default: 3, enum: [3, 1000000], trigger: deploy}]");
    assert_eq!(verified(&site, &[]), (String::new(), String::new()));
}

#[test]
fn faults_of_plans_and_tasks_are_errors() {
    let pipe = |entry| {
        format!("{VALID}  - {{name: b, kind: Pipe, spec: {{pod: a.yaml, pipe: [{entry}]}}}}")
    };
    for (operator, expected) in [
        (VALID.replace("deploy", "other"), "there is no deploy plan"),
        (format!("{VALID}appVersion: latest"), "appVersion \"latest\" is not a semantic version"),
        (
            VALID.replace("[a]", "[aa]"),
            "p/operator.yaml:4: step s of plan deploy names the undefined task aa [did you mean `a`?]",
        ),
        (VALID.replace("a.yaml", "b.yaml"), "there is no template b.yaml"),
        (VALID.replace("[a.yaml]", "[]"), "task a has no `resources`"),
        (
            VALID.replace("Apply, spec: {", "Toggle, spec: {parameter: X, "),
            "task a names the undefined parameter X",
        ),
        (VALID.replace("steps: [", "steps: [{name: s}, "), "has the step \"s\" twice"),
        (pipe("{kind: Secret, key: k}"), "needs exactly one of `file` and `envFile`"),
        (pipe("{file: f, key: k}"), "needs the kind Secret or ConfigMap"),
        (pipe("{file: f, kind: Secret, key: a.b}"), "needs a key of letters"),
        (format!("{VALID}namespaceManifest: a.yaml"), "must be exactly one Namespace"),
        (
            format!("{VALID}  - {{name: b, kind: KudoOperator, spec: {{package: ./}}}}"),
            "cycle: p -> p",
        ),
    ] {
        assert_has(&verified(valid().kudo("p", &operator), &[]).0, expected);
    }
}

#[test]
fn faults_of_parameters_are_errors() {
    for (list, expected) in [
        ("[{name: a}, {name: A}]", "parameter A duplicates a"),
        ("[{name: 'a,b'}]", "has ';' or ',' in its name"),
        (
            "[{name: a, trigger: deplyo}]",
            "triggers the undefined plan deplyo [did you mean `deploy`?]",
        ),
        ("[{name: a, group: g}]", "is in the undefined group g"),
        (
            "[{name: a, type: integer, default: x}]",
            "has a default that is not valid: it must be an integer",
        ),
        ("[{name: a, type: boolean, enum: [x]}]", "has an enum entry that is not valid"),
        ("[{name: a, type: text}]", "has the type \"text\""),
        ("[{name: a, enum: []}]", "has an empty enum"),
        ("[{name: a, enum: [x], default: z}]", "it must be one of \"x\""),
        ("[{name: a, immutable: true, required: false}]", "is immutable and optional"),
        ("[{name: a, advanced: true}]", "is advanced and required"),
        ("[]\ngroups: [{name: g}, {name: g}]", "group g is declared twice"),
        ("[]\ngroups: [{name: a/b}]", "group a/b has '/' in its name"),
    ] {
        assert_has(&verified(valid().params("p", list), &[]).0, expected);
    }
}

#[test]
fn faults_of_templates_are_errors() {
    for (template, expected) in [
        (
            "a: 1\n{{ if false }}{{ .Params.X }}{{ end }}",
            "p/templates/a.yaml:2: p has no parameter X",
        ),
        ("a: {{ .Nmae }}", "Nmae"),
        ("a: {{ .Pipes.k }}", "no Pipe task has the key k"),
        ("a: {{ if }}", "p/templates/a.yaml:1"),
        ("a: [", "as rendered with the defaults"),
        ("metadata: {}", "an object needs apiVersion and kind"),
        ("apiVersion: v1\nkind: Namespace", "only the namespace manifest may hold a Namespace"),
    ] {
        assert_has(&verified(valid().write("p/templates/a.yaml", template), &[]).0, expected);
    }
}

#[test]
fn what_is_unused_and_what_style_asks_for_are_warnings() {
    let site = valid();
    site.kudo("p", &format!("{VALID}  - {{name: b, kind: Dummy}}")).write("p/templates/b.yaml", "");
    site.params("p", "[{name: A}]\ngroups: [{name: g}]");
    let expected = "p/operator.yaml:7: task b is not used by any plan []
p/templates/b.yaml: the template is not used by any task []
p/params.yaml:1: parameter A is not used []\n";
    assert_eq!(verified(&site, &[]), (String::new(), expected.into()));
    assert_has(&verified(&site, &[StyleCheck::Hint]).1, "parameter A has no hint");
    assert_eq!(verified(&site, &[StyleCheck::All]).1.lines().count(), 3 + 5 + 3);
}

#[test]
fn children_in_a_repository_count_only_when_asked_for() {
    let site = Site::new();
    site.package("p", "dependencies: [{name: unpublished}, {name: b, package: other, parameters: {A: '{{Deps.unpublished.x}}'}}]");
    assert_eq!(verified(&site, &[]), (String::new(), String::new()));
    assert_eq!(verify(&site.path("p"), &[], &site.options(), true).unwrap().errors.len(), 2);
}
