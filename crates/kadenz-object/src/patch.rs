//! Users' patches of rendered objects.
//!
//! A patch applies whole or not at all, and an error gives paths but never values.

use json_patch::PatchOperation;
use kadenz_api::{Patch, PatchTarget};
use serde_json::{Map, Value};

use super::{id_of, path, text};

const DIRECTIVE: &str = "$patch";

/// Why a patch is refused, or does not apply.
#[derive(Debug, thiserror::Error)]
pub enum PatchError {
    #[error("a patch has either `merge` or `json`, not both")]
    BothKinds,
    #[error("a patch needs `merge` or `json`")]
    Empty,
    #[error("`merge` must be a map")]
    MergeNotAMap,
    #[error("a patch cannot change an object's group, kind, name or namespace")]
    ChangesIdentity,
    #[error("operation {number} needs {needs}")]
    Malformed { number: usize, needs: &'static str },
    #[error("operation {number}, at {path}, failed: {cause}")]
    Operation {
        number: usize,
        path: String,
        #[source]
        cause: OperationError,
    },
    #[error("{0}: must be `replace`, or `delete` in a field or a named item")]
    UnknownDirective(String),
    #[error("{0}: `$patch` works only in a list whose items merge by name")]
    DirectiveInList(String),
}

/// Why one operation of a JSON patch failed.
#[derive(Debug, thiserror::Error)]
pub enum OperationError {
    #[error(transparent)]
    Json(#[from] json_patch::PatchErrorKind),
    #[error("the object has grown by more than 4 MiB")]
    TooLarge,
    #[error("the object is nested more than {MAX_DEPTH} deep")]
    TooDeep,
}

pub fn matches(target: &PatchTarget, object: &Value) -> bool {
    [
        (&target.api_version, "/apiVersion"),
        (&target.kind, "/kind"),
        (&target.name, "/metadata/name"),
        (&target.namespace, "/metadata/namespace"),
    ]
    .into_iter()
    .all(|(wanted, pointer)| wanted.is_empty() || wanted == text(object, pointer))
}

/// The target in words, such as `Deployment web in namespace shop`.
pub fn describe(target: &PatchTarget) -> String {
    let mut words = match (target.kind.as_str(), target.name.as_str()) {
        ("", "") => "any object".into(),
        ("", name) => format!("any object named {name}"),
        (kind, "") => format!("any {kind}"),
        (kind, name) => format!("{kind} {name}"),
    };
    if !target.api_version.is_empty() {
        words = format!("{words} of {}", target.api_version);
    }
    if !target.namespace.is_empty() {
        words = format!("{words} in namespace {}", target.namespace);
    }
    words
}

/// Finds the faults that do not depend on the object.
pub fn check(patch: &Patch) -> Result<(), PatchError> {
    match (&patch.merge, patch.json.is_empty()) {
        (Some(_), false) => Err(PatchError::BothKinds),
        (None, true) => Err(PatchError::Empty),
        (Some(changes @ Value::Object(_)), true) => merge(&mut Value::Null, changes, "", ""),
        (Some(_), true) => Err(PatchError::MergeNotAMap),
        (None, false) => operations(patch).map(drop),
    }
}

/// Applies the patch, whatever its target. It may not turn the object into another one.
pub fn apply(patch: &Patch, object: &mut Value) -> Result<(), PatchError> {
    check(patch)?;
    let mut patched = object.clone();
    if let Some(changes) = &patch.merge {
        merge(&mut patched, changes, "", "")?;
    }
    let limit = weight(object).saturating_add(MAX_GROWTH);
    for (number, operation) in (1..).zip(operations(patch)?) {
        let failed =
            |cause| PatchError::Operation { number, path: operation.path().to_string(), cause };
        json_patch::patch(&mut patched, std::slice::from_ref(&operation))
            .map_err(|error| failed(error.kind.into()))?;
        if matches!(operation, PatchOperation::Copy(_)) && weight(&patched) > limit {
            return Err(failed(OperationError::TooLarge));
        }
        if depth(&patched) > MAX_DEPTH {
            return Err(failed(OperationError::TooDeep));
        }
    }
    if id_of(&patched) != id_of(object) {
        return Err(PatchError::ChangesIdentity);
    }
    *object = patched;
    Ok(())
}

/// Each `copy` can double an object, in size and in depth.
const MAX_GROWTH: usize = 4 << 20;
const MAX_DEPTH: usize = 120;

fn weight(value: &Value) -> usize {
    value.to_string().len()
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(list) => 1 + list.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn operations(patch: &Patch) -> Result<Vec<PatchOperation>, PatchError> {
    let read = |(number, operation): (usize, &Value)| {
        serde_json::from_value(operation.clone()).map_err(|_| {
            let needs = match text(operation, "/op") {
                "add" | "replace" | "test" => "a `path` that starts with '/', and a `value`",
                "move" | "copy" => "a `from` and a `path` that start with '/'",
                "remove" => "a `path` that starts with '/'",
                _ => "an `op` of add, remove, replace, move, copy or test",
            };
            PatchError::Malformed { number, needs }
        })
    };
    (1..).zip(&patch.json).map(read).collect()
}

fn merge(target: &mut Value, changes: &Value, field: &str, at: &str) -> Result<(), PatchError> {
    match changes {
        Value::Object(changes) => {
            let directive = changes.get(DIRECTIVE);
            if directive.is_some_and(|directive| directive != "replace") {
                return Err(PatchError::UnknownDirective(path::join(at, DIRECTIVE)));
            }
            let mut fields = match target.take() {
                Value::Object(fields) if directive.is_none() => fields,
                _ => Map::new(),
            };
            for (key, change) in changes.iter().filter(|(key, _)| *key != DIRECTIVE) {
                if change.is_null() || change[DIRECTIVE] == "delete" {
                    fields.remove(key);
                } else {
                    let inner = fields.entry(key).or_insert(Value::Null);
                    merge(inner, change, key, &path::join(at, key))?;
                }
            }
            *target = Value::Object(fields);
        }
        Value::Array(changes) if merges_by_name(field, changes) => {
            let mut list = if let Value::Array(list) = target.take() { list } else { Vec::new() };
            for (index, change) in changes.iter().enumerate() {
                merge_item(&mut list, change, changes, &format!("{at}[{index}]"))?;
            }
            *target = Value::Array(list);
        }
        Value::Array(list) if list.iter().any(|item| item.get(DIRECTIVE).is_some()) => {
            return Err(PatchError::DirectiveInList(at.into()));
        }
        other => *target = other.clone(),
    }
    Ok(())
}

/// An empty list, or one with an unnamed item, replaces the object's, as RFC 7386 has it.
fn merges_by_name(field: &str, changes: &[Value]) -> bool {
    matches!(
        field,
        "containers"
            | "initContainers"
            | "env"
            | "volumes"
            | "volumeMounts"
            | "imagePullSecrets"
            | "ports"
    ) && !changes.is_empty()
        && changes.iter().all(|item| item["name"].is_string())
}

fn merge_item(
    list: &mut Vec<Value>,
    change: &Value,
    all: &[Value],
    at: &str,
) -> Result<(), PatchError> {
    // One volume may be mounted at several paths, and then the path tells the mounts apart.
    let repeats =
        |list: &[Value]| list.iter().filter(|item| item["name"] == change["name"]).count() > 1;
    let by_path = change["mountPath"].is_string() && (repeats(list) || repeats(all));
    let is_meant = |item: &Value| {
        item["name"] == change["name"] && (!by_path || item["mountPath"] == change["mountPath"])
    };
    if change[DIRECTIVE] == "delete" {
        list.retain(|item| !is_meant(item));
        return Ok(());
    }
    if !list.iter().any(is_meant) {
        let mut added = Value::Null;
        merge(&mut added, change, "", at)?;
        list.push(added);
        return Ok(());
    }
    list.iter_mut().filter(|item| is_meant(item)).try_for_each(|item| {
        // A variable has a value or a source, never both.
        for (given, other) in [("value", "valueFrom"), ("valueFrom", "value")] {
            if !change[given].is_null() {
                super::take(item, &[other]);
            }
        }
        merge(item, change, "", at)
    })
}
