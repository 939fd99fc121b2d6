//! The verbs that need no cluster: `package`, `repo`, `search` and `lock`.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::work_dir::WorkDir;

#[test]
fn a_new_package_is_valid_and_is_not_overwritten_unasked() {
    let dir = WorkDir::with_package();
    assert_eq!(
        dir.json("package verify operator -o json"),
        json!({"errors": [], "warnings": [], "valid": true})
    );
    dir.refuses("package new other", "--overwrite");
    dir.refuses("package new Not_A_Name -w", "must be lowercase");
    dir.run("package new -i -w", "other\nA: b # c\n2.0.0\n1.10\n", 0);
    assert_eq!(dir.ok("package create operator"), "Package created: ./other-1.10_2.0.0.tgz\n");
    dir.refuses("package create operator", "--overwrite");
    dir.ok("package create operator -w");
    assert_eq!(dir.ok("package verify other-1.10_2.0.0.tgz"), "other 2.0.0 is valid\n");
}

#[test]
fn additions_keep_comments_and_show_in_the_lists() {
    let dir = WorkDir::with_package();
    dir.edit("operator/operator.yaml", |text| text.replace("tasks:\n", "# The work.\ntasks:\n"));
    dir.ok("package add maintainer Team team@example.org");
    dir.ok("package add parameter VERSION --default 1.10");
    dir.run("package add parameter", "TOKEN\nA token\n\n\n\n", 0);
    dir.ok("package add task copy");
    dir.run("package add plan -i backup", "copy, app\n", 0);
    assert!(dir.read("operator/operator.yaml").contains("# The work.\ntasks:\n"));
    assert_eq!(dir.json("package list parameters ./operator -o json")[2]["default"], "1.10");
    assert_eq!(dir.ok("package list parameters ./operator --names -r"), "TOKEN\n");
    assert!(dir.ok("package list parameters ./operator -d").contains("A token"));
    assert!(dir.ok("package list plans ./operator -t").contains("task copy: Apply copy.yaml.hbs"));
    assert!(dir.ok("package list tasks ./operator").contains("copy.yaml.hbs"));
    dir.refuses("package list tasks operator", "write ./operator");
    dir.ok("package verify operator --param-checks display,hint");
}

#[test]
fn an_addition_that_is_refused_changes_nothing() {
    let dir = WorkDir::with_package();
    let files = || [dir.read("operator/operator.yaml"), dir.read("operator/params.yaml")];
    let before = files();
    dir.refuses("package add task app", "already");
    dir.refuses("package add task t --kind Toggle", "the parameter is missing");
    dir.refuses("package add task t --resource ../../x.yaml", "not a path inside templates/");
    dir.refuses("package add plan p --task absent", "there is no task absent");
    dir.refuses("package add parameter N --type integer --default x", "must be an integer");
    dir.refuses("package add parameter", "the input ended");
    assert_eq!(files(), before);
}

#[test]
fn an_invalid_package_is_shown_with_its_line_and_is_not_archived() {
    let dir = WorkDir::with_package();
    dir.edit("operator/operator.yaml", |text| text + "health: [{kind: A, ready: 'self.('}]\n");
    dir.refuses("package create operator -d out", "| health: [");
    assert!(!dir.0.path().join("out").exists());
    let report: Value =
        serde_json::from_str(&dir.run("package verify operator -o json", "", 2).0).unwrap();
    assert_eq!((&report["valid"], report["errors"].as_array().unwrap().len()), (&json!(false), 1));
    dir.refuses("package verify absent", "absent: cannot read it");
}

#[test]
fn a_folder_of_archives_becomes_the_repository_in_use() {
    let dir = WorkDir::with_package();
    dir.ok("package create operator -d www");
    dir.edit("operator/operator.yaml", |text| text.replace("0.1.0", "0.2.0"));
    dir.ok("package create operator -d www");
    dir.ok("repo index www");
    dir.refuses("repo index www", "--overwrite");
    dir.refuses("repo add gone ./absent", "--skip-check");
    dir.ok("repo add team www");
    dir.refuses("repo add team www", "already");
    dir.refuses("repo context teem", "did you mean `team`?");
    dir.ok("repo context team");
    assert!(dir.ok("repo list").contains("*team"));
    let versions = |line| {
        Vec::from_iter(
            dir.json(line).as_array().unwrap().iter().map(|it| it["operatorVersion"].clone()),
        )
    };
    assert_eq!(versions("search ho -o json"), ["0.2.0"]);
    assert_eq!(versions("search ho -a -o json"), ["0.2.0", "0.1.0"]);
    dir.ok("package list tasks shop --operator-version 0.1.0");
    dir.ok("repo rm team");
    assert!(dir.ok("repo list").contains("*builtin"));
}

#[test]
fn credentials_of_a_repository_are_neither_listed_nor_indexed() {
    let dir = WorkDir::with_package();
    dir.ok("package create operator -d www");
    dir.ok("repo add team http://user:hunter2@127.0.0.1:1/p --skip-check");
    dir.ok("repo index www --url-repo team");
    assert!(dir.read("www/index.yaml").contains("http://127.0.0.1:1/p/shop-0.1.0.tgz"));
    assert!(dir.ok("repo list").contains("http://127.0.0.1:1/p"));
}

#[test]
fn search_needs_no_repository() {
    assert!(WorkDir::new().ok("search kaf").contains("Apache Kafka"));
}

#[test]
fn lock_writes_the_file_that_locked_asks_for() {
    let dir = WorkDir::with_package();
    dir.edit("operator/operator.yaml", |text| text + "dependencies: [{name: kafka}]\n");
    dir.refuses("lock operator --check", "there is none");
    dir.refuses("package create operator --with-dependencies --locked", "there is none");
    assert!(dir.ok("lock operator").contains("zookeeper"));
    assert!(dir.ok("lock operator --check").ends_with("is up to date\n"));
    dir.ok("package create operator --with-dependencies --locked");
    dir.refuses("lock", "there is no operator.yaml here");
}

#[test]
fn there_is_a_schema_for_each_file() {
    let dir = WorkDir::new();
    assert!(dir.json("package schema")["properties"]["dependencies"].is_object());
    assert!(dir.json("package schema params")["properties"]["groups"].is_object());
}

/// A real OCI registry on loopback, stopped when dropped.
struct Registry(Child);

impl Registry {
    /// Also gives its `host:port`.
    fn start(dir: &WorkDir) -> (Self, String) {
        let config = "version: 0.1\nhttp: {addr: '127.0.0.1:0'}\nstorage: {filesystem: {rootdirectory: data}}";
        std::fs::write(dir.0.path().join("registry.yaml"), config).unwrap();
        let mut command = Command::new("docker-registry");
        command
            .args(["serve", "registry.yaml"])
            .current_dir(&dir.0)
            .stdout(Stdio::null())
            .stderr(Stdio::piped());
        let mut registry = Self(command.spawn().expect("docker-registry is on PATH"));
        let mut log =
            BufReader::new(registry.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let host = log.find_map(|line| {
            Some(line.split_once("listening on ")?.1.split('"').next()?.to_owned())
        });
        std::thread::spawn(move || log.count());
        (registry, host.unwrap())
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
fn a_pushed_package_is_a_dependency_by_range_or_by_tag() {
    let dir = WorkDir::with_package();
    let (registry, host) = Registry::start(&dir);
    let reference = format!("oci://{host}/team/shop");
    dir.ok("package create operator");
    dir.ok(&format!("package push shop-0.1.0.tgz {reference}"));
    dir.edit("operator/operator.yaml", |text| text.replace("0.1.0", "0.2.0"));
    assert!(dir.ok(&format!("package push operator {reference}")).contains("shop:0.2.0@sha256:"));
    dir.ok("package new top --dir top");
    let children = format!(
        "[{{name: a, package: '{reference}', version: ^0.1}}, {{name: b, package: '{reference}:0.2.0'}}]"
    );
    dir.edit("top/operator.yaml", |text| format!("{text}dependencies: {children}\n"));
    let locked = dir.ok("lock top");
    assert!(locked.contains("shop   0.1.0") && locked.contains("shop   0.2.0"), "{locked}");
    dir.ok("package create top --with-dependencies --locked");
    drop(registry);
    dir.ok("package verify top-0.1.0.tgz --with-dependencies");
}

#[test]
fn an_archive_leaves_earlier_ones_out_and_warns_of_hidden_files() {
    let dir = WorkDir::with_package();
    let archive = || std::fs::read(dir.0.path().join("shop-0.1.0.tgz")).unwrap();
    dir.ok("package create operator");
    let clean = archive();
    dir.write("operator/dist/shop-0.0.9.tgz", "old");
    dir.ok("package create operator -w");
    assert_eq!(archive(), clean);
    dir.write("operator/shop-data.tgz", "needed");
    dir.ok("package create operator -w");
    assert_ne!(archive(), clean);
    dir.write("operator/.env", "A=1");
    assert!(dir.run("package create operator -w", "", 0).1.contains("hidden files: .env"));
}

#[test]
fn an_index_takes_in_the_versions_of_another_repository() {
    let dir = WorkDir::with_package();
    dir.ok("package create operator -d old");
    dir.ok("repo index old");
    let url = format!("file://{}/old", dir.0.path().display()).replace(' ', "%20");
    dir.ok(&format!("repo add old {url}"));
    dir.edit("operator/operator.yaml", |text| text.replace("0.1.0", "0.2.0"));
    dir.ok("package create operator -d new");
    for flag in [&format!("--merge {url}"), "--merge-repo old"] {
        dir.ok(&format!("repo index new -w {flag}"));
        let index = dir.read("new/index.yaml");
        assert!(index.contains("shop-0.1.0.tgz") && index.contains("shop-0.2.0.tgz"), "{index}");
    }
}
