//! What a pass has to tell: what it waits for, what has drifted, its events, and when to come back.

use jiff::Timestamp;
use kadenz_api::{ObjectId, Wait, build, parse_duration};
use kadenz_object::PublishedVersion;
use kadenz_object::redact::Redactor;
use serde_json::Value;

use super::writes::Writes;
use crate::decision::{Action, Decision, Event};
use crate::fault::Fault;
use crate::message::shorten;
use crate::mode::Capabilities;
use crate::stop::{Retryable, Stop};
use crate::values::Values;
use crate::world::UNKNOWN;

pub(crate) struct Findings {
    now: Timestamp,
    waits: Vec<Wait>,
    drift: Vec<String>,
    events: Vec<Event>,
    failed_jobs: Vec<FailedJob>,
    fault: Option<Fault>,
    wake_at: Option<Timestamp>,
    retry: bool,
    are_parts_ready: bool,
    /// Knows each secret that the pass has met.
    redactor: Redactor,
    may_meet_placeholders: bool,
    /// [`UNKNOWN`] stands in place of an input, so a fault proves nothing.
    has_met_placeholder: bool,
}

/// A Job or hook that fails the run.
pub(crate) struct FailedJob {
    pub id: ObjectId,
    /// The write that clears it away once the run has failed, if it asks for that.
    pub removal: Option<Action>,
}

impl Findings {
    pub(super) fn new(capabilities: Capabilities, now: Timestamp) -> Self {
        Self {
            now,
            waits: Vec::new(),
            drift: Vec::new(),
            events: Vec::new(),
            failed_jobs: Vec::new(),
            fault: None,
            wake_at: None,
            retry: false,
            are_parts_ready: false,
            redactor: Redactor::default(),
            may_meet_placeholders: !capabilities.sees_controllers,
            has_met_placeholder: false,
        }
    }

    /// A decision with no status and no writes.
    pub(super) fn into_decision(self) -> Decision {
        let Self { events, wake_at, retry, fault, .. } = self;
        Decision { events, wake_at, retry, fault, ..Decision::default() }
    }

    /// Keeps the secret values out of every message.
    pub fn hide_values(&mut self, values: &Values) {
        for (name, text) in &values.texts {
            self.has_met_placeholder |= self.may_meet_placeholders && text.contains(UNKNOWN);
            if values.secret.contains(name) {
                self.redactor.add_parameter(text, values.secret_leaves.get(name));
            }
        }
    }

    /// Keeps what was encrypted in the package's manifests out of every message.
    pub fn hide_texts_of(&mut self, version: &PublishedVersion) {
        version.secret_texts().iter().for_each(|text| self.redactor.add(text));
    }

    /// Keeps the object's data out of every message, if it is a Secret.
    pub fn hide_data(&mut self, object: &Value) {
        self.redactor.add_object(object);
    }

    pub fn redact(&self, message: &str) -> String {
        self.redactor.redact(message)
    }

    /// A fault as a status shows it: without secrets, and not too long.
    pub fn show(&self, fault: &Fault) -> String {
        shorten(self.redact(&fault.to_string()))
    }

    pub fn wait(&mut self, object: &ObjectId, reason: impl Into<String>) -> Stop {
        self.add_wait(build!(Wait { object: object.clone(), reason: reason.into() }));
        Stop::Wait
    }

    pub fn add_wait(&mut self, wait: Wait) {
        self.waits.push(wait);
    }

    /// Marks a place among the waits, so that those of the work that follows can be told apart.
    pub fn wait_count(&self) -> usize {
        self.waits.len()
    }

    pub fn waits_from(&self, first: usize) -> &[Wait] {
        self.waits.get(first..).unwrap_or_default()
    }

    /// For work that nothing is to wait for.
    pub fn drop_waits_from(&mut self, first: usize) {
        self.waits.truncate(first);
    }

    /// Notes an error that will be retried, and gives its message without secrets.
    pub fn note_error(&mut self, error: &Retryable) -> String {
        let reason = self.redact(&error.to_string());
        self.add_wait(build!(Wait { reason: reason.clone(), error: true }));
        self.retry_later();
        reason
    }

    /// The parts that `spec.scope` names are ready, and have pruned.
    pub fn note_parts_ready(&mut self) {
        self.are_parts_ready = true;
    }

    pub fn are_parts_ready(&self) -> bool {
        self.are_parts_ready
    }

    pub fn note_drift(&mut self, what: String) {
        self.drift.push(what);
    }

    pub fn drift(&self) -> &[String] {
        &self.drift
    }

    /// For an object or child that someone deleted, and that is made again only on request.
    pub fn note_missing(&mut self, id: &ObjectId) -> Stop {
        self.note_drift(format!("{id} is missing"));
        self.wait(id, "it is missing; `kadenz apply` or `kadenz resume` makes it again")
    }

    pub fn note_failed_job(&mut self, job: FailedJob) {
        self.failed_jobs.push(job);
    }

    pub fn take_failed_jobs(&mut self) -> Vec<FailedJob> {
        std::mem::take(&mut self.failed_jobs)
    }

    /// Publishes a Normal event.
    pub fn inform(&mut self, reason: &str, message: &str) {
        self.event(false, reason, message);
    }

    /// Publishes a Warning event.
    pub fn warn(&mut self, reason: &str, message: &str) {
        self.event(true, reason, message);
    }

    fn event(&mut self, warning: bool, reason: &str, message: &str) {
        let message = self.redact(message);
        self.events.push(Event { warning, reason: reason.into(), message });
    }

    /// Tells of a new fault: as an event, and to the driver.
    pub fn report(&mut self, mut fault: Fault) {
        fault.message = self.redact(&fault.message);
        fault.hint = fault.hint.map(|hint| self.redact(&hint));
        self.warn(&fault.reason, &shorten(fault.to_string()));
        self.fault = (!self.has_met_placeholder).then_some(fault);
    }

    /// Has the driver come back after a back-off.
    pub fn retry_later(&mut self) {
        self.retry = true;
    }

    pub fn wake_at(&mut self, time: Timestamp) {
        self.wake_at = Some(self.wake_at.map_or(time, |other| other.min(time)));
    }

    /// Whether `limit` has passed since `start`; if not, the Instance is woken when it has. Nothing
    /// is overdue while a write is queued, which may be what ends the wait.
    pub fn is_overdue(&mut self, writes: &Writes, start: Option<Timestamp>, limit: &str) -> bool {
        let limit = parse_duration(limit);
        let Some(end) = start.zip(limit).and_then(|(start, limit)| start.checked_add(limit).ok())
        else {
            return false;
        };
        if self.now < end {
            self.wake_at(end);
        }
        self.now >= end && !writes.has_queued()
    }
}
