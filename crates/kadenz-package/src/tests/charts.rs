//! Charts from Helm repositories: which version is taken, and the values that it gets.

use serde_json::json;

use super::*;
use crate::repository::{Config, Repository};

const VERSIONS: [&str; 10] = [
    "0.3.1",
    "0.4.0",
    "1.0.0+up1",
    "1.0.0+up2",
    "1.1.0",
    "1.2",
    "1.2.5",
    "v1.3.0",
    "1.4.0-rc.1",
    "2.0.0-alpha.1",
];

impl Site {
    /// `chart` is Helm's arguments for it.
    pub(super) fn version_that_helm_takes(&self, chart: &str, range: &str) -> Option<String> {
        let mut helm = self.helm_command(&format!("show chart {chart}"));
        let shown =
            String::from_utf8(helm.arg(format!("--version={range}")).output().unwrap().stdout)
                .unwrap();
        Some(
            shown.lines().find_map(|line| line.strip_prefix("version: "))?.trim_matches('"').into(),
        )
    }
}

#[test]
fn a_version_is_chosen_as_helm_chooses_it() {
    let site = Site::new();
    let url = serve_folder(&site.publish_chart("web", &VERSIONS).path("www"));
    let ranges = [
        "",
        "*",
        "1.0.0",
        "1.0.0+up1",
        "1.0.0+up2",
        "1.0.0+up9",
        "1.2",
        "1.2.x",
        "1.3.0",
        "v1.1.0",
        "~>1.1",
        "^0.3",
        "^1.0 !=1.3.0",
        ">=1.0.0-0",
        "^1.0.0-0",
        "0.3 - 1.1",
        "<=1.2",
        "^0.3 || ^0.4",
        "2.x",
        "newest",
    ];
    let mut found = 0;
    for range in ranges {
        let helms = site.version_that_helm_takes(&format!("web --repo {url}"), range);
        assert_eq!(
            site.needing_web(&url, &format!("version: '{range}'")).web().ok(),
            helms,
            "{range}"
        );
        let options = Options {
            repo: Some(url.clone()),
            operator_version: Some(range.into()),
            ..site.options()
        };
        assert_eq!(
            crate::load("web", &options).ok().map(|chart| chart.spec.version),
            helms,
            "{range}"
        );
        found += usize::from(helms.is_some());
    }
    assert_eq!(found, ranges.len() - 2);
}

#[test]
fn a_helm_repository_is_searched_and_installed_from_by_any_of_its_names() {
    let site = Site::new();
    let url =
        serve_folder(&site.publish_chart("web", &["1.0.0", "1.1.0", "2.0.0-rc.1"]).path("www"));
    site.helm(&format!("repo add theirs {url}"));
    Config::update(&site.path("home"), |config| config.add("ours", &url)).unwrap();
    for repo in [&url, "theirs", "ours", &site.text("www")] {
        let options = Options { repo: Some(repo.into()), ..site.options() };
        let repository = Repository::choose(&options).unwrap();
        let search = |all| {
            Vec::from_iter(
                repository.search("WE", all).unwrap().into_iter().map(|it| it.operator_version),
            )
        };
        assert_eq!(
            [search(false), search(true)],
            [&["1.1.0"][..], &["2.0.0-rc.1", "1.1.0", "1.0.0"]]
        );
        assert_eq!(crate::load("web", &options).unwrap().title(), "web 1.1.0");
        let by_app = Options { app_version: Some("app-1.0.0".into()), ..options };
        assert_eq!(crate::load("web", &by_app).unwrap().title(), "web 1.0.0");
    }
    for name in ["theirs", "ours"] {
        assert_eq!(
            crate::load(&format!("{name}/web"), &site.options()).unwrap().title(),
            "web 1.1.0"
        );
        assert_eq!(site.needing_web(&format!("@{name}"), "").web().unwrap(), "1.1.0");
    }
    site.package("a", &format!("dependencies: [{{name: a, helm: {{chart: wbe, repo: '{url}'}}}}]"));
    assert_has(&site.refusal("a"), "[did you mean `web`?]");
}

#[test]
fn a_lock_of_the_first_release_still_holds() {
    let site = Site::new();
    let url = serve_folder(
        &site.publish_chart("web", &["1.0.0+up1", "1.0.0+up2", "2.0.0-rc.1"]).path("www"),
    );
    // That release took pre-releases where no range was given, and the last of several builds.
    for (range, version) in [("", "2.0.0-rc.1"), ("version: ^1", "1.0.0+up2")] {
        let digest =
            hash::of(None, &std::fs::read(site.path(&format!("www/web-{version}.tgz"))).unwrap());
        let lock = format!(
            "lockVersion: 1\npackages:\n- name: web\n  source: {url}/ web\n  version: {version}\n  digest: '{digest}'\n"
        );
        site.needing_web(&url.replace("//", "//me:pw@"), range).write("a/kadenz.lock", lock);
        // The second time, the chart is in the cache.
        for _ in 0..2 {
            let graph =
                crate::resolve(&site.text("a"), &Options { locked: true, ..site.options() })
                    .unwrap();
            assert_eq!(titles(&graph)[1], format!("web {version}"));
        }
    }
    assert_eq!(
        site.needing_web(&url.replace("//", "//me:pw@"), "version: 1.0.0+up1").web().unwrap(),
        "1.0.0+up1"
    );
}

#[test]
fn a_chart_from_the_cache_is_the_same_package() {
    let site = Site::new();
    site.chart("web", "1.0.0", "").write("web/.helmignore", "*.md").write("web/a.md", "");
    site.write(
        "www/web.tgz",
        crate::archive::write(&crate::folder::read(&site.path("")).unwrap()).unwrap(),
    );
    site.package("a", "dependencies: [{name: web}]").helm("repo index www");
    let server = Server::start(&site.path("www"), |_| None);
    let options = || Options { repo: Some(server.url.clone()), ..site.options() };
    let digest = || crate::resolve(&site.text("a"), &options()).unwrap().root().spec.digest.clone();
    let downloaded = digest();
    crate::lock(&site.path("a"), &options(), &crate::Update::Nothing).unwrap();
    server.requests();
    assert_eq!((digest(), server.requests()), (downloaded, Vec::new()));
}

#[test]
fn a_dependencys_values_stay_as_they_were_written() {
    let site = Site::new();
    let values =
        "{tag: 1.10, mode: 0644, on: [no, 1e3, 1.0], kept: [3, -0.5, True, false, ~, '7']}";
    site.chart("web", "1.0.0", "").package(
        "a",
        &format!("dependencies: [{{name: web, helm: {{chart: ../web}}, values: {values}}}]"),
    );
    let graph = site.resolve("a").unwrap();
    assert_eq!(
        graph.root().spec.dependencies[0].parameters["values"],
        json!({"tag": "1.10", "mode": "0644", "on": ["no", "1e3", "1.0"], "kept": [3, -0.5, true, false, null, "7"]})
    );
    assert_has(
        &site.shown(graph.warnings()),
        "a/operator.yaml:4:88: `no` reaches the chart as text",
    );
}
