//! One pass over one Instance: its working status, and its questions, writes and waits so far.
//!
//! The engine's other modules are methods of [`Pass`]. Each goes as far as it can and returns a
//! [`Stop`] where it cannot, so a pass reads as if its questions and writes were immediate.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use jiff::Timestamp;
use kadenz_api::{Instance, InstanceStatus, InventoryEntry, ObjectId, Request, Wait, build};
use kadenz_object::redact::Redactor;
use kadenz_object::{Kind, Observed, PublishedVersion, Target};
use serde_json::Value;

use crate::children::{Backlog, Records};
use crate::{Action, Answer, Decision, Event, Fault, Mode, Outcome, Query, World, Write};

/// Why something is not done.
#[derive(Debug)]
pub(crate) enum Stop {
    /// A write is queued, or a wait is noted.
    Wait,
    /// An error that may pass.
    Retry(String),
    Fatal(Box<Fault>),
    /// A question is queued.
    Ask,
}

pub(crate) type Flow<T = ()> = Result<T, Stop>;

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fatal(Box::new(fault))
    }
}

/// Of two results of independent work, the one that matters more.
pub(crate) fn worst(first: Flow, second: Flow) -> Flow {
    let weight = |flow: &Flow| match flow {
        Ok(()) => 0,
        Err(Stop::Wait) => 1,
        Err(Stop::Retry(_)) => 2,
        Err(Stop::Fatal(_)) => 3,
        Err(Stop::Ask) => 4,
    };
    if weight(&second) > weight(&first) { second } else { first }
}

/// Collects all the results, so that their questions are asked together.
pub(crate) fn all<T>(flows: impl IntoIterator<Item = Flow<T>>) -> Flow<Vec<T>> {
    let (mut values, mut outcome) = (Vec::new(), Ok(()));
    for flow in flows {
        outcome = worst(outcome, flow.map(|value| values.push(value)));
    }
    outcome.map(|()| values)
}

pub(crate) struct Pass<'a> {
    pub instance: &'a Instance,
    pub world: &'a dyn World,
    pub mode: Mode,
    pub now: Timestamp,
    /// Without its inventory and children, which are the next two fields until the pass ends.
    pub status: InstanceStatus,
    pub inventory: BTreeMap<ObjectId, InventoryEntry>,
    pub children: Records,
    pub waits: Vec<Wait>,
    pub drift: Vec<String>,
    /// Someone else has changed the Helm release, and a repair would undo their work.
    pub is_repair_paused: bool,
    pub redactor: Redactor,
    /// A rehearsal put [`UNKNOWN`](crate::UNKNOWN) in place of an input, so a fault proves nothing.
    pub guessing: bool,
    /// Jobs and hooks that fail the run, each with the write that clears it away, if any.
    pub casualties: Vec<(ObjectId, Option<Action>)>,
    pub asks: Vec<Query>,
    /// In a rehearsal, the dependencies that wait for outputs.
    pub backlog: Option<Backlog>,
    pub decision: Decision,
}

/// A status, taken apart as a [`Pass`] works on it.
pub(crate) struct Notes {
    pub status: InstanceStatus,
    pub inventory: BTreeMap<ObjectId, InventoryEntry>,
    pub children: Records,
}

impl Notes {
    pub fn of(mut status: InstanceStatus) -> Self {
        let entries = std::mem::take(&mut status.inventory).into_iter();
        Self {
            inventory: entries.map(|entry| (entry.object.clone(), entry)).collect(),
            children: Records::new(std::mem::take(&mut status.children)),
            status,
        }
    }

    pub fn into_status(mut self) -> InstanceStatus {
        self.status.inventory = self.inventory.into_values().collect();
        self.status.children = self.children.into_vec();
        self.status
    }
}

/// Asks a question whose answer has the given variant.
macro_rules! ask {
    ($pass:expr, $variant:ident, $query:expr) => {
        match $pass.ask($query)? {
            $crate::Answer::$variant(answer) => Ok(answer),
            _ => Err($crate::pass::Stop::Retry("the driver answered another question".into())),
        }
    };
}
pub(crate) use ask;

impl<'a> Pass<'a> {
    pub fn new(instance: &'a Instance, world: &'a dyn World, mode: Mode, now: Timestamp) -> Self {
        let Notes { status, inventory, children } =
            Notes::of(instance.status.clone().unwrap_or_default());
        Self {
            instance,
            world,
            mode,
            now,
            status,
            inventory,
            children,
            waits: Vec::new(),
            drift: Vec::new(),
            is_repair_paused: false,
            redactor: Redactor::default(),
            guessing: false,
            casualties: Vec::new(),
            asks: Vec::new(),
            backlog: None,
            decision: Decision::default(),
        }
    }

    pub fn swap(&mut self, notes: &mut Notes) {
        std::mem::swap(&mut self.status, &mut notes.status);
        std::mem::swap(&mut self.inventory, &mut notes.inventory);
        std::mem::swap(&mut self.children, &mut notes.children);
    }

    pub fn name(&self) -> &'a str {
        self.instance.name()
    }

    pub fn namespace(&self) -> &'a str {
        self.instance.namespace_name()
    }

    pub fn uid(&self) -> &'a str {
        self.instance.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn rehearsing(&self) -> bool {
        self.mode == Mode::Rehearsal
    }

    /// The one-shot flags that hold now.
    pub fn flags(&self) -> Request {
        let request = &self.instance.spec.request;
        let bound = self.status.accepted.as_ref().is_some_and(|it| it.request == request.id);
        let holds = request.uninstall || (bound && !request.id.is_empty());
        if holds { request.clone() } else { Request::default() }
    }

    pub fn ask(&mut self, query: Query) -> Flow<Answer> {
        match self.world.answer(&query) {
            Some(Answer::Failed(failure)) => Err(Stop::Retry(failure.message)),
            Some(answer) => Ok(answer),
            None => {
                self.asks.push(query);
                Err(Stop::Ask)
            }
        }
    }

    pub fn object(&mut self, target: &Target) -> Flow<Option<Arc<Observed>>> {
        ask!(self, Object, Query::Object(target.clone()))
    }

    pub fn content(&mut self, target: &Target) -> Flow<Option<Arc<Observed>>> {
        ask!(self, Object, Query::Content(target.clone()))
    }

    pub fn glance(&mut self, target: &Target) -> Flow<Option<Arc<Observed>>> {
        ask!(self, Object, Query::Fresh(target.clone()))
    }

    pub fn list(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: &str,
    ) -> Flow<Arc<Vec<Value>>> {
        let (api_version, kind) = (api_version.into(), kind.into());
        ask!(self, Objects, Query::List { api_version, kind, namespace: namespace.into() })
    }

    /// As [`list`](Self::list), for a precaution that rights in a namespace need not cover.
    pub fn list_if_allowed(
        &mut self,
        api_version: &str,
        kind: &str,
        namespace: &str,
    ) -> Flow<Arc<Vec<Value>>> {
        let query = Query::List {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace: namespace.into(),
        };
        if self.is_forbidden(&query) { Ok(Arc::default()) } else { ask!(self, Objects, query) }
    }

    /// Whether the server has refused to answer.
    pub fn is_forbidden(&self, query: &Query) -> bool {
        matches!(self.world.answer(query), Some(Answer::Failed(failure)) if failure.code == 403)
    }

    pub fn kind(&mut self, api_version: &str, kind: &str) -> Flow<Option<Kind>> {
        ask!(self, Kind, Query::Kind { api_version: api_version.into(), kind: kind.into() })
    }

    pub fn release(&mut self, namespace: &str, name: &str) -> Flow<Option<Arc<PublishedVersion>>> {
        ask!(
            self,
            OperatorVersion,
            Query::OperatorVersion { namespace: namespace.into(), name: name.into() }
        )
    }

    pub fn other(
        &mut self,
        namespace: &str,
        name: &str,
        sure: bool,
    ) -> Flow<Option<Arc<Instance>>> {
        ask!(
            self,
            Instance,
            Query::Instance { namespace: namespace.into(), name: name.into(), sure }
        )
    }

    pub fn key(&mut self) -> Flow<Arc<Vec<u8>>> {
        let (namespace, instance) = (self.namespace().into(), self.name().into());
        ask!(self, Bytes, Query::Key { namespace, instance, store: !self.rehearsing() })
    }

    /// What is queued from now on does not wait for what was queued before.
    pub fn new_lane(&mut self) {
        if self.decision.lanes.last().is_none_or(|lane| !lane.is_empty()) {
            self.decision.lanes.push(Vec::new());
        }
    }

    pub fn queue(&mut self, action: Action) {
        match self.decision.lanes.last_mut() {
            Some(lane) => lane.push(action),
            None => self.decision.lanes.push(vec![action]),
        }
    }

    /// Whether a write is queued, so that another round follows.
    pub fn acting(&self) -> bool {
        self.decision.lanes.iter().any(|lane| !lane.is_empty())
    }

    /// Makes a write, once in a reconciliation. `what` completes "cannot …"; together with
    /// `variant` it names the write.
    pub fn perform(&mut self, what: impl Display, variant: &str, write: Write) -> Flow<Outcome> {
        let id = format!("{what} {variant}");
        match self.world.outcome(&id) {
            Some(Outcome::Failed(failure)) => {
                Err(Stop::Retry(format!("cannot {what}: {}", failure.message)))
            }
            Some(outcome) => Ok(outcome),
            None => {
                self.queue(Action { id, write });
                Err(Stop::Wait)
            }
        }
    }

    /// The status as it now stands must be stored before the queued writes.
    pub fn record(&mut self) {
        self.decision.record_first = true;
    }

    pub fn wait(&mut self, object: &ObjectId, reason: impl Into<String>) -> Stop {
        self.waits.push(build!(Wait { object: object.clone(), reason: reason.into() }));
        Stop::Wait
    }

    /// Notes an error that will be retried, and gives its message without secrets.
    pub fn note_error(&mut self, message: &str) -> String {
        let reason = self.redactor.redact(message);
        self.waits.push(build!(Wait { reason: reason.clone(), error: true }));
        self.decision.retry = true;
        reason
    }

    pub fn wake_at(&mut self, time: Timestamp) {
        self.decision.wake_at = Some(self.decision.wake_at.map_or(time, |other| other.min(time)));
    }

    /// Whether `limit` has passed since `start`; if not, the Instance is woken when it has.
    pub fn overdue(&mut self, start: Option<Timestamp>, limit: &str) -> bool {
        let limit = kadenz_api::parse_duration(limit);
        let Some(end) = start.zip(limit).and_then(|(start, limit)| start.checked_add(limit).ok())
        else {
            return false;
        };
        if self.now < end {
            self.wake_at(end);
        }
        self.now >= end && !self.acting()
    }

    pub fn event(&mut self, warning: bool, reason: &str, message: &str) {
        let message = self.redactor.redact(message);
        self.decision.events.push(Event { warning, reason: reason.into(), message });
    }
}
