//! Keeps secret values out of what is shown of some parts of a tree.

use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_object::redact::{HIDDEN, sounds_secret};
use kadenz_object::{entries, items, leaves};
use serde_json::{Value, json};

use super::collection::Collection;
use super::known_secrets::KnownSecrets;
use super::scrub::Scrubber;
use crate::tree::{Node, Tree};
use crate::{published, values_secret};

/// A line of a file that is this long is no common word.
const TELLING_LINE: usize = 20;

/// Knows every Secret that the parts hold, are given or mount, and those of the rest of the tree.
pub struct Censor {
    pub(super) scrubber: Scrubber,
    /// The parts' objects and pods, as they are. Nothing in it is redacted.
    pub(super) found: Collection,
}

impl Censor {
    pub async fn learn(
        connection: &Connection,
        known: &KnownSecrets,
        tree: &Tree,
        parts: &[&Node],
    ) -> Self {
        let instances: Vec<_> = parts.iter().filter_map(|node| node.instance.clone()).collect();
        let (mut found, mut open_values) = (Collection::default(), Vec::new());
        for instance in &instances {
            found.add_instance(connection, Instance::clone(instance)).await;
            open_values.extend(pass_over_open_values(connection, instance, &mut found).await);
        }

        let mut scrubber = found.scrubber(connection).await;
        open_values.iter().for_each(|values| scrubber.learn(values));
        for instance in &instances {
            let part = std::slice::from_ref(instance);
            let hidden = published::hide_live_secrets(connection, part, &mut scrubber.redactor);
            scrubber.has_unread_secrets |= hidden.await.is_err();
        }

        let others = known.of(connection, tree, false).await.objects;
        let lines = others.iter().flat_map(|it| it.iter()).flat_map(telling_lines);
        lines.for_each(|line| scrubber.add(&line));

        // A user name in a Secret is often the name of its database, which is shown anyway.
        let names: Vec<_> = found.objects.values().map(names_in).collect();
        scrubber.redactor.spare_what_is_shown_by(&names);
        Self { scrubber, found }
    }

    /// Whether a Secret could not be read, so that free text may quote a value that is not known.
    pub fn is_blind(&self) -> bool {
        self.scrubber.has_unread_secrets
    }

    /// For text that kadenz wrote, or has redacted once already.
    pub fn redact(&self, text: &str) -> String {
        self.scrubber.text(text)
    }

    /// For anyone's text. None if it must be withheld.
    pub fn pass(&self, text: &str) -> Option<String> {
        (!self.is_blind()).then(|| self.redact(text))
    }
}

/// What a user gave a chart is stored in a Secret because some of it may be secret. To hide it all
/// would hide every image tag, so it is given back as parameters, which are judged by their names.
async fn pass_over_open_values(
    connection: &Connection,
    instance: &Instance,
    found: &mut Collection,
) -> Option<Value> {
    let secret = values_secret::name_in(instance.name(), &instance.spec)?;
    let values = values_secret::read(connection, instance).await.ok()??;
    if published::holds_secrets(instance, &values) {
        return None;
    }
    found.pass_over(&ObjectId::new("", "Secret", instance.namespace_name(), secret));
    Some(json!({"kind": "Instance", "spec": {"parameters": values}}))
}

/// A Secret may hold a whole configuration file, whose words would garble other parts' messages.
fn telling_lines(secret: &Value) -> Vec<String> {
    let lines = |value: String| {
        let is_one = value.trim().lines().count() == 1;
        let telling = value.lines().map(str::trim).filter(|it| is_one || it.len() >= TELLING_LINE);
        telling.map(String::from).collect::<Vec<_>>()
    };
    entries(secret).into_values().flat_map(lines).collect()
}

fn names_in(object: &Value) -> Value {
    let containers = items(object, "/spec/containers").iter().map(|it| &it["name"]);
    let metadata = &object["metadata"];
    json!([metadata["name"], metadata["namespace"], Vec::from_iter(containers)])
}

/// A leaf of some values, as text. One whose key sounds secret is hidden, since nothing else may
/// tell of it.
pub(super) fn leaf_text(pointer: &str, leaf: &Value, redact: impl Fn(&str) -> String) -> String {
    let text = leaves::text(leaf);
    let can_be_secret = leaf.is_string() || leaf.is_number();
    let is_open = text.is_empty() || kadenz_api::parse_bool(&text).is_some() || !can_be_secret;

    match leaves::keys(pointer).last() {
        _ if is_open => text,
        Some(key) if sounds_secret(&key) => HIDDEN.into(),
        _ => redact(&text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_another_parts_file_only_the_long_lines_count() {
        let file = "level: info\nurl: https://hooks.example/T0KEN\n";
        let object = json!({"data": {"pin": "4711", "config": file}});
        assert_eq!(telling_lines(&object), ["url: https://hooks.example/T0KEN", "4711"]);
    }

    #[test]
    fn a_leaf_is_hidden_by_its_name_unless_it_is_a_switch_or_empty() {
        for (pointer, leaf, shown) in [
            ("/auth/rootPassword", json!("x"), HIDDEN),
            ("/DB_PASSWORD", json!(1234), HIDDEN),
            ("/createSecret", json!(true), "true"),
            ("/auth/password", json!(""), ""),
            ("/image/tag", json!("1.10"), "1.10"),
        ] {
            assert_eq!(leaf_text(pointer, &leaf, str::to_owned), shown, "{pointer}");
        }
    }
}
