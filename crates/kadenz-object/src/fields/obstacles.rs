//! What a live object holds that makes the server refuse a sound apply, and how it is cleared.
//!
//! An apply removes only what we applied before. A default, or a field set by hand, stays even
//! if it excludes one of ours. So we take it over first, and the apply removes it in the same
//! write as the rest: pods restart once. A map that the apply would empty is emptied first, since
//! the server would make it null.

use serde_json::{Value, json};

use super::managers::claim;
use super::merge::{merge, predict};
use super::owners::{Owners, names};
use crate::{items, put, refusal, text};

/// Two JSON patches, each of which holds only for the version of the object that was seen.
#[derive(Debug)]
pub struct Clearance {
    /// After this one, the apply can succeed.
    pub patch: Value,
    /// Does at once what `patch` and the apply would do, and so can be tried in a dry run.
    pub trial: Value,
}

/// `status` is the server's refusal to apply `desired`. Only the places that it names are looked at.
pub fn clearance(desired: &Value, live: &Value, status: &Value) -> Option<Clearance> {
    let mut search = Search {
        refused: refusal::fields(status),
        nulls: refusal::null_fields(status),
        obstacles: Vec::new(),
        emptied: Vec::new(),
    };
    search.visit(desired, live, &Owners::of(live), &Place::default());
    if search.obstacles.is_empty() && search.emptied.is_empty() {
        return None;
    }

    let mut cleared = live.clone();
    for steps in &search.obstacles {
        let managers = claim(&cleared, steps);
        put(&mut cleared, &["metadata", "managedFields"], managers);
    }
    let mut result = predict(desired, &cleared);
    put(&mut result, &["metadata", "managedFields"], live["metadata"]["managedFields"].clone());
    for (pointer, empty) in search.emptied {
        cleared.pointer_mut(&pointer).into_iter().for_each(|place| place.clone_from(&empty));
    }
    Some(Clearance { patch: patch_to(live, &cleared), trial: patch_to(live, &result) })
}

fn patch_to(live: &Value, changed: &Value) -> Value {
    let path = "/metadata/resourceVersion";
    let precondition = json!({"op": "add", "path": path, "value": text(live, path)});
    let changes = json_patch::diff(live, changed).0.into_iter().map(|change| json!(change));
    std::iter::once(precondition).chain(changes).collect()
}

/// A map or a list of the live object.
#[derive(Clone, Default)]
struct Place {
    /// The field that holds it, or that holds the list whose item it is.
    field: String,
    /// As a field set, a JSON patch and a refusal name it.
    steps: Vec<String>,
    pointer: String,
    outline: String,
}

impl Place {
    fn field(&self, field: &str) -> Self {
        let token = field.replace('~', "~0").replace('/', "~1");
        Self {
            field: field.into(),
            outline: refusal::below(&self.outline, field),
            ..self.below(format!("f:{field}"), &token)
        }
    }

    fn below(&self, step: String, token: &str) -> Self {
        let mut place = self.clone();
        place.steps.push(step);
        place.pointer = format!("{}/{token}", self.pointer);
        place
    }
}

struct Search {
    refused: Vec<String>,
    nulls: Vec<String>,
    obstacles: Vec<Vec<String>>,
    /// Pointers, each with an empty map or list.
    emptied: Vec<(String, Value)>,
}

impl Search {
    fn visit(&mut self, desired: &Value, live: &Value, owners: &Owners, at: &Place) {
        let is_near = |it: &String| it.starts_with(&at.outline) || at.outline.starts_with(it);
        if !self.refused.iter().any(is_near) {
            return;
        }
        let merged = merge(desired, live, owners);
        let is_emptied = merged != *live && (merged == json!({}) || merged == json!([]));
        if is_emptied && self.nulls.contains(&at.outline) {
            return self.emptied.push((at.pointer.clone(), merged));
        }

        // A map that we applied empty looks like one that we own whole, but its defaults stay.
        let may_keep_all = owners.is_whole();
        for (field, held) in live.as_object().into_iter().flatten() {
            let (owners, place) = (owners.field(field), at.field(field));
            let is_left_over =
                desired[field].is_null() && (may_keep_all || !merged[field].is_null());
            // What others set in a probe of ours would be all that is left of it.
            let is_remnant = is_handler(field) && owners.include_us();
            if is_left_over && (is_remnant || is_excluded(field, &at.field, desired, &merged)) {
                self.obstacles.push(place.steps);
            } else {
                self.visit(&desired[field], held, &owners, &place);
            }
        }

        let desired = items(desired, "");
        for (index, held) in items(live, "").iter().enumerate() {
            let Some(step) = owners.step_to(held) else { continue };
            let place = at.below(step.into(), &index.to_string());
            match desired.iter().find(|wanted| names(step, wanted)) {
                Some(wanted) => self.visit(wanted, held, &owners.item(held), &place),
                None if at.field == "ports" && desired.iter().any(|it| ports_clash(it, held)) => {
                    self.obstacles.push(place.steps);
                }
                None => {}
            }
        }
    }
}

fn is_handler(field: &str) -> bool {
    matches!(field, "livenessProbe" | "readinessProbe" | "startupProbe" | "postStart" | "preStop")
}

/// Whether `field`, which we do not apply, cannot stand beside the other fields of the map `parent`.
fn is_excluded(field: &str, parent: &str, desired: &Value, merged: &Value) -> bool {
    let sets = |other: &&str| !desired[other].is_null();
    let one_of = |choices: &[&str]| choices.contains(&field) && choices.iter().any(sets);
    let kind = text(merged, "/type");
    match (parent, field) {
        ("strategy" | "updateStrategy", "rollingUpdate") => !matches!(kind, "" | "RollingUpdate"),
        ("strategy" | "updateStrategy", "type") => {
            kind != "RollingUpdate" && sets(&"rollingUpdate")
        }
        ("seccompProfile" | "appArmorProfile", "localhostProfile") => kind != "Localhost",
        ("conversion", "webhook") => merged["strategy"] != "Webhook",
        ("env", _) => one_of(&["value", "valueFrom"]),
        ("volumeMounts", _) => one_of(&["subPath", "subPathExpr"]),
        ("clientConfig", _) => one_of(&["url", "service"]),
        ("defaultBackend", _) => one_of(&["service", "resource"]),
        // Apart from a volume's name, each field of these is a source.
        ("volumes" | "valueFrom", _) => {
            desired.as_object().is_some_and(|fields| fields.keys().any(|other| other != "name"))
        }
        (parent, _) if is_handler(parent) => {
            one_of(&["exec", "httpGet", "tcpSocket", "grpc", "sleep"])
        }
        ("spec", "minAvailable" | "maxUnavailable") => one_of(&["minAvailable", "maxUnavailable"]),
        ("spec", "caBundle") => desired["insecureSkipTLSVerify"] == true,
        ("spec", field) if merged["ports"].is_array() || kind == "ExternalName" => {
            is_not_for_service(field, kind)
        }
        _ => false,
    }
}

/// Whether a Service of this type cannot have the field.
fn is_not_for_service(field: &str, kind: &str) -> bool {
    match field {
        "loadBalancerSourceRanges"
        | "loadBalancerClass"
        | "allocateLoadBalancerNodePorts"
        | "healthCheckNodePort" => kind != "LoadBalancer",
        "clusterIP" | "clusterIPs" | "ipFamilies" | "ipFamilyPolicy" => kind == "ExternalName",
        _ => false,
    }
}

/// A port whose number someone changed is another item, but has the old one's name or node port.
fn ports_clash(wanted: &Value, held: &Value) -> bool {
    let (name, other) = (text(wanted, "/name"), text(held, "/name"));
    let shares_node_port = wanted["nodePort"].is_i64() && wanted["nodePort"] == held["nodePort"];
    // A Service with several ports must name them all.
    let lacks_name = !wanted["port"].is_null() && (name.is_empty() || other.is_empty());
    (name == other && !name.is_empty()) || shares_node_port || lacks_name
}
