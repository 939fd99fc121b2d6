//! `kadenz.lock`.

use super::*;

fn locked() -> Site {
    let site = Site::new();
    site.publish("c", "1.0.0", "")
        .publish("b", "1.0.0", "dependencies: [{name: c, shared: true}]")
        .package("near", "");
    site.package("a", "dependencies: [{name: b, version: ^1}, {name: near, package: ../near}]");
    assert!(lock(&site, false).1);
    site
}

fn lock(site: &Site, update: bool) -> (Vec<String>, bool) {
    let update = if update { crate::Update::Everything } else { crate::Update::Nothing };
    let (lock, changed) = crate::lock(&site.path("a"), &site.options(), &update).unwrap();
    (lock.packages.iter().map(|pin| format!("{} {}", pin.name, pin.version)).collect(), changed)
}

fn strictly(site: &Site) -> Result<Graph, String> {
    let options = Options { locked: true, ..site.options() };
    crate::resolve(&site.text("a"), &options).map_err(|error| site.shown(&error.problems()))
}

#[test]
fn locked_versions_stay_until_an_update_is_asked_for() {
    let site = locked();
    site.publish("c", "1.1.0", "");
    assert!(titles(&strictly(&site).unwrap()).contains(&"c 1.0.0".into()));
    assert_eq!(lock(&site, false), (vec!["b 1.0.0".into(), "c 1.0.0".into()], false));
    assert_eq!(lock(&site, true), (vec!["b 1.0.0".into(), "c 1.1.0".into()], true));
}

#[test]
fn a_stale_lock_is_a_warning_and_with_locked_an_error() {
    let site = locked();
    site.publish("b", "2.0.0", "").package("a", "dependencies: [{name: b, version: ^2}]");
    let expected = "a/kadenz.lock: the lock file is stale: it lacks b 2.0.0; nothing uses b 1.0.0, c 1.0.0 [run `kadenz lock`]\n";
    assert_eq!(site.shown(site.resolve("a").unwrap().warnings()), expected);
    assert_eq!(strictly(&site).unwrap_err(), expected);
    std::fs::remove_file(site.path("a/kadenz.lock")).unwrap();
    assert_has(&strictly(&site).unwrap_err(), "--locked needs a lock file");
}

#[test]
fn locked_versions_that_no_longer_agree_give_way() {
    let site = locked();
    site.publish("c", "2.0.0", "")
        .package("a", "dependencies: [{name: b}, {name: c, version: ^2, shared: true}]");
    assert_eq!(lock(&site, false).0, ["b 1.0.0", "c 2.0.0"]);
}

#[test]
fn content_that_changed_under_a_locked_version_is_refused() {
    let site = locked();
    site.write("near/templates/free.yaml", "");
    strictly(&site).unwrap();
    site.write("repo/c-1.0.0/templates/new.yaml", "");
    assert_has(&site.refusal("a"), "c 1.0.0 has the digest");
    assert!(crate::lock(&site.path("a"), &site.options(), &crate::Update::Nothing).is_err());
    lock(&site, true);
    strictly(&site).unwrap();
}

#[test]
fn a_damaged_lock_is_refused_until_it_is_written_anew() {
    let site = locked();
    site.write("a/kadenz.lock", "<<<<<<< ours\nlockVersion: 1\n");
    assert_has(&site.refusal("a"), "[`kadenz lock --update` writes the file anew]");
    lock(&site, true);
    strictly(&site).unwrap();
}
