//! Judges a custom resource by the conventions that operators share.
//!
//! Conditions, main fields and counts are all read, and any of them can hold the object up. Only
//! if they say nothing are the status's other fields and its inner parts read. Nothing but
//! `Stalled` fails an object, since what is degraded can recover.

mod conditions;
mod counts;
mod fields;
mod reader;
mod words;

use serde_json::Value;

use self::reader::Reader;
use super::condition::{self, is_stale};
use super::{Health, Judgement, Rule, StatusSchema, idle, ready, silence, unobserved, waiting};
use crate::{items, text};

/// How many levels of a status are read beneath its own.
const DEPTH: usize = 2;

/// What a status is known to need.
#[derive(Default)]
pub(super) struct Expected {
    /// Types of conditions that must be there, and true.
    pub conditions: Vec<String>,
    /// Dotted paths of further fields that describe the whole object.
    fields: Vec<String>,
    /// A count of what is ready, which Go leaves out while it is zero.
    count: Option<String>,
}

impl Expected {
    pub(super) fn of(status_schema: Option<&StatusSchema>) -> Self {
        let Some(status_schema) = status_schema else { return Self::default() };
        let printed =
            status_schema.printed_conditions.iter().filter(|it| conditions::is_required(it));
        Self {
            conditions: printed.cloned().collect(),
            fields: status_schema.printed_fields.clone(),
            count: status_schema.fields.iter().find(|name| counts::is_readiness(name)).cloned(),
        }
    }
}

/// Whether a field of a status with this name and schema is one that a verdict is read from.
pub(super) fn tells_of_health(name: &str, schema: &Value) -> bool {
    match text(schema, "/type") {
        "array" => ["parents", "ancestors"].contains(&name),
        "integer" => counts::is_readiness(name) || name == "ready",
        "object" => false,
        _ => fields::is_main(name),
    }
}

pub(super) fn judge(object: &Value, status_schema: Option<&StatusSchema>) -> Judgement {
    if is_stale(object, &object["status"]) {
        return unobserved().by(Rule::Generation);
    }
    read(object, &Expected::of(status_schema)).unwrap_or_else(|| by_schema(object, status_schema))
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
    let mut found: Vec<_> = found.into_iter().map(|it| unless_unmeant(it, object)).collect();

    // An object that is idle is rarely also ready, so only a failure outweighs that.
    let is_settled = |it: &&Judgement| matches!(it.health, Health::Failed(_) | Health::Idle(_));
    if let Some(settled) = found.iter().find(is_settled) {
        return Some(settled.clone());
    }

    found.extend(reader.attachments(status));
    found.extend(awaited(object, expected));
    let unfinished = || conditions::unfinished(status).filter(|_| reader.runs_to_end);
    gravest(found)
        .or_else(|| Some(unfinished()?.by(Rule::Conditions)))
        .or_else(|| omitted_count(object, expected))
        .or_else(|| Some(unless_unmeant(reader.aspects(status, DEPTH)?, object)))
}

/// A status may say `Paused` after the spec has ended the pause, or `Stopped` after a crash.
fn unless_unmeant(mut judgement: Judgement, object: &Value) -> Judgement {
    if let Health::Idle(reason) = &judgement.health
        && judgement.rule != Rule::Idle
        && !idle::is_meant(object)
    {
        judgement.health = Health::Waiting(reason.clone());
    }
    judgement
}

fn omitted_count(object: &Value, expected: &Expected) -> Option<Judgement> {
    let mut status =
        object["status"].as_object().filter(|_| !silence::is_blank(&object["status"]))?.clone();
    status.entry(expected.count.clone()?).or_insert(0.into());
    Some(counts::judge(&object["spec"], &status.into())?.by(Rule::Counts))
}

/// The verdict on a status that says nothing.
pub(super) fn by_schema(object: &Value, status_schema: Option<&StatusSchema>) -> Judgement {
    let status = &object["status"];
    let has_conditions = !items(status, "/conditions").is_empty();
    let is_blank = silence::is_blank(status);
    let is_kept = |status_schema: &StatusSchema| {
        // Some operators never fill a field that they declare, so any report will do.
        let has_fields =
            !status_schema.fields.is_empty() || !status_schema.printed_fields.is_empty();
        has_conditions || !(status_schema.has_conditions || has_fields && is_blank)
    };

    let is_empty = |status: &Value| {
        let has_list =
            ["conditions", "parents", "ancestors"].iter().any(|it| status[it].is_array());
        status.as_object().is_none_or(|fields| fields.is_empty())
            || (is_blank && has_list && !has_conditions)
    };

    let health = match status_schema {
        Some(status_schema) if !is_kept(status_schema) => unreported(object),
        // Without a CRD, an empty status is the only sign that the kind has one.
        None if object.get("status").is_some_and(is_empty) => unreported(object),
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
        Some(Health::Waiting(format!("{name} is {word}")))
    });
    said.unwrap_or_else(|| waiting("its operator has not reported on it"))
}

fn awaited(object: &Value, expected: &Expected) -> Option<Judgement> {
    let is_unmet = |name: &&String| {
        condition::find(object, name, "True").is_none() && !conditions::is_of_next_run(object, name)
    };
    let name = expected.conditions.iter().find(is_unmet)?;
    let health = if silence::is_blank(&object["status"]) {
        unreported(object)
    } else {
        Health::Waiting(format!("condition {name} is not yet True"))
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
