//! Where a live object lacks what its desired form says.

use serde_json::Value;

use crate::tidy::{is_string_map, port_key, tidy};
use crate::{PER_RUN, builtin, group_kind, items, quantity, remove_annotation, take};

/// The paths at which `live` departs from `desired`, such as `spec.ports[80/TCP].name`. Values
/// are never given. What the server or others added is no difference.
pub fn differences(desired: &Value, live: &Value) -> Vec<String> {
    let mut comparison =
        Comparison { builtin: builtin::is_builtin(group_kind(desired).0), found: Vec::new() };
    let mut desired = desired.clone();
    tidy(&mut desired);
    for key in PER_RUN {
        remove_annotation(&mut desired, key);
    }
    take(&mut desired, &["apiVersion"]);
    take(&mut desired, &["kind"]);
    if desired["aggregationRule"].is_object() {
        take(&mut desired, &["rules"]);
    }
    for claim in crate::items_mut(&mut desired, "/spec/volumeClaimTemplates") {
        take(claim, &["apiVersion"]);
        take(claim, &["kind"]);
    }
    comparison.compare(&desired, live, Place { path: "", parent: "", field: "" });
    comparison.found
}

#[derive(Clone, Copy)]
struct Place<'a> {
    path: &'a str,
    parent: &'a str,
    field: &'a str,
}

struct Comparison {
    /// The server omits and defaults the zero values of built-in kinds only.
    builtin: bool,
    found: Vec<String>,
}

impl Comparison {
    fn compare(&mut self, desired: &Value, live: &Value, at: Place) {
        match (desired, live) {
            (Value::Null, _) => {}
            (Value::Object(fields), Value::Object(_) | Value::Null) => {
                for (field, value) in fields {
                    let path = crate::path::join(at.path, field);
                    self.compare(
                        value,
                        &live[field],
                        Place { path: &path, parent: at.field, field },
                    );
                }
            }
            (Value::Array(list), Value::Array(_) | Value::Null) => {
                self.compare_lists(list, items(live, ""), at);
            }
            _ if self.same_scalar(desired, live, at) => {}
            _ => self.found.push(at.path.into()),
        }
    }

    fn compare_lists(&mut self, desired: &[Value], live: &[Value], at: Place) {
        let item = |path| Place { path, parent: at.field, field: "" };
        let keys: Option<Vec<_>> = desired.iter().map(|one| key(at.field, one)).collect();
        let is_distinct = |keys: &Vec<String>| {
            keys.iter().collect::<std::collections::BTreeSet<_>>().len() == keys.len()
        };
        if matches!(at.field, "finalizers" | "tolerations") {
            if !desired.iter().all(|one| live.iter().any(|other| self.covers(one, other))) {
                self.found.push(at.path.into());
            }
        } else if let Some(keys) = keys.filter(|keys| is_distinct(keys) && !keys.is_empty()) {
            let paths: Vec<_> = keys.iter().map(|key| format!("{}[{key}]", at.path)).collect();
            for ((one, wanted), path) in desired.iter().zip(&keys).zip(&paths) {
                match live.iter().find(|other| key(at.field, other).as_ref() == Some(wanted)) {
                    Some(other) => self.compare(one, other, Place { path, ..item("") }),
                    None => self.found.push(path.clone()),
                }
            }
        } else if desired.len() == live.len() {
            for (index, (one, other)) in desired.iter().zip(live).enumerate() {
                let path = format!("{}[{index}]", at.path);
                self.compare(one, other, Place { path: &path, ..item("") });
            }
        } else if !(desired.is_empty() && is_shared_list(at.field)) {
            self.found.push(at.path.into());
        }
    }

    fn covers(&self, desired: &Value, live: &Value) -> bool {
        let mut trial = Comparison { builtin: self.builtin, found: Vec::new() };
        trial.compare(desired, live, Place { path: "", parent: "", field: "" });
        trial.found.is_empty()
    }

    fn same_scalar(&self, desired: &Value, live: &Value, at: Place) -> bool {
        if desired == live {
            return true;
        }
        if self.builtin && !is_string_map(at.parent) {
            let omitted = *desired == "" || *desired == 0 || *desired == false;
            let defaulted = (*desired == "" && !matches!(at.field, "value" | ""))
                || (*desired == 0 && is_defaulted_number(at.field));
            if defaulted || (omitted && live.is_null()) {
                return true;
            }
        }
        match (desired, live) {
            _ if quantity::is_at(at.parent, at.field) => quantity::equal(desired, live),
            (Value::Number(one), Value::Number(other)) => {
                (one.is_f64() || other.is_f64()) && one.as_f64() == other.as_f64()
            }
            (Value::Number(number), Value::String(text))
            | (Value::String(text), Value::Number(number)) => number.to_string() == *text,
            _ => false,
        }
    }
}

/// What identifies an item in a list that several managers may add to.
pub(super) fn key(list: &str, item: &Value) -> Option<String> {
    let field = match list {
        "ports" => {
            let number = ["containerPort", "port"].into_iter().find(|key| !item[key].is_null());
            return number.map(|number| port_key(item, number));
        }
        "volumeMounts" => "mountPath",
        "volumeDevices" => "devicePath",
        "hostAliases" => "ip",
        "ownerReferences" => "uid",
        "topologySpreadConstraints" => "topologyKey",
        "subjects" | "versions" | "volumeClaimTemplates" | "httpHeaders" | "sysctls" => {
            return None;
        }
        _ => "name",
    };
    item[field].as_str().map(str::to_owned)
}

fn is_shared_list(field: &str) -> bool {
    matches!(
        field,
        "clusterIPs"
            | "env"
            | "hostAliases"
            | "imagePullSecrets"
            | "initContainers"
            | "ipFamilies"
            | "ownerReferences"
            | "ports"
            | "secrets"
            | "volumeMounts"
            | "volumes"
    )
}

fn is_defaulted_number(field: &str) -> bool {
    matches!(
        field,
        "failureThreshold"
            | "healthCheckNodePort"
            | "nodePort"
            | "periodSeconds"
            | "successThreshold"
            | "targetPort"
            | "timeoutSeconds"
    )
}
