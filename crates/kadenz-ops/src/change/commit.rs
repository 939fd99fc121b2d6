//! Writes a proposal: first what the spec refers to, and last the Instance.

use kadenz_api::Instance;
use kadenz_api::names::label;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store::{self, Owner};
use kadenz_cluster::{insist, instances};
use serde_json::json;

use super::proposal::Proposal;
use crate::Result;

fn owner_of(Proposal { root, live, .. }: &Proposal) -> Owner {
    live.as_ref().map_or_else(|| Owner::named(root.namespace_name(), root.name()), Owner::of)
}

/// Writes what the spec refers to.
pub async fn prepare(connection: &Connection, proposal: &Proposal) -> Result {
    let unpublished = proposal.publication.as_ref().filter(|it| !it.is_published());
    if let Some(publication) = unpublished {
        publication.write(connection, true).await?;
    }
    if let Some((name, values)) = &proposal.secret {
        store::write_values(connection, &owner_of(proposal), name, values).await?;
    }
    Ok(())
}

/// The Instance as it now is; `None` if someone else changed it since it was read.
pub async fn write(connection: &Connection, proposal: &Proposal) -> Result<Option<Instance>> {
    let root = &proposal.root;
    let annotations = proposal.new_annotations();
    if !annotations.is_empty() {
        let patch = json!({"metadata": {"uid": root.metadata.uid, "annotations": annotations}});
        instances::patch(connection, root.namespace_name(), root.name(), &patch).await?;
    }
    if let Some(shard) = proposal.new_shard() {
        let patch =
            json!({"metadata": {"uid": root.metadata.uid, "labels": {label::SHARD: shard}}});
        instances::patch(connection, root.namespace_name(), root.name(), &patch).await?;
    } else if proposal.live.as_ref().is_some_and(|live| live.spec == root.spec) {
        return Ok(proposal.live.clone());
    }

    let is_untouched = annotations.is_empty() && proposal.new_shard().is_none();
    let written = match &proposal.live {
        Some(live) if is_untouched => {
            insist(|| instances::replace_fresh_spec(connection, live, &root.spec)).await
        }
        live => put(connection, live.as_ref(), root).await,
    };
    match written {
        Ok(written) => {
            if let Some(publication) =
                proposal.publication.as_ref().filter(|_| proposal.changes_spec())
            {
                publication.verify(connection).await?;
            }
            Ok(Some(written))
        }
        // Without a reply, the Instance may yet come to name the Secret.
        Err(error) if error.is_transient() => Err(error.into()),
        Err(error) => {
            if let Some((name, _)) = &proposal.secret {
                store::forget(connection, &owner_of(proposal), Some(name)).await?;
            }
            if error.is_conflict() { Ok(None) } else { Err(error.into()) }
        }
    }
}

/// Creates `wanted`, or gives its spec to `seen` unless that has changed.
///
/// Both writes succeed on an Instance that has the spec already, so a lost reply is safe to retry.
pub async fn put(
    connection: &Connection,
    seen: Option<&Instance>,
    wanted: &Instance,
) -> kadenz_cluster::Result<Instance> {
    match seen {
        Some(seen) => insist(|| instances::replace_spec(connection, seen, &wanted.spec)).await,
        None => insist(|| instances::create(connection, wanted)).await,
    }
}
