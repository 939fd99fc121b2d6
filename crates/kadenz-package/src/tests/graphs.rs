//! The shape of a graph: children of every kind, cycles, identity and size.

use kadenz_api::{Dialect, OperatorVersion};
use serde_json::json;

use super::*;
use crate::testing::config_map;
use crate::{limits, resolve_in_cluster};

fn on(names: &[impl AsRef<str>]) -> String {
    let entry = |name: &str| format!("  - {{name: {name}, package: ../{name}}}\n");
    format!("dependencies:\n{}", names.iter().map(|name| entry(name.as_ref())).collect::<String>())
}

fn task(package: &str) -> String {
    format!("tasks:\n  - {{name: child, kind: KudoOperator, spec: {{package: {package}}}}}\n")
}

#[test]
fn children_come_first_and_once_and_are_named_in_their_parents() {
    let site = Site::new();
    site.package("top", &on(&["left", "right"])).package("left", &on(&["base"]));
    site.kudo("right", &task("../base/.")).kudo("base", "appVersion: 2.5");
    let graph = site.resolve("top").unwrap();
    let names: Vec<_> = graph.packages.iter().map(|package| package.name()).collect();
    assert_eq!((names.len(), names[0], names[3]), (4, "base", "top"));
    let task = &graph.by_name("right-1.0.0").unwrap().spec.tasks[0].spec;
    let expected = json!({"package": "base", "operatorVersion": "1.0.0", "appVersion": "2.5", "resolved": "base-2.5-1.0.0"});
    assert_eq!(json!(task), expected);
    assert!(graph.root().spec.plans["deploy"].phases.is_empty());
}

#[test]
fn a_cycle_is_refused_with_its_path() {
    let site = Site::new();
    site.package("top", &on(&["a"])).package("a", &on(&["b"])).kudo("b", &task("../a"));
    assert_has(
        &site.refusal("top"),
        "b/operator.yaml:5: the dependencies form a cycle: a -> b -> a",
    );
    assert_has(&site.refusal("b"), "cycle: b -> a -> b");
    assert_has(&site.kudo("me", &task("./")).refusal("me"), "cycle: me -> me");
    site.publish("x", "1.0.0", "dependencies: [{name: z}]").publish(
        "z",
        "1.0.0",
        "dependencies: [{name: x, shared: true}]",
    );
    assert_has(
        &site.package("top", "dependencies: [{name: x}]").refusal("top"),
        "cycle: x -> z -> x",
    );
}

#[test]
fn every_missing_package_is_named_with_who_needed_it() {
    let site = Site::new();
    site.package("top", &on(&["mid"]));
    site.package("mid", "dependencies:\n  - {name: kafak}\n  - {name: gone, package: ./gone}\n  - {name: kafka, version: ^9}");
    let refusal = site.refusal("top");
    assert_has(
        &refusal,
        "mid/operator.yaml:5: mid 1.0.0 needs kafak, but it is not in the built-in packages [did you mean `kafka`?]",
    );
    assert_has(
        &refusal,
        "mid/operator.yaml:6: mid 1.0.0 needs ./gone, but mid/gone does not exist",
    );
    assert_has(&refusal, "mid/operator.yaml:7: mid 1.0.0 needs kafka ^9, but no such version");
    let refusal = site.package("mid", "oops: 1").refusal("top");
    assert_has(&refusal, "mid/operator.yaml:4:1: unknown key `oops`");
    assert_has(&refusal, "top/operator.yaml:5: top 1.0.0 needs ../mid, which cannot be loaded");
}

#[test]
fn a_digest_follows_the_content_of_children_and_not_where_they_are() {
    let digest = |site: &Site| site.resolve("top").unwrap().root().spec.digest.clone();
    let (here, there) = (Site::new(), Site::new());
    here.package("top", &on(&["a"])).package("a", "");
    there.package("top", "dependencies: [{name: a}]").publish("a", "1.0.0", "");
    assert_eq!(digest(&here), digest(&there));
    here.write("a/templates/new.yaml", "");
    assert_ne!(digest(&here), digest(&there));
}

#[test]
fn a_name_that_is_contested_or_not_valid_gets_a_digest_suffix() {
    let site = Site::new();
    site.package("top", &on(&["a", "b", "c", "d"])).versioned("d", "odd", "1.0.0+Build.1", "");
    site.versioned("a", "db", "1.0.0", "").versioned("b", "db", "1.0.0", "");
    site.versioned("c", "db", "1.0.0", "outputs: [{name: x, value: y}]");
    let graph = site.resolve("top").unwrap();
    let names: Vec<_> =
        graph.root().spec.dependencies.iter().map(|child| child.resolved.as_str()).collect();
    assert_eq!((graph.packages.len(), names[0]), (4, names[1]));
    assert_ne!(names[0], names[2]);
    for (name, start) in names.iter().zip(["db-1.0.0", "db-1.0.0", "db-1.0.0", "odd-1.0.0-build.1"])
    {
        assert_eq!(*name, format!("{start}-{}", &graph.by_name(name).unwrap().spec.digest[..10]));
    }
}

#[test]
fn charts_and_folders_are_children_with_outputs_and_health_declared_in_place() {
    let site = Site::new();
    site.write("top/m/a.yaml", config_map("a")).write("top/k/a.yaml", config_map("b"));
    site.write("top/k/kustomization.yaml", "resources: [a.yaml]");
    site.write("top/c/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.2.0\n");
    site.package(
        "top",
        "dependencies:
  - {name: plain, manifests: ./m, outputs: [{name: at, value: x}], health: [{kind: A, ready: 'true'}]}
  - {name: built, kustomize: k}
  - {name: chart, helm: {chart: ./c}, version: ^1, values: {a: {b: '{{Deps.plain.at}}', count: 2}}}",
    );
    let graph = site.resolve("top").unwrap();
    assert_eq!(titles(&graph), ["built 0.0.0", "plain 0.0.0", "top 1.0.0", "web 1.2.0"]);
    let plain = &graph.by_name("plain-0.0.0").unwrap().spec;
    assert_eq!((plain.dialect, plain.outputs.len(), plain.health.len()), (Dialect::Plain, 1, 1));
    let chart = &graph.root().spec.dependencies[2];
    assert_eq!(
        (&chart.needs, &chart.parameters["values"]["a"]["count"]),
        (&vec!["plain".to_owned()], &json!(2))
    );
    let from_archive = site.resolve(&site.pack("top", "out")).unwrap();
    assert_eq!(titles(&from_archive), titles(&graph));
}

#[test]
fn a_flux_application_is_a_bundle_without_its_disabled_releases() {
    let site = Site::new();
    site.write("top/app/kustomization.yaml", "resources: [db, web]");
    for (name, spec) in [("db", "{}"), ("web", "{dependsOn: [{name: db}]}")] {
        let release = format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}}}\nspec: {spec}"
        );
        site.write(&format!("top/app/{name}/helmrelease.yaml"), release);
        site.write(&format!("top/app/{name}/kustomization.yaml"), "resources: [helmrelease.yaml]");
    }
    let whole = site.resolve("top/app").unwrap();
    assert_eq!(
        (whole.packages.len(), &whole.root().spec.dependencies[1].needs[0]),
        (3, &"db".to_owned())
    );
    let graph = site
        .package("top", "dependencies: [{name: app, flux: ./app, disable: [web]}]")
        .resolve("top")
        .unwrap();
    let app = graph.by_name(&graph.root().spec.dependencies[0].resolved).unwrap();
    let releases: Vec<_> =
        app.spec.child_versions().map(|name| graph.by_name(&name).is_some()).collect();
    assert_eq!(releases, [true]);
}

#[test]
fn graphs_of_thousands_resolve_whether_wide_or_deep() {
    const COUNT: usize = 2_500;
    let site = Site::new();
    for n in 0..COUNT {
        site.package(&format!("n{n}"), &on(&[format!("n{}", n + 1)]));
    }
    std::thread::scope(|scope| {
        let small_stack = std::thread::Builder::new().stack_size(256 << 10);
        let refusal = small_stack.spawn_scoped(scope, || site.refusal("n0")).unwrap();
        assert_has(&refusal.join().unwrap(), "n2499 1.0.0 needs ../n2500");
    });
    assert_has(&site.package("n2500", &on(&["n0"])).refusal("n0"), "n14 -> ... -> n2487");
    site.package("n2500", "outputs: [{name: o, value: x}]")
        .params("n2500", "[{name: P, default: ''}]");
    assert_eq!(site.resolve("n0").unwrap().packages.len(), COUNT + 1);
    let reader = |n| {
        format!(
            "  - {{name: d{n}, package: ../n2500, parameters: {{P: '{{{{Deps.d{}.o}}}}'}}}}\n",
            n - 1
        )
    };
    let readers: String = (1..COUNT).map(reader).collect();
    site.package("wide", &format!("dependencies:\n  - {{name: d0, package: ../n2500}}\n{readers}"));
    assert_eq!(site.resolve("wide").unwrap().root().spec.dependencies[COUNT - 1].needs, ["d2498"]);
}

#[test]
fn a_small_graph_that_expands_past_the_limit_is_refused_unless_it_shares() {
    let site = Site::new();
    let layers = |shared: bool| {
        for n in 0..80 {
            let entry =
                |name| format!("{{name: {name}, package: ../n{}, shared: {shared}}}", n + 1);
            site.package(
                &format!("n{n}"),
                &format!("dependencies: [{}, {}]", entry("a"), entry("b")),
            );
        }
        site.package("n80", "")
    };
    assert_has(
        &layers(false).refusal("n0"),
        &format!("more than the limit of {} Instances", limits::GRAPH_NODES),
    );
    assert_eq!(layers(true).resolve("n0").unwrap().packages.len(), 81);
}

#[test]
fn the_built_in_packages_resolve_and_verify() {
    let built_in = crate::repository::Repository::built_in();
    assert_eq!(built_in.skipped, []);
    assert!(built_in.lists("kafka"));
    for name in built_in.names() {
        assert_eq!(crate::resolve(name, &Options::default()).unwrap().warnings().count(), 0);
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../operators").join(name);
        let report = crate::verify::verify(&folder, &[], &Options::default(), true).unwrap();
        assert_eq!((report.errors, report.warnings), (vec![], vec![]), "{name}");
    }
}

fn published(name: &str, operator: &str, version: &str, child: Option<&str>) -> OperatorVersion {
    let task = |child| json!({"name": "t", "kind": "KudoOperator", "spec": {"package": child, "operatorVersion": "1"}});
    let spec = json!({"operator": {"name": operator}, "version": version, "tasks": Vec::from_iter(child.map(task))});
    OperatorVersion::new(name, serde_json::from_value(spec).unwrap())
}

#[test]
fn in_cluster_uses_the_operator_version_that_it_resolved() {
    let versions = [
        published("old", "a", "0.9.0", None),
        published("hand-written", "a", "0.10.0", Some("b")),
        published("b-1", "b", "1", None),
    ];
    let graph = resolve_in_cluster("a", &versions, &Options::default()).unwrap();
    let names: Vec<_> = graph.packages.iter().map(|package| package.version_name()).collect();
    assert_eq!(names, ["b-1", "hand-written"]);
    assert_eq!(graph.root().spec, versions[1].spec);
    let older = Options { operator_version: Some("0.9.0".into()), ..Options::default() };
    assert_eq!(resolve_in_cluster("a", &versions, &older).unwrap().root().version_name(), "old");
}

#[test]
fn in_cluster_tells_a_missing_dependency_from_a_cycle() {
    let refusal = |versions: &[_]| {
        resolve_in_cluster("a", versions, &Options::default()).unwrap_err().to_string()
    };
    let (a, b) = (published("a-1", "a", "1", Some("b")), published("b-1", "b", "1", Some("a")));
    assert_has(
        &refusal(std::slice::from_ref(&a)),
        "a 1 needs b-1, but it is not in the namespace's OperatorVersions",
    );
    assert_has(&refusal(&[a, b]), "cycle: a -> b -> a");
    assert_has(&refusal(&[]), "cannot find a");
}
