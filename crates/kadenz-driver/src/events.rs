//! Publishing Kubernetes events in the background. No pass waits for one, and a lost one is only logged.
//!
//! These are core Events. kube-runtime's `Recorder` writes to `events.k8s.io`, where the built-in
//! `edit` and `admin` roles may not, so it would lose the events of most commands.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event as CoreEvent, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kadenz_api::names;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::objects;
use kadenz_engine::Event;
use kadenz_object as object;
use kadenz_object::Target;
use kube::Resource;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;

const BACKLOG: usize = 10_000;
const AT_ONCE: usize = 4;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
const MESSAGE_BYTES: usize = 1024;

enum Job {
    /// An event's JSON, as text: a backlog of trees would cost ten times the memory.
    Publish(String),
    Flush(oneshot::Sender<()>),
}

pub struct Events(mpsc::Sender<Job>);

impl Events {
    pub fn start(connection: Connection) -> Self {
        let (sender, mut jobs) = mpsc::channel(BACKLOG);
        tokio::spawn(async move {
            let mut running = JoinSet::new();
            while let Some(job) = jobs.recv().await {
                let room = if matches!(job, Job::Flush(_)) { 1 } else { AT_ONCE };
                while running.len() >= room {
                    running.join_next().await;
                }
                match job {
                    Job::Publish(event) => drop(running.spawn(create(connection.clone(), event))),
                    Job::Flush(done) => drop(done.send(())),
                }
            }
        });
        Self(sender)
    }

    pub fn publish(&self, subject: &impl Resource<DynamicType = ()>, event: &Event) {
        if event.warning {
            tracing::warn!(reason = event.reason, "{}", event.message);
        } else {
            tracing::info!(reason = event.reason, "{}", event.message);
        }

        let object = json!(object_for(subject.object_ref(&()), event, Timestamp::now()));
        if self.0.try_send(Job::Publish(object.to_string())).is_err() {
            tracing::debug!("dropping an event, because too many are waiting");
        }
    }

    /// Waits, for a short while at most, until what was published has been sent.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let flush = async { self.0.send(Job::Flush(done)).await.is_ok() && flushed.await.is_ok() };
        if tokio::time::timeout(FLUSH_TIMEOUT, flush).await != Ok(true) {
            tracing::debug!("some events were not published");
        }
    }
}

async fn create(connection: Connection, event: String) {
    let event: Value = serde_json::from_str(&event).unwrap_or_default();
    if let Err(error) =
        objects::create(&connection, &Target::new(object::id_of(&event), "v1"), &event, false).await
    {
        tracing::debug!("cannot publish an event: {error}");
    }
}

fn object_for(subject: ObjectReference, event: &Event, now: Timestamp) -> CoreEvent {
    let name = subject.name.as_deref().unwrap_or_default();
    let message = event.message.get(..event.message.floor_char_boundary(MESSAGE_BYTES));
    CoreEvent {
        metadata: ObjectMeta {
            namespace: subject.namespace.clone(),
            // As with client-go, the names of one object's events sort by time.
            name: Some(format!("{name}.{:x}", now.as_nanosecond())),
            ..ObjectMeta::default()
        },
        involved_object: subject,
        type_: Some(if event.warning { "Warning" } else { "Normal" }.into()),
        reason: Some(event.reason.clone()),
        message: message.map(Into::into),
        source: Some(EventSource { component: Some(names::FIELD_MANAGER.into()), host: None }),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        count: Some(1),
        ..CoreEvent::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let event =
            Event {
                warning: true, reason: "Why".into(), message: format!("a{}", "é".repeat(900))
            };
        let object = json!(object_for(ObjectReference::default(), &event, Timestamp::UNIX_EPOCH));
        assert_eq!(object::text(&object, "/message").len(), MESSAGE_BYTES - 1);
        assert_eq!(
            (&object["type"], &object["lastTimestamp"]),
            (&json!("Warning"), &json!("1970-01-01T00:00:00Z"))
        );
    }
}
