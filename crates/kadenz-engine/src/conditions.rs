//! The one place that writes an Instance's conditions and waits.

use jiff::Timestamp;
use kadenz_api::condition_type::{DRIFTED, PARTS_READY, READY, RECONCILING, STALLED};
use kadenz_api::{
    Condition, ExecutionStatus, FORMAT_REVISION, InstanceStatus, Wait, build, reason,
};
use kadenz_object::health;

use crate::decision::Decision;
use crate::fault::Fault;
use crate::message::{abridge, describe, shorten};
use crate::pass::{Findings, Pass, Subject, Writes};

/// How many waits a status lists.
const WAITS_KEPT: usize = 50;

/// How a pass ended.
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

/// A condition's type, status, reason and message.
type Stated<'a> = (&'static str, &'static str, &'a str, &'a str);

/// Ends a pass.
pub(crate) fn conclude(mut pass: Pass, verdict: Verdict) -> Decision {
    let (status, now) = (pass.subject.status(), pass.subject.now());
    let generation = pass.subject.instance().metadata.generation.unwrap_or_default();
    let mut waits = list_waits(&pass.subject, &pass.writes, &pass.findings);
    let drift = shorten(abridge(pass.findings.drift(), "; "));
    let was_ready = status.condition(READY).is_some_and(|ready| ready.is_true());

    let message = match &verdict {
        Verdict::Stalled(fault) => pass.findings.show(fault),
        _ => shorten(describe(&waits)),
    };
    let working =
        |ready, why| vec![(READY, ready, why, &*message), (RECONCILING, "True", why, &*message)];
    let ready = vec![(READY, "True", reason::RESOURCES_READY, "")];
    let (mut stated, is_settled): (Vec<Stated>, _) = match &verdict {
        Verdict::Untouched => return pass.into_decision(),
        Verdict::Ready => (ready, true),
        Verdict::Aside if was_ready => (ready, true),
        Verdict::Progressing | Verdict::Aside => {
            (working("Unknown", reason::PLAN_IN_PROGRESS), false)
        }
        Verdict::Unhealthy => (working("False", reason::RESOURCE_NOT_READY), false),
        Verdict::Leaving => (working("False", reason::UNINSTALLING), false),
        Verdict::Suspended => (vec![(READY, "Unknown", reason::SUSPENDED, "")], false),
        Verdict::Stalled(fault) => {
            waits.retain(|wait| wait.object.is_instance());
            let of_run = status
                .run
                .iter()
                .any(|run| run.status == ExecutionStatus::FatalError && run.message == message);
            let is_known = status.condition(STALLED).is_some_and(|it| it.message == message);
            if !of_run && !is_known {
                pass.findings.report(fault.clone());
            }
            (stalled(&fault.reason, &message, of_run), true)
        }
    };
    if pass.findings.are_parts_ready() && !matches!(verdict, Verdict::Stalled(_)) {
        stated.push((PARTS_READY, "True", reason::RESOURCES_READY, ""));
    }
    if !pass.findings.drift().is_empty() {
        stated.push((DRIFTED, "True", reason::FIELDS_CHANGED, &drift));
    }

    let mut decision = pass.into_decision();
    let status = &mut decision.status;
    status.waiting_for = waits;
    set_conditions(status, stated, generation, now);
    if is_settled {
        status.observed_generation = generation;
    }
    // Until then, the status is KUDO's or nobody's, and the next pass must know that.
    if status.accepted.is_some() {
        status.format_revision = status.format_revision.max(FORMAT_REVISION);
    }
    decision
}

/// Stalls `status`, that of an Instance of this `generation`, for a `fault` that its driver found.
pub fn stall(status: &mut InstanceStatus, fault: &Fault, generation: i64, now: Timestamp) {
    set_conditions(status, stalled(&fault.reason, &fault.to_string(), false), generation, now);
    status.observed_generation = generation;
}

/// After a failed run, KUDO leaves `Ready` unknown.
fn stalled<'a>(why: &'a str, message: &'a str, of_run: bool) -> Vec<Stated<'a>> {
    let (ready, why_not) =
        if of_run { ("Unknown", reason::PLAN_IN_FATAL_ERROR) } else { ("False", why) };
    vec![(READY, ready, why_not, message), (STALLED, "True", why, message)]
}

fn set_conditions(of: &mut InstanceStatus, stated: Vec<Stated>, generation: i64, now: Timestamp) {
    of.conditions = conditions(&of.conditions, stated, generation, now);
}

/// Each is stated as its type, status, reason and message. One whose status is as it was `before`
/// keeps its transition time.
pub fn conditions(
    before: &[Condition],
    stated: Vec<Stated>,
    generation: i64,
    now: Timestamp,
) -> Vec<Condition> {
    let this_second = Timestamp::from_second(now.as_second()).ok();
    let conditions = stated.into_iter().map(|(kind, status, reason, message)| {
        let same = before.iter().find(|it| it.kind == kind && it.status == status);
        let since = same.and_then(|earlier| earlier.last_transition_time);
        build!(Condition {
            kind,
            status,
            reason,
            message,
            last_transition_time: since.or(this_second),
            observed_generation: generation
        })
    });
    conditions.collect()
}

/// The waits for the status: errors first, each object once, and each with its age.
fn list_waits(subject: &Subject, writes: &Writes, findings: &Findings) -> Vec<Wait> {
    let earlier = &subject.status().waiting_for;
    let mut found = findings.waits_from(0).to_vec();
    if writes.has_queued() {
        // An error that is being tried again keeps its age.
        found.extend(earlier.iter().filter(|wait| wait.error).cloned());
    }
    found.sort_by_key(|wait| !wait.error);

    let mut waits: Vec<Wait> = Vec::new();
    for mut wait in found {
        let reason = findings.redact(&wait.reason);
        wait.reason = if wait.error { shorten(reason) } else { health::brief(&reason) };
        let same = |other: &&Wait| other.object == wait.object && other.error == wait.error;
        if waits.len() < WAITS_KEPT && !waits.iter().any(|other| same(&other)) {
            wait.since = earlier.iter().find(same).and_then(|it| it.since).or(Some(subject.now()));
            waits.push(wait);
        }
    }
    waits
}
