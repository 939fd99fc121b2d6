//! Rules for well-known kinds that the conventions get wrong: the files of the crate's `health/`
//! folder, one for each API group. `docs/health.md` gives their format.

use std::sync::{LazyLock, OnceLock};

use serde::Deserialize;
use serde_json::Value;

use super::condition::is_stale;
use super::general::{self, Expected};
use super::{Health, Judgement, Rule, StatusSchema, ready, rule, unobserved, with_cause};
use crate::group_kind;

/// API groups and their files' text.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/health_files.rs"));

/// A file is parsed when its group is first met. A test parses all of them.
static PARSED: LazyLock<Vec<OnceLock<Option<File>>>> =
    LazyLock::new(|| FILES.iter().map(|_| OnceLock::new()).collect());

#[derive(Debug, Deserialize)]
struct File {
    /// The file also covers `*.<group>`.
    #[serde(default)]
    subgroups: bool,
    kinds: Vec<Kinds>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Kinds {
    /// `*` stands for each kind that no other entry names.
    names: Vec<String>,
    status: Option<Reporting>,
    /// Types of conditions that must be there, and true.
    awaits: Vec<String>,
    /// Types of conditions, and fields of the status, that mislead.
    ignores: Vec<String>,
    rules: Vec<Case>,
}

/// What it means when a status says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reporting {
    Required,
    Optional,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    when: String,
    verdict: Verdict,
    reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Ready,
    Idle,
    Waiting,
    Failed,
}

/// What the library knows of one kind.
pub(super) struct Entry {
    group: &'static str,
    kinds: &'static Kinds,
}

/// The entry in the file of the object's group, or else of the nearest group above it.
pub(super) fn find(object: &Value) -> Option<Entry> {
    let (own_group, kind) = group_kind(object);
    let above = own_group.match_indices('.').map(|(dot, _)| &own_group[dot + 1..]);
    std::iter::once(own_group).chain(above).find_map(|wanted| {
        let place = FILES.iter().position(|(group, _)| *group == wanted)?;
        let (group, text) = FILES[place];
        let file = PARSED[place].get_or_init(|| parse(text).ok()).as_ref()?;

        let named = |name: &str| file.kinds.iter().find(|it| it.names.iter().any(|it| it == name));
        let kinds = named(kind).or_else(|| named("*"))?;
        (file.subgroups || group == own_group).then_some(Entry { group, kinds })
    })
}

fn parse(text: &str) -> Result<File, Box<dyn std::error::Error>> {
    Ok(serde_json::from_value(crate::yaml::value(text)?)?)
}

impl Entry {
    pub(super) fn judge(&self, object: &Value, status_schema: Option<&StatusSchema>) -> Judgement {
        let (source, visible) = (Rule::Library(self.group), self.without_ignored(object));
        if is_stale(&visible, &visible["status"]) {
            return unobserved().by(Rule::Generation);
        }
        if let Some(health) = self.kinds.rules.iter().find_map(|case| case.judge(object)) {
            return with_cause(health, object).by(source);
        }

        let mut expected = Expected::of(status_schema);
        expected.conditions.retain(|name| !self.kinds.ignores.contains(name));
        if self.kinds.status == Some(Reporting::Optional) {
            expected.conditions.clear();
        }
        expected.conditions.extend(self.kinds.awaits.iter().cloned());
        general::read(&visible, &expected).unwrap_or_else(|| match self.kinds.status {
            Some(Reporting::Optional) => ready("its kind need not report").by(source),
            Some(Reporting::Required) => general::unreported(&visible).by(source),
            None => general::by_schema(&visible, status_schema),
        })
    }

    fn without_ignored(&self, object: &Value) -> Value {
        let is_ignored = |name: &str| self.kinds.ignores.iter().any(|ignored| ignored == name);
        let mut object = object.clone();
        if let Some(Value::Object(status)) = object.get_mut("status") {
            status.retain(|field, _| !is_ignored(field));
        }
        if let Some(Value::Array(conditions)) = object.pointer_mut("/status/conditions") {
            conditions.retain(|condition| !condition["type"].as_str().is_some_and(is_ignored));
        }
        object
    }
}

impl Case {
    /// An expression that meets a field of an unexpected type leaves the object to the conventions.
    fn judge(&self, object: &Value) -> Option<Health> {
        let verdict = match self.verdict {
            Verdict::Ready => Health::Ready,
            Verdict::Idle => Health::Idle,
            Verdict::Waiting => Health::Waiting,
            Verdict::Failed => Health::Failed,
        };
        rule::holds(&self.when, object).unwrap_or(false).then(|| verdict(self.reason.clone()))
    }
}

#[cfg(test)]
mod tests;
