//! Loading folders of manifests.

use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;
use crate::graph::digest;
use crate::source::place_of;
use crate::testing::{config_map, corpus, folder, messages, names, objects};

fn loaded(root: &TempDir) -> Result<Package, Error> {
    load(&[root.path().into()], &Options::default())
}

fn phases(package: &Package) -> Vec<&str> {
    package.spec.plans["deploy"].phases.iter().map(|phase| phase.name.as_str()).collect()
}

#[test]
fn phases_run_in_numeric_order_and_unnumbered_files_last() {
    let json = r#"{"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "listed"}}]}"#;
    let root = folder(&[
        ("1st.yaml", &config_map("last")),
        ("99999999999999999999999-a.yaml", &config_map("huge")),
        ("deep/er/010-a.yml", &config_map("deep")),
        ("10-b.JSON", json),
        ("9-a.yaml", &config_map("nine")),
        ("00-a.yaml", &config_map("zero")),
        ("5-empty.yaml", "# nothing\n---\n"),
        ("README.md", "not: [yaml"),
        (".github/ci.yaml", "on: push"),
    ]);
    let options = Options { phase_timeout: "90s".into(), ..Options::default() };
    let package = load(&[root.path().into(), root.path().join("9-a.yaml")], &options).unwrap();
    assert_eq!(phases(&package), ["0", "9", "10", "99999999999999999999999", "main"]);
    assert_eq!(names(&objects(&package)), ["zero", "nine", "listed", "deep", "huge", "last"]);
    assert!(package.spec.plans["deploy"].phases.iter().all(|phase| phase.timeout == "90s"));
    let place = place_of(&package, "ConfigMap", "default", "listed").unwrap();
    assert_eq!((place.file.ends_with("10-b.JSON"), place.line), (true, Some(2)));
}

#[test]
fn the_digest_follows_the_objects_and_not_how_they_were_saved() {
    let of = |text: &str| digest(&loaded(&folder(&[("a.yaml", text)])).unwrap());
    let resaved = "\u{feff}# note\r\nmetadata: {name: a}\r\nkind: ConfigMap\r\napiVersion: v1\r\n";
    assert_eq!(of(&config_map("a")), of(resaved));
    assert_ne!(of(&config_map("a")), of(&config_map("b")));
}

#[test]
fn all_faults_are_reported_together_with_their_place_and_no_data() {
    let long = "c".repeat(64);
    let pod = format!(
        "apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec: {{containers: [{{name: {long}}}]}}"
    );
    let root = folder(&[
        (
            "a.yaml",
            &format!(
                "{}---\napiVersion: v1\nmetadata: {{name: x}}\nstringData: {{a: hunter2}}",
                config_map("a")
            ),
        ),
        ("b.yaml", &format!("{}---\n{}", config_map("a"), config_map("No_Good"))),
        ("c.yaml", "apiVersion: v1\nkind: Secret\nstringData: {a: hunter2}"),
        ("d.yaml", &pod),
        ("e.yaml", "kind: Secret\nstringData:\n  a: hunter2: b"),
    ]);
    symlink("nowhere", root.path().join("f.yaml")).unwrap();
    let error = loaded(&root).unwrap_err();
    let starts = [
        "a.yaml:6: the object \"x\" has no kind",
        "b.yaml:1: ConfigMap \"a\" is defined twice, first at a.yaml:1",
        "b.yaml:6: ConfigMap \"No_Good\" has an invalid name",
        "c.yaml:1: the Secret has no metadata.name",
        "d.yaml:1: Pod \"p\" has an invalid container name",
        "e.yaml:3",
        "f.yaml: cannot read it",
    ];
    let found = messages(&error, &root);
    assert_eq!(found.len(), starts.len(), "{found:#?}");
    assert!(
        found.iter().zip(starts).all(|(message, start)| message.starts_with(start)),
        "{found:#?}"
    );
    assert!(error.is_usage() && !format!("{error:?}").contains("hunter2"));
}

#[test]
fn input_without_objects_is_refused() {
    for content in [&[][..], &[("a.yaml", "---\n# none\n")], &[("a.txt", "kind: Pod")]] {
        let error = loaded(&folder(content)).unwrap_err();
        assert!(error.to_string().contains("there are no objects"), "{error}");
    }
}

#[test]
fn links_are_followed_but_not_in_circles() {
    let (root, other) =
        (folder(&[("a.yaml", &config_map("a"))]), folder(&[("b.yaml", &config_map("b"))]));
    symlink(other.path(), root.path().join("linked")).unwrap();
    symlink(root.path(), other.path().join("back")).unwrap();
    assert_eq!(names(&objects(&loaded(&root).unwrap())), ["a", "b"]);
}

#[test]
fn a_number_on_a_folder_gets_a_warning() {
    let package = loaded(&folder(&[("10-store/a.yaml", &config_map("a"))])).unwrap();
    assert_eq!(phases(&package), ["main"]);
    assert!(package.warnings[0].message.contains("10-store"));
}

#[test]
fn templates_are_expanded_and_kept_only_in_the_debug_folder() {
    let template = format!("# @TEMPLATE@\n{}", config_map("{{ env \"SITE\" | lower }}"));
    let literal = config_map("plain") + "data: {a: '{{ env \"SITE\" }}'}";
    let (root, debug) = (folder(&[("sub/a.yaml", &template), ("z.yaml", &literal)]), folder(&[]));
    let env = BTreeMap::from([("SITE".into(), "NORTH".into())]);
    let options = Options { env, debug_folder: Some(debug.path().into()), ..Options::default() };
    let found = objects(&load(&[root.path().into()], &options).unwrap());
    assert_eq!(names(&found), ["north", "plain"]);
    assert_eq!(found[1]["data"]["a"], "{{ env \"SITE\" }}");
    assert!(fs::read_to_string(debug.path().join("sub/a.yaml")).unwrap().contains("name: north"));
    assert_eq!(fs::read_to_string(root.path().join("sub/a.yaml")).unwrap(), template);
}

#[test]
fn templates_that_fail_name_their_line_and_hide_the_environment() {
    let root =
        folder(&[("a.yaml", "@TEMPLATE@\n\n{{ fail (print \"bad: \" (env \"PASSWORD\")) }}")]);
    let options = Options {
        env: BTreeMap::from([("PASSWORD".into(), "hunter2".into())]),
        ..Options::default()
    };
    let found = messages(&load(&[root.path().into()], &options).unwrap_err(), &root);
    assert!(found[0].starts_with("a.yaml:3") && found[0].contains("bad: ***"), "{found:?}");
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_strimzi_loads_in_phases() {
    let path = corpus("phased/strimzi");
    let package = load(std::slice::from_ref(&path), &Options::default()).unwrap();
    assert_eq!(objects(&package).len(), fs::read_dir(path).unwrap().count());
    assert_eq!(phases(&package).first().zip(phases(&package).last()), Some((&"10", &"60")));
}
