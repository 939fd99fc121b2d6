//! `kadenz health` on files.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::work_dir::WorkDir;

const WIDGET: &str = "{apiVersion: x.io/v1, kind: Widget, metadata: {name: w, namespace: shop}}";

/// A CRD for the object's kind, whose status has conditions.
fn crd(object: &Value) -> Value {
    let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let schema =
        json!({"properties": {"status": {"properties": {"conditions": {"type": "array"}}}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "spec": {
            "group": group, "names": {"kind": object["kind"]},
            "versions": [{"name": version, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

#[test]
fn each_object_gets_a_verdict_and_a_crd_in_any_file_counts() {
    let dir = WorkDir::new();
    dir.write("w.yaml", WIDGET);
    dir.write("crd.json", &crd(&json!({"apiVersion": "x.io/v1", "kind": "Widget"})).to_string());
    assert_eq!(dir.json("health w.yaml -o json")[0]["verdict"], "ready");
    let expected = json!({
        "kind": "Widget", "namespace": "shop", "name": "w", "verdict": "waiting",
        "reason": "its operator has not reported on it", "rule": "schema",
    });
    assert_eq!(dir.json("health w.yaml crd.json -o json")[0], expected);

    let job = "{apiVersion: batch/v1, kind: Job, status: {conditions: [{type: Failed, status: 'True', reason: Late}]}}";
    let (out, _) = dir.run("health -", &format!("{{kind: List, items: [{job}]}}"), 0);
    assert!(out.ends_with("failed    built-in   Late\n"), "{out}");
}

#[test]
fn a_file_of_rules_decides_and_its_faults_have_their_place() {
    let dir = WorkDir::new();
    dir.write("w.yaml", WIDGET);
    for rules in [
        "{kind: Widget, failed: true}",
        "health: [{kind: Widget, ready: true}, {kind: Widget, failed: 1 < 2}]",
    ] {
        dir.write("rules.yaml", rules);
        let row = &dir.json("health w.yaml --health rules.yaml -o json")[0];
        assert_eq!((&row["verdict"], &row["rule"]), (&json!("failed"), &json!("user")), "{rules}");
    }

    for (rules, fault) in [
        ("kind: Widget\nredy: 'true'", "unknown key `redy`"),
        ("- {kind: A, ready: 'true'}\n- {kind: Widget, ready: 'self.a =='}", "rules.yaml:2"),
        ("ready: 'true'", "needs a `kind`"),
        ("", "holds no rule"),
    ] {
        dir.write("rules.yaml", rules);
        dir.refuses("health w.yaml --health rules.yaml", fault);
        dir.refuses("resume --instance shop --health rules.yaml", fault);
    }
    dir.write("values.yaml", "\nreplicas: 1");
    dir.refuses("health values.yaml", "values.yaml:2");
}

/// The lines of the cases that `kadenz health` with these flags judges against their label, by label.
fn misjudged(dir: &WorkDir, cases: &[Value], flags: &str) -> BTreeMap<String, Vec<usize>> {
    let rows = dir.json(&format!("health cases.json crds.json -o json{flags}"));
    let mut wrong = BTreeMap::<_, Vec<_>>::new();
    for (place, case) in cases.iter().enumerate() {
        let (row, label) = (&rows[place], case["expected"].as_str().unwrap());
        assert_eq!(row["kind"], case["object"]["kind"]);
        if (row["verdict"] == "ready") != (label == "ready") {
            println!("line {} is labelled {label}{flags}: {row}", place + 1);
            wrong.entry(label.to_owned()).or_default().push(place + 1);
        }
    }
    wrong
}

#[test]
#[ignore = "needs KADENZ_CORPUS"]
fn conformance_real_resources_are_judged_as_they_are_labelled() {
    let corpus = std::env::var("KADENZ_CORPUS").expect("KADENZ_CORPUS names the corpus");
    let lines = std::fs::read_to_string(format!("{corpus}/health/cases.jsonl")).unwrap();
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let promising = cases.iter().filter(|case| case["schemaHasConditions"] == true);
    let list = |items: Vec<Value>| json!({"kind": "List", "items": items}).to_string();

    let dir = WorkDir::new();
    dir.write("cases.json", &list(cases.iter().map(|case| case["object"].clone()).collect()));
    dir.write("crds.json", &list(promising.map(|case| crd(&case["object"])).collect()));
    for (flags, limits) in [(" --no-library", [25, 10]), ("", [3, 5])] {
        let wrong = misjudged(&dir, &cases, flags);
        for (label, percent) in ["not-ready", "ready"].into_iter().zip(limits) {
            let total = cases.iter().filter(|case| case["expected"] == label).count();
            let count = wrong.get(label).map_or(0, Vec::len);
            println!("health{flags}: {count} of {total} labelled {label} are misjudged");
            assert!(total > 0 && count * 100 <= total * percent, "the limit is {percent}%");
        }
    }
}
