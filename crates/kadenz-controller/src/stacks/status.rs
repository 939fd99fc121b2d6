//! A Stack's conditions, and the events that tell of their changes. Pure.

use jiff::Timestamp;
use kadenz_api::condition_type::{READY, RECONCILING, STALLED};
use kadenz_api::{Attempt, Condition, Instance, Stack, StackStatus, reason};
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

impl Verdict {
    /// An empty `hint` is none.
    pub fn new(
        reason: &'static str,
        besides: Option<&'static str>,
        message: &str,
        hint: &str,
    ) -> Self {
        let message =
            if hint.is_empty() { message.into() } else { format!("{message}{HINT}{hint}") };
        Self { reason, message, besides }
    }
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
    if stack.spec.suspend {
        let hint = format!("{} lets it go on", named.stack_command("resume"));
        return Verdict::new(reason::SUSPENDED, None, "it is suspended", &hint);
    }
    if let Some(failure) = failure {
        return failure.into();
    }

    let tree = status.attempted.as_ref().map(|attempt| of_tree(&named, attempt, root));
    let Some(pending) = &status.pending else {
        let unknown =
            || Verdict::new(reason::PROGRESSING, Some(RECONCILING), "waiting for its root", "");
        return tree.unwrap_or_else(unknown);
    };

    // The change before it may still be on its way, or have failed.
    let besides = tree.as_ref().and_then(|tree| tree.besides);
    let failed = tree
        .iter()
        .filter(|_| besides == Some(STALLED))
        .flat_map(|it| it.message.split(HINT).next());
    let waiting = format!("{} waits for approval: {}", short(&pending.revision), pending.summary);
    let message = failed.chain([&*waiting]).collect::<Vec<_>>().join("\n");
    Verdict::new(
        reason::AWAITING_APPROVAL,
        besides,
        &message,
        &format!("{} shows it", named.stack_command("diff")),
    )
}

/// What has come of the last `attempt`.
fn of_tree(named: &InstanceRef, attempt: &Attempt, root: Option<&Instance>) -> Verdict {
    let revision = short(&attempt.source.revision);
    let progressing =
        |message: String| Verdict::new(reason::PROGRESSING, Some(RECONCILING), &message, "");
    let Some(root) = root else { return progressing("its root Instance is gone".into()) };
    let is_ready = root.is_ready() || root.has_parts_ready();

    if let Some(to) = decide::rolled_back_to(Some(root), Some(attempt)) {
        let and = match root.stalled() {
            Some(stalled) => format!("; the rollback has failed too: {}", stalled.message),
            None if is_ready => String::new(),
            None => {
                return progressing(format!(
                    "{revision} is held back, and revision {to} is not yet ready"
                ));
            }
        };
        let cause = root.spec.request.rollback_cause.as_ref();
        let how = cause.map_or("by hand".into(), |it| format!("after it failed ({})", it.message));
        let message = format!(
            "{revision} was rolled back to revision {to} {how}, which holds until the source moves on{and}"
        );
        let hint = format!("push a change, or run {}", named.stack_command("sync --reapply"));
        return Verdict::new(reason::ROLLED_BACK, Some(STALLED), &message, &hint);
    }

    // The engine stores a failure before it rolls back.
    if let Some(stalled) =
        root.stalled().filter(|_| kadenz_engine::fallback_revision(root).is_none())
    {
        let (why, sync) = (named.command("why"), named.stack_command("sync"));
        let hint = format!("{why} says more; push a change, or run {sync} to try again");
        return Verdict::new(
            reason::TREE_FAILED,
            Some(STALLED),
            &format!("{revision} failed: {}", stalled.message),
            &hint,
        );
    }
    if root.spec.suspend {
        let hint =
            format!("suspend the Stack, run {}, and resume the Stack", named.command("unsuspend"));
        return Verdict::new(reason::SUSPENDED, None, "its root Instance is suspended", &hint);
    }
    match is_ready {
        true => Verdict::new(reason::SYNCED, None, &format!("{revision} is ready"), ""),
        false => progressing(format!("waiting for {revision} to be ready")),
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
    let is_work =
        [reason::PROGRESSING, reason::UNINSTALLING, reason::AWAITING_APPROVAL].contains(reason);
    let message = message.split(HINT).next().unwrap_or_default().into();
    is_news.then(|| Event {
        warning: *besides == Some(STALLED) || besides.is_some() && !is_work,
        reason: (*reason).into(),
        message,
    })
}
