//! Subcharts that a chart's `charts/` lacks.

use super::*;
use crate::helm::CHART_FILE;

impl Site {
    /// What the chart at `path` has in `charts/` once it is loaded.
    pub(super) fn subcharts(&self, path: &str) -> Result<Vec<String>, String> {
        let package = self.load(path).map_err(|error| self.shown(&error.problems()))?;
        let files = crate::archive::read(&package.files[CHART_FILE], path).unwrap();
        Ok(files
            .keys()
            .filter_map(|name| Some(name.strip_prefix("chart/charts/")?.into()))
            .collect())
    }
}

/// The chart `top`, which needs `web` in two versions and `db` from a repository, and `near` beside it.
fn wanting() -> (Site, Server) {
    let site = Site::new();
    site.publish_chart("web", &["1.0.0", "2.0.0"])
        .publish_chart("db", &["1.0.0"])
        .chart("near", "0.1.0", "");
    let server = Server::start(&site.path("www"), |_| None);
    site.helm(&format!("repo add team {}", server.url));
    site.chart(
        "top",
        "1.0.0",
        &format!(
            "dependencies:
- {{name: web, version: '>=1 <2', repository: '{}', condition: a&b, tags: [x], enabled: true}}
- {{name: web, version: 2.x, repository: '@team', alias: newer}}
- {{name: db, version: ~1.0, repository: 'alias:team', import-values: [a, {{parent: p, child: c}}]}}
- {{name: near, version: ^0.1, repository: 'file://../near'}}",
            server.url
        ),
    );
    (site, server)
}

const LOCKED: [&str; 4] = ["db-1.0.0.tgz", "near-0.1.0.tgz", "web-1.0.0.tgz", "web-2.0.0.tgz"];

#[test]
fn missing_subcharts_are_fetched_and_the_folder_is_left_alone() {
    let (site, _server) = wanting();
    site.write("top/.helmignore", "*.tgz");
    assert_eq!(site.subcharts("top").unwrap(), LOCKED);
    assert!(!site.path("top/charts").exists() && !site.path("top/Chart.lock").exists());
    site.publish_chart("web", &["1.1.0"]);
    assert_eq!(site.subcharts("top").unwrap()[2], "web-1.1.0.tgz");
}

#[test]
fn the_lock_that_helm_wrote_is_followed_until_it_is_stale() {
    for (list, lock) in [("Chart.yaml", "Chart.lock"), ("requirements.yaml", "requirements.lock")] {
        let (site, server) = wanting();
        let read = |name: &str| std::fs::read_to_string(site.path(&format!("top/{name}"))).unwrap();
        if list != "Chart.yaml" {
            let whole = read("Chart.yaml");
            let (head, dependencies) = whole.split_at(whole.find("dependencies").unwrap());
            site.write("top/Chart.yaml", head.replace("v2", "v1"))
                .write("top/requirements.yaml", dependencies);
        }
        site.helm("dependency update top");
        std::fs::remove_dir_all(site.path("top/charts")).unwrap();
        site.publish_chart("web", &["1.1.0"]);
        assert_eq!(site.subcharts("top").unwrap(), LOCKED);

        server.requests();
        assert_eq!(site.subcharts("top").unwrap(), LOCKED);
        assert_eq!(server.requests(), [""; 0]);

        site.write(&format!("top/{list}"), read(list).replace(">=1 <2", ">=1.1 <2"));
        assert_has(
            &site.subcharts("top").unwrap_err(),
            &format!("top/{lock}: the lock file is out of sync"),
        );
        assert!(!site.helm_command("dependency build top").output().unwrap().status.success());
    }
}

#[test]
fn a_lock_that_helm_2_wrote_is_followed() {
    let site = Site::new();
    let entries = r#"[{"name":"near","version":"0.1.0","repository":"file://../near"}]"#;
    let digest = hash::of(None, format!(r#"{{"dependencies":{entries}}}"#).as_bytes());
    site.chart("near", "0.1.0", "")
        .write("top/Chart.yaml", "apiVersion: v1\nname: top\nversion: 1.0.0")
        .write("top/requirements.yaml", format!("dependencies: {entries}"))
        .write(
            "top/requirements.lock",
            format!("dependencies: {entries}\ndigest: sha256:{digest}"),
        );
    assert_eq!(site.subcharts("top").unwrap(), ["near-0.1.0.tgz"]);
    site.helm("dependency build top");
}

#[test]
fn a_package_locks_the_subcharts_that_were_fetched_for_it() {
    let (site, _server) = wanting();
    site.package("a", "dependencies: [{name: top, helm: {chart: ../top}}]");
    let digest = || site.resolve("a").unwrap().root().spec.digest.clone();
    let (lock, _) = crate::lock(&site.path("a"), &site.options(), &crate::Update::Nothing).unwrap();
    assert_eq!(lock.packages.len(), 3);
    let before = digest();
    site.publish_chart("web", &["1.1.0"]);
    assert_eq!(digest(), before);
}

#[test]
fn a_subchart_that_cannot_be_had_says_why() {
    let (site, server) = wanting();
    for (entry, cause) in [
        (format!("{{name: web, version: ^3, repository: '{}'}}", server.url), "no such version"),
        ("{name: web, version: ^1, repository: '@other'}".into(), "`helm repo add other URL`"),
        ("{name: web, version: ^1}".into(), "give it a `repository`"),
        ("{name: near, version: ^1, repository: 'file://../near'}".into(), "its version is 0.1.0"),
        ("{name: far, version: ^0.1, repository: 'file://../near'}".into(), "is named \"near\""),
        (
            "{name: far, version: ^1, repository: 'file://../far'}".into(),
            "there is no chart at far",
        ),
        ("{name: top, version: ^1, repository: 'file://.'}".into(), "nest deeper"),
    ] {
        let error = site
            .chart("top", "1.0.0", &format!("dependencies: [{entry}]"))
            .subcharts("top")
            .unwrap_err();
        assert!(
            error.starts_with("top/Chart.yaml: the subchart") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn the_login_for_a_subchart_is_not_published() {
    let (site, server) = wanting();
    let url = server.url.replace("//", "//me:hunter2@");
    site.chart(
        "top",
        "1.0.0",
        &format!("dependencies: [{{name: db, version: ^1, repository: '{url}'}}]"),
    );
    let files = crate::archive::read(&site.load("top").unwrap().files[CHART_FILE], "top").unwrap();
    assert_has(
        &String::from_utf8_lossy(&files["chart/Chart.yaml"]),
        &format!("repository: '{}/'", server.url),
    );
}
