//! Reads one object's status, and the parts of it, as conditions, fields and counts.

use serde_json::Value;

use super::fields::{self, Context};
use super::words::Words;
use super::{conditions, counts, gravest};
use crate::health::{Health, Judgement, Rule, waiting};
use crate::{items, text};

/// Lists with a set of conditions for each gateway, or for each listener of one.
const ATTACHMENTS: [&str; 3] = ["parents", "ancestors", "listeners"];
/// The last words of the names of kinds that run to an end.
const TASKS: &str = "backup build experiment job migration restore run snapshot task test workflow";

pub(super) struct Reader<'a> {
    object: &'a Value,
    pub runs_to_end: bool,
}

impl<'a> Reader<'a> {
    pub(super) fn new(object: &'a Value) -> Self {
        let kind = Words::of(text(object, "/kind"));
        let repeats = kind.has("cron scaled scheduled") || conditions::is_scheduled(object);
        Self { object, runs_to_end: kind.ends_with(TASKS) && !repeats }
    }

    fn conditions(&self, report: &Value) -> Option<Judgement> {
        conditions::judge(self.object, report).map(|health| health.by(Rule::Conditions))
    }

    pub(super) fn field(&self, report: &Value, name: &str, value: &Value) -> Option<Judgement> {
        let context =
            Context { runs_to_end: self.runs_to_end, is_ready: conditions::says_ready(report) };
        fields::judge(report, name, value, context).map(|health| health.by(Rule::Fields))
    }

    /// What the conditions, the main fields and the counts of a status, or of a part of one, say.
    pub(super) fn main(&self, report: &Value, spec: &Value) -> Vec<Judgement> {
        let mut found = Vec::from_iter(self.conditions(report));
        let named = present(report).filter(|(name, _)| fields::is_main(name));
        found.extend(named.filter_map(|(name, value)| self.field(report, name, value)));

        // An operator that says `Ready` knows how many it needs for that.
        if !conditions::says_ready(report) {
            let count = |spec, report| Some(counts::judge(spec, report)?.by(Rule::Counts));
            found.extend(count(spec, report));
            for (name, list) in present(report) {
                let groups = items(list, "").iter().filter_map(|group| count(&Value::Null, group));
                found.extend(groups.map(|judgement| within(name, judgement)));
            }
        }
        found
    }

    /// What each parent, ancestor and listener says.
    pub(super) fn attachments(&self, status: &Value) -> Vec<Judgement> {
        let mut found = Vec::new();
        let unanswered = || waiting("it has not answered").by(Rule::Conditions);
        for list in ATTACHMENTS {
            let entries = items(&status[list], "");
            for entry in entries.iter().filter(|entry| !self.is_left_over(entry, entries)) {
                let is_empty = entry["conditions"].as_array().is_some_and(Vec::is_empty);
                let judgement = self.conditions(entry).or_else(|| is_empty.then(unanswered));
                let name =
                    ["/parentRef/name", "/ancestorRef/name", "/name"].map(|it| text(entry, it));
                let part = format!("{} {}", list.trim_end_matches('s'), name.concat());
                found.extend(judgement.map(|judgement| within(part.trim(), judgement)));
            }
        }

        let parents = items(status, "/parents");
        let has_answered = |name: &&str| parents.iter().any(|it| it["parentRef"]["name"] == *name);
        let silent = self.parent_names().filter(|name| !parents.is_empty() && !has_answered(name));
        found.extend(silent.map(|name| within(&format!("parent {name}"), unanswered())));
        found
    }

    fn parent_names(&self) -> impl Iterator<Item = &str> {
        items(self.object, "/spec/parentRefs").iter().map(|parent| text(parent, "/name"))
    }

    /// Whether an entry is of an earlier spec, and nothing is going to renew it: its controller
    /// has seen the present spec, or its parent is no longer named.
    fn is_left_over(&self, entry: &Value, entries: &[Value]) -> bool {
        let is_old = |entry: &Value| conditions::are_stale(self.object, entry);
        let mut siblings =
            entries.iter().filter(|it| it["controllerName"] == entry["controllerName"]);
        let is_dropped = self.parent_names().next().is_some()
            && self.parent_names().all(|name| entry["parentRef"]["name"] != name);
        is_old(entry) && (is_dropped || !siblings.all(is_old))
    }

    /// What the lesser fields of `report` say, and its parts, down to `depth` levels.
    pub(super) fn aspects(&self, report: &Value, depth: usize) -> Option<Judgement> {
        let mut found = Vec::new();
        for (name, value) in present(report) {
            if fields::is_aspect(name) {
                found.extend(self.field(report, name, value));
            }
            if depth == 0 || name == "conditions" || ATTACHMENTS.contains(&name.as_str()) {
                continue;
            }

            let inner = match value {
                // Only by their conditions, since a list of words is often one of past runs.
                Value::Array(list) => gravest(list.iter().filter_map(|it| self.conditions(it))),
                _ => gravest(self.main(value, &Value::Null))
                    .or_else(|| self.aspects(value, depth - 1)),
            };
            found.extend(inner.map(|judgement| within(name, judgement)));
        }
        gravest(found).or_else(|| Some(Health::Waiting(fields::error(report)?).by(Rule::Fields)))
    }
}

/// The fields of `report` that describe the present.
fn present(report: &Value) -> impl Iterator<Item = (&String, &Value)> {
    report.as_object().into_iter().flatten().filter(|(name, _)| Words::of(name).is_of_present())
}

/// A verdict on a part, as one on the whole. A part that has failed may yet be replaced.
fn within(part: &str, mut judgement: Judgement) -> Judgement {
    let reason = format!("{part}: {}", judgement.health.reason());
    judgement.health = match judgement.health {
        Health::Ready(_) => Health::Ready(reason),
        Health::Idle(_) => Health::Idle(reason),
        Health::Waiting(_) | Health::Failed(_) => Health::Waiting(reason),
    };
    judgement
}
