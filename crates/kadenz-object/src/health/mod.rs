//! Whether an object is ready, judged from the object and from what its kind promises.
//!
//! The first of these that has an answer decides: `assumeReady`, deletion, a rule of the user or
//! the package, a pause, then the kind. Built-in kinds have code of their own. A custom kind is
//! looked up in the library, and otherwise read by convention.
//!
//! A status that describes an older spec never counts, for better or for worse.

mod condition;
mod general;
mod idle;
mod library;
mod native;
mod rule;
mod rule_error;
mod silence;
mod status_schema;
mod workload;

use std::fmt;

use kadenz_api::{HealthRule, ObjectId};
use serde_json::Value;

use self::condition::{explain, is_stale};
pub use self::native::{
    ClassLookup, binds_on_first_use, class_of_unbound_claim, waits_for_consumer,
};
pub use self::rule_error::{ExpressionError, RuleError};
pub use self::silence::Missing;
pub use self::status_schema::StatusSchema;
use super::{builtin, group_kind, id_of, is_terminating, split_api_version, text};

/// A verdict and its reason, which leaves out the object's name. It may quote an operator in full,
/// so redact it, and only then make it [`brief`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Ready(String),
    /// It is paused, suspended or scaled to zero on purpose, and holds nothing up.
    Idle(String),
    Waiting(String),
    /// Waiting longer will not help.
    Failed(String),
}

impl Health {
    pub fn holds_up(&self) -> bool {
        matches!(self, Self::Waiting(_) | Self::Failed(_))
    }

    pub fn reason(&self) -> &str {
        let (Self::Ready(reason)
        | Self::Idle(reason)
        | Self::Waiting(reason)
        | Self::Failed(reason)) = self;
        reason
    }

    fn by(self, rule: Rule) -> Judgement {
        Judgement { health: self, rule, missing: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Judgement {
    pub health: Health,
    pub rule: Rule,
    /// What the cluster may lack, if nothing has attended to the object.
    pub missing: Option<Missing>,
}

/// What decided a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Assumed,
    /// It is absent, hidden, or being deleted.
    Existence,
    Generation,
    User,
    Package,
    Idle,
    BuiltIn,
    /// The library's file for this API group.
    Library(&'static str),
    Conditions,
    Fields,
    Counts,
    /// The status says nothing, so the verdict follows from whether it should.
    Schema,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Assumed => "assume-ready",
            Self::Existence => "existence",
            Self::Generation => "generation",
            Self::User => "user",
            Self::Package => "package",
            Self::Idle => "idle",
            Self::BuiltIn => "built-in",
            Self::Library(group) => return write!(f, "library/{group}"),
            Self::Conditions => "conditions",
            Self::Fields => "fields",
            Self::Counts => "counts",
            Self::Schema => "schema",
        })
    }
}

/// What the object itself does not tell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    /// Entries of `assumeReady`.
    pub assumed: &'a [String],
    /// The rules of `--health`, which win over the package's.
    pub user_rules: &'a [HealthRule],
    pub package_rules: &'a [HealthRule],
    /// What a custom kind's CRD says of its status, if the CRD is known.
    pub status_schema: Option<&'a StatusSchema>,
    /// The claim's class binds only once a pod uses it.
    pub waits_for_consumer: bool,
    /// The Pod is a hook, and must succeed.
    pub run_to_completion: bool,
    pub skips_library: bool,
}

pub fn judge(object: &Value, hints: &Hints) -> Judgement {
    if is_assumed(hints.assumed, &id_of(object)) {
        return ready("it is assumed to be ready").by(Rule::Assumed);
    }
    if is_terminating(object) {
        return waiting("it is being deleted").by(Rule::Existence);
    }

    let judgement = by_rule(object, hints).unwrap_or_else(|| by_kind(object, hints));
    let is_waiting = matches!(judgement.health, Health::Waiting(_));
    let missing = silence::missing(object, hints.status_schema).filter(|_| is_waiting);
    Judgement { missing, ..judgement }
}

/// A reason on one line of bounded length. Its end stays, where a rule or a cause is named.
pub fn brief(reason: &str) -> String {
    const HEAD: usize = 300;
    const TAIL: usize = 100;
    let line = reason.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.len() <= HEAD + TAIL {
        return line;
    }
    let (head, tail) = (line.floor_char_boundary(HEAD), line.ceil_char_boundary(line.len() - TAIL));
    format!("{} … {}", &line[..head], &line[tail..])
}

/// The verdict on an object that cannot be looked at.
pub fn unseen(why: &str) -> Judgement {
    waiting(why).by(Rule::Existence)
}

/// Whether an entry of `assumeReady` names the object. Its kind may have any case, and a group.
pub fn is_assumed(entries: &[String], id: &ObjectId) -> bool {
    entries.iter().any(|entry| {
        let (kind, name) = entry.split_once('/').unwrap_or((entry, &id.name));
        let (kind, group) = kind.split_once('.').unwrap_or((kind, &id.group));
        kind.eq_ignore_ascii_case(&id.kind) && group == id.group && name == id.name
    })
}

/// Whether the verdict may depend on [`Hints::status_schema`], which costs a request to learn.
pub fn needs_status_schema(object: &Value) -> bool {
    let has_answered = |status| condition::find(object, "Ready", status).is_some();
    !builtin::is_builtin(group_kind(object).0) && !has_answered("True") && !has_answered("False")
}

/// Checks that a rule names a kind, and that its expressions compile within the limits.
pub fn check_rule(rule: &HealthRule) -> Result<(), RuleError> {
    if rule.kind.is_empty() {
        return Err(RuleError::NoKind);
    }
    rule::check(rule)
}

/// Whether a rule that is given later takes the place of an earlier one.
pub fn replaces(new: &HealthRule, old: &HealthRule) -> bool {
    let is_for_all = new.api_version.is_empty();
    new.kind == old.kind && (is_for_all || new.api_version == old.api_version)
}

fn by_rule(object: &Value, hints: &Hints) -> Option<Judgement> {
    let (rule, source) = [(hints.user_rules, Rule::User), (hints.package_rules, Rule::Package)]
        .into_iter()
        .find_map(|(rules, source)| Some((find_rule(object, rules)?, source)))?;

    // A Pod's observed generation is the kubelet's, and says nothing about its readiness.
    if group_kind(object) != ("", "Pod") && is_stale(object, &object["status"]) {
        // What is paused may never be observed.
        let paused = idle::paused(object).map(|health| health.by(Rule::Idle));
        return paused.or_else(|| Some(unobserved().by(Rule::Generation)));
    }
    Some(with_cause(rule::judge(rule, object)?, object).by(source))
}

fn by_kind(object: &Value, hints: &Hints) -> Judgement {
    if let Some(paused) = idle::paused(object) {
        return paused.by(Rule::Idle);
    }
    if builtin::is_builtin(group_kind(object).0) {
        return native::judge(object, hints);
    }
    match library::find(object).filter(|_| !hints.skips_library) {
        Some(entry) => entry.judge(object, hints.status_schema),
        None => general::judge(object, hints.status_schema),
    }
}

/// A rule says that something is wrong, and only the object's operator can say why.
fn with_cause(health: Health, object: &Value) -> Health {
    let said = [("Stalled", "True"), ("Ready", "False"), ("Ready", "Unknown")]
        .into_iter()
        .find_map(|(name, status)| condition::find(object, name, status))
        .filter(|found| !text(found, "/message").is_empty());
    match (health, said.map(explain)) {
        (Health::Waiting(rule), Some(cause)) => Health::Waiting(format!("{cause} ({rule})")),
        (Health::Failed(rule), Some(cause)) => Health::Failed(format!("{cause} ({rule})")),
        (health, _) => health,
    }
}

/// The rule for this version of the kind, else for another version, else for any group.
fn find_rule<'a>(object: &Value, rules: &'a [HealthRule]) -> Option<&'a HealthRule> {
    let (group, kind) = group_kind(object);
    let closeness = |rule: &HealthRule| match rule.api_version.as_str() {
        same if same == text(object, "/apiVersion") => Some(0),
        "" => Some(2),
        other => (split_api_version(other).0 == group).then_some(1),
    };
    let candidates = rules.iter().filter(|rule| rule.kind == kind);
    let ranked = candidates.filter_map(|rule| Some((closeness(rule)?, rule)));
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, rule)| rule)
}

fn ready(reason: &str) -> Health {
    Health::Ready(reason.into())
}

fn waiting(reason: &str) -> Health {
    Health::Waiting(reason.into())
}

fn unobserved() -> Health {
    waiting("its controller has not seen the latest change")
}
