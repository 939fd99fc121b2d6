//! Writes a proposal: first what the spec refers to, and last the Instance.

use std::time::Duration;

use kadenz_api::Instance;
use kadenz_api::names::label;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store::{self, Owner};
use kadenz_cluster::instances;
use serde_json::json;

use super::propose::Proposal;
use crate::failure::{Failure, Result};

const ATTEMPTS: u32 = 5;

/// The Instance as it now is; `None` if someone else changed it since it was read.
pub async fn write(connection: &Connection, proposal: &Proposal) -> Result<Option<Instance>> {
    let root = &proposal.root;
    let owner = match &proposal.live {
        Some(live) => Owner::of(live),
        None => Owner::named(root.namespace_name(), root.name()),
    };
    let unpublished = proposal.publication.as_ref().filter(|it| !it.is_published());
    if let Some(publication) = unpublished {
        publication.write(connection, true).await?;
    }
    if let Some((name, values)) = &proposal.secret {
        store::write_values(connection, &owner, name, values).await?;
    }
    let mut seen = proposal.live.clone();
    if let Some(shard) = proposal.new_shard() {
        let patch = json!({"metadata": {"uid": root.metadata.uid, "labels": {label::SHARD: shard}}});
        let patched = instances::patch(connection, root.namespace_name(), root.name(), &patch).await?;
        seen.iter_mut().for_each(|seen| seen.metadata.labels.clone_from(&patched.metadata.labels));
    }
    match put(connection, seen.as_ref(), root).await {
        Ok(written) => {
            if let Some(publication) = proposal.publication.as_ref().filter(|_| proposal.changes_spec()) {
                publication.verify(connection).await?;
            }
            Ok(Some(written))
        }
        // Without a reply, the Instance may yet come to name the Secret.
        Err(error) if error.is_transient() && !error.is_conflict() => Err(Failure::from(error)),
        Err(error) => {
            if let Some((name, _)) = &proposal.secret {
                store::forget(connection, &owner, Some(name)).await?;
            }
            if error.is_conflict() { Ok(None) } else { Err(error.into()) }
        }
    }
}

/// Creates `wanted`, or gives its spec to `seen` unless that has changed.
///
/// Each write holds a new id, so an Instance that has the spec shows that only the reply was lost.
pub async fn put(
    connection: &Connection,
    seen: Option<&Instance>,
    wanted: &Instance,
) -> kadenz_cluster::Result<Instance> {
    let mut attempt = 1;
    loop {
        let written = match seen {
            Some(seen) => instances::replace_spec(connection, seen, &wanted.spec).await,
            None => instances::create(connection, wanted).await,
        };
        let error = match written {
            Err(error) if error.is_transient() || error.is_conflict() => error,
            settled => return settled,
        };
        let found = instances::get(connection, wanted.namespace_name(), wanted.name()).await;
        if let Some(found) = found.ok().flatten().filter(|found| found.spec == wanted.spec) {
            return Ok(found);
        }
        if error.is_conflict() || attempt == ATTEMPTS {
            return Err(error);
        }
        tokio::time::sleep(Duration::from_millis(100) * attempt).await;
        attempt += 1;
    }
}
