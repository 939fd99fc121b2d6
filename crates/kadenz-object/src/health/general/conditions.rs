//! Reads a list of conditions by the words in their types.
//!
//! `Ready` sums up the others, so only a few can overrule it. Without it, `Available` and its like
//! sum up the conditions of parts, such as `IngressReady`.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::words::{Tone, Words};
use crate::health::condition::{explain, has_status, is_stale, state};
use crate::health::{Health, unobserved};
use crate::{items, text};

const SUMMARIES: &str = "available complete completed healthy succeeded successful";
/// These speak of the whole object, and so count beside a summary.
const STAGES: &str = "accepted admitted applied configured deployed established installed \
    programmed reconciled resolvedrefs synced valid";
/// `Ready` may describe what runs, while one of these says that the spec has not reached it.
const OVERRULE_WHEN_FALSE: &str = "accepted available healthy programmed reconciled synced";
const OVERRULE_WHEN_TRUE: &str = "degraded error failed failure invalid";
/// Work that goes on beside a ready object, or, for Deployments' imitators, has ended.
const BACKGROUND: &str = "issuing pending progress progressing queued waiting";
/// True long before anything works.
const FIRST_STEPS: &str = "created initialised initialized registered";

struct Condition<'a> {
    value: &'a Value,
    name: Words,
    tone: Tone,
    reason: Words,
    /// Its place in the list, if the list is a log.
    place: Option<usize>,
}

impl<'a> Condition<'a> {
    fn new(value: &'a Value, place: Option<usize>) -> Self {
        let name = Words::of(text(value, "/type").rsplit('/').next().unwrap_or_default());
        Self {
            value,
            tone: name.tone_as_type(),
            name,
            reason: Words::of(text(value, "/reason")),
            place,
        }
    }

    fn is(&self, status: &str) -> bool {
        has_status(self.value, status)
    }

    fn message(&self) -> Words {
        Words::of(text(self.value, "/message"))
    }

    fn changed_at(&self) -> Option<Timestamp> {
        text(self.value, "/lastTransitionTime").parse().ok()
    }

    /// Whether it says that something is wrong or under way, if it is believed.
    fn tells_of_trouble(&self) -> bool {
        let reason = self.reason.tone();
        match self.tone {
            // As in `Complete` for the reason `JobFailed`.
            Tone::Good if self.is("True") => reason == Tone::Bad && self.reason.ends_with("failed"),
            Tone::Good => true,
            Tone::Bad => self.is("True"),
            Tone::Busy if self.name.is("progressing") && self.is("True") => {
                !matches!(reason, Tone::Good | Tone::Active) || self.reason.ends_with("created")
            }
            Tone::Busy if self.name.is("progressing") && self.is("False") => {
                self.reason.has("aborted error exceeded failed")
            }
            Tone::Busy => self.is("True"),
            // Operators that are built on Ansible say so while their playbook runs.
            _ => {
                self.is("True")
                    && self.reason.is("running")
                    && self.message().has("reconciliation reconciling")
            }
        }
    }

    /// Some operators keep a log of conditions, and never clear what has passed.
    fn precedes(&self, other: &Self) -> bool {
        let times = self.changed_at().zip(other.changed_at());
        times.is_some_and(|(own, theirs)| (own, self.place) < (theirs, other.place))
    }

    fn is_background(&self) -> bool {
        let is_rollout = self.name.ends_with("progress") && self.name.has("rollout update upgrade");
        self.name.ends_with(BACKGROUND) && !is_rollout
    }

    /// For a type that means nothing to us, the reason may.
    fn has_failing_reason(&self) -> bool {
        let is_negated = self.reason.has("no non not");
        self.tone == Tone::Neutral
            && !self.is("True")
            && !self.name.has("last")
            && self.reason.tone() == Tone::Bad
            && !is_negated
    }

    fn overrules(&self, ready: &Self) -> bool {
        let is_history = self.precedes(ready);
        match self.tone {
            Tone::Good => self.name.is(OVERRULE_WHEN_FALSE) && self.is("False"),
            Tone::Bad => self.name.is(OVERRULE_WHEN_TRUE) && self.is("True") && !is_history,
            Tone::Busy => self.is("True") && !self.is_background() && !is_history,
            _ => false,
        }
    }

    /// Whether it is about a part that another condition sums up, or that is switched off.
    fn is_detail(&self, has_summary: bool) -> bool {
        let is_part = self.tone == Tone::Good && !self.name.is(SUMMARIES) && !self.name.is(STAGES);
        let is_off = self.reason.has("disabled") || self.reason.is("notrequired notapplicable");
        let is_aside =
            self.tone == Tone::Busy && self.is_background() && !self.name.has("progressing");
        (is_part && is_off) || (has_summary && (is_part || is_aside))
    }

    fn waits(&self) -> Health {
        let (state, said) = (state(self.value), explain(self.value));
        let needs_type = said != state && !self.name.is("ready notready reconciling");
        Health::Waiting(if needs_type { format!("{state}: {said}") } else { said })
    }
}

/// The conditions of a status or of a part of one. Of two of one type, the newer stands.
fn listed(report: &Value) -> Vec<Condition<'_>> {
    let values = items(report, "/conditions");
    let types: HashSet<_> = values.iter().map(|value| text(value, "/type")).collect();
    let is_log = types.len() < values.len();
    let stated = values.iter().enumerate().filter(|(_, value)| !value["status"].is_null());
    let mut all: Vec<_> =
        stated.map(|(place, value)| Condition::new(value, is_log.then_some(place))).collect();

    all.sort_by_cached_key(Condition::changed_at);
    let mut seen = HashSet::new();
    all.reverse();
    all.retain(|condition| seen.insert(text(condition.value, "/type")));
    all
}

pub(super) fn says_ready(report: &Value) -> bool {
    listed(report).iter().any(|it| it.name.is("ready") && it.is("True"))
}

/// Whether a healthy object has this condition, and has it true.
pub(super) fn is_required(name: &str) -> bool {
    let name = Words::of(name);
    name.is("ready") || name.is(SUMMARIES) || name.is(STAGES)
}

/// Whether all that the conditions vouch for is of an older generation.
pub(super) fn are_stale(object: &Value, report: &Value) -> bool {
    are_all_stale(object, &listed(report))
}

fn are_all_stale(object: &Value, all: &[Condition]) -> bool {
    let ranks: [fn(&Condition) -> bool; 4] = [
        |it| it.name.is("ready"),
        |it| it.name.is(SUMMARIES),
        |it| it.tone == Tone::Good,
        |_| true,
    ];
    let deciding = ranks.into_iter().find(|rank| all.iter().any(rank));
    deciding
        .is_some_and(|rank| all.iter().filter(|it| rank(it)).all(|it| is_stale(object, it.value)))
}

/// `None` if no condition of `report` has a meaning that is known.
pub(super) fn judge(object: &Value, report: &Value) -> Option<Health> {
    let all = listed(report);
    let is_current = |it: &&Condition| !is_stale(object, it.value);
    let holds = |name: &str| all.iter().find(|it| it.name.is(name) && it.is("True"));

    if let Some(idle) =
        all.iter().filter(is_current).find(|it| it.tone == Tone::Idle && it.is("True"))
    {
        return Some(Health::Idle(state(idle.value)));
    }
    if let Some(stalled) = holds("stalled").filter(is_current) {
        return Some(Health::Failed(explain(stalled.value)));
    }
    if let Some(reconciling) = holds("reconciling") {
        return Some(reconciling.waits());
    }
    if are_all_stale(object, &all) {
        return Some(unobserved());
    }

    if let Some(ready) = all.iter().find(|it| it.name.is("ready")) {
        let overruling = all.iter().filter(is_current).find(|it| it.overrules(ready));
        let objection = if ready.is("True") { overruling } else { Some(ready) };
        return Some(objection.map_or_else(|| Health::Ready(state(ready.value)), Condition::waits));
    }
    without_ready(object, report, &all)
}

fn without_ready(object: &Value, report: &Value, all: &[Condition]) -> Option<Health> {
    let holding = || all.iter().filter(|it| it.is("True"));
    let summary = holding().find(|it| it.name.is(SUMMARIES));
    let has_summary = summary.is_some() || Words::of(text(report, "/phase")).is("ready healthy");

    let end = summary.or_else(|| holding().find(|it| it.name.is("running")));
    let success = holding().find(|it| it.name.ends_with("succeeded success successful"));
    let is_past = |it: &Condition| match it.tone {
        Tone::Good => is_of_next_run(object, text(it.value, "/type")) && !it.is("True"),
        _ if is_stale(object, it.value) => true,
        Tone::Busy => !it.name.is("progressing") && end.is_some_and(|end| it.precedes(end)),
        Tone::Bad => success.is_some_and(|success| it.precedes(success)),
        _ => false,
    };
    let counted = || all.iter().filter(|it| !it.is_detail(has_summary) && !is_past(it));

    let is_vouched_for = has_summary || holding().any(|it| it.name.is(STAGES));

    // A fault says more than the absence of health does.
    let trouble =
        counted().filter(|it| it.tells_of_trouble()).min_by_key(|it| it.tone != Tone::Bad);
    if let Some(found) =
        trouble.or_else(|| counted().find(|it| !is_vouched_for && it.has_failing_reason()))
    {
        return Some(found.waits());
    }
    let is_good = |it: &&Condition| it.tone == Tone::Good && !it.name.ends_with(FIRST_STEPS);
    if let Some(good) = summary.or_else(|| holding().find(is_good)) {
        return Some(Health::Ready(state(good.value)));
    }

    let is_unsure = |it: &&Condition| {
        let is_coming = it.is("Unknown") && it.reason.tone() == Tone::Busy;
        let lacks = it.name.is("active") && !it.is("True") && it.reason.has_phrase("not found");
        it.tone == Tone::Neutral && (is_coming || lacks)
    };
    let is_undecided = all.iter().all(|it| it.is("Unknown"));
    all.iter().find(is_unsure).or(all.first().filter(|_| is_undecided)).map(Condition::waits)
}

/// For a kind that runs to an end: the wait, if the conditions tell only that it has begun.
pub(super) fn unfinished(report: &Value) -> Option<Health> {
    let has_begun = |it: &&Condition| it.is("True") && it.name.is("created running started");
    listed(report)
        .iter()
        .find(has_begun)
        .map(|it| Health::Waiting(format!("it has not finished: {}", state(it.value))))
}

pub(super) fn is_scheduled(object: &Value) -> bool {
    !object["spec"]["schedule"].is_null() && object["spec"]["schedule"] != ""
}

/// Whether a condition of this type comes true only when a schedule has fired, which may take days.
pub(super) fn is_of_next_run(object: &Value, name: &str) -> bool {
    is_scheduled(object) && Words::of(name).tells_of_end()
}
