//! Compares each line of `expressions.txt` with what the real `helm template` makes of it.

use std::fs;
use std::process::Command;

use data_encoding::BASE64;
use serde_json::json;

use super::{data, run};
use crate::go::functions;

const EXPRESSIONS: &str = include_str!("expressions.txt");

fn cases() -> impl Iterator<Item = &'static str> {
    EXPRESSIONS.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// What Helm prints for each template, or its complaint.
pub fn helm(templates: &[&str]) -> Result<Vec<String>, String> {
    let chart = tempfile::tempdir().expect("a folder");
    let write = |name: &str, text: &str| fs::write(chart.path().join(name), text).expect("a file");
    fs::create_dir(chart.path().join("templates")).expect("a folder");
    write("Chart.yaml", "{apiVersion: v2, name: probe, version: 1.0.0}");
    // Helm would drop a null from `data`, so it goes as text.
    write("values.yaml", &json!({"data": data().to_string()}).to_string());
    let mut driver = String::new();
    for (i, template) in templates.iter().enumerate() {
        write(&format!("templates/_{i}"), template);
        let call = format!(r#"include "probe/templates/_{i}" (fromJson .Values.data) | b64enc"#);
        driver += &format!("case{i}: ={{{{ {call} }}}}\n");
    }
    write("templates/all.yaml", &driver);

    let output = Command::new("helm")
        .arg("template")
        .arg(chart.path())
        .env("KUBECONFIG", chart.path().join("absent"))
        .env("TZ", "UTC")
        .output()
        .expect("helm is on PATH");
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    let encoded = printed.lines().filter_map(|line| Some(line.split_once(": =")?.1));
    let decoded = encoded.map(|text| BASE64.decode(text.as_bytes()).expect("base 64"));
    Ok(decoded.map(|bytes| String::from_utf8_lossy(&bytes).into()).collect())
}

#[test]
fn expressions_print_what_helm_prints() {
    let templates: Vec<_> = cases().filter(|case| !case.starts_with('!')).collect();
    let expected = helm(&templates).unwrap_or_else(|complaint| panic!("{complaint}"));
    assert_eq!(expected.len(), templates.len());
    let mut differences = String::new();
    for (template, expected) in templates.iter().zip(expected) {
        let ours = run(template).map_or_else(|problem| problem.to_string(), |output| output.text);
        if ours != expected {
            differences += &format!("{template}\n  helm: {expected:?}\n  ours: {ours:?}\n");
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn what_helm_refuses_is_refused() {
    for template in cases().filter_map(|case| case.strip_prefix("! ")) {
        assert!(
            helm(&[template]).is_err_and(|complaint| complaint.contains("probe/templates")),
            "{template}"
        );
        assert!(run(template).is_err_and(|problem| problem.line == Some(1)), "{template}");
    }
}

#[test]
fn the_table_calls_every_function() {
    let words: Vec<_> =
        cases().flat_map(|case| case.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    let mut missing: Vec<_> = functions::names().filter(|name| !words.contains(name)).collect();
    missing.sort_unstable();
    // Those of `@TEMPLATE@` files, which have a test of their own.
    assert_eq!(missing, ["base", "clean", "dir", "env", "expandenv", "ext", "isAbs"]);
}
