//! `needs`, `when`, outputs and the parameters that a package passes down.

use super::*;

/// A bundle with `db`, which `ON` switches, then `rest`. `../app` takes `URI` and the integer `N`.
fn bundle(rest: &str) -> Site {
    let site = Site::new();
    site.package("db", "outputs: [{name: uri, value: x}]");
    site.package("app", "")
        .params("app", "[{name: URI, default: ''}, {name: 'N', type: integer, default: 1}]");
    let head = "dependencies:\n  - {name: db, package: ../db}\n  - {name: opt, package: ../db, when: 'ON'}\n";
    site.package("top", &format!("{head}{rest}"));
    site.params("top", "[{name: 'ON', type: boolean, default: true}, {name: TEXT, default: x}]");
    site.write("top/templates/p.yaml", "URI: {{ .Deps.db.uri }}")
        .write("top/templates/bad.yaml", "# a\nURL: x");
    site
}

fn app(keys: &str) -> Site {
    bundle(&format!("  - {{name: app, package: ../app, {keys}}}\n"))
}

#[test]
fn reading_an_output_adds_the_edge() {
    for (keys, needs) in [
        ("needs: [db]", &["db"][..]),
        ("parameters: {URI: '{{Params.TEXT}}'}", &[]),
        ("parameters: {URI: 'a {{Deps.db.uri}}'}, needs: [opt, db]", &["opt", "db"]),
        ("parameters: {URI: [{deep: '{{Deps.db.uri}}'}]}", &["db"]),
        ("parameterFile: p.yaml", &["db"]),
        ("namespace: '{{Deps.db.uri}}'", &["db"]),
        ("instanceName: '{{Deps.db.uri}}'", &["db"]),
        ("parameters: {URI: '{{#if Deps.opt}}{{Deps.opt.uri}}{{/if}}'}", &["opt"]),
        ("parameters: {URI: '{{#if Params.ON}}{{Deps.opt.uri}}{{/if}}'}", &["opt"]),
        ("parameters: {URI: '{{Deps.opt.uri}}'}, when: 'ON'", &["opt"]),
    ] {
        let graph = app(keys).resolve("top").unwrap_or_else(|error| panic!("{keys}: {error}"));
        assert_eq!(graph.root().spec.dependencies[2].needs, needs, "{keys}");
    }
}

#[test]
fn wrong_wiring_is_refused_with_its_place() {
    for (keys, expected) in [
        ("needs: [dbb]", "top/operator.yaml:7: top has no dependency dbb [did you mean `db`?]"),
        ("needs: [app]", "cycle: app -> app"),
        ("parameters: {URI: '{{Deps.nope.uri}}'}", "top has no dependency nope"),
        (
            "parameters: {URI: '{{Deps.db.url}}'}",
            "Deps.db.url is read, but db 1.0.0 has no output url [did you mean `uri`?]",
        ),
        (
            "parameters: {URI: '{{Deps.opt.uri}}'}",
            "Deps.opt is read without a guard, but ON can switch opt off",
        ),
        ("parameters: {URI: '{{Deps.opt.uri}}'}, when: '!ON'", "without a guard"),
        ("parameters: {URI: '{{Params.TXT}}'}", "top has no parameter TXT [did you mean `TEXT`?]"),
        ("parameters: {URI: '{{#if'}", "top/operator.yaml:7: "),
        ("parameters: {URL: x}", "app 1.0.0 has no parameter URL [did you mean `URI`?]"),
        ("parameters: {'N': many}", "parameter N must be an integer"),
        ("parameterFile: bad.yaml", "top/templates/bad.yaml:2: app 1.0.0 has no parameter URL"),
        ("values: {a: b}", "`values` is for charts"),
        ("when: TEXT", "`when` names TEXT, which is not a boolean"),
        ("when: NOPE", "top has no parameter NOPE"),
        ("instanceName: Bad_Name", "the Instance name \"Bad_Name\" must be lowercase"),
        ("namespace: a.b", "the namespace \"a.b\" must not contain '.'"),
    ] {
        assert_has(&app(keys).refusal("top"), expected);
    }
}

#[test]
fn outputs_and_templates_are_checked_too() {
    assert_has(
        &bundle("outputs: [{name: o, value: '{{Deps.opt.uri}}'}]").refusal("top"),
        "without a guard",
    );
    let site = bundle("tasks: [{name: t, kind: Apply, spec: {resources: [t.yaml.hbs]}}]");
    site.write("top/templates/t.yaml.hbs", "a: 1\nb: {{Deps.db.port}}");
    assert_has(&site.refusal("top"), "top/templates/t.yaml.hbs:2: Deps.db.port is read");
}

#[test]
fn a_cycle_through_outputs_is_refused_with_its_path() {
    let site = bundle(
        "  - {name: a, package: ../db, needs: [b]}\n  - {name: b, package: ../app, parameters: {URI: '{{Deps.a.uri}}'}}",
    );
    assert_has(
        &site.refusal("top"),
        "top/operator.yaml:7: the dependencies form a cycle: a -> b -> a",
    );
}

#[test]
fn a_required_parameter_of_a_child_must_be_passed() {
    let site = app("needs: []");
    site.params("app", "[{name: URI}, {name: KEY}]");
    assert_has(&site.refusal("top"), "app 1.0.0 needs a value for URI, KEY");
}
