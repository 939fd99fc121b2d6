//! The line of a user's file that an error quotes. It never shows a password.

use std::path::Path;

use kadenz_fetch::address;
use kadenz_object::Problem;

use crate::output::clean_line;

/// The text of the problem's file, if it may be shown.
pub fn source_of(problem: &Problem) -> Option<String> {
    const LARGEST: u64 = 8 << 20;
    problem.line?;
    let path = Path::new(problem.file.as_ref()?);
    std::fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= LARGEST)?;
    let text = kadenz_object::yaml::decode(&std::fs::read(path).ok()?).ok()?;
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
    if continues_secret(text, number) {
        return None;
    }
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
    const WORDS: [&str; 9] = [
        "password",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "credential",
        "apikey",
        "privatekey",
        "accesskey",
    ];
    /// These are also the ends of other words, such as `bypass`.
    const SHORT: [&str; 3] = ["pass", "pwd", "pw"];
    let joined = text.to_lowercase().replace(['_', '-'], "");
    let mut parts = text.split(|c: char| !c.is_alphabetic());
    WORDS.iter().any(|word| joined.contains(word))
        || parts.any(|part| {
            let last_hump = part.rfind(char::is_uppercase).and_then(|at| part.get(at..));
            let mut spellings = [part].into_iter().chain(last_hump);
            spellings.any(|it| SHORT.contains(&it.to_lowercase().as_str()))
        })
}

/// Whether line `number` holds the value, or a part of it, of a secret whose key is on an earlier line.
fn continues_secret(text: &str, number: usize) -> bool {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let lines: Vec<_> = text.lines().take(number).collect();
    let Some((line, above)) = lines.split_last() else { return false };
    let parent = above.iter().rfind(|it| !it.trim().is_empty() && indent(it) < indent(line));
    let Some((key, rest)) = parent.and_then(|parent| parent.split_once(':')) else { return false };
    // The fields of `secretKeyRef:` are judged by their own keys.
    let is_field = rest.trim().is_empty() && (line.contains(": ") || line.ends_with(':'));
    let is_value = matches!(key.trim_start_matches([' ', '-']), "default" | "value");
    !is_field && (names_secret(key) || is_value && is_under_secret_name(text, number))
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
        let key = before
            .rsplit(|c: char| !c.is_alphanumeric() && !"_-".contains(c))
            .next()
            .unwrap_or_default();
        // A template or a switch says only where the secret is.
        let value = after.trim_start_matches([' ', '"', '\'']);
        let word = value.split([' ', ',', '}', '"', '\'']).next().unwrap_or_default();
        let is_literal =
            !value.is_empty() && !value.starts_with("{{") && !matches!(word, "true" | "false");
        let is_reference = key.ends_with("Name") || key.ends_with("Ref");
        // Masking takes a space for the end of an address.
        let whole = value.split(['"', '\'', ',', '}']).next().unwrap_or_default();
        let has_login = word.contains("://")
            && address::split_login(whole).1.is_some_and(|login| login.user != "***");
        is_literal
            && (has_login
                || address::lacks_scheme(word)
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
            ("db: {pass: hunter2}", 1, "db: {pass: ***"),
            ("db: {adminPwd: hunter2}", 1, "db: {adminPwd: ***"),
            ("api-key: hunter2", 1, "api-key: ***"),
            ("password: truehunter2", 1, "password: ***"),
            ("repo: 'https://me:hun ter2@h.example'", 1, "repo: ***"),
            ("bypass: all", 1, "bypass: all"),
            ("secretKeyRef:\n  nme: db", 2, "  nme: db"),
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
    fn a_password_on_a_line_of_its_own_is_not_quoted() {
        for text in [
            "a:\n  password:\n    hunter2",
            "privateKey: |\n  first\n  b: hunter2",
            "tokens:\n- first\n- hunter2",
            "- name: DB_PASS\n  value: >\n    hunter2",
        ] {
            assert_eq!(excerpt(text, 3, None), None, "{text}");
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
