//! Edits to the text of a user's YAML that keep its comments, quoting and layout.
//!
//! Each result is read again, and refused unless it means exactly what was intended.

use std::net::Ipv6Addr;

use kadenz_object::{Problem, text, yaml};
use serde_json::Value;
use url::Host;
use yaml_edit::YamlFile;

use super::LISTS;

/// A kustomization without the entries `folders`.
pub(super) fn without_folders(original: &str, folders: &[&str]) -> Result<String, Problem> {
    let mut expected = meaning(original)?;
    let file = editable(original)?;
    for (document, value) in file.documents().zip(&mut expected) {
        for key in LISTS {
            let sequence = document.as_mapping().and_then(|mapping| mapping.get_sequence(key));
            let (Some(sequence), Some(Value::Array(entries))) = (sequence, value.get_mut(key))
            else {
                continue;
            };
            let is_dropped =
                |entry: &Value| entry.as_str().is_some_and(|entry| folders.contains(&entry));
            for (index, _) in
                entries.iter().enumerate().rev().filter(|(_, entry)| is_dropped(entry))
            {
                sequence.remove(index);
            }
            entries.retain(|entry| !is_dropped(entry));
        }
    }

    let edited = confirmed(file.to_string(), expected)?;
    let left = meaning(&edited)?;
    let listed =
        left.iter().flat_map(|value| LISTS.map(|key| value.get(key).and_then(Value::as_array)));
    let remains =
        listed.flatten().flatten().filter_map(Value::as_str).any(|entry| folders.contains(&entry));
    if remains { Err(too_intricate()) } else { Ok(edited) }
}

/// A file of HelmRepositories with `host` in the URL of each.
pub(super) fn with_host(original: &str, host: &str) -> Result<String, Problem> {
    let mut expected = meaning(original)?;
    let file = editable(original)?;
    let is_repository = |value: &Value| text(value, "/kind") == "HelmRepository";
    if !expected.iter().any(is_repository) {
        return Err(Problem::new("it holds no HelmRepository"));
    }

    for (document, value) in
        file.documents().zip(&mut expected).filter(|(_, value)| is_repository(value))
    {
        let url = swap_host(text(value, "/spec/url"), host).ok_or_else(|| {
            Problem::new("spec.url of the HelmRepository is not a URL with a host")
        })?;
        let node =
            document.as_mapping().and_then(|mapping| mapping.get_mapping("spec")?.get("url"));
        let scalar = node.as_ref().and_then(|node| node.as_scalar()).ok_or_else(too_intricate)?;
        let in_flow = url.contains('[') && original.contains('{');
        scalar.set_value(&match scalar.value().chars().next() {
            Some('\'') => format!("'{}'", url.replace('\'', "''")),
            Some(first) if first == '"' || in_flow => Value::from(url.as_str()).to_string(),
            _ => url.clone(),
        });
        if let Some(slot) = value.pointer_mut("/spec/url") {
            *slot = url.into();
        }
    }
    confirmed(file.to_string(), expected)
}

/// A host as URLs write it: an IPv6 address gets brackets.
pub(super) fn url_host(host: &str) -> Result<String, Problem> {
    let written =
        if host.parse::<Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() };
    let is_plain = written.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:[]".contains(c));
    if is_plain && Host::parse(&written).is_ok() {
        return Ok(written);
    }
    Err(Problem::new(format!("{host:?} is not a host name or an IP address"))
        .hint("give the host alone; the scheme, port and path are kept"))
}

/// Works on the text, since a URL parser would drop a default port and respell the path.
fn swap_host(url: &str, host: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let (authority, path) =
        rest.split_at_checked(rest.find(['/', '?', '#']).unwrap_or(rest.len()))?;
    let (user, address) =
        authority.split_at_checked(authority.rfind('@').map_or(0, |at| at + 1))?;
    let end = if address.starts_with('[') {
        address.find(']')? + 1
    } else {
        address.find(':').unwrap_or(address.len())
    };
    let port = address.get(end..).filter(|port| end > 0 && port.matches(':').count() <= 1)?;
    Some(format!("{scheme}://{user}{host}{port}{path}"))
}

fn editable(text: &str) -> Result<YamlFile, Problem> {
    text.parse().map_err(|_| too_intricate())
}

fn meaning(text: &str) -> Result<Vec<Value>, Problem> {
    Ok(yaml::documents(text)?.iter().map(yaml::Node::to_value).collect())
}

fn confirmed(edited: String, expected: Vec<Value>) -> Result<String, Problem> {
    if meaning(&edited).is_ok_and(|found| found == expected) {
        Ok(edited)
    } else {
        Err(too_intricate())
    }
}

fn too_intricate() -> Problem {
    Problem::new("cannot edit it without changing something else")
        .hint("write it as plain block YAML, without anchors")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_host_of_a_url_changes() {
        for (url, host, expected) in [
            ("http://a:80/b/../c%2f", "10.0.0.1", "http://10.0.0.1:80/b/../c%2f"),
            ("http://[fd00::1]:8080/b # note", "new.example", "http://new.example:8080/b # note"),
            ("'https://me@a/b'", "fd00::2", "'https://me@[fd00::2]/b'"),
            ("\"oci://a\"", "[::1]", "\"oci://[::1]\""),
            ("http://a:1/a", "::1", "http://[::1]:1/a"),
        ] {
            let file =
                |url| format!("# top\nkind: HelmRepository\nspec:\n  url: {url}\n  interval: 1m\n");
            assert_eq!(with_host(&file(url), &url_host(host).unwrap()).unwrap(), file(expected));
        }
        for bad in ["", "a:8080", "http://a", "a/b", "a b", "a\"", "a\nb: c"] {
            assert!(url_host(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn dropping_a_folder_keeps_the_rest_of_the_text() {
        for (original, expected) in [
            (
                "---\nresources:\n  - 'a' # first\n  - b\n  # on c\n  - \"c\"\n...\n",
                "---\nresources:\n  - 'a' # first\n  # on c\n  - \"c\"\n...\n",
            ),
            ("resources:\n- a\n- b\n\n# end\nx: 1\n", "resources:\n- a\n\n# end\nx: 1\n"),
            ("resources:\n- b\n# on a\n- a\n", "resources:\n# on a\n- a\n"),
            ("resources: [a, b, c]\n", "resources: [a, c]\n"),
            ("resources:\n  - b\nx: 1\n", "resources: []\nx: 1\n"),
        ] {
            assert_eq!(without_folders(original, &["b"]).unwrap(), expected);
        }
    }
}
