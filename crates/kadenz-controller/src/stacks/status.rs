//! A Stack's conditions, and the events that tell of their changes. Pure.

use jiff::Timestamp;
use kadenz_api::condition_type::{READY, RECONCILING, STALLED};
use kadenz_api::{Condition, Instance, Stack, StackStatus, reason};
use kadenz_engine::Event;
use kadenz_ops::error::InstanceRef;
use kadenz_ops::stack::{HINT, short};

use super::decide;
use super::failure::Failure;

/// Where a Stack stands.
#[derive(Debug)]
pub struct Verdict {
    pub reason: &'static str,
    pub message: String,
    /// `Reconciling` or `Stalled`, if either holds.
    pub besides: Option<&'static str>,
}

impl From<&Failure> for Verdict {
    fn from(failure: &Failure) -> Self {
        let besides = Some(if failure.may_pass() { RECONCILING } else { STALLED });
        Self { reason: failure.reason, message: failure.message.clone(), besides }
    }
}

/// The revision of the source that the tree has, if it is ready. Empty after a change by hand.
pub fn running_revision(status: &StackStatus, root: Option<&Instance>) -> Option<String> {
    root.filter(|root| root.is_ready())?;
    let attempt = status.attempted.as_ref();
    if let Some(attempt) = attempt.filter(|it| it.spec == decide::spec_hash(root)) {
        return Some(attempt.source.revision.clone());
    }
    let accepted = decide::history(root).last()?.source.as_ref();
    Some(accepted.map(|it| it.revision.clone()).unwrap_or_default())
}

/// `failure` is why the source could not be polled, or its revision not be applied.
pub fn verdict(
    stack: &Stack,
    status: &StackStatus,
    root: Option<&Instance>,
    failure: Option<&Failure>,
) -> Verdict {
    let named = InstanceRef::from(stack);
    let verdict = |reason, message, besides| Verdict { reason, message, besides };
    if stack.spec.suspend {
        let hint = named.stack_command("resume");
        return verdict(
            reason::SUSPENDED,
            format!("it is suspended{HINT}{hint} lets it go on"),
            None,
        );
    }
    if let Some(failure) = failure {
        return failure.into();
    }
    if let Some(pending) = &status.pending {
        let (revision, hint) = (short(&pending.revision), named.stack_command("diff"));
        let message =
            format!("{revision} waits for approval: {}{HINT}{hint} shows it", pending.summary);
        return verdict(reason::AWAITING_APPROVAL, message, None);
    }

    let revision = short(&status.fetched_revision);
    let stalled = root.and_then(Instance::stalled);
    let is_ready = root.is_some_and(|root| root.is_ready() || root.has_parts_ready());
    if let Some(to) = decide::rolled_back_to(root, status.attempted.as_ref()) {
        let cause = root.and_then(|root| root.spec.request.rollback_cause.as_ref());
        let how = cause.map_or("by hand".into(), |it| format!("after it failed ({})", it.message));
        let and = match stalled {
            Some(stalled) => format!("; the rollback has failed too: {}", stalled.message),
            None if is_ready => String::new(),
            None => {
                return verdict(
                    reason::PROGRESSING,
                    format!("rolling {revision} back to revision {to}"),
                    Some(RECONCILING),
                );
            }
        };
        let message = format!(
            "{revision} was rolled back to revision {to} {how}, which holds until the source moves on{and}{HINT}push a change, or run {}",
            named.stack_command("sync --reapply"),
        );
        return verdict(reason::ROLLED_BACK, message, Some(STALLED));
    }

    // The engine stores a failure before it rolls back.
    match stalled.filter(|_| root.and_then(kadenz_engine::fallback_revision).is_none()) {
        Some(stalled) => {
            let hint = format!(
                "{} says more; push a change, or run {} to try again",
                named.command("why"),
                named.stack_command("sync")
            );
            verdict(
                reason::TREE_FAILED,
                format!("{revision} failed: {}{HINT}{hint}", stalled.message),
                Some(STALLED),
            )
        }
        None if root.is_some_and(|root| root.spec.suspend) => {
            let hint = format!(
                "suspend the Stack, run {}, and resume the Stack",
                named.command("unsuspend")
            );
            verdict(reason::SUSPENDED, format!("its root Instance is suspended{HINT}{hint}"), None)
        }
        None if is_ready => verdict(reason::SYNCED, format!("{revision} is ready"), None),
        None => verdict(
            reason::PROGRESSING,
            format!("waiting for {revision} to be ready"),
            Some(RECONCILING),
        ),
    }
}

pub fn conclude(stack: &Stack, status: &mut StackStatus, verdict: &Verdict, now: Timestamp) {
    let Verdict { reason, message, besides } = verdict;
    let ready = if *reason == reason::SYNCED { "True" } else { "False" };
    let besides = besides.map(|kind| (kind, "True", *reason, message.as_str()));
    let stated = [(READY, ready, *reason, message.as_str())].into_iter().chain(besides).collect();

    status.observed_generation = stack.metadata.generation.unwrap_or_default();
    status.conditions =
        kadenz_engine::conditions(&status.conditions, stated, status.observed_generation, now);
}

pub fn ready_of(status: &StackStatus) -> Option<&Condition> {
    status.conditions.iter().find(|condition| condition.kind == READY)
}

/// An event, if the verdict is news to the status that was there `before`.
pub fn event(
    before: &StackStatus,
    Verdict { reason, message, besides }: &Verdict,
) -> Option<Event> {
    let is_news =
        ready_of(before).is_none_or(|it| (&*it.reason, &it.message) != (*reason, message));
    let is_work = [reason::PROGRESSING, reason::UNINSTALLING].contains(reason);
    let message = message.split(HINT).next().unwrap_or_default().into();
    is_news.then(|| Event {
        warning: besides.is_some() && !is_work,
        reason: (*reason).into(),
        message,
    })
}
