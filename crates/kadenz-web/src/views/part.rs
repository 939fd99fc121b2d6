//! One part's objects, events, values, logs and drift.

use kadenz_ops::inspect::drift::Drift;
use kadenz_ops::inspect::health::ObjectHealth;
use kadenz_ops::inspect::hint::kubectl;
use kadenz_ops::inspect::part::{Event, Part, Setting, Tail};
use kadenz_ops::tree::{Node, State};
use serde_json::{Value, json};

use super::{Commands, key, outcome};

pub fn of(node: &Node, part: &Part, commands: &Commands) -> Value {
    let object = |it: &ObjectHealth| {
        json!({
            "kind": it.id.kind,
            "name": it.id.name,
            "namespace": it.id.namespace,
            "verdict": it.verdict.as_str(),
            "reason": it.reason,
            "rule": it.rule.to_string(),
            "command": commands.complete(&kubectl("describe", &it.id, "")),
        })
    };
    let setting = |it: &Setting| json!({"key": it.key, "value": it.value, "origin": it.origin});

    json!({
        "key": key(&node.id),
        "objects": outcome(part.objects.as_ref(), |all| all.iter().map(object).collect()),
        "events": Vec::from_iter(part.events.iter().map(event)),
        "logs": Vec::from_iter(part.logs.iter().map(|it| log(it, commands))),
        "values": outcome(part.values.as_ref(), |all| all.iter().map(setting).collect()),
        "outputs": part.outputs,
        "notes": part.notes,
        "isWithheld": part.is_withheld,
        "errors": part.errors,
    })
}

fn event(event: &Event) -> Value {
    json!({
        "object": event.object,
        "isWarning": event.is_warning,
        "reason": event.reason,
        "message": event.message,
        "count": event.count,
        "lastSeen": event.last_seen,
    })
}

fn log(tail: &Tail, commands: &Commands) -> Value {
    let lines = tail.text.as_ref().map(|text| match text {
        Ok(lines) => json!({"ok": lines}),
        Err(error) => json!({"error": error}),
    });
    json!({
        "pod": tail.pod.name,
        "container": tail.container,
        "isPrevious": tail.is_previous,
        "lines": lines,
        "command": commands.complete(&tail.command),
    })
}

pub fn is_unfinished(node: &Node) -> bool {
    let accepted = node.status().and_then(|status| status.accepted.as_ref());
    accepted.is_none_or(|it| !it.applied)
        || matches!(node.state, State::Pending | State::Running | State::Removing)
}

pub fn drift(node: &Node, found: kadenz_ops::Result<Drift>) -> Value {
    let shown = |drift: &Drift| {
        let objects = drift.objects.iter().map(|it| {
            json!({"title": format!("{:#}", it.id), "action": it.action.as_str(), "diff": it.diff})
        });
        json!({"objects": Vec::from_iter(objects), "gaps": drift.gaps})
    };
    json!({"key": key(&node.id), "result": outcome(found.as_ref(), shown)})
}
