//! Data of kadenz's own in Secrets: plain keys, or compressed JSON of any size.
//!
//! A large blob is cut into chunks. Their names hold a digest of the whole, and the head, which
//! names that digest, is written last. So a reader finds a whole blob or none.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::TryFutureExt;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kadenz_api::FORMAT_REVISION;
use kadenz_api::names::annotation;
use kadenz_object as object;
use kadenz_object::{Target, gzip, text};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::collectable::{is_collectable, set_collectable};
use crate::connect::Connection;
use crate::{Error, Result, StateError, objects, short_hash, side_by_side};

/// A Secret holds at most 1 MiB.
const CHUNK: usize = 900 << 10;
const MAX_CHUNKS: usize = 256;
const MAX_UNPACKED: u64 = 512 << 20;
const DATA: &str = "json.gz";
/// On a head: `<digest>/<number of further chunks>`.
const CHUNKS: &str = "kadenz.dev/chunks";

/// The Secrets of one type and with some labels. No other is ever read, replaced or deleted.
pub(crate) struct SecretSet<'a> {
    pub namespace: &'a str,
    pub type_: &'static str,
    pub labels: Vec<(&'static str, &'a str)>,
    pub owners: Vec<OwnerReference>,
}

/// What to do about a Secret that exists.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Keep,
    Replace,
}

impl SecretSet<'_> {
    fn target(&self, name: &str) -> Target {
        Target::core("Secret", self.namespace, name)
    }

    pub fn holds(&self, secret: &Value) -> bool {
        secret["type"] == self.type_
            && self.labels.iter().all(|(key, value)| object::label(secret, key) == Some(value))
    }

    pub fn secret<'d>(
        &self,
        name: &str,
        data: impl IntoIterator<Item = (&'d str, &'d [u8])>,
    ) -> Value {
        let labels = self.labels.iter().map(|&(key, value)| (key.into(), value.into()));
        let revision = (annotation::FORMAT_REVISION.into(), FORMAT_REVISION.to_string());
        let metadata = ObjectMeta {
            namespace: Some(self.namespace.into()),
            name: Some(name.into()),
            labels: Some(labels.collect()),
            annotations: Some([revision].into()),
            owner_references: Some(self.owners.clone()),
            ..ObjectMeta::default()
        };

        let data = data.into_iter().map(|(key, bytes)| (key.into(), ByteString(bytes.into())));
        json!(Secret {
            metadata,
            type_: Some(self.type_.into()),
            data: Some(data.collect()),
            ..Secret::default()
        })
    }

    pub async fn get(&self, connection: &Connection, name: &str) -> Result<Option<Value>> {
        let Some(secret) = objects::get(connection, &self.target(name)).await? else {
            return Ok(None);
        };
        let name = format!("{}/{name}", self.namespace);
        if !self.holds(&secret) {
            return Err(Error::from(StateError::Foreign(name)).hint("rename it, or delete it"));
        }

        match object::annotation(&secret, annotation::FORMAT_REVISION)
            .and_then(|text| text.parse().ok())
        {
            Some(revision) if revision > FORMAT_REVISION => {
                Err(Error::newer_format(&format!("the Secret {name}"), revision))
            }
            _ => Ok(Some(secret)),
        }
    }

    /// Writes one Secret. Gives it as it now is, and the one that was there before.
    pub async fn put(
        &self,
        connection: &Connection,
        mut secret: Value,
        existing: Existing,
    ) -> Result<(Value, Option<Value>)> {
        let target = self.target(text(&secret, "/metadata/name"));
        let conflict = match objects::create(connection, &target, &secret, false).await {
            Err(error) if error.is_conflict() => error,
            other => return Ok((other?, None)),
        };

        let old = self.get(connection, &target.id.name).await?.ok_or(conflict)?;
        if existing == Existing::Keep {
            return Ok((old.clone(), Some(old)));
        }

        let owners = &old["metadata"]["ownerReferences"];
        let same_owner = self.owners.iter().enumerate().all(|(at, it)| owners[at]["uid"] == it.uid);
        if same_owner && entries(&old) == entries(&secret) && chunks_of(&old) == chunks_of(&secret)
        {
            if !is_collectable(&old) {
                return Ok((old.clone(), Some(old)));
            }
            return match set_collectable(connection, &target, false).await {
                Err(error) if error.is_not_found() => {
                    Ok((objects::create(connection, &target, &secret, false).await?, None))
                }
                other => Ok((other?, Some(old))),
            };
        }

        secret["metadata"]["resourceVersion"] = old["metadata"]["resourceVersion"].clone();
        Ok((objects::replace(connection, &target, &secret).await?, Some(old)))
    }

    /// Writes a blob, and says whether the name was free.
    pub async fn write(
        &self,
        connection: &Connection,
        name: &str,
        packed: &[u8],
        existing: Existing,
    ) -> Result<bool> {
        let (head, rest) = self.split(name, packed)?;
        let offered = chunks_of(&head);
        let chunks = rest.into_iter().map(|chunk| self.put(connection, chunk, Existing::Replace));
        side_by_side(chunks.map(|put| put.map_ok(drop))).await?;
        let (now, old) = self.put(connection, head, existing).await?;

        let kept = chunks_of(&now);
        let unused =
            old.iter().flat_map(chunks_of).chain(offered).filter(|name| !kept.contains(name));
        self.delete_all(connection, unused.collect()).await?;
        Ok(old.is_none())
    }

    fn split(&self, name: &str, packed: &[u8]) -> Result<(Value, Vec<Value>)> {
        let mut pieces = packed.chunks(CHUNK);
        let mut head = self.secret(name, [(DATA, pieces.next().unwrap_or_default())]);
        if pieces.len() > MAX_CHUNKS {
            return Err(StateError::TooLarge(name.into()).into());
        }

        if pieces.len() > 0 {
            object::set_annotation(
                &mut head,
                CHUNKS,
                &format!("{}/{}", short_hash(packed, 12), pieces.len()),
            );
        }
        let rest = chunks_of(&head).into_iter().zip(pieces);
        Ok((head, rest.map(|(name, piece)| self.secret(&name, [(DATA, piece)])).collect()))
    }

    pub async fn read<T: DeserializeOwned>(
        &self,
        connection: &Connection,
        name: &str,
    ) -> Result<Option<T>> {
        let Some(head) = self.get(connection, name).await? else { return Ok(None) };
        let names = chunks_of(&head);
        let rest = side_by_side(names.iter().map(|name| self.get(connection, name))).await?;

        let whole = std::iter::once(Some(head)).chain(rest).collect::<Option<Vec<_>>>();
        let damaged = || StateError::Damaged(format!("{}/{name}", self.namespace)).into();
        whole.and_then(|secrets| unpack(&secrets)).map(Some).ok_or_else(damaged)
    }

    /// Deletes a Secret and its chunks, if it is of this set.
    pub async fn delete(&self, connection: &Connection, name: &str) -> Result<()> {
        let head = objects::get(connection, &self.target(name)).await?;
        let Some(head) = head.filter(|head| self.holds(head)) else { return Ok(()) };
        objects::delete(connection, &self.target(name), text(&head, "/metadata/uid"), None).await?;
        self.delete_all(connection, chunks_of(&head)).await
    }

    async fn delete_all(&self, connection: &Connection, chunks: Vec<String>) -> Result<()> {
        for name in chunks {
            let target = self.target(&name);
            if let Some(chunk) =
                objects::get(connection, &target).await?.filter(|it| self.holds(it))
            {
                objects::delete(connection, &target, text(&chunk, "/metadata/uid"), None).await?;
            }
        }
        Ok(())
    }
}

pub(crate) fn chunks_of(head: &Value) -> Vec<String> {
    let note = object::annotation(head, CHUNKS).and_then(|note| note.split_once('/'));
    let Some((digest, count)) = note else { return Vec::new() };
    let (name, count) = (text(head, "/metadata/name"), count.parse().unwrap_or(0).min(MAX_CHUNKS));
    (1..=count).map(|index| format!("{name}.{digest}-{index}")).collect()
}

/// The decoded data of a Secret.
pub(crate) fn entries(secret: &Value) -> BTreeMap<String, Vec<u8>> {
    let decode = |(key, value): (&String, &Value)| {
        Some((key.clone(), STANDARD.decode(value.as_str()?).ok()?))
    };
    secret["data"].as_object().into_iter().flatten().filter_map(decode).collect()
}

pub(crate) fn pack(content: &impl Serialize) -> Result<Vec<u8>> {
    Ok(gzip::pack_value(content).map_err(StateError::Compress)?)
}

/// gzip's checksum shows whether the pieces belong together.
fn unpack<T: DeserializeOwned>(secrets: &[Value]) -> Option<T> {
    let pieces: Option<Vec<_>> =
        secrets.iter().map(|secret| entries(secret).remove(DATA)).collect();
    gzip::unpack(&pieces?.concat(), MAX_UNPACKED)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secrets_of(instance: &str) -> SecretSet<'_> {
        SecretSet {
            namespace: "shop",
            type_: "kadenz.dev/state",
            labels: vec![("of", instance)],
            owners: Vec::new(),
        }
    }

    #[test]
    fn a_large_blob_is_cut_into_chunks_and_read_only_whole() {
        let noise: Vec<_> = (0..40_000_u32).map(|n| short_hash(&n.to_be_bytes(), 64)).collect();
        let (head, rest) = secrets_of("a").split("blob", &pack(&noise).unwrap()).unwrap();
        assert_eq!(chunks_of(&head), [text(&rest[0], "/metadata/name")]);
        assert_eq!(unpack::<Vec<String>>(std::slice::from_ref(&head)), None);
        assert_eq!(unpack::<Vec<String>>(&[head.clone(), head.clone()]), None);
        assert_eq!(unpack(&[vec![head], rest].concat()), Some(noise));
    }

    #[test]
    fn a_secret_of_another_type_or_instance_is_not_ours() {
        let mut secret = secrets_of("a").secret("x", []);
        assert!(secrets_of("a").holds(&secret) && !secrets_of("b").holds(&secret));
        secret["type"] = "Opaque".into();
        assert!(!secrets_of("a").holds(&secret));
    }
}
