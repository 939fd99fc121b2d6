//! Takes secrets out of objects and logs that are about to be shared.

use kadenz_api::names::annotation;
use kadenz_api::{OperatorVersionSpec, parse_bool};
use kadenz_object::redact::{HIDDEN, Redactor, sounds_secret};
use kadenz_object::{KUBECTL_LAST_APPLIED, items, remove_annotation};
use serde_json::{Value, json};

/// Learns secret values, and then hides them wherever they appear.
#[derive(Debug, Default)]
pub struct Scrubber {
    pub redactor: Redactor,
    /// A Secret could not be read, so its values would not be recognised.
    pub has_unread_secrets: bool,
}

impl Scrubber {
    /// Learns a Secret's values, and elsewhere whatever stands under a name that sounds secret.
    pub fn learn(&mut self, object: &Value) {
        self.redactor.add_object(object);
        match object["kind"].as_str() {
            Some("Secret" | "CustomResourceDefinition") => {}
            Some("OperatorVersion") => {
                let spec: OperatorVersionSpec =
                    serde_json::from_value(object["spec"].clone()).unwrap_or_default();
                let secret =
                    spec.parameters.iter().filter(|it| it.secret || sounds_secret(&it.name));
                secret.filter_map(|it| it.default.as_deref()).for_each(|value| self.add(value));
            }
            Some("Instance") => {
                self.learn_by_name(object);
                let parameters = object["spec"]["parameters"].as_object().into_iter().flatten();
                let structured = parameters
                    .filter_map(|(_, text)| kadenz_object::yaml::value(text.as_str()?).ok());
                structured.for_each(|value| self.learn_by_name(&value));
                for patch in items(object, "/spec/patches") {
                    self.redactor.add_object(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": patch["merge"]["stringData"]}));
                }
            }
            _ => self.learn_by_name(object),
        }
    }

    fn learn_by_name(&mut self, value: &Value) {
        if value["name"].as_str().is_some_and(sounds_secret) {
            self.add(value["value"].as_str().unwrap_or_default());
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            match inner {
                Value::String(text) if holds_secret(key) => self.add(text),
                _ => self.learn_by_name(inner),
            }
        }
        value.as_array().into_iter().flatten().for_each(|item| self.learn_by_name(item));
    }

    pub fn add(&mut self, value: &str) {
        if parse_bool(value).is_none() {
            self.redactor.add(value);
        }
    }

    pub fn text(&self, text: &str) -> String {
        self.redactor.redact(text)
    }

    /// An object as it may be shared. While Secrets are unread, only an Instance keeps its content.
    pub fn object(&self, mut object: Value) -> Value {
        remove_annotation(&mut object, annotation::LAST_APPLIED);
        remove_annotation(&mut object, KUBECTL_LAST_APPLIED);
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }

        let kind = object["kind"].as_str().unwrap_or_default().to_owned();
        let mut hide = |pointer: &str, wanted: fn(&Value) -> bool| {
            let parts: Vec<_> = match object.pointer_mut(pointer) {
                Some(Value::Object(map)) => map.values_mut().collect(),
                Some(Value::Array(list)) => list.iter_mut().collect(),
                _ => Vec::new(),
            };
            parts.into_iter().filter(|part| wanted(part)).for_each(|part| *part = HIDDEN.into());
        };

        let mentions_secret = |part: &Value| part.to_string().contains("Secret");
        match kind.as_str() {
            "Secret" => ["/data", "/stringData"].iter().for_each(|field| hide(field, |_| true)),
            "Instance" => hide("/spec/patches", mentions_secret),
            // A template may spell out a Secret that was never applied.
            "OperatorVersion" => hide("/spec/templates", |text| {
                text.as_str()
                    .unwrap_or_default()
                    .lines()
                    .any(|it| it.contains("kind") && it.contains("Secret"))
            }),
            _ => {}
        }

        if let Some(fields) =
            object.as_object_mut().filter(|_| self.has_unread_secrets && kind != "Instance")
        {
            fields.retain(|key, _| ["apiVersion", "kind", "metadata"].contains(&key.as_str()));
            fields
                .get_mut("metadata")
                .and_then(Value::as_object_mut)
                .map(|it| it.remove("annotations"));
        }

        self.strings(&mut object);
        object
    }

    fn strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(list) => list.iter_mut().for_each(|item| self.strings(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.strings(item)),
            Value::Number(number) if self.text(&number.to_string()) == HIDDEN => {
                *value = HIDDEN.into()
            }
            _ => {}
        }
    }
}

/// Whether a key sounds as if its value were secret, and not the name of a Secret.
pub fn holds_secret(key: &str) -> bool {
    const REFERENCES: [&str; 4] = ["fromsecret", "pullsecret", "outputssecret", "inventorysecret"];
    let plain = key.to_lowercase().replace(['_', '-'], "");
    let is_existing = plain.starts_with("existing") && plain.ends_with("secret");
    sounds_secret(key) && !is_existing && !REFERENCES.iter().any(|it| plain.ends_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_survives_wherever_it_was_copied() {
        let objects = [
            json!({
                "apiVersion": "v1", "kind": "Secret", "data": {"a": "aHVudGVyMg==", "pin": "eno="},
                "metadata": {"annotations": {KUBECTL_LAST_APPLIED: "older-value"}},
            }),
            json!({"kind": "ConfigMap", "data": {"url": "db://app:hunter2@db", "level": "debug"}}),
            json!({"kind": "Pod", "spec": {"env": [{"name": "API_TOKEN", "value": "t0ken"}]}}),
            json!({"kind": "Instance", "spec": {"parameters": {
                "DB_PASSWORD": "swordfish", "USE_SECRET": "true", "values": "auth: {rootPassword: letmein}",
            }}}),
            json!({"kind": "OperatorVersion", "spec": {
                "parameters": [{"name": "PIN", "secret": true, "default": "fallback"}],
                "templates": {"s.yaml": "kind: Secret\nstringData: {a: unapplied}"},
            }}),
        ];
        let mut scrubber = Scrubber::default();
        objects.iter().for_each(|object| scrubber.learn(object));
        let shared = json!(objects.map(|object| scrubber.object(object))).to_string();
        for secret in [
            "hunter2",
            "aHVudGVyMg",
            "eno=",
            "older-value",
            "t0ken",
            "swordfish",
            "letmein",
            "fallback",
            "unapplied",
        ] {
            assert!(!shared.contains(secret), "{secret} in {shared}");
        }
        for public in ["db://app:[redacted]@db", "debug", "\"USE_SECRET\":\"true\"", "\"pin\""] {
            assert!(shared.contains(public), "{public} not in {shared}");
        }
    }

    #[test]
    fn without_every_secret_only_metadata_is_shared() {
        let scrubber = Scrubber { has_unread_secrets: true, ..Scrubber::default() };
        let object = json!({"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"url": "x"}});
        assert_eq!(
            scrubber.object(object),
            json!({"kind": "ConfigMap", "metadata": {"name": "a"}})
        );
    }
}
