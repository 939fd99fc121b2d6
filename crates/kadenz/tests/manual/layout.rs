//! The crates depend on each other as the table in `docs/architecture.md` says.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::root;

/// The names of each crate's dependencies. Those of its tests are left out.
fn dependencies() -> BTreeMap<String, Vec<String>> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]).current_dir(root());
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();

    let name = |of: &Value| of["name"].as_str().unwrap().to_owned();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let of_package = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        (name(package), all.filter(|it| it["kind"].is_null()).map(name).collect())
    };
    packages.map(of_package).filter(|(name, _)| name != "kadenz-tests").collect()
}

#[test]
fn each_crate_uses_only_those_above_it() {
    let page = fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| Crate |")).skip(2);
    let table: Vec<_> = rows.map_while(|row| row.split('`').nth(1)).collect();
    let crates = dependencies();

    let mut listed = table.clone();
    listed.sort_unstable();
    assert_eq!(listed, Vec::from_iter(crates.keys()));

    for (place, name) in table.iter().enumerate() {
        let below = crates[*name].iter().find(|used| table[place..].contains(&used.as_str()));
        assert_eq!(below, None, "{name} uses a crate below it");
    }
}

#[test]
fn the_layers_keep_to_their_jobs() {
    let crates = dependencies();
    for (name, foreign) in [
        ("kadenz-object", &["tokio", "kube"][..]),
        ("kadenz-engine", &["tokio", "kube", "kadenz-fetch", "kadenz-package"]),
        ("kadenz-cluster", &["kadenz-engine"]),
        ("kadenz-ops", &["clap", "console", "indicatif"]),
        ("kadenz", &["kadenz-engine", "kadenz-driver"]),
    ] {
        let used = crates[name].iter().find(|used| foreign.contains(&used.as_str()));
        assert_eq!(used, None, "{name}");
    }
}
