//! Keeps secret values out of what is shown of some parts of a tree.

use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_object::redact::HIDDEN;
use kadenz_object::{items, leaves};
use serde_json::{Value, json};

use super::collection::Collection;
use super::known_secrets::{KnownSecrets, telling_lines};
use super::scrub::{Scrubber, holds_secret};
use crate::tree::{Node, Tree};
use crate::{published, values_secret};

/// Knows every Secret that the parts hold, are given or mount, and those of the rest of the tree.
pub struct Censor {
    pub(super) scrubber: Scrubber,
    /// Whether the Secrets of all the other parts could be read too.
    pub(super) knows_whole_tree: bool,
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

        let secrets = known.of(connection, &Vec::from_iter(tree.instances().cloned())).await;
        let is_own = |owner: &ObjectId| parts.iter().any(|part| part.id == *owner);
        scrubber.has_unread_secrets |= secrets.unread.iter().any(|(owner, _)| is_own(owner));
        for (owner, secret) in secrets.iter() {
            match is_own(owner) {
                true => scrubber.learn(secret),
                false => telling_lines(secret).iter().for_each(|line| scrubber.add(line)),
            }
        }

        // A user name in a Secret is often the name of its database, which is shown anyway.
        let mut names: Vec<_> = found.objects.values().map(names_in).collect();
        names.extend(found.secrets().map(|secret| json!(secret.name)));
        scrubber.redactor.spare_what_is_shown_by(&names);
        Self { scrubber, knows_whole_tree: secrets.unread.is_empty(), found }
    }

    /// Whether a Secret could not be read, so that free text may quote a value that is not known.
    pub fn is_blind(&self) -> bool {
        self.scrubber.has_unread_secrets
    }

    /// For text that kadenz wrote, or has redacted once already.
    pub fn redact(&self, text: &str) -> String {
        self.scrubber.redactor.redact_whole(text)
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
        Some(key) if holds_secret(&key) => HIDDEN.into(),
        _ => redact(&text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leaf_is_hidden_by_its_name_unless_it_is_a_switch_or_empty() {
        for (pointer, leaf, shown) in [
            ("/auth/rootPassword", json!("x"), HIDDEN),
            ("/DB_PASSWORD", json!(1234), HIDDEN),
            ("/createSecret", json!(true), "true"),
            ("/auth/password", json!(""), ""),
            ("/auth/existingSecret", json!("db-login"), "db-login"),
            ("/image/tag", json!("1.10"), "1.10"),
        ] {
            assert_eq!(leaf_text(pointer, &leaf, str::to_owned), shown, "{pointer}");
        }
    }
}
