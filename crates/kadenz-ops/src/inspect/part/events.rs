//! The events of a part's Instance, objects and pods.

use jiff::Timestamp;
use kadenz_cluster::connect::Connection;
use kadenz_object::{health, text};
use serde_json::Value;

use crate::inspect::censor::Censor;
use crate::inspect::evidence;
use crate::inspect::read_error::ReadError;

const MOST: usize = 100;

pub struct Event {
    /// Such as `Pod web-0`.
    pub object: String,
    pub is_warning: bool,
    pub reason: String,
    /// None if it is withheld.
    pub message: Option<String>,
    pub count: u64,
    pub last_seen: Option<Timestamp>,
}

pub(super) async fn read(
    connection: &Connection,
    censor: &Censor,
    errors: &mut Vec<ReadError>,
) -> Vec<Event> {
    let mut events = Vec::new();
    for namespace in censor.found.namespaces() {
        let all = evidence::events(connection, namespace, errors).await;
        events.extend(censor.found.own_events(all));
    }

    events.sort_by_cached_key(evidence::last_seen);
    events.iter().rev().take(MOST).map(|event| shown(event, censor)).collect()
}

fn shown(event: &Value, censor: &Censor) -> Event {
    let about = ["/involvedObject/kind", "/involvedObject/name"].map(|it| text(event, it));
    let count = event["count"].as_u64().or(event["series"]["count"].as_u64());
    Event {
        object: censor.redact(&about.join(" ")),
        is_warning: event["type"] == "Warning",
        reason: censor.redact(text(event, "/reason")),
        message: censor.pass(text(event, "/message")).map(|it| health::brief(&it)),
        count: count.unwrap_or(1),
        last_seen: evidence::last_seen(event),
    }
}
