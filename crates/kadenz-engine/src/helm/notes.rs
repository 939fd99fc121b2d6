//! A chart's `NOTES.txt`, in the form in which anyone who may read the Instance may see it.

use serde_json::Value;

use crate::inputs::Inputs;
use crate::object;
use crate::object::redact::Redactor;
use crate::observed::is_secret;
use crate::pass::{Flow, Pass};

/// A status is small, and is read often.
const NOTES_BYTES: usize = 16 << 10;
/// A value under a key with one of these words is taken for a secret.
const SECRET_WORDS: [&str; 7] = ["pass", "pwd", "secret", "token", "key", "credential", "auth"];

impl Pass<'_> {
    pub(super) fn shown_notes(&mut self, inputs: &Inputs) -> Flow<String> {
        let (rendered, values) = (self.chart_render(inputs)?, self.chart_values(inputs)?);
        // The command line keeps all of a chart's values in a Secret, whatever they are. A parent
        // does so only if one of them is secret, and does not say which.
        let is_root =
            self.instance.parent().is_none() && kadenz_api::Sharing::of(self.instance).standalone;
        let any_may_be_secret = inputs.has_secrets() && !is_root;
        Ok(hide(&rendered.chart.notes, &rendered.objects, &values, any_may_be_secret))
    }
}

/// Hides the data of the chart's Secrets, and the values that may be secret. What the chart's other
/// objects show anyway stays, such as a user's name, unless its key calls it a password.
fn hide(notes: &str, objects: &[Value], values: &Value, any_may_be_secret: bool) -> String {
    if notes.trim().is_empty() {
        return String::new();
    }
    let mut redactor = Redactor::default();
    let secrets = objects.iter().filter(|it| is_secret(&object::id_of(it)));
    secrets.for_each(|secret| redactor.add_object(secret));
    let mut passwords = Vec::new();
    for (path, text) in leaves(values, "") {
        let last = path.rsplit('.').next().unwrap_or_default();
        if last.ends_with("password") || last.ends_with("token") {
            passwords.push(text);
        } else if any_may_be_secret || SECRET_WORDS.iter().any(|word| path.contains(word)) {
            redactor.add(&text);
        }
    }
    redactor.spare_what_is_shown_by(objects);
    passwords.iter().for_each(|password| redactor.add(password));

    let shown = redactor.redact(notes.trim_end());
    let shown = shown.trim_start_matches(['\n', '\r']);
    match shown.split_at(shown.floor_char_boundary(NOTES_BYTES)) {
        (all, "") => all.into(),
        (head, _) => format!("{head}…"),
    }
}

/// Each text and number, with its keys in lower case.
fn leaves(value: &Value, path: &str) -> Vec<(String, String)> {
    match value {
        Value::String(text) => vec![(path.into(), text.clone())],
        Value::Number(number) => vec![(path.into(), number.to_string())],
        Value::Array(items) => items.iter().flat_map(|item| leaves(item, path)).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, item)| leaves(item, &format!("{path}.{}", key.to_lowercase())))
            .collect(),
        Value::Bool(_) | Value::Null => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_hidden_and_what_the_objects_show_is_not() {
        let objects = [
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"},
                "stringData": {"user": "admin", "generated": "x7Qp2"}}),
            json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "admin shop.example hunter2"}}),
        ];
        let values = json!({
            "host": "shop.example", "greeting": "hello", "existingSecret": "login",
            "db": {"rootPassword": "hunter2"}, "apiKeys": ["k-123"],
        });
        let notes = "\nadmin x7Qp2 eDdRcDI= shop.example login hunter2 k-123 hello\n";
        let shown = "admin [redacted] [redacted] shop.example login [redacted] [redacted]";
        assert_eq!(hide(notes, &objects, &values, false), format!("{shown} hello"));
        assert_eq!(hide(notes, &objects, &values, true), format!("{shown} [redacted]"));
    }

    #[test]
    fn long_notes_are_cut() {
        let shown = hide(&"é".repeat(NOTES_BYTES), &[], &Value::Null, false);
        assert_eq!(shown, "é".repeat(NOTES_BYTES / 2) + "…");
    }
}
