//! The state that kadenz keeps for an Instance, in Secrets named `kadenz.<instance>.<what>`.

use std::collections::BTreeMap;

use kadenz_api::names::{self, label};
use kadenz_api::{Instance, InstanceStatus, InventoryEntry};
use kadenz_object::{Target, bequest_secret, text};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Value, json};

use crate::blob::{self, Existing, Family};
use crate::connect::Connection;
use crate::objects::Selection;
use crate::{Error, Result, objects, short_hash, side_by_side};

const TYPE: &str = "kadenz.dev/state";
const KEY: &str = "key";
/// A longer inventory leaves the status.
const INLINE_ENTRIES: usize = 500;

/// The Instance that state serves.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub namespace: String,
    pub instance: String,
    /// If it is known, the state is deleted with the Instance.
    pub uid: Option<String>,
}

impl Owner {
    pub fn named(namespace: &str, instance: &str) -> Self {
        Self { namespace: namespace.into(), instance: instance.into(), uid: None }
    }

    pub fn of(instance: &Instance) -> Self {
        Self {
            uid: instance.metadata.uid.clone(),
            ..Self::named(instance.namespace_name(), instance.name())
        }
    }

    /// Whether state of this Instance may have this name.
    pub fn may_name(&self, secret: &str) -> bool {
        secret.starts_with(&names::state_secret(&self.instance, ""))
    }

    /// Whether a live Secret is state of this Instance.
    pub fn holds(&self, secret: &Value) -> bool {
        self.may_name(text(secret, "/metadata/name")) && self.family().holds(secret)
    }

    fn family(&self) -> Family<'_> {
        let reference = |uid| json!({"apiVersion": names::API_VERSION, "kind": "Instance", "name": self.instance, "uid": uid});
        Family {
            namespace: &self.namespace,
            kind: TYPE,
            labels: vec![(label::STATE_OF, &self.instance)],
            owners: self.uid.iter().map(reference).collect(),
        }
    }

    /// Names come from a status, which others may have written.
    fn family_of(&self, secret: &str) -> Result<Family<'_>> {
        if self.may_name(secret) {
            return Ok(self.family());
        }
        Err(Error::refusal(format!(
            "the Secret {secret} is no state of the Instance {}",
            self.instance
        )))
    }
}

/// Keeps `values`, one key for each, in place of what the Secret held. Gives the Secret.
pub async fn write_values(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    values: &BTreeMap<String, String>,
) -> Result<Value> {
    let family = owner.family_of(name)?;
    let secret =
        family.secret(name, values.iter().map(|(key, value)| (key.as_str(), value.as_bytes())));
    Ok(family.put(connection, secret, Existing::Replace).await?.0)
}

/// The keys of any Secret, as text.
pub async fn read_values(
    connection: &Connection,
    namespace: &str,
    name: &str,
) -> Result<Option<BTreeMap<String, String>>> {
    let secret = objects::get(connection, &Target::core("Secret", namespace, name)).await?;
    let as_text = |(key, bytes): (String, Vec<u8>)| match String::from_utf8(bytes) {
        Ok(value) => Ok((key, value)),
        Err(_) => Err(Error::refusal(format!(
            "the key {key} of the Secret {namespace}/{name} is not text"
        ))),
    };
    secret.map(|secret| blob::entries(&secret).into_iter().map(as_text).collect()).transpose()
}

/// Keeps a record, compressed and chunked, in place of what the Secret held.
pub async fn write_record(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    record: &impl serde::Serialize,
) -> Result<()> {
    owner
        .family_of(name)?
        .write(connection, name, &blob::pack(record)?, Existing::Replace)
        .await
        .map(drop)
}

/// Keeps a record unless the Secret exists, and tells whether it did.
pub async fn create_record(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    record: &impl serde::Serialize,
) -> Result<bool> {
    owner.family_of(name)?.write(connection, name, &blob::pack(record)?, Existing::Keep).await
}

/// Keeps a record that outlives its Instance, and goes when the objects in `owners` have.
pub async fn write_record_owned_by(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    record: &impl serde::Serialize,
    owners: Vec<Value>,
) -> Result<()> {
    let family = Family { owners, ..owner.family_of(name)? };
    family.write(connection, name, &blob::pack(record)?, Existing::Replace).await.map(drop)
}

pub async fn read_record<T: serde::de::DeserializeOwned>(
    connection: &Connection,
    owner: &Owner,
    name: &str,
) -> Result<Option<T>> {
    owner.family_of(name)?.read(connection, name).await
}

/// The owner references of a record's Secret, if there is one.
pub async fn owners_of_record(
    connection: &Connection,
    owner: &Owner,
    name: &str,
) -> Result<Option<Vec<Value>>> {
    let secret = owner.family_of(name)?.get(connection, name).await?;
    Ok(secret.map(|secret| kadenz_object::owner_references(&secret).to_vec()))
}

pub fn new_key() -> Result<Vec<u8>> {
    let mut key = vec![0; 32];
    SystemRandom::new()
        .fill(&mut key)
        .map_err(|_| Error::refusal("the system gives no random numbers"))?;
    Ok(key)
}

/// The Instance's key for hashes over secret data.
pub async fn read_key(connection: &Connection, owner: &Owner) -> Result<Option<Vec<u8>>> {
    let secret = owner.family().get(connection, &names::state_secret(&owner.instance, KEY)).await?;
    secret.as_ref().map(key_in).transpose()
}

/// Keeps a key, unless the Instance has one already. Gives the one that is kept.
pub async fn keep_key(connection: &Connection, owner: &Owner, key: &[u8]) -> Result<Vec<u8>> {
    let family = owner.family();
    let secret = family.secret(&names::state_secret(&owner.instance, KEY), [(KEY, key)]);
    key_in(&family.put(connection, secret, Existing::Keep).await?.0)
}

fn key_in(secret: &Value) -> Result<Vec<u8>> {
    let damaged =
        || Error::refusal(format!("the Secret {} is damaged", text(secret, "/metadata/name")));
    blob::entries(secret).remove(KEY).ok_or_else(damaged)
}

/// Deletes the named state, or with no name all but the bequest.
pub async fn forget(connection: &Connection, owner: &Owner, name: Option<&str>) -> Result<()> {
    match name {
        Some(name) if owner.may_name(name) => return owner.family().delete(connection, name).await,
        Some(_) => return Ok(()),
        None => {}
    }
    let labels = format!("{}={}", label::STATE_OF, owner.instance);
    let selection =
        Selection { metadata_only: true, ..Selection::labelled(&owner.namespace, &labels) };
    let secrets = objects::select(connection, "v1", "Secret", &selection).await?;
    let bequest = bequest_secret(&owner.instance);
    let goes = |name: &str| owner.may_name(name) && !name.starts_with(&bequest);
    let ours = secrets.iter().filter(|secret| goes(text(secret, "/metadata/name")));
    let deletes = ours.map(|secret| async move {
        let target = Target::core("Secret", &owner.namespace, text(secret, "/metadata/name"));
        objects::delete(connection, &target, text(secret, "/metadata/uid"), None).await
    });
    side_by_side(deletes).await.map(drop)
}

/// The inventory in the Secret `name`.
pub async fn read_inventory(
    connection: &Connection,
    namespace: &str,
    name: &str,
) -> Result<Vec<InventoryEntry>> {
    let instance = name.strip_prefix("kadenz.").and_then(|rest| rest.rsplit_once(".inventory-"));
    let owner = Owner::named(namespace, instance.unwrap_or_default().0);
    let inventory = owner.family_of(name)?.read(connection, name).await?;
    inventory.ok_or_else(|| {
        Error::refusal(format!(
            "the Secret {namespace}/{name}, which holds an inventory, is missing"
        ))
    })
}

/// Puts an inventory that is kept in a Secret back in the status, as if it had never left.
pub async fn hydrate(connection: &Connection, instance: &mut Instance) -> Result<()> {
    let (owner, is_leaving) = (Owner::of(instance), instance.is_leaving());
    let Some(status) =
        instance.status.as_mut().filter(|status| !status.inventory_secret.is_empty())
    else {
        return Ok(());
    };
    let name = &status.inventory_secret;
    let inventory = match owner.family_of(name)?.read(connection, name).await? {
        Some(inventory) => inventory,
        // A removal takes the Secret before the Instance, and must be able to end.
        None if is_leaving => Vec::new(),
        None => {
            let message = format!(
                "the Secret {}/{name}, which holds an inventory, is missing",
                owner.namespace
            );
            return Err(Error::refusal(message).hint("restore it from a backup"));
        }
    };
    status.inventory = inventory;
    status.inventory_secret.clear();
    Ok(())
}

/// The status as it is stored: a long inventory is written to a Secret that is named for its content.
pub async fn dehydrate(
    connection: &Connection,
    owner: &Owner,
    mut status: InstanceStatus,
    current_secret: &str,
) -> Result<InstanceStatus> {
    status.inventory_secret.clear();
    if status.inventory.len() > INLINE_ENTRIES {
        let packed = blob::pack(&std::mem::take(&mut status.inventory))?;
        let name =
            names::state_secret(&owner.instance, &format!("inventory-{}", short_hash(&packed, 12)));
        if name != current_secret {
            owner.family().write(connection, &name, &packed, Existing::Replace).await?;
        }
        status.inventory_secret = name;
    }
    Ok(status)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_has_both_its_instances_prefix_and_its_label() {
        let (short, dotted) = (Owner::named("shop", "db"), Owner::named("shop", "db.eu"));
        let secret = dotted.family().secret("kadenz.db.eu.key", []);
        assert!(dotted.holds(&secret) && !short.holds(&secret));
        assert!(!short.holds(&short.family().secret("password", [])));
        assert!(short.family_of("password").is_err());
    }
}
