//! Loading charts, and rendering them with the real `helm`.

use std::process::Command;

use serde_json::{Value, json};

use super::*;
use crate::graph::digest;
use crate::testing::*;

const METADATA: (&str, &str) =
    ("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.2.3\nappVersion: v9");
const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";

fn chart(content: &[(&str, &str)]) -> Package {
    from_files(files(&[&[METADATA], content].concat()), "web").unwrap()
}

fn request(values: Value) -> Request {
    Request { release: "shop".into(), namespace: "prod".into(), values, ..Request::default() }
}

fn rendered(package: &Package, request: &Request) -> Vec<Value> {
    renderer(package).render(request).unwrap().objects
}

fn renderer(package: &Package) -> Renderer {
    Renderer::open_on(&package.files[CHART_FILE], &host()).unwrap()
}

fn crd(name: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: {name}}}\n"
    )
}

fn tasks<'a>(package: &'a Package, plan: &str) -> Vec<&'a str> {
    package.spec.plans[plan].steps().map(|(_, step)| step.tasks[0].as_str()).collect()
}

#[test]
fn hooks_become_steps_around_the_main_one() {
    let bare = chart(&[]);
    assert_eq!((bare.title().as_str(), bare.spec.app_version.as_str()), ("web 1.2.3", "v9"));
    assert_eq!(tasks(&bare, "deploy"), ["pre-install", "main", "post-install"]);
    assert!(!bare.spec.plans.contains_key("cleanup"));

    let full =
        chart(&[("crds/a.yaml", &crd("a")), ("templates/job.yaml", "helm.sh/hook: pre-delete")]);
    assert_eq!(tasks(&full, "update"), ["crds", "pre-upgrade", "main", "post-upgrade"]);
    assert_eq!(tasks(&full, "cleanup"), ["pre-delete", "main", "post-delete"]);
    assert_eq!(names(&objects(&full)), ["a"]);
}

#[test]
fn a_folder_packs_as_helm_packs_it() {
    let root = folder(&[
        METADATA,
        (".helmignore", "# notes\r\n*.bak\r\nci/\r\n/top.txt\r\ndocs/*.md\r\n"),
        ("templates/a.yaml", MAP),
        ("templates/a.bak", ""),
        ("templates/.swp", ""),
        ("ci/values.yaml", ""),
        ("top.txt", ""),
        ("files/top.txt", ""),
        ("files/ci", ""),
        ("docs/a.md", ""),
        ("docs/deep/a.md", ""),
    ]);
    let out = folder(&[]);
    output_of(Command::new("helm").arg("package").arg(root.path()).current_dir(out.path()));
    let listed = |package: &Package| {
        Chart::unpack(&package.files[CHART_FILE]).unwrap().files.into_keys().collect::<Vec<_>>()
    };
    let ours = load(root.path()).unwrap();
    assert_eq!(listed(&ours), listed(&load(&out.path().join("web-1.2.3.tgz")).unwrap()));

    std::fs::write(root.path().join("new.bak"), "ignored").unwrap();
    assert_eq!(digest(&load(root.path()).unwrap()), digest(&ours));
}

#[test]
fn what_would_stop_helm_is_reported_on_loading() {
    let root =
        folder(&[("Chart.yaml", "version: soon\ntype: library\ndependencies: [{name: redis}]")]);
    let error = load(root.path()).unwrap_err();
    let expected = [
        "Chart.yaml: the chart has no name",
        "Chart.yaml: the chart's version \"soon\" is not a semantic version",
        "Chart.yaml: a library chart cannot be installed",
        "Chart.yaml: the subchart \"redis\" is missing from charts/",
    ];
    assert_eq!(messages(&error, &root), expected);
}

#[test]
fn values_reach_the_chart_as_data() {
    let package =
        chart(&[("templates/a.yaml", &format!("{MAP}data: {{{{ toJson .Values | b64enc }}}}"))]);
    let values = json!({
        "--flag": "--post-renderer=x", "a.b": "c,d=e", "lines": "one\n---\n\ttwo\n", "kept": ["1.10", "0644", "no", 1.5],
        "odd": "é\u{7f}\u{85}\u{2028}\u{feff}😀\\ {{ .Release.Name }}",
    });
    let data = rendered(&package, &request(values.clone()))[0]["data"].clone();
    let json =
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, data.as_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&json).unwrap(), values);
}

#[test]
fn large_integers_are_printed_whole_also_in_subcharts() {
    let shows = |text| format!("{MAP}data: '{text}'");
    let package = chart(&[
        ("templates/a.yaml", &shows("{{ .Values.count }} {{ .Values.list }} {{ .Values.small }}")),
        ("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0"),
        ("charts/db/templates/a.yaml", &shows("{{ .Values.id }} {{ .Values.global.uid }}")),
    ]);
    let values = json!({
        "count": 1_000_000, "list": [-2_000_000, {"a": 3_000_000}, "x"], "small": 1.5,
        "db": {"id": 9_007_199_254_740_993_i64}, "global": {"uid": 1_000_660_000},
    });
    let found: Vec<_> =
        rendered(&package, &request(values)).iter().map(|object| object["data"].clone()).collect();
    assert_eq!(found, ["9007199254740993 1000660000", "1000000 [-2000000 map[a:3000000] x] 1.5"]);
}

#[test]
fn the_chart_sees_the_release_and_the_cluster() {
    let data = "data: {{ .Release.Name }} {{ .Release.Namespace }} {{ .Release.IsUpgrade }} {{ .Capabilities.KubeVersion }} \
        {{ .Capabilities.APIVersions.Has \"a.example/v1/Thing\" }} {{ lookup \"v1\" \"Secret\" \"prod\" \"a\" | len }}";
    let package = chart(&[("templates/a.yaml", &format!("{MAP}{data}"))]);
    let request = Request {
        kube_version: "v1.31.2".into(),
        api_versions: vec!["a.example/v1/Thing".into()],
        is_upgrade: true,
        ..request(Value::Null)
    };
    assert_eq!(rendered(&package, &request)[0]["data"], "shop prod true v1.31.2 true 0");
    assert!(renderer(&package).asks_the_cluster(&Value::Null));
    let silent = renderer(&chart(&[("README.md", "lookup")]));
    assert!(!silent.asks_the_cluster(&Value::Null));
    assert!(silent.asks_the_cluster(&json!({"extra": ["{{ lookup }}"]})));
}

#[test]
fn subcharts_and_notes_see_the_revision() {
    let template =
        format!("{MAP}data: {{{{ .Release.Revision }}}} {{{{ kindOf .Release.Revision }}}}");
    let package = chart(&[
        ("templates/a.yaml", &template),
        ("templates/NOTES.txt", "é: {{ .Release.Revision }}{{ .Values.unset }}\n---\n"),
        ("charts/db/Chart.yaml", "apiVersion: v2\nname: db\nversion: 1.0.0"),
        ("charts/db/templates/a.yaml", &template),
        ("charts/db/templates/NOTES.txt", "not shown"),
    ]);
    let output =
        renderer(&package).render(&Request { revision: 7, ..request(Value::Null) }).unwrap();
    assert_eq!(output.objects.iter().map(|it| &it["data"]).collect::<Vec<_>>(), ["7 int"; 2]);
    assert_eq!(output.sources, ["web/charts/db/templates/a.yaml", "web/templates/a.yaml"]);
    assert_eq!(output.notes, "é: 7\n---\n");
}

#[test]
fn a_record_gets_the_metadata_as_text() {
    let metadata = "apiVersion: v2\nname: web\nversion: 1.2.3\nappVersion: 9\ndeprecated: true\nannotations: {beta: true}";
    let package =
        from_files(files(&[("Chart.yaml", metadata), ("values.yaml", "a: 1")]), "web").unwrap();
    let metadata = json!({
        "apiVersion": "v2", "name": "web", "version": "1.2.3", "appVersion": "9",
        "deprecated": true, "annotations": {"beta": "true"},
    });
    let described = describe(&package.files[CHART_FILE]).unwrap();
    assert_eq!(described, json!({"metadata": metadata, "values": {"a": 1}}));
}

#[test]
fn objects_come_in_helms_order_with_hooks_last() {
    let object =
        |kind, rest| format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {rest}}}\n");
    let hook = object("ConfigMap", "hook, annotations: {helm.sh/hook: pre-install}");
    let package = chart(&[
        ("templates/a.yaml", &[hook, object("Pod", "pod"), object("Secret", "secret")].concat()),
        (
            "templates/b.yaml",
            &[object("Service", "service"), object("ServiceAccount", "account")].concat(),
        ),
        ("templates/NOTES.txt", "Thanks: for: installing"),
    ]);
    assert_eq!(
        names(&rendered(&package, &request(Value::Null))),
        ["account", "secret", "service", "pod", "hook"]
    );
    assert!(rendered(&chart(&[]), &request(Value::Null)).is_empty());
}

#[test]
fn the_crds_of_a_subchart_follow_its_condition() {
    let sub = |name: &str| {
        let content = [
            ("s/Chart.yaml", format!("apiVersion: v2\nname: {name}\nversion: 1.0.0")),
            ("s/crds/a.yaml", crd(name)),
        ];
        archive::write(&content.map(|(file, text)| (file.to_owned(), text.into_bytes())).into())
            .unwrap()
    };
    let dependencies = "\ndependencies: [{name: always, version: 1.0.0}, {name: extra, version: 1.0.0, condition: extra.enabled}]";
    let mut content = files(&[
        ("Chart.yaml", &(METADATA.1.to_owned() + dependencies)),
        ("crds/a.yaml", &crd("own")),
    ]);
    content.extend(["always", "extra"].map(|name| (format!("charts/{name}-1.0.0.tgz"), sub(name))));
    let package = from_files(content, "web").unwrap();
    assert_eq!(names(&objects(&package)), ["own", "always"]);
    for (enabled, expected) in [(true, &["extra"][..]), (false, &[])] {
        let request = request(json!({"extra": {"enabled": enabled}}));
        assert_eq!(names(&renderer(&package).definitions(&request).unwrap().switched), expected);
        assert!(rendered(&package, &request).is_empty());
    }
}

#[test]
fn a_failed_render_names_its_cause_and_no_value() {
    let schema = r#"{"properties": {"password": {"pattern": "^x"}}}"#;
    for (file, text, cause) in [
        (
            "templates/a.yaml",
            "{{ fail (printf \"weak: %q\" .Values.password) }}",
            "web/templates/a.yaml:1",
        ),
        ("templates/a.yaml", "a: {{ .Values.password }}: b: c", "YAML parse error"),
        ("values.schema.json", schema, "password"),
    ] {
        let values = json!({"password": "hunter2\"s", "nameOverride": "web"});
        let problem = renderer(&chart(&[(file, text)])).render(&request(values)).unwrap_err();
        assert!(
            problem.message.contains(cause) && !problem.message.contains("hunter2"),
            "{problem}"
        );
    }
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_charts_give_the_objects_that_helm_gives() {
    let hooks = ["hooks.preInstall.job.enabled=true", "hooks.postDelete.job.enabled=true"]
        .map(String::from);
    for (name, sets) in [("podinfo", &hooks[..]), ("strimzi", &[])] {
        let path = corpus("charts").join(name);
        let package = load(&path).unwrap();
        assert_eq!(package.spec.plans.contains_key("cleanup"), name == "podinfo");
        let mut found =
            rendered(&package, &request(values::combine(Value::Null, &[], sets, &[]).unwrap()));
        // The names of test pods are random.
        found.retain(|object| {
            !kadenz_object::text(object, "/metadata/annotations/helm.sh~1hook").starts_with("test")
        });
        found.extend(objects(&package));
        let mut helm = Command::new("helm");
        helm.args(["template", "shop", "-n", "prod", "--include-crds", "--skip-tests"]).arg(&path);
        assert_same_objects(
            found,
            &output_of(helm.args(sets.iter().map(|set| format!("--set={set}")))),
        );
    }
}
