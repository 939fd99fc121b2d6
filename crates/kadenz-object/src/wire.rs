//! Spells an object so that server-side apply stores what a plain create would.

use std::collections::HashMap;

use serde_json::Value;

use super::tidy::port_key;
use super::{items_mut, pods, put, put_default, refusal, text};

/// The object as it is sent, and a warning for each part of it that cannot be.
pub fn spell(mut object: Value) -> (Value, Vec<String>) {
    let mut warnings = Vec::new();
    if let Some(spec) = pods::pod_mut(&mut object).and_then(|pod| pod.get_mut("spec")) {
        // The server copies each name of this field to the other. Unless we own both, it comes
        // back when we remove it.
        if let Some(account) = spec.get("serviceAccountName").cloned() {
            put_default(spec, &["serviceAccount"], account);
        }
        for list in ["/containers", "/initContainers"] {
            items_mut(spec, list).iter_mut().for_each(|it| tell_ports_apart(it, &mut warnings));
        }
    }
    (object, warnings)
}

/// A container may list one port under several names, but an apply tells ports apart by number and
/// protocol alone. It does so before defaults are filled in, and TCP has three spellings until then.
fn tell_ports_apart(container: &mut Value, warnings: &mut Vec<String>) {
    let name = text(container, "/name").to_owned();
    let Some(ports) = container.get_mut("ports").and_then(Value::as_array_mut) else { return };
    let mut counts = HashMap::<String, usize>::new();
    let is_repeated = |ports: &[Value], port: &Value| {
        let key = port_key(port, "containerPort");
        ports.iter().filter(|other| port_key(other, "containerPort") == key).count() > 1
    };

    let all = ports.clone();
    ports.retain_mut(|port| {
        if !is_repeated(&all, port) {
            return true;
        }
        let key = port_key(port, "containerPort");
        let is_tcp = key.ends_with("/TCP");
        let count = counts.entry(key.clone()).or_default();
        *count += 1;
        match *count {
            1 if is_tcp => put(port, &["protocol"], "TCP".into()),
            1 => {}
            2 if is_tcp => put(port, &["protocol"], "".into()),
            3 if is_tcp => put(port, &["protocol"], Value::Null),
            _ => {
                warnings.push(format!(
                    "container {name} lists port {key} too often, so the entry {:?} is left out",
                    text(port, "/name")
                ));
                return false;
            }
        }
        true
    });
}

/// Drops the nulls that an `Invalid` Status complains of, as the server does on a create, and tells
/// whether there were any. Those that a custom kind allows stay.
pub fn drop_refused_nulls(object: &mut Value, status: &Value) -> bool {
    fn visit(value: &mut Value, at: &str, refused: &[String]) -> usize {
        match value {
            Value::Array(list) => list.iter_mut().map(|item| visit(item, at, refused)).sum(),
            Value::Object(fields) => {
                let mut dropped = 0;
                fields.retain(|field, inner| {
                    let at = refusal::below(at, field);
                    let goes = inner.is_null() && refused.contains(&at);
                    dropped += usize::from(goes) + visit(inner, &at, refused);
                    !goes
                });
                dropped
            }
            _ => 0,
        }
    }
    let refused = refusal::null_fields(status);
    !refused.is_empty() && visit(object, "", &refused) > 0
}

/// An apply that takes the last entry from a map or a list leaves null in its place, and a second
/// one puts that right. This does the same to the reply, and tells whether there was such a null.
pub fn refill_emptied(reply: &mut Value, sent: &Value) -> bool {
    let is_empty = sent.as_object().is_some_and(|map| map.is_empty())
        || sent.as_array().is_some_and(Vec::is_empty);
    let refilled = |(inner, sent)| usize::from(refill_emptied(inner, sent));
    let count: usize = match reply {
        Value::Null if is_empty => {
            reply.clone_from(sent);
            1
        }
        Value::Object(fields) => {
            fields.iter_mut().map(|(field, inner)| (inner, &sent[field])).map(refilled).sum()
        }
        Value::Array(list) => list.iter_mut().zip(super::items(sent, "")).map(refilled).sum(),
        _ => 0,
    };
    count > 0
}
