//! `environments/`: what is refused, and how the lock file pins each.

use super::*;
use crate::Update;

fn environment(site: &Site, name: &str, rest: &str) {
    site.write(
        &format!("a/environments/{name}.yaml"),
        format!("apiVersion: kadenz.dev/v1\n{rest}"),
    );
}

fn resolve_in(site: &Site, name: &str) -> Result<Graph, Error> {
    crate::resolve(&site.text("a"), &Options { environment: Some(name.into()), ..site.options() })
}

#[test]
fn a_faulty_environment_is_refused_with_its_place_and_a_hint() {
    let site = Site::new();
    site.chart("web", "1.0.0", "").package("b", "");
    site.package(
        "a",
        "dependencies: [{name: web, helm: {chart: ../web}}, {name: b, package: ../b}]",
    );
    site.params("a", "[{name: REPLICAS, type: integer, default: 1}]");
    environment(&site, "base", "extends: prod");

    for (text, line, expected) in [
        ("extends: bsae", 2, "there is no environment \"bsae\" [did you mean `base`?]"),
        ("namespcae: x", 2, "[did you mean `namespace`?]"),
        (
            "dependencies:\n  wbe: {version: '1'}",
            3,
            "a has no dependency wbe [did you mean `web`?]",
        ),
        ("dependencies:\n  web:\n    valuesFile: [x]", 4, "[did you mean `valuesFiles`?]"),
        ("dependencies:\n  web:\n    valuesFiles: [x.yaml]", 4, "x.yaml does not exist [a path"),
        ("dependencies:\n  b:\n    dependencies: {c: {}}", 4, "b has no dependency c ["),
        ("dependencies:\n  b:\n    values: {size: 1}", 4, "`parameters`"),
        ("parameters:\n  REPLICA: 2", 3, "has no parameter REPLICA [did you mean `REPLICAS`?]"),
        ("parameters:\n  REPLICAS: many", 3, "must be an integer"),
        ("context: a\nwaves: [[b]]", 3, "both `context` and `waves` are set [keep one]"),
        ("waves: [[a], [b, a]]", 2, "the context a is named twice"),
    ] {
        environment(&site, "prod", text);
        let error = resolve_in(&site, "prod").map(|_| text).unwrap_err();
        let shown = site.shown(&error.problems());
        assert!(error.is_usage(), "{shown}");
        assert_has(&shown, &format!("a/environments/prod.yaml:{line}"));
        assert_has(&shown, expected);
    }

    environment(&site, "prod", "extends: base");
    let cycle = resolve_in(&site, "prod").map(drop).unwrap_err();
    assert_eq!(
        site.shown(&cycle.problems()),
        "a/environments/base.yaml:2: the environments extend each other: prod -> base -> prod [remove one `extends`]\n"
    );
}

#[test]
fn the_lock_pins_each_environment_and_an_update_moves_one_dependency() {
    let site = Site::new();
    site.publish("b", "1.0.0", "").publish("b", "2.0.0", "").publish("c", "1.0.0", "");
    site.package("a", "dependencies: [{name: b, version: ^1}, {name: c}]");
    environment(&site, "staging", "dependencies: {b: {version: ^2}}");
    environment(&site, "prod", "");
    let lock = |environment: Option<&str>, update: Update| {
        let options = Options { environment: environment.map(Into::into), ..site.options() };
        crate::lock(&site.path("a"), &options, &update).map(|(_, changed)| changed)
    };
    let versions = |name: &str| titles(&resolve_in(&site, name).unwrap())[1..].join(", ");
    let only = |name: &str| Update::Only(vec![name.into()]);

    assert!(lock(None, Update::Nothing).unwrap());
    site.publish("b", "1.1.0", "").publish("b", "2.1.0", "").publish("c", "1.1.0", "");
    assert!(!lock(None, Update::Nothing).unwrap());
    assert_eq!([versions("staging"), versions("prod")], ["b 2.0.0, c 1.0.0", "b 1.0.0, c 1.0.0"]);

    lock(Some("staging"), only("c")).unwrap();
    assert_eq!([versions("staging"), versions("prod")], ["b 2.0.0, c 1.1.0", "b 1.0.0, c 1.0.0"]);
    lock(None, only("b")).unwrap();
    assert_eq!([versions("staging"), versions("prod")], ["b 2.1.0, c 1.1.0", "b 1.1.0, c 1.0.0"]);
    assert!(lock(None, only("d")).unwrap_err().is_usage());

    std::fs::remove_file(site.path("a/environments/prod.yaml")).unwrap();
    let checked =
        crate::lock(&site.path("a"), &Options { locked: true, ..site.options() }, &Update::Nothing);
    assert_has(&checked.unwrap_err().to_string(), "there is no environment prod");
}

#[test]
fn a_disabled_dependency_is_not_fetched() {
    let site = Site::new();
    site.package("a", "dependencies: [{name: gone, package: ../gone}]");
    environment(&site, "prod", "dependencies: {gone: {enabled: false}}");
    assert_eq!(titles(&resolve_in(&site, "prod").unwrap()), ["a 1.0.0"]);
    assert!(site.resolve("a").is_err());
}

#[test]
fn foreign_braces_in_inline_values_point_to_values_files() {
    let site = Site::new();
    site.chart("web", "1.0.0", "");
    for foreign in ["{{ $labels.job }}", "{{ .Release.Name }}", "{{ include \"a\" . }}", "{{pod}}"]
    {
        let values = format!("    values:\n      size: 1\n      rule:\n        text: '{foreign}'");
        site.package(
            "a",
            &format!("dependencies:\n  - name: web\n    helm: {{chart: ../web}}\n{values}"),
        );
        let refusal = site.refusal("a");
        assert_has(&refusal, "a/operator.yaml:10");
        assert_has(&refusal, "valuesFiles");
    }
}
