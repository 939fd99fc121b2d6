//! Keeps values out of what Helm and templates say.

use base64::prelude::{BASE64_STANDARD, Engine};

/// `message` without any of `secrets`, whether plain, quoted or in base64.
///
/// A secret of under eight bytes is hidden only where it stands as a word, and one of under four
/// not at all: either would garble the message, and so give itself away.
pub(crate) fn hide<'a>(message: &str, secrets: impl IntoIterator<Item = &'a str>) -> String {
    let mut forms = Vec::new();
    for secret in secrets.into_iter().filter(|secret| secret.len() >= 4) {
        let quoted = serde_json::Value::from(secret).to_string();
        forms.push(quoted.trim_matches('"').to_owned());
        forms.push(BASE64_STANDARD.encode(secret));
        forms.extend(secret.lines().map(|line| line.trim().to_owned()));
    }
    forms.retain(|form| form.len() >= 4 && message.contains(form));
    forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
    forms.iter().fold(message.to_owned(), |message, form| hide_one(&message, form))
}

fn hide_one(message: &str, form: &str) -> String {
    let mut hidden = String::new();
    let mut rest = message;
    while let Some((before, after)) = rest.split_once(form) {
        let in_word =
            before.ends_with(char::is_alphanumeric) || after.starts_with(char::is_alphanumeric);
        hidden.push_str(before);
        hidden.push_str(if in_word && form.len() < 8 { form } else { "***" });
        rest = after;
    }
    hidden + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_hidden_in_each_form() {
        let message = r#"got "a\"b\nline two", aHVudGVyMg==, hunter2 and line two in a template"#;
        let hidden = hide(message, ["a\"b\nline two", "hunter2", "temp", "a"]);
        assert_eq!(hidden, r#"got "***", ***, *** and *** in a template"#);
    }
}
