//! Judges a custom resource by the conventions that operators share.
//!
//! Conditions, main fields and counts are all read, and any of them can hold the object up. Only
//! if they say nothing are the status's other fields and its inner parts read. Nothing but
//! `Stalled` fails an object, since what is degraded can recover.

mod conditions;
mod counts;
mod fields;
mod words;

use serde_json::Value;

use self::fields::Context;
use self::words::Words;
use super::condition::{self, is_stale, quote};
use super::{Health, Judgement, Promise, Rule, idle, ready, silence, unobserved, waiting};
use crate::object::{items, text};

/// Lists with a set of conditions for each gateway, or for each listener of one.
const ATTACHMENTS: [&str; 3] = ["parents", "ancestors", "listeners"];
/// The last words of the names of kinds that run to an end.
const TASKS: &str = "backup build experiment job migration restore run snapshot task test workflow";
/// How many levels of a status are read beneath its own.
const DEPTH: usize = 2;

/// What a status is known to need.
#[derive(Default)]
pub(super) struct Expected {
    /// Types of conditions that must be there, and true.
    pub conditions: Vec<String>,
    /// Dotted paths of further fields that describe the whole object.
    fields: Vec<String>,
}

impl Expected {
    pub(super) fn of(promise: Option<&Promise>) -> Self {
        let Some(promise) = promise else { return Self::default() };
        let printed = promise.printed_conditions.iter().filter(|it| conditions::is_required(it));
        Self { conditions: printed.cloned().collect(), fields: promise.printed_fields.clone() }
    }
}

/// Whether a field of a status with this name and schema is one that a verdict is read from.
pub(super) fn tells_of_health(name: &str, schema: &Value) -> bool {
    match text(schema, "/type") {
        "array" => ["parents", "ancestors"].contains(&name),
        "integer" => counts::is_readiness(name),
        "object" => false,
        _ => fields::is_main(name),
    }
}

pub(super) fn judge(object: &Value, promise: Option<&Promise>) -> Judgement {
    if is_stale(object, &object["status"]) {
        return unobserved().by(Rule::Generation);
    }
    read(object, &Expected::of(promise)).unwrap_or_else(|| by_schema(object, promise))
}

/// What the status says; `None` if it says nothing that is understood.
pub(super) fn read(object: &Value, expected: &Expected) -> Option<Judgement> {
    let (reader, status) = (Reader::new(object), &object["status"]);
    let mut found = reader.main(status, &object["spec"]);
    found.extend(idle::scaled_to_zero(object).map(|idle| idle.by(Rule::Idle)));
    for path in &expected.fields {
        let (name, value) = (path.rsplit('.').next().unwrap_or_default(), at(status, path));
        found.extend(reader.field(status, name, value));
    }
    // An object that is idle is rarely also ready, so only a failure outweighs that.
    let is_settled = |it: &&Judgement| matches!(it.health, Health::Failed(_) | Health::Idle(_));
    if let Some(settled) = found.iter().find(is_settled) {
        return Some(settled.clone());
    }

    found.extend(reader.attachments(status));
    found.extend(awaited(object, expected));
    gravest(found).or_else(|| reader.aspects(status, DEPTH))
}

/// The verdict on a status that says nothing.
pub(super) fn by_schema(object: &Value, promise: Option<&Promise>) -> Judgement {
    let status = &object["status"];
    let has_conditions = !items(status, "/conditions").is_empty();
    let is_kept = |promise: &Promise| {
        let mut fields = promise.fields.iter().chain(&promise.printed_fields).peekable();
        let has_fields =
            fields.peek().is_none() || fields.any(|it| !silence::is_blank(at(status, it)));
        has_conditions || (!promise.has_conditions && has_fields)
    };
    let is_blank = silence::is_blank(status);

    let health = match promise {
        Some(promise) if !is_kept(promise) => unreported(object),
        // Without a CRD, an empty status is the only sign that the kind has one.
        None if is_blank && object.get("status").is_some() => unreported(object),
        None if is_blank => ready("it has no status, and no CRD says that it should"),
        Some(_) if is_blank => ready("its kind promises no status"),
        _ => ready("its status tells of nothing wrong"),
    };
    health.by(Rule::Schema)
}

pub(super) fn unreported(object: &Value) -> Health {
    let mut fields = object["status"].as_object().into_iter().flatten();
    let said = fields.find_map(|(name, value)| {
        let word = value.as_str().filter(|word| fields::is_main(name) && !word.is_empty())?;
        Some(Health::Waiting(quote(&format!("{name} is {word}"))))
    });
    said.unwrap_or_else(|| waiting("its operator has not reported on it"))
}

fn awaited(object: &Value, expected: &Expected) -> Option<Judgement> {
    let is_unmet = |name: &&String| condition::find(object, name, "True").is_none();
    let name = expected.conditions.iter().find(is_unmet)?;
    let health = match items(object, "/status/conditions") {
        [] => unreported(object),
        _ => Health::Waiting(quote(&format!("condition {name} is not yet True"))),
    };
    Some(health.by(Rule::Conditions))
}

fn at<'a>(status: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(status, |value, field| &value[field])
}

/// The first that holds the object up, or else the first.
fn gravest(found: impl IntoIterator<Item = Judgement>) -> Option<Judgement> {
    found.into_iter().min_by_key(|it| !it.health.holds_up())
}

/// A verdict on a part, as one on the whole. A part that has failed may yet be replaced.
fn within(part: &str, mut judgement: Judgement) -> Judgement {
    let reason = quote(&format!("{part}: {}", judgement.health.reason()));
    judgement.health = match judgement.health {
        Health::Ready(_) => Health::Ready(reason),
        Health::Idle(_) => Health::Idle(reason),
        Health::Waiting(_) | Health::Failed(_) => Health::Waiting(reason),
    };
    judgement
}

struct Reader<'a> {
    object: &'a Value,
    runs_to_end: bool,
}

impl<'a> Reader<'a> {
    fn new(object: &'a Value) -> Self {
        let kind = Words::of(text(object, "/kind"));
        Self { object, runs_to_end: kind.ends_with(TASKS) && !kind.has("cron scaled scheduled") }
    }

    fn conditions(&self, report: &Value) -> Option<Judgement> {
        conditions::judge(self.object, report).map(|health| health.by(Rule::Conditions))
    }

    fn field(&self, report: &Value, name: &str, value: &Value) -> Option<Judgement> {
        let context =
            Context { runs_to_end: self.runs_to_end, is_ready: conditions::says_ready(report) };
        fields::judge(report, name, value, context).map(|health| health.by(Rule::Fields))
    }

    /// What the conditions, the main fields and the counts of a status, or of a part of one, say.
    fn main(&self, report: &Value, spec: &Value) -> Vec<Judgement> {
        let mut found = Vec::from_iter(self.conditions(report));
        let named =
            report.as_object().into_iter().flatten().filter(|(name, _)| fields::is_main(name));
        found.extend(named.filter_map(|(name, value)| self.field(report, name, value)));
        // An operator that says `Ready` knows how many it needs for that.
        if !conditions::says_ready(report) {
            found.extend(counts::judge(spec, report).map(|health| health.by(Rule::Counts)));
        }
        found
    }

    fn attachments(&self, status: &Value) -> Vec<Judgement> {
        let mut found = Vec::new();
        for list in ATTACHMENTS {
            let entries = items(&status[list], "");
            let is_old = |entry: &Value| conditions::are_stale(self.object, entry);
            // A controller that has seen this generation may have left an entry of the last behind.
            let is_left_over = |entry: &Value| {
                let is_sibling = |it: &&Value| it["controllerName"] == entry["controllerName"];
                is_old(entry) && !entries.iter().filter(is_sibling).all(is_old)
            };
            for entry in entries.iter().filter(|entry| !is_left_over(entry)) {
                let is_empty = entry["conditions"].as_array().is_some_and(Vec::is_empty);
                let unanswered =
                    is_empty.then(|| waiting("it has not answered").by(Rule::Conditions));
                let name =
                    ["/parentRef/name", "/ancestorRef/name", "/name"].map(|it| text(entry, it));
                let part = format!("{} {}", list.trim_end_matches('s'), name.concat());
                found.extend(
                    self.conditions(entry).or(unanswered).map(|it| within(part.trim(), it)),
                );
            }
        }
        found
    }

    /// What the lesser fields of `report` say, and its parts, down to `depth` levels.
    fn aspects(&self, report: &Value, depth: usize) -> Option<Judgement> {
        let mut found = Vec::new();
        for (name, value) in report.as_object().into_iter().flatten() {
            if fields::is_aspect(name) {
                found.extend(self.field(report, name, value));
            }
            let is_read = name == "conditions" || ATTACHMENTS.contains(&name.as_str());
            if depth == 0 || is_read || Words::of(name).starts_with(fields::NOT_PRESENT) {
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
