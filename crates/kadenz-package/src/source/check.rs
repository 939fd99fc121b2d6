//! The faults in objects that can be found without a cluster. Messages quote names, never data.

use std::collections::btree_map::{BTreeMap, Entry};

use kadenz_api::names::{annotation, check_namespace_name};
use kadenz_api::{parse_duration, task_kind};
use kadenz_object::{Compact, Problem, items, text};
use serde_json::{Value, json};

use crate::plain::{Located, identity};
use crate::{Package, Part};

/// Every fault in `objects`, in their order.
pub(crate) fn objects<'a>(objects: impl IntoIterator<Item = &'a Located>) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut seen = BTreeMap::new();
    for Located { object, place, .. } in objects {
        let id @ [_, kind, _, name] = identity(object);
        let subject = match (kind, name) {
            ("", "") => "the object".to_owned(),
            ("", _) => format!("the object {name:?}"),
            (_, "") => format!("the {kind}"),
            _ => format!("{kind} {name:?}"),
        };
        for (fault, hint) in faults(object) {
            let mut problem = place.problem(format!("{subject} {fault}"));
            problem.hint = hint.map(str::to_owned);
            problems.push(problem);
        }
        match seen.entry(id) {
            _ if kind.is_empty() || name.is_empty() => {}
            Entry::Vacant(entry) => _ = entry.insert(place),
            Entry::Occupied(entry) => {
                let first = entry.get();
                let line = first.line.map(|line| format!(":{line}")).unwrap_or_default();
                let message = format!("{subject} is defined twice, first at {}{line}", first.file);
                problems.push(place.problem(message).hint("remove or rename one of them"));
            }
        }
    }
    problems
}

/// The objects of a folder that are defined twice once it is installed in `namespace`: one copy
/// names that namespace, and the other names none.
pub fn repeats_in(package: &Package, namespace: &str) -> Vec<Problem> {
    let tasks = package.spec.tasks.iter().filter(|task| task.kind == task_kind::MANIFESTS);
    let files = tasks.flat_map(|task| &task.spec.resources).filter_map(|it| package.files.get(it));
    let all = files.flat_map(|file| Compact::read_all(file).unwrap_or_default());
    let placed = all.filter_map(|object| {
        let [_, kind, written, name] = identity(&object).map(str::to_owned);
        let in_force = if written.is_empty() { namespace } else { &written };
        let metadata = json!({"name": name, "namespace": in_force});
        let object =
            json!({"apiVersion": object["apiVersion"], "kind": kind, "metadata": metadata});
        let place = package.places.get(&Part::Object(kind, written, name))?.clone();
        Some(Located { object: object.into(), place, secret_texts: Vec::new() })
    });
    objects(&placed.collect::<Vec<_>>())
}

/// The end of a sentence that starts with the object, and a hint.
type Finding = (String, Option<&'static str>);

const QUOTE: Option<&str> = Some("put the value in quotes");

fn faults(object: &Value) -> Vec<Finding> {
    let [group, kind, namespace, name] = identity(object);
    if group == "kustomize.config.k8s.io" {
        let hint = "give its folder as the only path, so that kustomize builds it";
        return vec![("is input for kustomize, not an object for a cluster".into(), Some(hint))];
    }
    if ["apiVersion", "kind", "metadata"].iter().all(|key| object.get(key).is_none()) {
        let hint =
            "move files that are not manifests out of the folder, or start their names with a dot";
        return vec![("has no apiVersion, kind or metadata.name".into(), Some(hint))];
    }

    let mut faults = Vec::new();
    for field in ["apiVersion", "kind", "metadata.name", "metadata.namespace"] {
        match object.pointer(&format!("/{}", field.replace('.', "/"))).unwrap_or(&Value::Null) {
            Value::String(text) if !text.is_empty() => {}
            Value::String(_) | Value::Null if field == "metadata.namespace" => {}
            Value::String(_) | Value::Null => {
                let generated =
                    field == "metadata.name" && object.pointer("/metadata/generateName").is_some();
                let hint = "generateName would make a new object on each run; give it a name";
                faults.push((format!("has no {field}"), generated.then_some(hint)));
            }
            _ => faults.push((format!("has a value for {field} that is not a string"), QUOTE)),
        }
    }

    if let (false, Err(cause)) = (name.is_empty(), check_name(group, kind, name)) {
        faults.push((format!("has an invalid name: it {cause}"), None));
    }
    if let (false, Err(cause)) = (namespace.is_empty(), check_namespace_name(namespace)) {
        faults.push((format!("has an invalid namespace {namespace:?}: it {cause}"), None));
    }

    for field in ["labels", "annotations"] {
        let entries = object.pointer(&format!("/metadata/{field}")).and_then(Value::as_object);
        for (key, _) in entries
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_string() && !value.is_null())
        {
            faults.push((
                format!("has a value for {key:?} in its {field} that is not a string"),
                QUOTE,
            ));
        }
    }

    let lifetime = object["metadata"]["annotations"][annotation::EXPIRE_AFTER].as_str();
    if let Some(text) = lifetime.filter(|text| parse_duration(text).is_none()) {
        let fault =
            format!("has {text:?} as {}, which is not a duration", annotation::EXPIRE_AFTER);
        faults.push((fault, Some("write it as in 90s, 10m or 1h")));
    }

    for name in container_names(object, group, kind) {
        if let Err(cause) = check_namespace_name(name) {
            faults.push((format!("has an invalid container name {name:?}: it {cause}"), None));
        }
    }
    faults
}

/// Why a server would refuse `name` for an object of this kind.
pub fn check_name(group: &str, kind: &str, name: &str) -> Result<(), String> {
    let limit = match (group, kind) {
        ("", "Namespace" | "Service") => return check_namespace_name(name),
        ("batch", "CronJob") => 52,
        _ => 253,
    };
    let lenient = group.ends_with(".openshift.io")
        || matches!(
            group,
            "rbac.authorization.k8s.io"
                | "certificates.k8s.io"
                | "apiregistration.k8s.io"
                | "policy"
        )
        || matches!(kind, "CSIDriver" | "Event" | "IPAddress" | "LeaseCandidate");
    let is_label = |part: &str| {
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        !part.is_empty() && part.chars().all(allowed) && part.trim_matches('-') == part
    };
    if lenient {
        let fits_a_path = !matches!(name, "." | "..") && !name.contains(['/', '%']);
        fits_a_path.then_some(()).ok_or("must not be '.' or '..', or contain '/' or '%'".into())
    } else if name.len() > limit {
        Err(format!("is {} characters long, and the limit is {limit}", name.len()))
    } else if name.split('.').all(is_label) {
        Ok(())
    } else {
        Err("must be lowercase letters, digits, '-' and '.', and start and end with a letter or digit".into())
    }
}

fn container_names<'a>(object: &'a Value, group: &str, kind: &str) -> Vec<&'a str> {
    let pod = match (group, kind) {
        ("", "Pod") => "/spec",
        ("", "PodTemplate") => "/template/spec",
        ("batch", "CronJob") => "/spec/jobTemplate/spec/template/spec",
        ("" | "apps" | "batch" | "extensions", _) => "/spec/template/spec",
        _ => return Vec::new(),
    };
    let lists = ["initContainers", "containers"].map(|key| items(object, &format!("{pod}/{key}")));
    lists.into_iter().flatten().map(|container| text(container, "/name")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_follow_the_rule_of_their_kind() {
        let rbac = "rbac.authorization.k8s.io";
        for (group, kind, name, valid) in [
            (rbac, "ClusterRole", "system:Auth_delegator", true),
            (rbac, "ClusterRole", "a/b", false),
            ("apiregistration.k8s.io", "APIService", "v1.", true),
            ("", "ConfigMap", &"a".repeat(253), true),
            ("", "ConfigMap", &"a".repeat(254), false),
            ("", "ConfigMap", "My_Map", false),
            ("", "Service", "a.b", false),
            ("serving.knative.dev", "Service", "a.b", true),
            ("batch", "CronJob", &"a".repeat(53), false),
        ] {
            assert_eq!(check_name(group, kind, name).is_ok(), valid, "{kind} {name}");
        }
    }
}
