//! Reads the fields of a status that hold a word or a flag, such as `phase` and `ready`.

use serde_json::Value;

use super::words::{Tone, Words};
use crate::health::Health;

/// Fields that describe the whole object.
const MAIN: &str =
    "phase state status health currentstate currentstatus healthstatus overallstatus";
const FLAGS: &str = "ready isready readytouse healthy available applied synced valid";
/// Names that end so describe a part or an aspect, as `certificateStatus` does.
const ASPECTS: &str = "phase state status health compliant result";
const ERRORS: [&str; 4] = ["failureMessage", "failureReason", "error", "errorMessage"];

/// What bears on the meaning of a word.
#[derive(Clone, Copy)]
pub(super) struct Context {
    /// The kind runs to an end, so `Running` is not yet ready.
    pub runs_to_end: bool,
    /// A condition says that it is ready, which a word must clearly contradict.
    pub is_ready: bool,
}

pub(super) fn is_main(name: &str) -> bool {
    let name = Words::of(name);
    name.is(MAIN) || name.is(FLAGS)
}

pub(super) fn is_aspect(name: &str) -> bool {
    Words::of(name).ends_with(ASPECTS)
}

/// The verdict of the field `name` of `report`, which has `value`.
pub(super) fn judge(report: &Value, name: &str, value: &Value, context: Context) -> Option<Health> {
    let said = match value {
        Value::String(text) => text.clone(),
        Value::Bool(flag) => flag.to_string(),
        _ => return None,
    };
    let words = Words::of(&said);
    let is_flag = Words::of(name).is(FLAGS) || Words::of(name).is("status");
    let tone = match fraction(&said) {
        Some((have, want)) if is_flag => {
            if have < want {
                Tone::Busy
            } else {
                Tone::Good
            }
        }
        _ if is_flag && words.is("true") => Tone::Good,
        _ if is_flag && words.is("false") => Tone::Bad,
        _ => words.tone(),
    };

    let fact = format!("{name} is {said}");
    match tone {
        Tone::Neutral => None,
        Tone::Doubtful if context.is_ready => None,
        Tone::Good => Some(Health::Ready(fact)),
        Tone::Active if !context.runs_to_end || context.is_ready => Some(Health::Ready(fact)),
        Tone::Idle => Some(Health::Idle(fact)),
        _ => {
            let cause = error(report).or_else(|| message(report, &["message", "reason"]));
            Some(Health::Waiting(cause.map_or(fact.clone(), |cause| format!("{fact}: {cause}"))))
        }
    }
}

/// As in `2/3`.
fn fraction(text: &str) -> Option<(u64, u64)> {
    let (have, want) = text.split_once('/')?;
    have.trim().parse().ok().zip(want.trim().parse().ok())
}

/// The error that a status holds, if it holds one.
pub(super) fn error(report: &Value) -> Option<String> {
    message(report, &ERRORS)
}

fn message(report: &Value, fields: &[&str]) -> Option<String> {
    let mut texts = fields.iter().map(|field| &report[field]).filter_map(|value| {
        value.as_str().or_else(|| value["message"].as_str()).filter(|text| !text.trim().is_empty())
    });
    texts.next().map(String::from)
}
