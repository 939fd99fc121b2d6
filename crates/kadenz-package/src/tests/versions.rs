//! Ranges, solved over the whole graph.

use super::*;

fn with_c() -> Site {
    let site = Site::new();
    for version in ["0.1.0", "0.1.5", "0.2.0", "0.3.0-rc.1"] {
        site.publish("c", version, "");
    }
    site
}

fn f15(shared: bool) -> Site {
    let site = with_c();
    site.publish(
        "b",
        "1.0.0",
        &format!("dependencies: [{{name: c, version: ^0.1, shared: {shared}}}]"),
    );
    site.package(
        "a",
        &format!("dependencies: [{{name: c, version: ^0.2, shared: {shared}}}, {{name: b}}]"),
    );
    site
}

#[test]
fn private_children_get_a_version_each() {
    assert_eq!(
        titles(&f15(false).resolve("a").unwrap()),
        ["a 1.0.0", "b 1.0.0", "c 0.1.5", "c 0.2.0"]
    );
}

#[test]
fn a_conflict_over_a_shared_child_says_who_needs_what() {
    assert_eq!(
        f15(true).refusal("a"),
        "no version of c suits all who share the Instance c:
  a/operator.yaml:4: a 1.0.0 needs c ^0.2 (0.2.0)
  repo/b-1.0.0/operator.yaml:4: b 1.0.0 needs c ^0.1 (0.1.5, 0.1.0) \
[widen a range, or drop `shared` so that each user gets its own]\n"
    );
}

#[test]
fn a_shared_child_gets_the_newest_version_inside_all_ranges() {
    let site = f15(true);
    site.package("a", "dependencies: [{name: c, version: '>=0.1 <1', shared: true}, {name: b}]");
    let graph = site.resolve("a").unwrap();
    assert_eq!(titles(&graph), ["a 1.0.0", "b 1.0.0", "c 0.1.5"]);
    assert_eq!(graph.root().spec.dependencies[0].version, ">=0.1, <1");
}

#[test]
fn an_older_user_is_taken_when_the_newest_does_not_agree() {
    let site = f15(true);
    site.publish("b", "0.9.0", "dependencies: [{name: c, version: '*', shared: true}]");
    assert_eq!(titles(&site.resolve("a").unwrap()), ["a 1.0.0", "b 0.9.0", "c 0.2.0"]);
}

#[test]
fn shared_instances_in_different_namespaces_do_not_conflict() {
    let site = f15(true);
    site.publish(
        "b",
        "1.0.0",
        "dependencies: [{name: c, version: ^0.1, shared: true, namespace: other}]",
    );
    assert_eq!(site.resolve("a").unwrap().packages.len(), 4);
}

#[test]
fn users_of_two_copies_of_a_shared_child_get_one_and_a_warning() {
    let site = Site::new();
    site.package("top", "dependencies: [{name: a, package: ../a}, {name: b, package: ../b}]");
    for user in ["a", "b"] {
        site.package(user, "dependencies: [{name: q, package: ./q, shared: true}]");
        site.versioned(&format!("{user}/q"), "q", "1.0.0", "")
            .write(&format!("{user}/q/templates/t.yaml"), user);
    }
    let graph = site.resolve("top").unwrap();
    assert_eq!(graph.packages.len(), 4);
    assert_has(
        &site.shown(graph.warnings()),
        "shared q 1.0.0 is taken from a/q, which differs from b/q",
    );
}

#[test]
fn a_shared_child_has_the_outputs_that_any_user_declares_for_it() {
    let site = with_c();
    for user in ["a", "b"] {
        let child = format!("{{name: c, shared: true, outputs: [{{name: {user}, value: x}}]}}");
        let output = format!("{{name: o, value: '{{{{Deps.c.{user}}}}}'}}");
        site.publish(user, "1.0.0", &format!("dependencies: [{child}]\noutputs: [{output}]"));
    }
    let graph = site.package("top", "dependencies: [{name: a}, {name: b}]").resolve("top").unwrap();
    assert_eq!((graph.packages.len(), graph.packages[0].spec.outputs.len()), (4, 2));
}

#[test]
fn a_range_holds_for_a_path_too() {
    let site = Site::new();
    site.package("c", "").package("a", "dependencies: [{name: c, package: ../c, version: ^2}]");
    assert_has(
        &site.refusal("a"),
        "a 1.0.0 needs ../c ^2, but no such version is in ../c [the versions there: 1.0.0]",
    );
}

#[test]
fn identity_and_order_use_both_versions() {
    let site = Site::new();
    for (folder, app, version) in
        [("x", "2.9", "3.0.0"), ("y", "2.10", "1.0.0"), ("z", "2.9", "1.0.0")]
    {
        site.versioned(&format!("repo/{folder}"), "db", version, &format!("appVersion: {app}"));
    }
    for (app, version, expected) in [
        (None, None, "db-2.10-1.0.0"),
        (Some("2.9"), None, "db-2.9-3.0.0"),
        (Some("2.9"), Some("1.0.0"), "db-2.9-1.0.0"),
        (None, Some("^3"), "db-2.9-3.0.0"),
    ] {
        let options = Options {
            app_version: app.map(Into::into),
            operator_version: version.map(Into::into),
            ..site.options()
        };
        assert_eq!(crate::resolve("db", &options).unwrap().root().version_name(), expected);
    }
}

#[test]
fn a_chart_is_chosen_from_its_repository_by_range() {
    let site = Site::new();
    let mut index = "apiVersion: v1\nentries:\n  web:\n".to_owned();
    for (version, app) in [("1.2.0", "9"), ("1.10.0", "1"), ("2.0.0", "2")] {
        let chart = format!("apiVersion: v2\nname: web\nversion: {version}\nappVersion: '{app}'\n");
        let archive = crate::archive::write(&crate::testing::files(&[("web/Chart.yaml", &chart)]));
        site.write(&format!("www/web-{version}.tgz"), archive.unwrap());
        index += &format!(
            "  - {{name: web, version: {version}, appVersion: '{app}', urls: [web-{version}.tgz]}}\n"
        );
    }
    let url = serve_folder(&site.write("www/index.yaml", index).path("www"));
    site.package(
        "a",
        &format!("dependencies: [{{name: w, helm: {{chart: web, repo: '{url}'}}, version: ^1}}]"),
    );
    assert_eq!(titles(&site.resolve("a").unwrap()), ["a 1.0.0", "web 1.10.0"]);
    let (lock, _) = crate::lock(&site.path("a"), &site.options(), &crate::Update::Nothing).unwrap();
    let archive = std::fs::read(site.path("www/web-1.10.0.tgz")).unwrap();
    assert_eq!(lock.packages.first().unwrap().digest, hash::of(None, &archive));
}
