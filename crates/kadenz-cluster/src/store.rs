//! The state that kadenz keeps for an Instance, in Secrets named `kadenz.<instance>.<what>`.

use std::collections::BTreeMap;

use kadenz_api::names::{self, label};
use kadenz_api::{FORMAT_REVISION, Instance, InstanceStatus, InventoryEntry};
use kadenz_engine::object::text;
use kadenz_engine::{
    Checkpoint, Rendered, RevisionRecord, Target, bequest_secret, checkpoint_secret,
};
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

/// Keeps a revision or a checkpoint.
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

/// What a rollback to `revision` restores.
pub async fn revision(
    connection: &Connection,
    namespace: &str,
    instance: &str,
    revision: u32,
) -> Result<Option<RevisionRecord>> {
    let name = kadenz_engine::revision_secret(instance, revision);
    match Owner::named(namespace, instance)
        .family()
        .read::<RevisionRecord>(connection, &name)
        .await?
    {
        Some(record) if record.format_revision > FORMAT_REVISION => Err(Error::newer_format(
            &format!("revision {revision} of {instance}"),
            record.format_revision,
        )),
        other => Ok(other),
    }
}

pub async fn read_render(
    connection: &Connection,
    owner: &Owner,
    name: &str,
) -> Result<Option<Rendered>> {
    let kept = owner.family_of(name)?.read(connection, name).await?;
    Ok(kept.map(|rendered| Rendered { stored: Some(name.into()), ..rendered }))
}

/// Keeps a render, unless one is kept under that name already. Gives the one that is kept.
pub async fn keep_render(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    rendered: Rendered,
) -> Result<Rendered> {
    if owner
        .family_of(name)?
        .write(connection, name, &blob::pack(&rendered)?, Existing::Keep)
        .await?
    {
        return Ok(Rendered { stored: Some(name.into()), ..rendered });
    }
    let kept = read_render(connection, owner, name).await?;
    kept.ok_or_else(|| Error::transient(format!("the Secret {name} was deleted while it was read")))
}

pub async fn read_checkpoint(connection: &Connection, owner: &Owner) -> Result<Option<Checkpoint>> {
    owner.family().read(connection, &checkpoint_secret(&owner.instance)).await
}

/// Keeps what matters of the named renders for a later Instance of the same name.
pub async fn bequeath(
    connection: &Connection,
    owner: &Owner,
    renders: &[String],
    heirs: &[Value],
) -> Result<()> {
    let found =
        side_by_side(renders.iter().map(|name| read_render(connection, owner, name))).await?;
    let mut bequest: Vec<_> =
        found.into_iter().flatten().filter_map(Rendered::into_bequest).collect();
    if bequest.is_empty() {
        return Ok(());
    }

    // What an earlier Instance left may serve claims that this one never knew.
    let (name, mut owners) = (bequest_secret(&owner.instance), heirs.to_vec());
    if let Some(earlier) = owner.family().get(connection, &name).await? {
        let theirs = earlier["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        owners.extend(theirs.filter(|it| !heirs.is_empty() && !heirs.contains(it)).cloned());
        let mut renders = read_bequest(connection, owner).await?;
        renders.retain(|render| !bequest.contains(render));
        bequest.extend(renders.into_iter().take(kadenz_engine::HISTORY));
    }
    let family = Family { owners, ..owner.family() };
    family.write(connection, &name, &blob::pack(&bequest)?, Existing::Replace).await.map(drop)
}

pub async fn read_bequest(connection: &Connection, owner: &Owner) -> Result<Vec<Rendered>> {
    let bequest = owner.family().read(connection, &bequest_secret(&owner.instance)).await?;
    Ok(bequest.unwrap_or_default())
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
