//! Renders real KUDO packages, and compares them with what Go's template engine gave.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

use crate::go::{Options, references, render};

#[derive(Deserialize)]
struct Recorded {
    package: String,
    profile: String,
    context: serde_json::Value,
    rendered: BTreeMap<String, String>,
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_every_template_matches_go() {
    let corpus = PathBuf::from(std::env::var_os("KADENZ_CORPUS").expect("KADENZ_CORPUS is set"));
    let recorded = fs::read(corpus.join("kudo-rendered.json")).expect("the recorded output");
    let recorded: Vec<Recorded> = serde_json::from_slice(&recorded).expect("valid JSON");
    let as_helm = regex::Regex::new(r"toYaml [$.\w]+").expect("a pattern");
    let written = regex::Regex::new(r"\{\{ \.Params\.(\w+) \}\}").expect("a pattern");
    let mut compared = 0;
    for Recorded { package, profile, context, rendered } in recorded {
        for (name, expected) in rendered {
            let path = corpus.join("kudo").join(&package).join("templates").join(&name);
            let template = fs::read_to_string(&path).expect("a template");
            let place = format!("{package}/{name} ({profile})");
            // The output was recorded with Helm, whose `toYaml` drops the final newline.
            let adapted = as_helm.replace_all(&template, r#"trimSuffix "\n" ($0)"#);
            let output = render(&place, &adapted, &context, Options::default());
            assert_eq!(output.map(|output| output.text), Ok(expected), "{place}");

            let read = references(&place, &template).expect("references").params;
            for found in written.captures_iter(&template) {
                assert!(read.contains(&found[1]), "{place}: {}", &found[1]);
            }
            compared += 1;
        }
    }
    // Older versions of two packages have no recorded output, and must at least parse.
    for package in fs::read_dir(corpus.join("kudo")).expect("packages").flatten() {
        for file in fs::read_dir(package.path().join("templates")).expect("templates").flatten() {
            let template = fs::read_to_string(file.path()).expect("a template");
            assert_eq!(references(&file.path().to_string_lossy(), &template).err(), None);
        }
    }
    assert!(compared > 0, "the corpus has no templates");
    println!("{compared} renders match");
}
