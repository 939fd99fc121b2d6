//! Changes that the server refuses in place, and what survives when an object is made anew.

use kadenz_api::ObjectId;
use serde_json::Value;

use super::redact::skip_value;
use super::tidy::port_key;
use super::{fields, group_kind, id_of, items, items_mut, pods, put, put_default, text};
use crate::guard::{self, Case, Consent, Ownership, Spared};

/// Gives a Service's replacement the addresses and node ports that the live one was allotted,
/// where it asks for no others and its type can hold them. A workload's gets the replicas.
pub fn carry_over(desired: &mut Value, live: &Value) {
    if group_kind(desired) != ("", "Service") {
        if let Some(replicas) = live["spec"]["replicas"].as_i64() {
            put(desired, &["spec", "replicas"], replicas.into());
        }
        return;
    }
    let (Some(spec), old) = (desired.get_mut("spec"), &live["spec"]) else { return };
    let kind = text(spec, "/type").to_owned();

    let address = text(old, "/clusterIP");
    let asks = !text(spec, "/clusterIP").is_empty() || !items(spec, "/clusterIPs").is_empty();
    let same_family =
        spec["ipFamilies"][0].is_null() || spec["ipFamilies"][0] == old["ipFamilies"][0];
    if kind != "ExternalName" && !asks && same_family && !matches!(address, "" | "None") {
        put(spec, &["clusterIP"], address.into());
        let dual = items(spec, "/ipFamilies").len() > 1
            || text(spec, "/ipFamilyPolicy").ends_with("DualStack");
        let addresses = items(old, "/clusterIPs").iter().take(if dual { 2 } else { 1 });
        if old["clusterIPs"].is_array() {
            put(spec, &["clusterIPs"], addresses.cloned().collect());
        }
    }

    if !matches!(kind.as_str(), "NodePort" | "LoadBalancer") {
        return;
    }
    let node_port = |port: &Value| port["nodePort"].as_i64().filter(|number| *number != 0);
    let mut taken: Vec<_> = items(spec, "/ports")
        .iter()
        .filter_map(|port| Some((node_port(port)?, port["port"].clone())))
        .collect();
    for port in items_mut(spec, "/ports").iter_mut().filter(|port| node_port(port).is_none()) {
        let earlier = items(old, "/ports");
        let by_name = earlier.iter().find(|other| text(other, "/name") == text(port, "/name"));
        let by_number =
            || earlier.iter().find(|other| port_key(other, "port") == port_key(port, "port"));
        // One port's TCP and UDP sides may share a node port; two ports may not.
        let is_free =
            |number: &i64| taken.iter().all(|(used, by)| used != number || *by == port["port"]);
        if let Some(number) = by_name.or_else(by_number).and_then(node_port).filter(is_free) {
            taken.push((number, port["port"].clone()));
            put(port, &["nodePort"], number.into());
        }
    }

    if kind == "LoadBalancer"
        && spec["externalTrafficPolicy"] == "Local"
        && let Some(number) = old["healthCheckNodePort"].as_i64()
    {
        put_default(spec, &["healthCheckNodePort"], number);
    }
}

/// Whether deleting the object would destroy data, or other objects.
pub fn is_irreplaceable(id: &ObjectId) -> bool {
    matches!(
        (id.group.as_str(), id.kind.as_str()),
        ("", "PersistentVolumeClaim" | "PersistentVolume" | "Namespace")
            | ("apiextensions.k8s.io", "CustomResourceDefinition")
    )
}

/// How `--force` makes an object anew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replacement {
    Never,
    /// A StatefulSet alone is deleted, and the new one adopts its pods.
    KeepingPods,
    Whole,
}

impl Replacement {
    pub fn of(desired: &Value, live: &Value) -> Self {
        // A running pod cannot be given another claim, and its StatefulSet would be stuck on that.
        let claims = pods::claim_prefixes(live);
        let pods_fit = pods::claim_prefixes(desired).iter().all(|claim| claims.contains(claim));
        let keeps_pods = id_of(live).is("apps", "StatefulSet") && pods_fit;
        // Claims that the object owns are freed first, or stay with its pods.
        let (consent, ownership) = (Consent::default(), Ownership::Disregarded);
        match guard::judge(&Case { live, consent, ownership, contents: None, goes_too: &|_| false })
        {
            Ok(()) | Err(Spared::Unseen) if keeps_pods => Self::KeepingPods,
            Ok(()) | Err(Spared::Unseen) => Self::Whole,
            Err(_) => Self::Never,
        }
    }

    /// What to do about a change to an immutable field.
    pub fn hint(self) -> &'static str {
        match self {
            Self::Never => {
                "restore the value; kadenz never replaces this object, since data would be lost"
            }
            Self::KeepingPods => {
                "restore the value, or pass --force to replace the object and keep its pods and claims"
            }
            Self::Whole => "restore the value, or pass --force to replace the object",
        }
    }
}

/// The labels that a StatefulSet's pods need for it to adopt them. Null is one that they must lack.
pub fn adoption_labels(set: &Value) -> Value {
    let selector = &set["spec"]["selector"];
    let equal = selector["matchLabels"].as_object().into_iter().flat_map(|labels| labels.keys());
    let others = items(selector, "/matchExpressions").iter().map(|it| text(it, "/key"));
    let labels = &set["spec"]["template"]["metadata"]["labels"];
    equal.map(String::as_str).chain(others).map(|key| (key, labels[key].clone())).collect()
}

/// The [immutable fields](immutable_fields) in words; empty if there are none.
pub fn name_immutable(status: &Value, desired: &Value, live: &Value) -> String {
    let mut refused = immutable_fields(status);
    // Of a StatefulSet, the server says only which fields may change.
    if refused == ["spec"] && group_kind(desired) == ("apps", "StatefulSet") {
        let changed = fixed_changes(desired, live);
        refused = if changed.is_empty() { refused } else { changed };
    }
    refused.join(", ")
}

/// Where a StatefulSet differs in the fields that are fixed at its creation.
fn fixed_changes(desired: &Value, live: &Value) -> Vec<String> {
    let paths = fields::differences(desired, live);
    let changes = |(field, default): (&str, Value)| {
        let (wanted, held) = (&desired["spec"][field], &live["spec"][field]);
        let at = format!("spec.{field}");
        let mut within: Vec<_> = paths.iter().filter(|it| it.starts_with(&at)).cloned().collect();
        let is_removed = wanted.is_null() && !held.is_null() && *held != default;
        if within.is_empty() && (is_removed || (field == "selector" && wanted != held)) {
            within.push(at);
        }
        within
    };
    let fixed = [
        ("selector", Value::Null),
        ("serviceName", "".into()),
        ("podManagementPolicy", "OrderedReady".into()),
        ("volumeClaimTemplates", Value::Null),
    ];
    let changed: Vec<_> = fixed.into_iter().flat_map(changes).collect();
    // A field that left a claim's template cannot be told from a default.
    if changed.is_empty() && !items(live, "/spec/volumeClaimTemplates").is_empty() {
        return vec!["spec.volumeClaimTemplates".into()];
    }
    changed
}

const WORDINGS: [&str; 14] = [
    "immutable",
    "updates to ",
    "updates may not",
    "may not change",
    "may not be changed",
    "cannot change",
    "cannot be changed",
    "can not be changed",
    "can't be changed",
    "cannot be modified",
    "can not be modified",
    "cannot be updated",
    "self == oldself",
    "oldself == self",
];

/// The fields that an `Invalid` Status refuses to change.
///
/// Empty if there is any other fault, even beside these: the server would refuse a replacement
/// too, after the object had been deleted.
pub fn immutable_fields(status: &Value) -> Vec<String> {
    let mut fields = Vec::new();
    for cause in items(status, "/details/causes") {
        let message = text(cause, "/message");
        // The refused value comes first, and may hold any words.
        let detail = message.strip_prefix("Invalid value: ").map_or(message, skip_value);
        let detail = detail.to_lowercase();
        let is_about_change =
            message.starts_with("Invalid value") || message.starts_with("Forbidden");
        if !is_about_change || !WORDINGS.iter().any(|wording| detail.contains(wording)) {
            return Vec::new();
        }
        let field = match text(cause, "/field") {
            "" | "<nil>" => "the object",
            field => field,
        };
        if !fields.iter().any(|listed| listed == field) {
            fields.push(field.to_owned());
        }
    }
    fields
}
