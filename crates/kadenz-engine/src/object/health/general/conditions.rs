//! Reads a list of conditions by the words in their types.
//!
//! `Ready` sums up the others, so only a few can overrule it. Without it, `Available` and its like
//! sum up the conditions of parts, such as `IngressReady`.

use jiff::Timestamp;
use serde_json::Value;

use super::words::{Tone, Words};
use crate::object::health::condition::{explain, has_status, is_stale, state};
use crate::object::health::{Health, unobserved};
use crate::object::{items, text};

const SUMMARIES: &str = "available complete completed healthy succeeded successful";
/// These speak of the whole object, and so count beside a summary.
const STAGES: &str = "accepted admitted applied configured deployed established installed \
    programmed reconciled resolvedrefs synced valid";
/// `Ready` may describe what runs, while one of these says that the spec has not reached it.
const OVERRULE_WHEN_FALSE: &str = "accepted available healthy programmed reconciled synced";
const OVERRULE_WHEN_TRUE: &str = "degraded error failed failure invalid";
/// Work that goes on beside a ready object, or, for Deployments' imitators, has ended.
const BACKGROUND: &str = "issuing pending progressing";

struct Condition<'a> {
    value: &'a Value,
    name: Words,
    tone: Tone,
    reason: Words,
}

impl<'a> Condition<'a> {
    fn new(value: &'a Value) -> Self {
        let name = Words::of(text(value, "/type").rsplit('/').next().unwrap_or_default());
        Self { value, tone: name.tone_as_type(), name, reason: Words::of(text(value, "/reason")) }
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
    fn objects(&self) -> bool {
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
        self.changed_at().zip(other.changed_at()).is_some_and(|(own, other)| own < other)
    }

    fn overrules(&self, ready: &Self) -> bool {
        let is_history = self.precedes(ready);
        match self.tone {
            Tone::Good => self.name.is(OVERRULE_WHEN_FALSE) && self.is("False"),
            Tone::Bad => self.name.is(OVERRULE_WHEN_TRUE) && self.is("True") && !is_history,
            Tone::Busy => self.is("True") && !self.name.ends_with(BACKGROUND) && !is_history,
            _ => false,
        }
    }

    /// Whether it is about a part that another condition sums up, or that is switched off.
    fn is_detail(&self, has_summary: bool) -> bool {
        let is_part = self.tone == Tone::Good && !self.name.is(SUMMARIES) && !self.name.is(STAGES);
        let is_off = self.reason.has("disabled") || self.reason.is("notrequired notapplicable");
        is_part && (has_summary || is_off)
    }

    fn waits(&self) -> Health {
        let (state, said) = (state(self.value), explain(self.value));
        let needs_type = said != state && !self.name.is("ready notready reconciling");
        Health::Waiting(if needs_type { format!("{state}: {said}") } else { said })
    }
}

/// The conditions of a status or of a part of one. Of two of one type, the newer stands.
fn listed(report: &Value) -> Vec<Condition<'_>> {
    let values = items(report, "/conditions").iter();
    let mut all: Vec<_> = values.filter(|it| !it["status"].is_null()).map(Condition::new).collect();
    all.sort_by_cached_key(Condition::changed_at);
    let mut seen = std::collections::HashSet::new();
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
    let all = listed(report);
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
    if are_stale(object, report) {
        return Some(unobserved());
    }

    if let Some(ready) = all.iter().find(|it| it.name.is("ready")) {
        let overruling = all.iter().filter(is_current).find(|it| it.overrules(ready));
        let objection = if ready.is("True") { overruling } else { Some(ready) };
        return Some(objection.map_or_else(|| Health::Ready(state(ready.value)), Condition::waits));
    }
    without_ready(object, &all)
}

fn without_ready(object: &Value, all: &[Condition]) -> Option<Health> {
    let summary = all.iter().find(|it| it.name.is(SUMMARIES) && it.is("True"));
    let end = summary.or_else(|| all.iter().find(|it| it.name.is("running") && it.is("True")));
    let is_past = |it: &Condition| {
        let is_step = it.tone == Tone::Busy && !it.name.is("progressing");
        (is_step && end.is_some_and(|end| it.precedes(end)))
            || (it.tone != Tone::Good && is_stale(object, it.value))
    };
    let counted = all.iter().filter(|it| !it.is_detail(summary.is_some()) && !is_past(it));

    // A fault says more than the absence of health does.
    if let Some(objection) = counted.filter(|it| it.objects()).min_by_key(|it| it.tone != Tone::Bad)
    {
        return Some(objection.waits());
    }
    if let Some(good) =
        summary.or_else(|| all.iter().find(|it| it.tone == Tone::Good && it.is("True")))
    {
        return Some(Health::Ready(state(good.value)));
    }

    // The types mean nothing to us, but a reason may.
    let is_troubled = |it: &&Condition| {
        let is_failing = it.reason.tone() == Tone::Bad && !it.reason.has("no non not");
        it.tone == Tone::Neutral && !it.is("True") && (is_failing || it.reason.tone() == Tone::Busy)
    };
    let is_undecided = all.iter().all(|it| it.is("Unknown"));
    all.iter().find(is_troubled).or(all.first().filter(|_| is_undecided)).map(Condition::waits)
}
