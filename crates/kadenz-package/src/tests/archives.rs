//! Archives: making them, what they may hold, and carrying dependencies.

use std::io::Write;

use tar::{EntryType, Header};

use super::*;
use crate::testing::config_map;
use crate::{archive, limits};

/// An archive of one entry, whose name is written as it is given.
fn holding(name: &str, kind: EntryType, target: &str, size: u64) -> Vec<u8> {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
    header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(&[header.as_bytes().as_slice(), &[0; 1024]].concat()).unwrap();
    zipped.finish().unwrap()
}

#[test]
fn an_archive_that_leaves_the_package_or_is_too_large_or_damaged_is_refused() {
    let site = Site::new();
    let whole = std::fs::read(site.path(&site.package("p", "").pack("p", "out"))).unwrap();
    for (bytes, expected) in [
        (holding("../x", EntryType::Regular, "", 0), "leads outside the package"),
        (holding("a/../../x", EntryType::Regular, "", 0), "leads outside the package"),
        (holding("/x", EntryType::Regular, "", 0), "leads outside the package"),
        (
            holding("templates/a.yaml", EntryType::Symlink, "../../x", 0),
            "leads outside the package",
        ),
        (holding("a", EntryType::Link, "/x", 0), "leads outside the package"),
        (holding("a", EntryType::Regular, "", limits::PACKAGE_BYTES + 1), "larger than the limit"),
        (whole[..whole.len() - 4].to_vec(), "not a readable .tgz archive"),
        (b"<html>".to_vec(), "not a readable .tgz archive"),
    ] {
        assert_has(&site.write("p.tgz", bytes).refusal("p.tgz"), expected);
    }
}

#[test]
fn an_archive_is_repeatable_and_resolves_like_its_folder() {
    let site = Site::new();
    site.package("p", "appVersion: 2.5\ndependencies: [{name: c, package: ./sub/c}]");
    site.versioned("p/sub/c", "c", "1.0.0", "dependencies: [{name: d, package: ../d}]")
        .versioned("p/sub/d", "d", "1.0.0", "");
    site.write("p/.git/config", "");
    let first = site.pack("p", "p");
    assert_eq!(first, "p/p-2.5_1.0.0.tgz");
    let bytes = std::fs::read(site.path(&first)).unwrap();
    assert_eq!(crate::pack(&site.path("p"), None).unwrap().bytes, bytes);
    let files = archive::read(&bytes, "p").unwrap();
    assert_eq!(
        Vec::from_iter(files.keys()),
        ["operator.yaml", "sub/c/operator.yaml", "sub/d/operator.yaml"]
    );
    let in_a_folder =
        files.into_iter().map(|(name, content)| (format!("p/{name}"), content)).collect();
    site.write("by-hand.tgz", archive::write(&in_a_folder).unwrap());
    let digest = |path: &str| site.resolve(path).unwrap().root().spec.digest.clone();
    assert_eq!([digest(&first), digest("by-hand.tgz")], [digest("p"), digest("p")]);
}

#[test]
fn paths_in_an_archive_see_only_that_archive() {
    let site = Site::new();
    site.package("c", "").package("p", "dependencies: [{name: c, package: ../c}]");
    assert_has(
        &site.shown(&crate::pack(&site.path("p"), None).unwrap().warnings),
        "[add --with-dependencies]",
    );
    assert_has(&site.refusal(&site.pack("p", "p")), "../c leads outside the archive");
}

#[test]
fn an_archive_with_dependencies_resolves_to_the_same_graph_with_nothing_else() {
    let site = Site::new();
    site.write("m/a.yaml", config_map("a"))
        .write("chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.2.0\n");
    site.publish("c", "1.0.0", "").publish(
        "b",
        "1.0.0",
        "dependencies: [{name: c, shared: true}, {name: kafka}]",
    );
    site.package(
        "a",
        "dependencies:
  - {name: b, version: ^1}
  - {name: m, manifests: ../m, outputs: [{name: o, value: x}], health: [{kind: A, ready: 'true'}]}
  - {name: web, helm: {chart: ../chart}, values: {a: '{{Deps.m.o}}'}}
tasks: [{name: t, kind: KudoOperator, spec: {package: c}}]",
    );
    crate::lock(&site.path("a"), &site.options(), &crate::Update::Nothing).unwrap();
    let elsewhere = Site::new();
    elsewhere.write("a.tgz", crate::pack(&site.path("a"), Some(&site.options())).unwrap().bytes);
    let options =
        Options { repo: Some(elsewhere.text("absent")), locked: true, ..Options::default() };
    let content = |graph: Graph| {
        let each = graph.packages.iter().map(|it| {
            (it.version_name(), (it.spec.clone(), it.operator.clone(), it.files.clone()))
        });
        each.collect::<std::collections::BTreeMap<_, _>>()
    };
    let carried = content(crate::resolve(&elsewhere.text("a.tgz"), &options).unwrap());
    assert_eq!((carried.len(), carried), (7, content(site.resolve("a").unwrap())));
}
