//! Takes logins out of the addresses of dependencies, before the files that name them are published.

use kadenz_fetch::address;
use kadenz_object::yaml::{Kind, Node};
use kadenz_object::{Problem, yaml};

use crate::{Error, Files, files};

const FILES: [&str; 5] =
    ["operator.yaml", "Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock"];
/// The keys whose value may be a dependency's address.
const ADDRESSES: [&str; 4] = ["package", "chart", "repo", "repository"];
/// The keys that lead to those.
const CONTAINERS: [&str; 4] = ["dependencies", "helm", "tasks", "spec"];

/// Removes the logins, and gives the paths of the files that had any.
pub(crate) fn remove(files: &mut Files) -> Result<Vec<String>, Error> {
    let mut changed = Vec::new();
    for (path, bytes) in
        files.iter_mut().filter(|(path, _)| FILES.contains(&files::file_name(path)))
    {
        // What cannot be read is no list of dependencies, but a template or a manifest of that name.
        let Ok(text) = yaml::decode(bytes) else { continue };
        let found = with_logins(&text);
        if found.is_empty() {
            continue;
        }
        // The address is then spelled as in a lock file that was written with the login.
        let without = |text: String, written: &String| match address::parse(written) {
            Ok((url, _)) => text.replace(written, url.as_str()),
            Err(_) => text,
        };
        let text = found.iter().fold(text, without);
        if !with_logins(&text).is_empty() {
            let problem = Problem::new("an address holds a login, which must not be published");
            return Err(problem.in_file(path).hint("log in with `helm repo add` instead").into());
        }
        *bytes = text.into_bytes();
        changed.push(path.clone());
    }
    Ok(changed)
}

fn with_logins(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    yaml::document(text).iter().for_each(|document| collect(document, &mut found));
    found
}

fn collect(node: &Node, found: &mut Vec<String>) {
    match &node.kind {
        Kind::Scalar { .. } => {}
        Kind::List(items) => items.iter().for_each(|item| collect(item, found)),
        Kind::Map(entries) => {
            for (key, value) in entries {
                let key = key.text.to_ascii_lowercase();
                if ADDRESSES.contains(&key.as_str()) {
                    let has_login = |text: &&str| address::split_login(text).1.is_some();
                    found.extend(value.text().filter(has_login).map(str::to_owned));
                } else if CONTAINERS.contains(&key.as_str()) {
                    collect(value, found);
                }
            }
        }
    }
}
