//! Ends a pass: the one place that writes conditions and waits.

use kadenz_api::condition_type::{DRIFTED, READY, RECONCILING, STALLED};
use kadenz_api::{Condition, ExecutionStatus, FORMAT_REVISION, Wait, build, reason};
use kadenz_object::health;

use crate::pass::{Notes, Pass};
use crate::{Decision, Fault};

/// How many waits a status lists, and how many a message names.
const WAITS_KEPT: usize = 50;
const WAITS_NAMED: usize = 5;
const MESSAGE_BYTES: usize = 4000;

#[derive(Debug)]
pub(crate) enum Verdict {
    Ready,
    /// No plan is running, and something is not healthy.
    Unhealthy,
    Progressing,
    /// A plan is running that leaves `Ready` as it was.
    Aside,
    Stalled(Fault),
    Suspended,
    Leaving,
    /// A later release wrote the status.
    Untouched,
}

impl Pass<'_> {
    pub(crate) fn conclude(mut self, verdict: Verdict) -> Decision {
        if !matches!(verdict, Verdict::Untouched) {
            self.settle_waits();
            self.settle_conditions(verdict);
        }
        // Until then, the status is KUDO's or nobody's, and the next pass must know that.
        if self.status.accepted.is_some() {
            self.status.format_revision = self.status.format_revision.max(FORMAT_REVISION);
        }
        let Self { status, inventory, children, mut decision, .. } = self;
        decision.lanes.retain(|lane| !lane.is_empty());
        Decision { status: Notes { status, inventory, children }.into_status(), ..decision }
    }

    fn settle_waits(&mut self) {
        let mut waits: Vec<Wait> = Vec::new();
        if self.acting() {
            // An error that is being tried again keeps its age.
            self.waits.extend(self.status.waiting_for.iter().filter(|wait| wait.error).cloned());
        }
        self.waits.sort_by_key(|wait| !wait.error);
        for mut wait in std::mem::take(&mut self.waits) {
            let reason = self.redactor.redact(&wait.reason);
            wait.reason = if wait.error { shorten(reason) } else { health::brief(&reason) };
            let same = |other: &&Wait| other.object == wait.object && other.error == wait.error;
            if waits.len() < WAITS_KEPT && !waits.iter().any(|other| same(&other)) {
                let earlier = self.status.waiting_for.iter().find(same);
                wait.since = earlier.and_then(|earlier| earlier.since).or(Some(self.now));
                waits.push(wait);
            }
        }
        self.status.waiting_for = waits;
    }

    fn settle_conditions(&mut self, verdict: Verdict) {
        let generation = self.instance.metadata.generation.unwrap_or_default();
        let waits = shorten(describe(&self.status.waiting_for));
        let run = self.status.run.clone().unwrap_or_default();
        let working = |state, why: &str, message: String| {
            vec![
                (READY, state, why.to_owned(), message.clone()),
                (RECONCILING, "True", why.to_owned(), message),
            ]
        };
        let was_ready = self.status.condition(READY).filter(|ready| ready.is_true());
        let mut wanted = match verdict {
            Verdict::Aside if was_ready.is_some() => {
                self.status.observed_generation = generation;
                vec![(READY, "True", reason::RESOURCES_READY.into(), String::new())]
            }
            Verdict::Ready => {
                self.status.observed_generation = generation;
                vec![(READY, "True", reason::RESOURCES_READY.into(), String::new())]
            }
            Verdict::Unhealthy => working("False", reason::RESOURCE_NOT_READY, waits),
            Verdict::Leaving => working("False", reason::UNINSTALLING, waits),
            Verdict::Suspended => vec![(READY, "Unknown", reason::SUSPENDED.into(), String::new())],
            Verdict::Progressing | Verdict::Aside | Verdict::Untouched => {
                working("Unknown", reason::PLAN_IN_PROGRESS, waits)
            }
            Verdict::Stalled(fault) => {
                self.status.observed_generation = generation;
                self.status.waiting_for.retain(|wait| wait.object.is_instance());
                let message = shorten(self.redactor.redact(&fault.to_string()));
                let why = fault.reason.clone();
                let of_run = run.status == ExecutionStatus::FatalError && run.message == message;
                let known = self.status.condition(STALLED).is_some_and(|it| it.message == message);
                if !of_run && !known {
                    self.report(fault);
                }
                let (state, ready) = if of_run {
                    ("Unknown", reason::PLAN_IN_FATAL_ERROR)
                } else {
                    ("False", &*why)
                };
                vec![(READY, state, ready.into(), message.clone()), (STALLED, "True", why, message)]
            }
        };
        if !self.drift.is_empty() {
            let message = shorten(abridge(&self.drift, "; "));
            wanted.push((DRIFTED, "True", reason::FIELDS_CHANGED.into(), message));
        }
        let conditions = wanted.into_iter().map(|(kind, status, reason, message)| {
            let same = self.status.condition(kind).filter(|earlier| earlier.status == status);
            let since = same.and_then(|earlier| earlier.last_transition_time);
            let second = jiff::Timestamp::from_second(self.now.as_second()).ok();
            let last_transition_time = since.or(second);
            build!(Condition {
                kind,
                status,
                reason,
                message,
                last_transition_time,
                observed_generation: generation
            })
        });
        self.status.conditions = conditions.collect();
    }

    /// Tells of a new fault: as an event, and to the driver.
    pub(crate) fn report(&mut self, mut fault: Fault) {
        fault.message = self.redactor.redact(&fault.message);
        fault.hint = fault.hint.map(|hint| self.redactor.redact(&hint));
        self.event(true, &fault.reason, &shorten(fault.to_string()));
        self.decision.fault = (!self.guessing).then_some(fault);
    }
}

/// The waits, in words. They are not cut, since a secret that is cut is no longer recognised.
pub(crate) fn describe(waits: &[Wait]) -> String {
    abridge(&waits.iter().map(describe_wait).collect::<Vec<_>>(), ", ")
}

pub fn describe_wait(wait: &Wait) -> String {
    match wait.object.name.as_str() {
        "" => wait.reason.clone(),
        _ => format!("{}: {}", wait.object, wait.reason),
    }
}

pub(crate) fn abridge(items: &[String], separator: &str) -> String {
    let named = items.iter().take(WAITS_NAMED).cloned().collect::<Vec<_>>().join(separator);
    match items.len().saturating_sub(WAITS_NAMED) {
        0 => named,
        more => format!("{named}{separator}and {more} more"),
    }
}

/// Cuts out the middle of a long message, since the cause is at its end.
pub(crate) fn shorten(message: String) -> String {
    if message.len() <= MESSAGE_BYTES {
        return message;
    }
    let half = MESSAGE_BYTES / 2 - 8;
    let (head, _) = message.split_at(message.floor_char_boundary(half));
    let (_, tail) = message.split_at(message.ceil_char_boundary(message.len() - half));
    format!("{head} … {tail}")
}
