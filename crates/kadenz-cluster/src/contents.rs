//! All that would go with a Namespace or a CRD, by its metadata.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::ObjectId;
use kadenz_object::guard::Contents;
use kadenz_object::{Target, id_of, owner_references, split_api_version, text};
use serde_json::Value;

use crate::connect::Connection;
use crate::discovery::{self, Resource};
use crate::list::{self, Selection};
use crate::{ErrorKind, Result, objects, side_by_side};

/// Fails unless every kind could be listed.
pub async fn of(connection: &Connection, holder: &ObjectId) -> Result<Contents> {
    let is_namespace = holder.is("", "Namespace");
    let is_held = |resource: &&Resource| match is_namespace {
        true => resource.namespaced && resource.kind != "Event",
        false => format!("{}.{}", resource.plural, group_of(resource)) == holder.name,
    };
    let served = discovery::everything_defined(connection).await?;
    // The preferred version comes first, and so is inserted last.
    let kinds = served.iter().rev().filter(|resource| resource.is_stored).filter(is_held);
    let kinds: BTreeMap<_, _> = kinds.map(|it| ((group_of(it), &it.kind), it)).collect();
    if kinds.is_empty() {
        return Err(ErrorKind::ContentsNotServed(holder.to_string()).into());
    }

    let namespace = if is_namespace { holder.name.as_str() } else { "" };
    let selection = &Selection { metadata_only: true, ..Selection::labelled(namespace, "") };
    let lists = kinds.into_values().map(|resource| list::all(connection, resource, selection));
    let held = side_by_side(lists).await?.concat();
    let owners = owners_of(connection, &held).await?;
    Ok(Contents { held, owners })
}

/// The claims in a namespace, which may go with an object in it.
pub async fn claims_in(connection: &Connection, namespace: &str) -> Result<Contents> {
    let held = objects::list(connection, "v1", "PersistentVolumeClaim", namespace, "").await?;
    Ok(Contents { owners: owners_of(connection, &held).await?, held })
}

fn group_of(resource: &Resource) -> &str {
    split_api_version(&resource.api_version).0
}

async fn owners_of(connection: &Connection, held: &[Value]) -> Result<Vec<Value>> {
    let mut known: BTreeSet<_> =
        held.iter().map(|it| text(it, "/metadata/uid").to_owned()).collect();
    let (mut owners, mut level) = (Vec::new(), held.to_vec());
    while !level.is_empty() {
        let mut targets = Vec::new();
        for object in &level {
            let references = owner_references(object).iter();
            for reference in references.filter(|it| known.insert(text(it, "/uid").into())) {
                let (group, version) = split_api_version(text(reference, "/apiVersion"));
                let (kind, name) = (text(reference, "/kind"), text(reference, "/name"));
                let id = ObjectId::new(group, kind, &id_of(object).namespace, name);
                targets.push(Target::new(id, version));
            }
        }

        let found = side_by_side(targets.iter().map(|it| objects::get(connection, it))).await?;
        level = found.into_iter().flatten().collect();
        owners.extend(level.iter().cloned());
    }
    Ok(owners)
}
