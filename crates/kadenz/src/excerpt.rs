//! The line of a user's file that an error quotes. It never shows a password.

use std::path::Path;

use kadenz_fetch::address;
use kadenz_render::Problem;

use crate::output::clean_line;

/// The text of the problem's file, if it may be shown.
pub fn source_of(problem: &Problem) -> Option<String> {
    const LARGEST: u64 = 8 << 20;
    problem.line?;
    let path = Path::new(problem.file.as_ref()?);
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST)?;
    let text = kadenz_render::yaml::decode(&std::fs::read(path).ok()?).ok()?;
    is_public(path, &text).then_some(text)
}

/// Package files and manifests may be quoted, unless they hold a Secret. Files of values never.
fn is_public(path: &Path, text: &str) -> bool {
    let declares_secret = |line: &str| {
        line.contains("secretGenerator")
            || line.contains("stringData")
            || line.contains("kind") && line.contains("Secret")
    };
    let of_package = ["operator.yaml", "params.yaml"].iter().any(|name| path.ends_with(name))
        || path.components().any(|part| part.as_os_str() == "templates");
    let is_manifest = text.contains("apiVersion") && text.contains("kind");
    (of_package || is_manifest) && !text.lines().any(declares_secret)
}

/// Line `number` of `text`, cut to a window around `column`, with a marker beneath.
pub fn excerpt(text: &str, number: usize, column: Option<usize>) -> Option<String> {
    const WINDOW: usize = 100;
    let written = text.lines().nth(number.checked_sub(1)?)?;
    let line = without_passwords(written, is_under_secret_name(text, number));
    // Masking moves what follows it.
    let unmoved = written.chars().zip(line.chars()).take_while(|(was, is)| was == is).count();
    let column = column.filter(|column| line == written || *column <= unmoved + 1);
    let indent = line.chars().take_while(|c| c.is_whitespace()).count();
    let at = column.map_or(indent, |column| column.saturating_sub(1)).min(line.chars().count());
    let start = at.saturating_sub(WINDOW * 3 / 4);
    let part = |length| clean_line(&line.chars().skip(start).take(length).collect::<String>());
    let (shown, offset) = (part(WINDOW), console::measure_text_width(&part(at - start)));
    let rest = console::measure_text_width(&shown).saturating_sub(offset);
    let marker = "^".repeat(if column.is_some() { 1 } else { rest.max(1) });
    let gutter = " ".repeat(number.to_string().len());
    Some(format!(" {number} | {shown}\n {gutter} | {:offset$}{marker}", ""))
}

/// Whether `text` holds a word that names a secret.
fn names_secret(text: &str) -> bool {
    const WORDS: [&str; 8] =
        ["password", "passwd", "passphrase", "secret", "token", "credential", "apikey", "api_key"];
    let text = text.to_lowercase();
    WORDS.iter().any(|word| text.contains(word))
}

/// Whether the list item that line `number` belongs to names a secret, as a parameter or a variable
/// does with `name: DB_PASSWORD` or `secret: true`.
fn is_under_secret_name(text: &str, number: usize) -> bool {
    const REACH: usize = 8;
    let lines: Vec<_> = text.lines().take(number.saturating_add(REACH)).collect();
    let (above, below) = lines.split_at(number.min(lines.len()));
    let starts_item = |line: &&str| line.trim_start().starts_with("- ");
    let start = above.iter().rposition(starts_item).unwrap_or(0).max(number.saturating_sub(REACH));
    let mut item =
        above.iter().skip(start).chain(below.iter().take_while(|line| !starts_item(line)));
    item.any(|line| names_secret(line))
}

/// `line` without the logins of addresses, and cut where a value starts that may be secret.
fn without_passwords(line: &str, is_under_secret_name: bool) -> String {
    let line = address::masked(line);
    let is_secret = |before: &str, after: &str| {
        let before = before.trim_end_matches([' ', '"', '\'']);
        let key =
            before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
        // A template or a switch says only where the secret is.
        let value = after.trim_start_matches([' ', '"', '\'']);
        let is_literal =
            !value.is_empty() && !["{{", "true", "false"].iter().any(|it| value.starts_with(it));
        let is_reference = key.ends_with("Name") || key.ends_with("Ref");
        let word = value.split([' ', ',', '}']).next().unwrap_or_default();
        is_literal
            && (address::lacks_scheme(word)
                || names_secret(key) && !is_reference
                || is_under_secret_name && matches!(key, "default" | "value"))
    };
    let mut splits = line.match_indices([':', '=']).map(|(at, _)| line.split_at(at + 1));
    match splits.find(|(before, after)| is_secret(before.trim_end_matches([':', '=']), after)) {
        Some((before, _)) => format!("{before} ***"),
        None => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_password_is_quoted() {
        for (text, number, shown) in [
            (
                "helm: {repo: 'http://me:a/hunter2@h.example'}",
                1,
                "helm: {repo: 'http://***@h.example'}",
            ),
            (
                "package: https://h.example/a.tgz?sig=hunter2",
                1,
                "package: https://h.example/a.tgz?***",
            ),
            (
                "- {name: db, values: {rootPassword: hunter2}}",
                1,
                "- {name: db, values: {rootPassword: ***",
            ),
            (r#"{"API_TOKEN": "hunter2"}"#, 1, r#"{"API_TOKEN": ***"#),
            ("repo: me:hunter2@h.example/charts", 1, "repo: ***"),
            ("image: web:1@sha256:00", 1, "image: web:1@sha256:00"),
            ("args: [--password=hunter2]", 1, "args: [--password= ***"),
            ("- name: DB_PASSWORD\n  value: hunter2", 2, "  value: ***"),
            ("- name: KEY\n  default: hunter2\n  secret: true", 2, "  default: ***"),
            ("- name: SIZE\n  default: 3\n- name: TOKEN", 2, "  default: 3"),
            ("password: '{{Params.PASWORD}}'", 1, "password: '{{Params.PASWORD}}'"),
        ] {
            let quoted = excerpt(text, number, None).unwrap();
            assert_eq!(quoted.lines().next().unwrap(), format!(" {number} | {shown}"));
        }
    }

    #[test]
    fn places_outside_the_file_do_no_harm() {
        assert_eq!(excerpt("a\n", 0, None), None);
        assert_eq!(excerpt("a\n", 7, None), None);
        assert_eq!(excerpt("é\n", 1, Some(900)).unwrap(), " 1 | é\n   |  ^");
        assert!(excerpt(&"x".repeat(9000), 1, Some(5000)).unwrap().len() < 200);
    }

    #[test]
    fn files_that_may_hold_secrets_are_not_quoted() {
        for (path, text, public) in [
            ("p/operator.yaml", "name: a", true),
            ("p/templates/a.yaml", "{{ .Name }}", true),
            ("app.yaml", "apiVersion: v1\nkind: Service", true),
            ("app.yaml", "apiVersion: v1\nkind: Secret", false),
            ("app.json", r#"{"apiVersion": "v1", "kind": "Secret"}"#, false),
            ("app.yaml", "apiVersion: v1\nkind: Secert\nstringData: {}", false),
            ("values.yaml", "PASSWORD: hunter2", false),
        ] {
            assert_eq!(is_public(Path::new(path), text), public, "{path}: {text}");
        }
    }
}
