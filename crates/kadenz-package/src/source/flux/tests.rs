//! Listing, preparing and loading Flux applications.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use super::*;
use crate::testing::*;
use crate::{Files, Package};

const TOP: &str =
    "# The shop\nnamespace: shop\nresources:\n  - base\n  - 'web' # the front\n  - db\n  - cache\n";
const REPOSITORY: &str = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: HelmRepository\nmetadata: {name: charts}\n\
    spec:\n  url: \"http://127.0.0.1:8080/charts\" # local\n";
const OWN: &str = "resources: [helmrelease.yaml]\n";

fn release(metadata: &str, depends_on: &str) -> String {
    format!(
        "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{{metadata}}}\nspec: {{dependsOn: [{depends_on}]}}\n"
    )
}

fn shop(changes: &[(&str, &str)]) -> TempDir {
    let content = [
        ("kustomization.yaml", TOP),
        ("base/kustomization.yaml", "resources: [helmrepository.yaml]"),
        ("base/helmrepository.yaml", REPOSITORY),
        ("web/kustomization.yaml", OWN),
        (
            "web/helmrelease.yaml",
            &release("name: web", "{name: db, namespace: shop}, {name: dns, namespace: system}"),
        ),
        (
            "db/kustomization.yaml",
            &format!(
                "{OWN}secretGenerator: [{{name: db, literals: [a=b], options: {{disableNameSuffixHash: true}}}}]"
            ),
        ),
        ("db/helmrelease.yaml", &release("name: db", "")),
        ("cache/kustomization.yaml", OWN),
        ("cache/helmrelease.yaml", &release("name: redis", "")),
    ];
    folder(&[&content, changes].concat())
}

fn snapshot(root: &Path) -> Files {
    let listed = files::list(root, &|_, _| true).unwrap();
    listed.into_iter().map(|(name, path)| (name, fs::read(path).unwrap())).collect()
}

fn request(disable: &[&str], host: Option<&str>) -> Preparation {
    let disable = disable.iter().map(|name| (*name).into()).collect();
    Preparation { disable, repo_host: host.map(Into::into), fallback_namespace: "default".into() }
}

#[test]
fn a_namespace_comes_from_the_nearest_file_that_names_one() {
    for (own, metadata, top, expected, warnings) in [
        ("a", "b", "c", "a", 1),
        ("a", "b", "", "a", 0),
        ("", "b", "c", "b", 1),
        ("", "", "c", "c", 0),
        ("", "", "", "fallback", 0),
    ] {
        let root = folder(&[
            ("kustomization.yaml", &format!("namespace: {top}\nresources: [web, absent, a.yaml]")),
            ("web/kustomization.yaml", &format!("namespace: {own}")),
            ("web/helmrelease.yaml", &release(&format!("name: web, namespace: '{metadata}'"), "")),
        ]);
        let listing = list(root.path(), "fallback").unwrap();
        assert_eq!(
            (listing.releases[0].namespace.as_str(), listing.warnings.len()),
            (expected, warnings)
        );
    }
}

#[test]
fn duplicates_and_malformed_files_are_reported_together() {
    let root = shop(&[
        ("db/helmrelease.yaml", &release("name: web", "")),
        ("cache/helmrelease.yaml", "a: b\nc: d: e"),
    ]);
    let found = messages(&list(root.path(), "default").unwrap_err(), &root);
    assert_eq!(found[0], "db/helmrelease.yaml:1: the release \"web\" is in both web and db");
    assert!(found[1].starts_with("cache/helmrelease.yaml:2"), "{found:?}");
}

#[test]
fn each_run_starts_from_the_originals() {
    let root = shop(&[]);
    let read = |name| fs::read_to_string(root.path().join(name)).unwrap();
    let first = prepare(root.path(), &request(&["db", "redis"], Some("fd00::1"))).unwrap();
    assert_eq!(
        first.warnings.iter().map(|w| w.message.as_str()).collect::<Vec<_>>(),
        ["web depends on db, which is disabled"]
    );
    assert_eq!(read("kustomization.yaml"), TOP.replace("  - db\n  - cache\n", ""));
    assert_eq!(read("base/helmrepository.yaml"), REPOSITORY.replace("127.0.0.1", "[fd00::1]"));
    let cleanup = serde_json::json!({"releases": [{"name": "db", "namespace": "shop"}, {"name": "redis", "namespace": "shop"}]});
    assert_eq!(kadenz_object::yaml::value(&read("helmrelease_cleanup.yaml")).unwrap(), cleanup);
    for name in ["kustomization.yaml", "kustomization-orig.yaml", "helmrelease_cleanup.yaml"] {
        assert_eq!(
            fs::metadata(root.path().join(name)).unwrap().permissions().mode() & 0o777,
            0o644
        );
    }
    assert!(!prepare(root.path(), &request(&["redis", "db"], Some("fd00::1"))).unwrap().changed);

    let last = prepare(root.path(), &request(&[], None)).unwrap();
    assert!(last.changed && last.warnings.is_empty(), "{last:?}");
    let restored =
        shop(&[("kustomization-orig.yaml", TOP), ("base/helmrepository-orig.yaml", REPOSITORY)]);
    assert_eq!(snapshot(root.path()), snapshot(restored.path()));
}

#[test]
fn a_bad_request_changes_nothing() {
    let root = shop(&[("base/helmrepository.yaml", "kind: HelmRepository\nspec: {url: nowhere}")]);
    let before = snapshot(root.path());
    for (request, cause) in [
        (request(&["db", "cache"], None), "no release \"cache\""),
        (request(&["db"], Some("a:80")), "not a host name"),
        (request(&["db"], Some("a")), "not a URL"),
    ] {
        assert!(prepare(root.path(), &request).unwrap_err().to_string().contains(cause), "{cause}");
        assert_eq!(snapshot(root.path()), before);
    }
}

#[test]
fn windows_line_ends_are_kept_and_overwritten_edits_are_reported() {
    let top = TOP.replace('\n', "\r\n");
    let root = shop(&[
        ("kustomization-orig.yaml", &top),
        ("kustomization.yaml", &format!("{TOP}  - new\n")),
    ]);
    let prepared = prepare(root.path(), &request(&["redis"], None)).unwrap();
    assert!(prepared.warnings[0].message.contains("edits to it alone are gone"));
    assert_eq!(
        fs::read_to_string(root.path().join("kustomization.yaml")).unwrap(),
        top.replace("  - cache\r\n", "")
    );
}

#[test]
fn a_mode_names_the_releases_to_disable() {
    let root = folder(&[("modes.yaml", "simplex: [db, redis]\nstandard:\nbroken: db")]);
    let of = |mode| {
        disabled_by_mode(&root.path().join("modes.yaml"), mode)
            .map_err(|error| messages(&error, &root).concat())
    };
    assert_eq!(of("simplex").unwrap(), ["db", "redis"]);
    assert!(of("standard").unwrap().is_empty());
    assert_eq!(of("duplex").unwrap_err(), "modes.yaml: there is no mode \"duplex\"");
    assert!(of("broken").unwrap_err().starts_with("modes.yaml:3"));
}

#[test]
fn a_bundle_has_a_child_for_each_enabled_release() {
    let root = shop(&[]);
    let bundle = load(root.path(), "shop", &["redis".into()], &host()).unwrap();
    let edges: Vec<_> = bundle
        .root
        .spec
        .dependencies
        .iter()
        .map(|d| format!("{}: {}", d.name, d.needs.join(" ")))
        .collect();
    assert_eq!(edges, ["base: ", "web: base db", "db: base"]);
    let kinds = |child: &Package| {
        objects(child)
            .iter()
            .map(|object| text(object, "/kind").to_owned())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        bundle.children.iter().map(kinds).collect::<Vec<_>>(),
        ["HelmRepository", "HelmRelease", "Secret HelmRelease"]
    );
    assert_eq!(bundle.children[1].spec.health[0].kind, "HelmRelease");

    prepare(root.path(), &request(&["redis"], None)).unwrap();
    let built = output_of(Command::new("kustomize").arg("build").arg(root.path()));
    assert_same_objects(bundle.children.iter().flat_map(objects).collect(), &built);
    assert_eq!(
        load(root.path(), "shop", &["redis".into()], &host()).unwrap().root.spec,
        bundle.root.spec
    );
}

#[test]
fn a_bundle_refuses_unknown_names_and_cycles() {
    let root = shop(&[("db/helmrelease.yaml", &release("name: db", "{name: web}"))]);
    assert!(
        load(root.path(), "shop", &["dbb".into()], &host())
            .unwrap_err()
            .to_string()
            .contains("no release \"dbb\"")
    );
    assert!(
        load(root.path(), "shop", &[], &host())
            .unwrap_err()
            .to_string()
            .contains("a cycle of web, db")
    );
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_real_applications_list_prepare_and_build() {
    for (name, count, off) in
        [("stx-platform", 3, "ceph-pools-audit"), ("stx-openstack", 29, "placement")]
    {
        let original = corpus("flux").join(name);
        let copy = crate::folder::unpacked(&snapshot(&original)).unwrap();
        assert_eq!(list(copy.path(), "default").unwrap().releases.len(), count);
        let build = || output_of(Command::new("kustomize").arg("build").arg(copy.path()));

        prepare(copy.path(), &request(&[off], Some("::1"))).unwrap();
        assert_eq!(build().matches("\nkind: HelmRelease\n").count(), count - 1);
        assert!(build().contains("url: http://[::1]:8080/"));

        prepare(copy.path(), &request(&[off], None)).unwrap();
        let bundle = load(&original, name, &[off.into()], &host()).unwrap();
        assert_eq!(bundle.children.len(), count);
        assert_same_objects(bundle.children.iter().flat_map(objects).collect(), &build());

        prepare(copy.path(), &request(&[], None)).unwrap();
        let mut restored = snapshot(copy.path());
        restored.retain(|name, _| !name.ends_with("-orig.yaml"));
        assert!(restored == snapshot(&original), "{name} is not restored");
    }
}
