//! Indexes, downloads and the list of repositories.

use super::*;
use crate::repository::{Config, Index, Repository};

/// `www`, with archives of `db` 0.9.0 and 0.10.0 and their index.
fn indexed() -> Site {
    let site = Site::new();
    for version in ["0.9.0", "0.10.0"] {
        site.versioned("src", "db", version, "").pack("src", "www");
    }
    Index::of_archives(&site.path("www"), None)
        .unwrap()
        .write(&site.path("www/index.yaml"))
        .unwrap();
    site
}

fn from(repo: &str, name: &str) -> Result<String, Error> {
    let options = Options { repo: Some(repo.into()), ..Options::default() };
    Ok(crate::resolve(name, &options)?.root().title())
}

#[test]
fn a_repository_is_read_over_http_by_file_url_and_as_a_folder() {
    let site = indexed();
    let url = serve_folder(&site.path("www"));
    let file = url::Url::from_file_path(site.path("www")).unwrap();
    for repo in
        [&url, &format!("{url}/"), &format!("{url}/index.yaml"), &file.into(), &site.text("www")]
    {
        assert_eq!(from(repo, "db").unwrap(), "db 0.10.0", "{repo}");
    }
    assert_eq!(
        crate::resolve(&format!("{url}/db-0.9.0.tgz"), &Options::default()).unwrap().root().title(),
        "db 0.9.0"
    );
    std::fs::remove_file(site.path("www/index.yaml")).unwrap();
    assert_eq!(from(&site.text("www"), "db").unwrap(), "db 0.10.0");
    let error = from(&url.replace("//", "//user:hunter2@"), "db").unwrap_err();
    assert!(
        !error.is_usage()
            && error.to_string().contains("404")
            && !error.to_string().contains("hunter2"),
        "{error}"
    );
}

#[test]
fn digests_are_verified() {
    let site = indexed();
    site.versioned("src", "db", "0.10.0", "url: changed").pack("src", "www");
    assert_has(
        &from(&serve_folder(&site.path("www")), "db").unwrap_err().to_string(),
        "but the index lists",
    );
}

#[test]
fn removed_entries_are_skipped_and_the_rest_fully_ordered() {
    let site = indexed();
    let index = "apiVersion: v1\nentries:\n  db:
  - {operatorVersion: 0.9.0, appVersion: edge, urls: [db-0.9.0.tgz]}
  - {operatorVersion: 0.11.0, urls: [db-0.11.0.tgz], removed: true}
  - {operatorVersion: 0.10.0, urls: [absent.tgz, db-0.10.0.tgz]}\n";
    let url = serve_folder(&site.write("www/index.yaml", index).path("www"));
    assert_eq!(from(&url, "db").unwrap(), "db 0.10.0");
    let mut again = Index::of_archives(&site.path("www"), Some("http://127.0.0.1/new")).unwrap();
    again
        .merge(Repository::open(&url, &Default::default()).unwrap().into_portable_index().unwrap());
    let removed = &again.entries["db"][0];
    assert_eq!((removed.removed, &removed.urls[0]), (true, &format!("{url}/db-0.11.0.tgz")));
    assert_eq!(again.versions("db").next().unwrap().urls, ["http://127.0.0.1/new/db-0.10.0.tgz"]);
}

#[test]
fn an_index_cannot_pass_off_another_package_or_name_a_local_file() {
    let site = indexed();
    let url = serve_folder(&site.path("www"));
    let local = url::Url::from_file_path(site.path("www/db-0.9.0.tgz")).unwrap();
    for (address, expected) in [
        ("db-0.10.0.tgz", "the index lists it as db 0.9.0"),
        (local.as_str(), "must be at an http"),
    ] {
        site.write(
            "www/index.yaml",
            format!(
                "apiVersion: v1\nentries: {{db: [{{operatorVersion: 0.9.0, urls: ['{address}']}}]}}"
            ),
        );
        assert_has(&from(&url, "db").unwrap_err().to_string(), expected);
    }
    site.write("www/index.yaml", "entries: {}");
    assert_has(&from(&url, "db").unwrap_err().to_string(), "has no `apiVersion`");
}

#[test]
fn with_no_repository_the_packages_are_built_in() {
    let site = Site::new();
    let graph = crate::resolve("kafka", &site.options()).unwrap();
    let origins: Vec<_> = graph.packages.iter().map(|package| package.origin.as_str()).collect();
    assert_eq!(origins, ["builtin/zookeeper", "builtin/kafka"]);
    assert!(!site.path("home").exists());
}

#[test]
fn built_in_packages_stand_in_only_for_names_that_the_repository_lacks() {
    let site = Site::new();
    site.publish("zookeeper", "7.0.0", "")
        .package("a", "dependencies: [{name: zookeeper}, {name: kafka}]");
    assert_eq!(
        titles(&site.resolve("a").unwrap()),
        ["a 1.0.0", "kafka 1.0.0", "zookeeper 1.0.0", "zookeeper 7.0.0"]
    );
    assert_has(&from(&site.text("repo"), "kafka").unwrap_err().to_string(), "cannot find kafka");
    let graph = site.publish("zookeeper", "8.0.0", "oops: 1").resolve("a").unwrap();
    assert_has(
        &site.shown(graph.warnings()),
        "repo/zookeeper-8.0.0/operator.yaml:4:1: unknown key",
    );
    assert_has(
        &site.publish("kafka", "7.0.0", "oops: 1").refusal("a"),
        "repo/kafka-7.0.0/operator.yaml:4:1: unknown key",
    );
}

#[test]
fn repositories_that_are_added_at_once_are_all_kept() {
    let (site, names) = (indexed(), ["a", "b", "c", "d", "e", "f"]);
    let (home, url) = (site.path("home"), site.text("www"));
    std::thread::scope(|scope| {
        for name in names {
            let (home, url) = (&home, &url);
            scope.spawn(move || Config::update(home, |config| config.add(name, url)).unwrap());
        }
    });
    assert_eq!(Config::read(&home).unwrap().repositories.len(), names.len());
    assert!(crate::resolve("db", &site.options()).is_err());
    Config::update(&home, |config| config.set_context("c")).unwrap();
    crate::resolve("db", &site.options()).unwrap();
    crate::resolve("kafka", &site.options()).unwrap();
}
