//! Holds each file of the library to its format and to its own examples.

use serde_json::json;

use super::*;
use crate::health::{Hints, judge};
use crate::{items, text};

fn verdict(health: &Health) -> &'static str {
    match health {
        Health::Ready(_) => "ready",
        Health::Idle(_) => "idle",
        Health::Waiting(_) => "waiting",
        Health::Failed(_) => "failed",
    }
}

fn unknown_keys(value: &Value, known: &[&str]) -> Vec<String> {
    let keys = value.as_object().unwrap().keys();
    keys.filter(|key| !known.contains(&key.as_str()))
        .map(|key| format!("unknown key {key}"))
        .collect()
}

/// What is wrong with one entry of a file.
fn faults(group: &str, kinds: &Kinds, written: &Value) -> Vec<String> {
    let mut faults =
        unknown_keys(written, &["names", "status", "awaits", "ignores", "rules", "examples"]);
    let status_schema = StatusSchema { has_conditions: true, ..StatusSchema::default() };
    let status_schema = (kinds.status == Some(Reporting::Optional)).then_some(&status_schema);

    let mut reasons = Vec::new();
    for example in items(written, "/examples") {
        let mut object = json!({"apiVersion": format!("{group}/v1"), "kind": kinds.names[0], "metadata": {"name": "example"}});
        json_patch::merge(&mut object, example);
        let health = judge(&object, &Hints { status_schema, ..Hints::default() }).health;
        if verdict(&health) != text(example, "/verdict") {
            faults.push(format!("{example} is {health:?}"));
        }
        if find(&object).is_none_or(|entry| entry.kinds.names != kinds.names) {
            faults.push(format!("{example} is not of this entry"));
        }
        reasons.push(health.reason().to_owned());
    }

    faults.extend(reasons.is_empty().then(|| "it has no example".into()));
    for case in &kinds.rules {
        if !reasons.iter().any(|reason| reason.contains(&case.reason)) {
            let fault = rule::holds(&case.when, &json!({}))
                .err()
                .map(|it| it.to_string())
                .unwrap_or_default();
            faults.push(format!("no example meets `{}` {fault}", case.when));
        }
    }
    faults
}

#[test]
fn every_file_names_its_sources_and_every_rule_is_met_by_an_example() {
    let mut found = Vec::new();
    for (group, source) in FILES {
        let file = parse(source).unwrap_or_else(|error| panic!("{group}: {error}"));
        let written = crate::yaml::value(source).unwrap();
        assert_eq!(unknown_keys(&written, &["docs", "subgroups", "kinds"]), [""; 0], "{group}");
        assert!(!items(&written, "/docs").is_empty(), "{group} has no `docs`");

        for (kinds, written) in file.kinds.iter().zip(items(&written, "/kinds")) {
            let place = |fault| format!("{group} {}: {fault}", kinds.names[0]);
            found.extend(faults(group, kinds, written).into_iter().map(place));
        }
    }
    assert!(!FILES.is_empty() && found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_file_covers_the_groups_beneath_its_own_only_if_it_says_so() {
    let group_of = |group: &str, kind: &str| {
        find(&json!({"apiVersion": format!("{group}/v1"), "kind": kind})).map(|entry| entry.group)
    };
    assert_eq!(group_of("networking.istio.io", "VirtualService"), Some("istio.io"));
    assert_eq!(group_of("notistio.io", "VirtualService"), None);
    assert_eq!(group_of("argoproj.io", "Application"), Some("argoproj.io"));
    assert_eq!(group_of("other.argoproj.io", "Application"), None);
}
