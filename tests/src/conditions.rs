//! The rules that an Instance's conditions obey at every moment.

use serde_json::Value;

use crate::Object;

/// What is wrong with the conditions in a status that kadenz wrote.
pub fn contradictions(instance: &Value) -> Vec<&'static str> {
    if instance.at("/status/formatRevision").is_null() {
        return Vec::new();
    }
    let all = instance.items("/status/conditions");
    let has = |kind| !instance.condition(kind).is_null();
    let is = |kind| instance.condition(kind)["status"] == "True";
    let number = |value: &Value| value.as_i64().unwrap_or(0);
    let seen = |condition: &Value| number(&condition["observedGeneration"]);
    let generation = number(instance.at("/metadata/generation"));
    let observed = number(instance.at("/status/observedGeneration"));
    let behind = |kind| is(kind) && observed != seen(instance.condition(kind));
    let repeated =
        |one: &Value| all.iter().filter(|other| other["type"] == one["type"]).count() > 1;
    let pascal_case = |reason: &str| {
        reason.starts_with(char::is_uppercase) && reason.chars().all(char::is_alphanumeric)
    };
    let rules = [
        (!has("Ready"), "Ready is missing"),
        (has("Reconciling") && !is("Reconciling"), "Reconciling is present but not true"),
        (has("Stalled") && !is("Stalled"), "Stalled is present but not true"),
        (is("Reconciling") && is("Stalled"), "both Reconciling and Stalled are true"),
        (is("Ready") && is("Reconciling"), "both Ready and Reconciling are true"),
        (is("Ready") && is("Stalled"), "both Ready and Stalled are true"),
        (all.iter().any(repeated), "a condition appears twice"),
        (
            all.iter().any(|one| !(1..=generation).contains(&seen(one))),
            "a condition's observedGeneration is missing or ahead",
        ),
        (observed > generation, "status.observedGeneration is ahead"),
        (
            behind("Ready") || behind("Stalled"),
            "status.observedGeneration is not that of the outcome",
        ),
        (all.iter().any(|one| !pascal_case(one.text("/reason"))), "a reason is not PascalCase"),
        (
            all.iter().any(|one| one.text("/lastTransitionTime").is_empty()),
            "a condition has no transition time",
        ),
    ];
    rules.into_iter().filter_map(|(broken, rule)| broken.then_some(rule)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn contradictory_conditions_are_named() {
        for (observed, conditions, expected) in [
            (2, &[("Ready", "True")][..], None),
            (1, &[("Ready", "False"), ("Reconciling", "True")], None),
            (2, &[("Stalled", "True")], Some("Ready is missing")),
            (
                2,
                &[("Ready", "True"), ("Stalled", "False")],
                Some("Stalled is present but not true"),
            ),
            (2, &[("Ready", "True"), ("Stalled", "True")], Some("both Ready and Stalled are true")),
            (1, &[("Ready", "True")], Some("status.observedGeneration is not that of the outcome")),
        ] {
            let full = |(kind, status): &(&str, &str)| {
                json!({"type": kind, "status": status, "reason": "Some", "observedGeneration": 2,
                    "lastTransitionTime": "2025-01-01T00:00:00Z"})
            };
            let conditions: Vec<_> = conditions.iter().map(full).collect();
            let status = json!({"formatRevision": 1, "observedGeneration": observed, "conditions": conditions});
            let instance = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(contradictions(&instance), Vec::from_iter(expected), "{instance}");
        }
    }
}
