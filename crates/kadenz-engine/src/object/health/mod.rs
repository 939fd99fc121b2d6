//! Whether an object is ready, judged from the object alone.
//!
//! The order is: deletion, an unobserved generation, a package's own rule, then the rule of the
//! kind. A status that describes an older spec never counts, for better or for worse.

mod rule;
mod workload;

use kadenz_api::HealthRule;
use serde_json::Value;

use super::{builtin, group_kind, items, split_api_version, text};

/// A verdict. Reasons are short phrases that leave out the object's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    Waiting(String),
    /// Waiting longer will not help.
    Failed(String),
}

/// What the object itself does not tell.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints<'a> {
    pub rules: &'a [HealthRule],
    /// The custom kind's schema has `status.conditions`.
    pub has_conditions: bool,
    /// The claim's class binds only once a pod uses it.
    pub waits_for_consumer: bool,
    /// The Pod is a hook, and must succeed.
    pub run_to_completion: bool,
}

pub fn judge(object: &Value, hints: &Hints) -> Health {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return waiting("it is being deleted");
    }
    let (group, kind) = group_kind(object);
    let rule = find_rule(object, hints.rules);
    // Of the built-in kinds, only a workload is not usable until its controller has seen it. A Pod's
    // observed generation is the kubelet's, and says nothing about its readiness.
    let is_workload = group == "apps" || (group, kind) == ("", "ReplicationController");
    let is_observed =
        is_workload || !builtin::is_builtin(group) || (rule.is_some() && kind != "Pod");
    if is_observed && is_stale(object, &object["status"]) {
        return unobserved();
    }
    match rule {
        Some(rule) => rule::judge(rule, object)
            .map_or_else(|| by_kind(object, hints), |health| with_cause(health, object)),
        None => by_kind(object, hints),
    }
}

/// A rule says that something is wrong, and only the object's operator can say why.
fn with_cause(health: Health, object: &Value) -> Health {
    let said = [("Stalled", "True"), ("Ready", "False"), ("Ready", "Unknown")]
        .into_iter()
        .find_map(|(name, status)| condition(object, name, status))
        .filter(|found| !text(found, "/message").is_empty());
    match (health, said.map(explain)) {
        (Health::Waiting(rule), Some(cause)) => Health::Waiting(format!("{cause} ({rule})")),
        (Health::Failed(rule), Some(cause)) => Health::Failed(format!("{cause} ({rule})")),
        (health, _) => health,
    }
}

/// Checks that a rule names a kind, and that its expressions compile within the limits.
pub fn check_rule(rule: &HealthRule) -> Result<(), String> {
    if rule.kind.is_empty() {
        return Err("a health rule needs a `kind`".into());
    }
    rule::check(rule)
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

fn by_kind(object: &Value, hints: &Hints) -> Health {
    let phase = text(object, "/status/phase");
    match group_kind(object) {
        ("apps", "Deployment") => workload::deployment(object),
        ("apps", "StatefulSet") => workload::stateful_set(object),
        ("apps", "DaemonSet") => workload::daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set(object),
        ("batch", "Job") => workload::job(object),
        ("", "Pod") => workload::pod(object, hints.run_to_completion),
        ("", "Service") => service(object),
        ("", "Namespace") if phase != "Active" => waiting("it is not active"),
        ("", "PersistentVolumeClaim") => match phase {
            "Bound" => Health::Ready,
            "Lost" => waiting("it has lost its volume"),
            _ if hints.waits_for_consumer => Health::Ready,
            _ => waiting("it is not bound to a volume"),
        },
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            match condition(object, "NamesAccepted", "False") {
                Some(conflict) => Health::Waiting(explain(conflict)),
                None => require(object, "Established", "it is not established"),
            }
        }
        ("apiregistration.k8s.io", "APIService") => {
            require(object, "Available", "it is not available")
        }
        (group, _) if builtin::is_builtin(group) => Health::Ready,
        _ => custom(object, hints.has_conditions),
    }
}

fn service(object: &Value) -> Health {
    let kind = text(object, "/spec/type");
    if kind == "ExternalName" {
        Health::Ready
    } else if text(object, "/spec/clusterIP").is_empty() {
        waiting("it has no cluster IP")
    } else if kind == "LoadBalancer"
        && items(object, "/spec/externalIPs").is_empty()
        && items(object, "/status/loadBalancer/ingress").is_empty()
    {
        waiting("its load balancer has no address")
    } else {
        Health::Ready
    }
}

fn custom(object: &Value, has_conditions: bool) -> Health {
    let conditions = items(object, "/status/conditions");
    if conditions.is_empty() && has_conditions {
        return waiting("its operator has not reported on it");
    }
    let stalled = condition(object, "Stalled", "True");
    if let Some(stalled) = stalled.filter(|stalled| !is_stale(object, stalled)) {
        return Health::Failed(explain(stalled));
    }
    if let Some(reconciling) = condition(object, "Reconciling", "True") {
        return Health::Waiting(explain(reconciling));
    }
    let named = |name: &str| conditions.iter().find(|condition| condition["type"] == name);
    let deciding = named("Ready")
        .map(|ready| (ready, "True"))
        .or_else(|| condition(object, "NotReady", "True").map(|found| (found, "False")))
        .or_else(|| condition(object, "Available", "False").map(|found| (found, "True")));
    match deciding {
        Some((found, _)) if is_stale(object, found) => unobserved(),
        Some((found, wanted)) if !has_status(found, wanted) => Health::Waiting(explain(found)),
        Some(_) => Health::Ready,
        None if stalled.is_some() => unobserved(),
        None if named("Available").is_some_and(|found| is_stale(object, found)) => unobserved(),
        None if !conditions.is_empty() && conditions.iter().all(|one| is_stale(object, one)) => {
            unobserved()
        }
        None => Health::Ready,
    }
}

/// Whether a status, or a condition, says that it describes an older generation.
fn is_stale(object: &Value, report: &Value) -> bool {
    let observed = &report["observedGeneration"];
    let observed = observed.as_i64().or_else(|| observed.as_str()?.parse().ok());
    observed.zip(object["metadata"]["generation"].as_i64()).is_some_and(|(seen, now)| seen < now)
}

fn condition<'a>(object: &'a Value, name: &str, status: &str) -> Option<&'a Value> {
    let conditions = items(object, "/status/conditions");
    conditions.iter().find(|found| found["type"] == name && has_status(found, status))
}

fn has_status(condition: &Value, wanted: &str) -> bool {
    match &condition["status"] {
        Value::Bool(status) => *status == (wanted == "True"),
        status => status.as_str().is_some_and(|status| status.eq_ignore_ascii_case(wanted)),
    }
}

fn require(object: &Value, name: &str, otherwise: &str) -> Health {
    if condition(object, name, "True").is_some() {
        return Health::Ready;
    }
    condition(object, name, "False")
        .map_or_else(|| waiting(otherwise), |found| Health::Waiting(explain(found)))
}

/// `Reason: message` of a condition or a container state, on one line of bounded length.
fn explain(report: &Value) -> String {
    const LONGEST: usize = 300;
    let said = [text(report, "/reason"), text(report, "/message")];
    let said = said.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
    if said.is_empty() {
        let status = report["status"].to_string();
        return format!("condition {} is {}", text(report, "/type"), status.trim_matches('"'));
    }
    let line = said.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut short: String = line.chars().take(LONGEST).collect();
    if short.len() < line.len() {
        short.push_str("...");
    }
    short
}

fn waiting(reason: &str) -> Health {
    Health::Waiting(reason.into())
}

fn unobserved() -> Health {
    waiting("its controller has not seen the latest change")
}
