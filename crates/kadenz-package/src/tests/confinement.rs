//! What comes in an archive reads no variable, no file outside it and no network.

use super::*;
use crate::testing::{config_map, files, names, objects};

const TEMPLATE: &str =
    "# @TEMPLATE@\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: 'a{{ env `MARK` }}'}";

/// The names of the objects of everything at `path`, for a user whose `MARK` is set.
fn loaded(site: &Site, path: &str) -> Result<Vec<String>, String> {
    let options = Options { host: host().with_variables([("MARK", "-mine")]), ..site.options() };
    let graph = crate::resolve(&site.text(path), &options)
        .map_err(|error| site.shown(&error.problems()))?;
    let all: Vec<_> = graph.packages.iter().flat_map(|package| objects(package)).collect();
    Ok(names(&all).into_iter().map(Into::into).collect())
}

fn archived(site: &Site, content: &[(&str, &str)]) -> Result<Vec<String>, String> {
    loaded(site.write("x.tgz", crate::archive::write(&files(content)).unwrap()), "x.tgz")
}

fn bundle(dependency: &str) -> String {
    format!(
        "apiVersion: kadenz.dev/v1\nname: a\noperatorVersion: 1.0.0\ndependencies: [{{name: m, {dependency}}}]"
    )
}

#[test]
fn only_the_users_own_files_read_variables() {
    let site = Site::new();
    for key in ["manifests", "package"] {
        let operator = bundle(&format!("{key}: ./m"));
        site.write("a/operator.yaml", &operator).write("a/m/a.yaml", TEMPLATE);
        assert_eq!(loaded(&site, "a").unwrap(), ["a-mine"]);
        let error = archived(&site, &[("operator.yaml", &operator), ("m/a.yaml", TEMPLATE)]);
        assert_has(&error.unwrap_err(), "x.tgz/m/a.yaml:4: only your own files may read variables");
    }
    let harmless = TEMPLATE.replace("env `MARK`", "lower `-ENV env`  | trunc 4");
    assert_eq!(archived(&site, &[("a.yaml", &harmless)]).unwrap(), ["a-env"]);
}

#[test]
fn a_path_cannot_leave_an_archive() {
    let site = Site::new();
    site.chart("near", "1.0.0", "").write("m/a.yaml", config_map("a"));
    for dependency in [format!("manifests: '{}'", site.text("m")), "helm: {chart: ../near}".into()]
    {
        assert_has(
            &archived(&site, &[("operator.yaml", &bundle(&dependency))]).unwrap_err(),
            "outside the archive",
        );
    }
    let chart = bundle(&format!("helm: {{chart: near, repo: 'file://{}'}}", site.text("")));
    assert_has(
        &archived(&site, &[("operator.yaml", &chart)]).unwrap_err(),
        "needs the address of its repository",
    );
}

#[test]
fn a_chart_in_an_archive_gets_subcharts_only_from_that_archive() {
    let site = Site::new();
    let server = Server::start(
        &site.publish_chart("near", &["1.0.0"]).chart("near", "1.0.0", "").path("www"),
        |_| None,
    );
    let chart = |repository: &str| {
        format!(
            "apiVersion: v2\nname: top\nversion: 1.0.0\ndependencies: [{{name: near, version: ^1, repository: '{repository}'}}]"
        )
    };
    for (repository, cause) in [
        (server.url.clone(), "must bring its subcharts"),
        (format!("file://{}", site.text("near")), "outside the archive"),
        ("file://../../near".into(), "outside the archive"),
    ] {
        assert_has(
            &archived(&site, &[("top/Chart.yaml", &chart(&repository))]).unwrap_err(),
            cause,
        );
    }
    assert_eq!(server.requests(), [""; 0]);
    let inner = ("top/lib/Chart.yaml", "apiVersion: v2\nname: near\nversion: 1.0.0");
    archived(&site, &[("top/Chart.yaml", &chart("file://lib")), inner]).unwrap();
    assert_eq!(site.subcharts("x.tgz").unwrap(), ["near-1.0.0.tgz"]);
}

#[test]
fn a_kustomization_in_an_archive_reads_only_that_archive() {
    let site = Site::new();
    let server = Server::start(&site.write("www/a.yaml", config_map("far")).path("www"), |_| None);
    let url = format!("{}/a.yaml", server.url);
    let plugin =
        format!("apiVersion: builtin\nkind: PatchTransformer\nmetadata: {{name: p}}\npath: {url}");
    for (base, cause) in [
        (format!("resources: ['{url}']"), "x.tgz/base/kustomization.yaml:1:13: http"),
        (format!("RESOURCES: ['{url}']"), "on the network"),
        ("components: ['git@127.0.0.1:a/b']".into(), "on the network"),
        (format!("patches: [{{path: '{url}'}}]"), "on the network"),
        (format!("patchesStrategicMerge: [\"{url}#\\na: b\"]"), "on the network"),
        (format!("configMapGenerator: [{{name: a, files: ['k={url}']}}]"), "on the network"),
        (format!("openapi: {{path: '{url}'}}"), "on the network"),
        ("transformers: [plugin.yaml]".into(), "x.tgz/base/plugin.yaml:4:7: http"),
        (format!("transformers: [{plugin:?}]"), "on the network"),
        ("transformers: [../top]".into(), "is not a file"),
        ("bases: [../../elsewhere]".into(), "outside the archive"),
        (format!("resources: ['{}']", site.text("www")), "outside the archive"),
        ("secretGenerator: [{name: a, envs: [vars]}]".into(), "a variable without a value"),
    ] {
        for key in ["kustomize", "flux", "package"] {
            let content = [
                ("operator.yaml", &*bundle(&format!("{key}: ./top"))),
                ("top/kustomization.yaml", "resources: [../base]"),
                ("base/kustomization.yaml", &base),
                ("base/plugin.yaml", &plugin),
                ("base/vars", "A=1\nMARK\n"),
            ];
            assert_has(&archived(&site, &content).unwrap_err(), cause);
        }
    }
    assert_eq!(server.requests(), [""; 0]);

    site.write("own/kustomization.yaml", format!("resources: ['{url}']"));
    assert_eq!(loaded(&site, "own").unwrap(), ["far"]);
}

#[test]
fn a_kustomization_that_stays_inside_its_archive_is_built() {
    let overlay = "resources: [../base]
namePrefix: prod-
patches: [{target: {kind: ConfigMap}, patch: '- {op: add, path: /data, value: {url: \"http://a\"}}'}]
transformers:
- |
  apiVersion: builtin
  kind: LabelTransformer
  metadata: {name: labels}
  labels: {a: b}
  fieldSpecs: [{path: /metadata/labels, create: true}]";
    let content = [
        ("operator.yaml", &*bundle("kustomize: ./prod")),
        ("prod/kustomization.yaml", overlay),
        ("base/kustomization.yaml", "resources: [a.yaml]"),
        ("base/a.yaml", &config_map("a")),
    ];
    assert_eq!(archived(&Site::new(), &content).unwrap(), ["prod-a"]);
}
