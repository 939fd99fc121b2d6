//! The difference between two forms of an object, as text that holds no secret data. Pure.

use kadenz_api::names::{annotation, label};
use kadenz_object as object;
use kadenz_object::redact::HIDDEN;
use kadenz_object::{pods, yaml};
use serde_json::{Value, json};
use similar::TextDiff;

const SERVER_SET: [&str; 6] =
    ["creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];
/// What kadenz notes for itself. The copies that KUDO and kubectl keep repeat a Secret's data.
const BOOKKEEPING: [&str; 11] = [
    annotation::PLAN,
    annotation::PHASE,
    annotation::STEP,
    annotation::PLAN_UID,
    annotation::HASH,
    annotation::OWNER,
    annotation::USERS,
    annotation::CONFIG,
    annotation::LAST_APPLIED,
    object::KUBECTL_LAST_APPLIED,
    "deployment.kubernetes.io/revision",
];

/// Removes the status, and what the server sets in the metadata.
pub fn strip_server_fields(object: &mut Value) {
    remove(object, "", &["status"]);
    remove(object, "/metadata", &SERVER_SET);
}

/// Removes what the server and kadenz keep in an object for themselves.
pub fn strip(object: &mut Value) {
    strip_server_fields(object);
    if let Some(Value::Array(owners)) = object.pointer_mut("/metadata/ownerReferences") {
        owners.retain(|owner| owner["kind"] != "Instance");
    }
    if let Some(template) = pods::template_mut(object) {
        strip_metadata(template);
    }
    strip_metadata(object);
}

fn strip_metadata(object: &mut Value) {
    remove(object, "/metadata/annotations", &BOOKKEEPING);
    remove(object, "/metadata/labels", &[label::MANAGED]);
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|_, value| *value != json!({}) && *value != json!([]));
    }
}

fn remove(object: &mut Value, pointer: &str, keys: &[&str]) {
    if let Some(Value::Object(fields)) = object.pointer_mut(pointer) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}

/// Drops the fields of `live` that `desired` does not set, for when no server fills in defaults.
pub fn narrow(live: &mut Value, desired: &Value) {
    match live {
        Value::Object(fields) if desired.is_object() => {
            fields.retain(|key, _| desired.get(key).is_some());
            fields.iter_mut().for_each(|(key, value)| narrow(value, &desired[key]));
        }
        Value::Array(items) => {
            items.iter_mut().enumerate().for_each(|(index, item)| narrow(item, &desired[index]));
        }
        _ => {}
    }
}

/// The hunks of a unified diff; empty if only bookkeeping differs. `Null` is an absent object.
pub fn hunks(mut before: Value, mut after: Value, redact: &dyn Fn(&str) -> String) -> String {
    strip(&mut before);
    strip(&mut after);

    if [&before, &after].iter().any(|it| object::is_secret(&object::id_of(it))) {
        for field in ["data", "stringData"] {
            mask(before.get_mut(field), after.get_mut(field), &|_| HIDDEN.into());
        }
    }
    mask(Some(&mut before), Some(&mut after), redact);

    let [before, after] = [before, after].map(|mut object| {
        object.sort_all_objects();
        if object.is_null() { String::new() } else { yaml::to_go_yaml(&object) }
    });
    let diff = TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(&before, &after);
    diff.unified_diff().to_string()
}

/// Passes every scalar through `hide`. Where that would hide a change, the two sides say so.
fn mask(
    mut before: Option<&mut Value>,
    mut after: Option<&mut Value>,
    hide: &dyn Fn(&str) -> String,
) {
    match (&mut before, &mut after) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            let added = new.iter_mut().filter(|(key, _)| !old.contains_key(*key));
            added.for_each(|(_, value)| mask_alone(value, hide));
            old.iter_mut().for_each(|(key, value)| mask(Some(value), new.get_mut(key), hide));
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            for index in 0..old.len().max(new.len()) {
                mask(old.get_mut(index), new.get_mut(index), hide);
            }
        }
        (Some(old), Some(new)) => {
            let differed = old != new;
            mask_alone(old, hide);
            mask_alone(new, hide);
            if differed && old == new {
                let text = old.as_str().unwrap_or(HIDDEN).to_owned();
                (**old, **new) =
                    (format!("{text} (before)").into(), format!("{text} (after)").into());
            }
        }
        _ => before.into_iter().chain(after).for_each(|value| mask_alone(value, hide)),
    }
}

fn mask_alone(value: &mut Value, hide: &dyn Fn(&str) -> String) {
    let text = match &mut *value {
        Value::Object(fields) => return fields.values_mut().for_each(|it| mask_alone(it, hide)),
        Value::Array(items) => return items.iter_mut().for_each(|it| mask_alone(it, hide)),
        Value::Null => return,
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let hidden = hide(&text);
    if hidden != text {
        *value = hidden.into();
    }
}

#[cfg(test)]
mod tests {
    use kadenz_object::redact::Redactor;

    use super::*;

    fn changed_lines(before: Value, after: Value, secrets: &[&str]) -> Vec<String> {
        let mut redactor = Redactor::default();
        secrets.iter().for_each(|secret| redactor.add(secret));
        let text = hunks(before, after, &|text| redactor.redact(text));
        let changed = text.lines().filter(|line| line.starts_with(['+', '-']));
        changed.map(|line| line.replace(['\'', '"'], "")).collect()
    }

    #[test]
    fn a_secret_shows_which_keys_change_and_no_data() {
        let secret = |data: Value| {
            let copy =
                json!({"kubectl.kubernetes.io/last-applied-configuration": data.to_string()});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"annotations": copy}, "data": data})
        };
        let before = secret(json!({"gone": "YQ==", "pin": "Yg==", "same": "Yw=="}));
        let after = secret(json!({"new": "ZA==", "pin": "ZQ==", "same": "Yw=="}));
        let expected = [
            "-  gone: [redacted]",
            "-  pin: [redacted] (before)",
            "+  new: [redacted]",
            "+  pin: [redacted] (after)",
        ];
        assert_eq!(changed_lines(before.clone(), after.clone(), &[]), expected);
        for (before, after) in [(Value::Null, after.clone()), (before, after)] {
            assert!(!hunks(before, after, &str::to_owned).contains("=="));
        }
    }

    #[test]
    fn a_secret_parameter_is_hidden_in_any_object() {
        let object = |password: &str| json!({"args": [format!("--password={password}")]});
        assert_eq!(
            changed_lines(object("hunter2"), object("hunter3"), &["hunter2", "hunter3"]),
            ["-- --password=[redacted] (before)", "+- --password=[redacted] (after)"]
        );
    }

    #[test]
    fn bookkeeping_is_no_difference() {
        let ours = json!({
            "metadata": {
                "name": "a", "resourceVersion": "7",
                "annotations": {"kadenz.dev/hash": "1"},
                "labels": {"kadenz.dev/managed": "true"},
                "ownerReferences": [{"kind": "Instance"}],
            },
            "status": {"ready": true},
        });
        assert_eq!(hunks(json!({"metadata": {"name": "a"}}), ours, &str::to_owned), "");
    }

    #[test]
    fn narrowing_drops_defaults_and_keeps_removed_items() {
        let mut live = json!({"ports": [{"port": 80, "protocol": "TCP"}, {"port": 81}], "ip": "x"});
        narrow(&mut live, &json!({"ports": [{"port": 8080}]}));
        assert_eq!(live, json!({"ports": [{"port": 80}, {"port": 81}]}));
    }
}
