//! The state that kadenz keeps for an Instance, in Secrets named `kadenz.<instance>.<what>`.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kadenz_api::names::{self, label};
use kadenz_api::{Instance, InstanceStatus, InventoryEntry};
use kadenz_object::{Target, bequest_secret, text};
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::Value;

use crate::blob::{self, Existing, SecretSet};
use crate::connect::Connection;
use crate::list::Selection;
use crate::{Error, ErrorKind, Result, StateError, objects, short_hash, side_by_side};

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
        self.may_name(text(secret, "/metadata/name")) && self.secrets().holds(secret)
    }

    fn secrets(&self) -> SecretSet<'_> {
        let reference = |uid: &String| OwnerReference {
            api_version: names::API_VERSION.into(),
            kind: "Instance".into(),
            name: self.instance.clone(),
            uid: uid.clone(),
            ..OwnerReference::default()
        };
        SecretSet {
            namespace: &self.namespace,
            type_: TYPE,
            labels: vec![(label::STATE_OF, &self.instance)],
            owners: self.uid.iter().map(reference).collect(),
        }
    }

    /// As [`Self::secrets`], if `secret` may be one. Names come from a status, which others may write.
    fn secrets_with(&self, secret: &str) -> Result<SecretSet<'_>> {
        if self.may_name(secret) {
            return Ok(self.secrets());
        }
        let (secret, instance) = (secret.into(), self.instance.clone());
        Err(StateError::OfAnotherInstance { secret, instance }.into())
    }
}

/// Keeps `values`, one key for each, in place of what the Secret held. Gives the Secret.
pub async fn write_values(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    values: &BTreeMap<String, String>,
) -> Result<Value> {
    let set = owner.secrets_with(name)?;
    let secret =
        set.secret(name, values.iter().map(|(key, value)| (key.as_str(), value.as_bytes())));
    Ok(set.put(connection, secret, Existing::Replace).await?.0)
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
        Err(_) => Err(StateError::NotText { secret: format!("{namespace}/{name}"), key }.into()),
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
        .secrets_with(name)?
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
    owner.secrets_with(name)?.write(connection, name, &blob::pack(record)?, Existing::Keep).await
}

/// Keeps a record that outlives its Instance, and goes when the objects in `owners` have.
pub async fn write_record_owned_by(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    record: &impl serde::Serialize,
    owners: Vec<Value>,
) -> Result<()> {
    let malformed = |source| ErrorKind::Malformed { what: format!("an owner of {name}"), source };
    let owners = serde_json::from_value(owners.into()).map_err(malformed)?;
    let set = SecretSet { owners, ..owner.secrets_with(name)? };
    set.write(connection, name, &blob::pack(record)?, Existing::Replace).await.map(drop)
}

pub async fn read_record<T: serde::de::DeserializeOwned>(
    connection: &Connection,
    owner: &Owner,
    name: &str,
) -> Result<Option<T>> {
    owner.secrets_with(name)?.read(connection, name).await
}

/// The owner references of a record's Secret, if there is one.
pub async fn owners_of_record(
    connection: &Connection,
    owner: &Owner,
    name: &str,
) -> Result<Option<Vec<Value>>> {
    let secret = owner.secrets_with(name)?.get(connection, name).await?;
    Ok(secret.map(|secret| kadenz_object::owner_references(&secret).to_vec()))
}

pub fn new_key() -> Result<Vec<u8>> {
    let mut key = vec![0; 32];
    SystemRandom::new().fill(&mut key).map_err(|_| StateError::NoRandomness)?;
    Ok(key)
}

/// The Instance's key for hashes over secret data.
pub async fn read_key(connection: &Connection, owner: &Owner) -> Result<Option<Vec<u8>>> {
    let secret =
        owner.secrets().get(connection, &names::state_secret(&owner.instance, KEY)).await?;
    secret.as_ref().map(key_in).transpose()
}

/// Keeps a key, unless the Instance has one already. Gives the one that is kept.
pub async fn keep_key(connection: &Connection, owner: &Owner, key: &[u8]) -> Result<Vec<u8>> {
    let set = owner.secrets();
    let secret = set.secret(&names::state_secret(&owner.instance, KEY), [(KEY, key)]);
    key_in(&set.put(connection, secret, Existing::Keep).await?.0)
}

fn key_in(secret: &Value) -> Result<Vec<u8>> {
    let damaged = || StateError::Damaged(text(secret, "/metadata/name").into()).into();
    blob::entries(secret).remove(KEY).ok_or_else(damaged)
}

/// Deletes the named state, or with no name all but the bequest.
pub async fn forget(connection: &Connection, owner: &Owner, name: Option<&str>) -> Result<()> {
    match name {
        Some(name) if owner.may_name(name) => {
            return owner.secrets().delete(connection, name).await;
        }
        Some(_) => return Ok(()),
        None => {}
    }
    find_all(connection, owner).await?.forget(connection).await
}

/// The Secrets of an Instance's state, but for the bequest, as one list showed them.
pub struct AllState(Vec<Value>);

pub async fn find_all(connection: &Connection, owner: &Owner) -> Result<AllState> {
    let labels = format!("{}={}", label::STATE_OF, owner.instance);
    let selection =
        Selection { metadata_only: true, ..Selection::labelled(&owner.namespace, &labels) };
    let mut secrets = objects::select(connection, "v1", "Secret", &selection).await?;

    let bequest = bequest_secret(&owner.instance);
    let goes = |name: &str| owner.may_name(name) && !name.starts_with(&bequest);
    secrets.retain(|secret| goes(text(secret, "/metadata/name")));
    Ok(AllState(secrets))
}

impl AllState {
    pub async fn forget(&self, connection: &Connection) -> Result<()> {
        let deletes = self.0.iter().map(|secret| async move {
            let [namespace, name, uid] = ["/metadata/namespace", "/metadata/name", "/metadata/uid"]
                .map(|it| text(secret, it));
            objects::delete(connection, &Target::core("Secret", namespace, name), uid, None).await
        });
        side_by_side(deletes).await.map(drop)
    }
}

/// The inventory in the Secret `name`.
pub async fn read_inventory(
    connection: &Connection,
    namespace: &str,
    name: &str,
) -> Result<Vec<InventoryEntry>> {
    let instance = name.strip_prefix("kadenz.").and_then(|rest| rest.rsplit_once(".inventory-"));
    let owner = Owner::named(namespace, instance.unwrap_or_default().0);
    let inventory = owner.secrets_with(name)?.read(connection, name).await?;
    inventory.ok_or_else(|| StateError::NoInventory(format!("{namespace}/{name}")).into())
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
    let inventory = match owner.secrets_with(name)?.read(connection, name).await? {
        Some(inventory) => inventory,
        // A removal takes the Secret before the Instance, and must be able to end.
        None if is_leaving => Vec::new(),
        None => {
            let missing = StateError::NoInventory(format!("{}/{name}", owner.namespace));
            return Err(Error::from(missing).hint("restore it from a backup"));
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
            owner.secrets().write(connection, &name, &packed, Existing::Replace).await?;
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
        let secret = dotted.secrets().secret("kadenz.db.eu.key", []);
        assert!(dotted.holds(&secret) && !short.holds(&secret));
        assert!(!short.holds(&short.secrets().secret("password", [])));
        assert!(short.secrets_with("password").is_err());
    }
}
