//! A chart's `NOTES.txt`, in the form in which anyone who may read the Instance may see it.

use kadenz_api::names;
use kadenz_object::leaves::Pointers;
use kadenz_object::redact::Redactor;
use kadenz_object::{self as object, is_secret};
use serde_json::Value;

use crate::inputs::Inputs;
use crate::manifests::{Renderer, chart};
use crate::stop::Flow;

/// A status is small, and is read often.
const NOTES_BYTES: usize = 16 << 10;
/// A value under a key with one of these words is taken for a secret.
const SECRET_WORDS: [&str; 7] = ["pass", "pwd", "secret", "token", "key", "credential", "auth"];

/// What is known of which values are secret.
#[derive(Default)]
struct Secrecy {
    leaves: Pointers,
    /// Some are, and it is not known which.
    of_any: bool,
}

pub(super) fn shown_notes(renderer: &mut Renderer, inputs: &Inputs) -> Flow<String> {
    let (rendered, values) = (
        renderer.chart_render(inputs)?,
        chart::chart_values(renderer.subject, renderer.reads, renderer.findings, inputs)?,
    );
    // The command line keeps all of a chart's values in a Secret, whatever they are. A parent
    // does so only if one of them is secret, and says which unless its format was revision 1.
    let listed = inputs.secret_leaves(names::CHART_VALUES);
    let secrecy = Secrecy {
        leaves: listed.cloned().unwrap_or_default(),
        of_any: inputs.has_secrets() && listed.is_none() && !renderer.subject.is_root(),
    };
    Ok(hide(&rendered.chart.notes, &rendered.objects, &values, &secrecy))
}

/// Hides the data of the chart's Secrets, and the values that may be secret. What the chart's other
/// objects show anyway stays, such as a user's name, unless it is known as a secret or its key calls it a password.
fn hide(notes: &str, objects: &[Value], values: &Value, secrecy: &Secrecy) -> String {
    if notes.trim().is_empty() {
        return String::new();
    }
    let mut redactor = Redactor::default();
    let mut suspects = Vec::new();
    for secret in objects.iter().filter(|it| is_secret(&object::id_of(it))) {
        redactor.add_object(secret);
        let written = leaves(&secret["stringData"], "").into_iter().map(|(_, text)| text);
        suspects.extend(kadenz_object::entries(secret).into_values().chain(written));
    }
    let mut passwords = Vec::new();
    for (path, text) in leaves(values, "") {
        passwords.extend(embedded_passwords(&text));
        if path.ends_with("password") || path.ends_with("token") {
            passwords.push(text);
        } else if secrecy.of_any || SECRET_WORDS.iter().any(|word| path.contains(word)) {
            suspects.push(text);
        }
    }
    let embedded: Vec<_> = suspects.iter().flat_map(|text| embedded_passwords(text)).collect();

    suspects.iter().chain(&embedded).for_each(|text| redactor.add(text));
    redactor.spare_what_is_shown_by(objects);
    passwords.iter().for_each(|text| redactor.add(text));
    redactor.add_parameter(&values.to_string(), Some(&secrecy.leaves));

    let shown = redactor.redact(notes.trim_end());
    let shown = shown.trim_start_matches(['\n', '\r']);
    match shown.split_at(shown.floor_char_boundary(NOTES_BYTES)) {
        (all, "") => all.into(),
        (head, _) => format!("{head}…"),
    }
}

/// The passwords within a longer text: in an address, or after a key as in `password=x`.
fn embedded_passwords(text: &str) -> Vec<String> {
    let in_addresses = text.split_whitespace().filter_map(|word| {
        let (login, _) = word.split_once("://")?.1.rsplit_once('@')?;
        Some(login.split_once(':')?.1)
    });
    let after_keys = text.split(['\n', ';', '&', '?', ',']).filter_map(|part| {
        let (key, value) = part.split_once(['=', ':'])?;
        let key = key.to_lowercase();
        let is_secret = ["pass", "secret", "token"].iter().any(|word| key.contains(word));
        is_secret.then(|| value.trim().trim_matches(['"', '\'']))
    });
    in_addresses.chain(after_keys).map(Into::into).collect()
}

/// Each text and number, with its keys in lower case.
fn leaves(value: &Value, path: &str) -> Vec<(String, String)> {
    match value {
        Value::String(text) => vec![(path.into(), text.clone())],
        Value::Number(number) => vec![(path.into(), number.to_string())],
        Value::Array(items) => items.iter().flat_map(|item| leaves(item, path)).collect(),
        Value::Object(fields) => {
            let field = |(key, item): (&String, &Value)| {
                // In a list of variables, the key of a `value` is the `name` beside it.
                let name = value["name"].as_str().filter(|_| key == "value");
                leaves(item, &format!("{path}.{}", name.unwrap_or(key).to_lowercase()))
            };
            fields.iter().flat_map(field).collect()
        }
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
        assert_eq!(hide(notes, &objects, &values, &Secrecy::default()), format!("{shown} hello"));
        let unknown = Secrecy { of_any: true, ..Secrecy::default() };
        assert_eq!(hide(notes, &objects, &values, &unknown), format!("{shown} [redacted]"));
        let host = Secrecy { leaves: ["/host".into()].into(), of_any: false };
        assert_eq!(hide("shop.example hello", &objects, &values, &host), "[redacted] hello");
    }

    #[test]
    fn a_password_is_hidden_within_an_address_escaped_or_as_a_variable() {
        let data = json!({"url": "postgres://app:x7Qp2@db", "ini": "user=app;password=y8Rq3"});
        let objects = [json!({"apiVersion": "v1", "kind": "Secret", "stringData": data})];
        let values = json!({
            "auth": {"password": "p@ss w0rd"},
            "env": [{"name": "DB_PASSWORD", "value": "hunter2"}, {"name": "MODE", "value": "quick"}],
        });
        let shown =
            hide("x7Qp2 y8Rq3 p%40ss+w0rd hunter2 quick", &objects, &values, &Secrecy::default());
        assert_eq!(shown, "[redacted] ".repeat(4) + "quick");
    }

    #[test]
    fn long_notes_are_cut() {
        let shown = hide(&"é".repeat(NOTES_BYTES), &[], &Value::Null, &Secrecy::default());
        assert_eq!(shown, "é".repeat(NOTES_BYTES / 2) + "…");
    }
}
