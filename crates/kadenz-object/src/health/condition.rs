//! Reads one condition of a status, and puts what an operator wrote into a reason.

use serde_json::Value;

use crate::{items, text};

/// The object's condition of this type, if it has this status.
pub(super) fn find<'a>(object: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    let conditions = items(object, "/status/conditions");
    conditions.iter().find(|found| found["type"] == name && has_status(found, status))
}

pub(super) fn has_status(condition: &Value, wanted: &str) -> bool {
    match &condition["status"] {
        Value::Bool(status) => wanted == if *status { "True" } else { "False" },
        status => status.as_str().is_some_and(|status| status.eq_ignore_ascii_case(wanted)),
    }
}

/// Whether a status, or a condition, says that it describes an older generation.
pub(super) fn is_stale(object: &Value, report: &Value) -> bool {
    let observed = &report["observedGeneration"];
    let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok());
    // Generations start at 1, so 0 is a field that its operator never fills.
    let observed = observed.filter(|seen| *seen != 0);
    observed.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, now)| seen < now)
}

/// `Reason: message` of a condition or a container state.
pub(super) fn explain(report: &Value) -> String {
    let said = [text(report, "/reason"), text(report, "/message")];
    let said = said.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    if said.is_empty() { state(report) } else { said }
}

/// Such as `condition Ready is True`.
pub(super) fn state(condition: &Value) -> String {
    let status = condition["status"].to_string();
    format!("condition {} is {}", text(condition, "/type"), status.trim_matches('"'))
}
