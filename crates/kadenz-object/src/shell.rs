//! Text in a command that someone may paste into a shell.

use std::borrow::Cow;

/// The text as one word, in quotes only if it needs them.
pub fn word(text: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+:,@".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_becomes_a_second_word_or_a_command() {
        for (text, expected) in [
            ("/tmp/é/s", "/tmp/é/s"),
            ("a b", "'a b'"),
            ("it's", r"'it'\''s'"),
            ("$(id);", "'$(id);'"),
            ("", "''"),
        ] {
            assert_eq!(word(text), expected);
        }
    }
}
