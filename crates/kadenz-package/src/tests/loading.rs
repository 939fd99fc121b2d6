//! Reading `operator.yaml`, `params.yaml` and templates.

use kadenz_api::{Dialect, ParameterType};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::limits;

/// A way to save a text file.
type Save<'a> = &'a dyn Fn(&str) -> Vec<u8>;

const APPLY: &str = "tasks:\n  - {name: a, kind: Apply, spec: {resources: [a.yaml]}}\n";

#[test]
fn defaults_and_passed_values_keep_their_written_text() {
    let site = Site::new();
    let written =
        ["1000000", "1.10", "0644", "1e3", "no", "0x1F", "2024-01-02", "12345678901234567890123"];
    let list = written
        .iter()
        .enumerate()
        .map(|(n, text)| format!("\n  - {{name: P{n}, default: {text}, enum: [{text}]}}"));
    let passed = written.iter().enumerate().map(|(n, text)| format!("P{n}: {text}"));
    let passed = passed.collect::<Vec<_>>().join(", ");
    site.kudo("child", "appVersion: 5.10\n").params("child", &list.collect::<String>());
    site.package(
        "top",
        &format!("dependencies: [{{name: child, package: ../child, parameters: {{{passed}}}}}]"),
    );
    let graph = site.resolve("top").unwrap();
    let child = &graph.packages[0].spec;
    assert_eq!(child.app_version, "5.10");
    for (parameter, text) in child.parameters.iter().zip(written) {
        assert_eq!(parameter.default.as_deref(), Some(text));
        assert_eq!(parameter.allowed, Some(vec![text.to_owned()]));
        assert_eq!(graph.root().spec.dependencies[0].parameters[&parameter.name], text);
    }
}

#[test]
fn parameters_are_stored_as_kudo_stores_them() {
    for (written, stored) in [
        ("{name: A}", json!({"required": true})),
        ("{name: A, default: null, required: no}", json!({"required": false})),
        ("{name: A, default: ''}", json!({"required": true, "default": ""})),
        (
            "{name: A, type: boolean, default: yes}",
            json!({"required": true, "default": "true", "value-type": "boolean"}),
        ),
        (
            "{name: A, type: map, default: {b: 1, a: x}}",
            json!({"required": true, "default": "a: x\nb: 1\n", "value-type": "map"}),
        ),
        (
            "{name: A, type: array, required: false}",
            json!({"required": false, "default": "null\n", "value-type": "array"}),
        ),
        (
            "{name: A, type: array}",
            json!({"required": true, "default": "null\n", "value-type": "array"}),
        ),
        ("{name: A, group: g, hint: h, advanced: true}", json!({"required": true})),
    ] {
        let site = Site::new();
        site.kudo("p", "").params("p", &format!("[{written}]"));
        let mut expected = stored;
        expected["name"] = json!("A");
        expected["immutable"] = json!(false);
        assert_eq!(json!(site.load("p").unwrap().spec.parameters[0]), expected, "{written}");
    }
}

#[test]
fn a_kudo_package_is_read_leniently_and_a_misspelt_key_is_warned_of() {
    let site = Site::new();
    site.kudo("p", "APPVERSION: 5.7\nurl: a\nurl: b\ndescripton: x\nplans:\n  deploy:\n  other: {strategy: seriall}\n");
    site.params("p", "[{Name: A, Type: integer, defualt: 1}]");
    let package = site.load("p").unwrap();
    assert_eq!((package.spec.app_version.as_str(), package.operator.url.as_str()), ("5.7", "b"));
    assert_eq!((package.spec.dialect, package.spec.plans.len()), (Dialect::Kudo, 2));
    assert_eq!(package.spec.parameters[0].kind(), ParameterType::Integer);
    let warnings = site.shown(&package.warnings);
    assert_has(
        &warnings,
        "p/operator.yaml:7:1: unknown key `descripton` [did you mean `description`?]",
    );
    assert_has(&warnings, "`url` is also set on line 5");
    assert_has(&warnings, "[did you mean `serial`?]");
    assert_has(&warnings, "p/params.yaml:1:39: unknown key `defualt` [did you mean `default`?]");
}

#[test]
fn faults_are_reported_with_their_place() {
    for (rest, expected) in [
        (
            "dependencies:\n  - name: a\n    neds: [b]",
            "p/operator.yaml:6:5: unknown key `neds` [did you mean `needs`?]",
        ),
        ("AppVersion: 1", "[did you mean `appVersion`?]"),
        ("url: a\nurl: b", "p/operator.yaml:5:1: `url` is also set on line 4"),
        ("tasks: {a: b}", "`tasks` must be a list, not a map"),
        ("tasks: [", "p/operator.yaml:"),
        ("tasks: [{name: a}]", "an item of `tasks` has no `kind`"),
        ("tasks: [{name: a, kind: Aply}]", "[did you mean `Apply`?]"),
        ("tasks: [{name: a, kind: Toggle}]", "p/operator.yaml:4: Toggle task a has no `parameter`"),
        ("tasks: [{name: a, kind: Pipe}]", "Pipe task a has no `pipe`"),
        (APPLY, "p/operator.yaml:5: there is no template a.yaml"),
        ("plans: {deploy: {timeout: 5}}", "`timeout` must be a duration"),
        ("minKadenzVersion: 99.0.0\nfuture: key", "the package needs kadenz 99.0.0"),
        ("kubernetesVersion: new", "kubernetesVersion \"new\" is not a version"),
        ("outputs: [{name: a}]", "output a needs exactly one of `value` and `from`"),
        ("outputs:\n  - name: a\n    value: {{Name}}", "p/operator.yaml:6:"),
        ("health: [{kind: A}]", "neither `ready` nor `failed`"),
        ("dependencies: [{name: A_b}]", "the dependency's name \"A_b\" must be lowercase"),
        ("dependencies: [{name: a}, {name: a}]", "dependency a is declared twice"),
        ("dependencies: [{name: a, version: newest}]", "\"newest\" is not a version range"),
        (
            "dependencies: [{name: a, package: b, manifests: ./m}]",
            "dependency a has several sources",
        ),
        ("dependencies: [{name: a, helm: {chart: c}}]", "names a chart but no `repo`"),
        ("dependencies: [{name: a, disable: [b]}]", "which is for `flux`"),
        ("dependencies: [{name: a, parameters: {X: }}]", "no value is given for X"),
        (
            "dependencies: [{name: a, patches: [{target: {kind: A}}]}]",
            "exactly one of `merge` and `json`",
        ),
    ] {
        let site = Site::new();
        assert_has(&site.package("p", rest).refusal("p"), expected);
    }
}

#[test]
fn the_faults_of_both_files_come_together() {
    let site = Site::new();
    site.package("p", "a: 1\nb: 2\n").params("p", "[{name: A, required: maybe}]");
    assert_eq!(site.refusal("p").lines().count(), 3);
}

#[test]
fn additions_ask_for_the_api_version_and_kudo_needs_its_mandatory_parts() {
    let site = Site::new();
    assert_has(
        &site.kudo("p", "dependencies: []").refusal("p"),
        "[add `apiVersion: kadenz.dev/v1` to operator.yaml]",
    );
    assert_has(
        &site.kudo("p", "").params("p", "[{name: A, secret: true}]").refusal("p"),
        "`secret` is not part of",
    );
    assert_has(&site.kudo("p", "apiVersion: v2").refusal("p"), "apiVersion \"v2\" is not known");
    site.kudo("p", "").write("p/operator.yaml", "name: p\noperatorVersion: 1");
    assert_has(&site.refusal("p"), "has no `kubernetesVersion`");
    site.package("parent", "dependencies: [{name: p, package: ../p}]").resolve("parent").unwrap();
    assert_has(&site.write("p/operator.yaml", "").refusal("p"), "the file has no `name`");
    std::fs::remove_file(site.kudo("p", "").path("p/params.yaml")).unwrap();
    assert_has(&site.refusal("p"), "the package has no params.yaml");
}

#[test]
fn templates_are_the_yaml_and_handlebars_files_at_any_depth() {
    let site = Site::new();
    for name in [
        "a.yaml",
        "sub/b.yaml.tpl",
        "c.hbs",
        "x/templates/d.yaml",
        "e.yml",
        "notes.txt",
        "._a.yaml",
    ] {
        site.write(&format!("p/templates/{name}"), "");
    }
    site.write("p/templates/.a.yaml.swp", [0xff, 0xff, 0xff]).kudo("p", "");
    let names: Vec<_> = site.load("p").unwrap().spec.templates.into_keys().collect();
    assert_eq!(names, ["a.yaml", "c.hbs", "d.yaml", "sub/b.yaml.tpl"]);
    site.kudo("p", &APPLY.replace("a.yaml", "e.yml"));
    assert_has(&site.refusal("p"), "must hold .yaml or end in .hbs");
}

#[test]
fn files_as_people_save_them_give_the_same_digest() {
    let operator = format!("apiVersion: kadenz.dev/v1\nname: p\noperatorVersion: 1.0.0\n{APPLY}");
    let params = "parameters:\n  - name: A\n    description: Gr\u{f6}\u{df}e\n    default: |\n      a\n      b\n";
    let digest = |save: Save, template: Save| {
        let site = Site::new();
        site.write("my p/operator.yaml", save(&operator)).write("my p/params.yaml", save(params));
        site.write("my p/templates/a.yaml", template("kind: \u{e9}\ndata: {}\n"));
        let graph = site.resolve("my p").unwrap();
        assert_eq!(graph.warnings().count(), 0);
        graph.root().spec.digest.clone()
    };
    let plain = |text: &str| text.as_bytes().to_vec();
    let clean = digest(&plain, &plain);
    let encodings: [Save; 4] = [
        &|text| format!("\u{feff}{text}").into(),
        &|text| text.replace('\n', "\r\n").into(),
        &|text| {
            format!("\u{feff}{}", text.replace('\n', "\r\n"))
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect()
        },
        &|text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    encodings.iter().for_each(|save| assert_eq!(digest(save, save), clean));
    let layouts: [Save; 3] = [
        &|text| format!("---\n{text}").into(),
        &|text| format!("# note\n---\n---\n{text}---\n").into(),
        &|text| format!("x-a: &a {{name: A}}\n{}", text.replace("- name: A", "- <<: *a")).into(),
    ];
    layouts.iter().for_each(|save| assert_eq!(digest(save, &plain), clean));
}

#[cfg(unix)]
#[test]
fn a_link_is_followed_only_inside_the_package() {
    let site = Site::new();
    site.package("p", APPLY)
        .write("p/real.txt", "kind: A")
        .write("outside.yaml", "")
        .write("p/templates/b.yaml", "");
    let link = |target: &str| {
        let _ = std::fs::remove_file(site.path("p/templates/a.yaml"));
        std::os::unix::fs::symlink(target, site.path("p/templates/a.yaml")).unwrap();
    };
    link("../real.txt");
    assert_eq!(site.load("p").unwrap().spec.templates["a.yaml"], "kind: A");
    link("../../outside.yaml");
    assert_has(&site.refusal("p"), "p/templates/a.yaml: this link leads outside the package");
    assert!(crate::pack(&site.path("p"), None).is_err());
    link("..");
    assert_has(&site.refusal("p"), "leads to a folder that holds it");
    link("absent");
    assert_has(&site.refusal("p"), "p/templates/a.yaml: cannot read it");
}

#[test]
fn a_package_of_20_mib_loads_and_one_past_the_limit_is_refused() {
    let site = Site::new();
    site.kudo("p", "").write("p/templates/big.yaml", vec![b'#'; 20 << 20]);
    assert_eq!(site.load("p").unwrap().spec.templates["big.yaml"].len(), 20 << 20);
    let file = std::fs::File::create(site.path("p/templates/big.yaml")).unwrap();
    file.set_len(limits::PACKAGE_BYTES + 1).unwrap();
    assert_has(&site.refusal("p"), "larger than the limit of 64 MiB");
}

#[test]
fn the_schema_has_the_keys_that_the_reader_takes() {
    let schema = crate::operator_schema();
    assert_eq!(schema["required"], json!(["name", "operatorVersion"]));
    let dependency = &schema["properties"]["dependencies"]["items"];
    assert_eq!(dependency["additionalProperties"], false);
    let stored = json!(schemars::schema_for!(kadenz_api::Dependency));
    let resolved = [
        "resolved",
        "operatorVersion",
        "appVersion",
        "disabled",
        "valuesLayers",
        "origins",
        "heldParameters",
    ];
    for key in stored["properties"]
        .as_object()
        .unwrap()
        .keys()
        .filter(|key| !resolved.contains(&key.as_str()))
    {
        assert!(dependency["properties"][key]["description"].is_string(), "{key}");
    }
    let parameter = &crate::params_schema()["properties"]["parameters"]["items"];
    assert_eq!(parameter["properties"]["type"]["enum"][1], "integer");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_quoted_default_is_kept(text in "(?s).{0,40}") {
        let params = format!("parameters: [{{name: A, default: {}}}]", kadenz_object::yaml::quote(&text));
        let operator = "name: p\noperatorVersion: 1";
        let files = crate::testing::files(&[("operator.yaml", operator), ("params.yaml", &params)]);
        let loaded = crate::format::parse(&files, "p").unwrap();
        prop_assert_eq!(loaded.package.spec.parameters[0].default.as_ref(), Some(&text));
    }
}

#[test]
fn typed_paths_start_from_the_root_that_is_handed_in() {
    let site = Site::new();
    site.publish("db", "1.0.0", "").package("a", "dependencies: [{name: db}]");

    let mut options = Options { repo: Some("repo".into()), ..Options::default() };
    options.host.root = site.path("");
    assert_eq!(titles(&crate::resolve("./a", &options).unwrap()), ["a 1.0.0", "db 1.0.0"]);
}
