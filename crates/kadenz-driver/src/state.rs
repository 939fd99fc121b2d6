//! The engine's records, read from and written to an Instance's Secrets of state.

use kadenz_api::FORMAT_REVISION;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store::{self, Owner};
use kadenz_cluster::{Error, Result, side_by_side};
use kadenz_engine::{
    Checkpoint, HISTORY, Rendered, RevisionRecord, checkpoint_secret, revision_secret,
};
use kadenz_object::bequest_secret;
use serde_json::Value;

/// What a rollback to `revision` restores.
pub async fn read_revision(
    connection: &Connection,
    namespace: &str,
    instance: &str,
    revision: u32,
) -> Result<Option<RevisionRecord>> {
    let (owner, name) = (Owner::named(namespace, instance), revision_secret(instance, revision));
    match store::read_record::<RevisionRecord>(connection, &owner, &name).await? {
        Some(record) if record.format_revision > FORMAT_REVISION => Err(Error::newer_format(
            &format!("revision {revision} of {instance}"),
            record.format_revision,
        )),
        other => Ok(other),
    }
}

/// A render that is kept, since it cannot be repeated.
pub async fn read_render(
    connection: &Connection,
    owner: &Owner,
    name: &str,
) -> Result<Option<Rendered>> {
    let kept = store::read_record(connection, owner, name).await?;
    Ok(kept.map(|rendered| Rendered { stored: Some(name.into()), ..rendered }))
}

/// Keeps a render, unless one is kept under that name already. Gives the one that is kept.
pub(crate) async fn keep_render(
    connection: &Connection,
    owner: &Owner,
    name: &str,
    rendered: Rendered,
) -> Result<Rendered> {
    if store::create_record(connection, owner, name, &rendered).await? {
        return Ok(Rendered { stored: Some(name.into()), ..rendered });
    }
    let kept = read_render(connection, owner, name).await?;
    kept.ok_or_else(|| Error::transient(format!("the Secret {name} was deleted while it was read")))
}

pub(crate) async fn read_checkpoint(
    connection: &Connection,
    owner: &Owner,
) -> Result<Option<Checkpoint>> {
    store::read_record(connection, owner, &checkpoint_secret(&owner.instance)).await
}

/// Keeps what matters of the named renders for a later Instance of the same name.
pub(crate) async fn bequeath(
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
    if let Some(theirs) = store::owners_of_record(connection, owner, &name).await? {
        owners.extend(theirs.into_iter().filter(|it| !heirs.is_empty() && !heirs.contains(it)));
        let mut renders = read_bequest(connection, owner).await?;
        renders.retain(|render| !bequest.contains(render));
        bequest.extend(renders.into_iter().take(HISTORY));
    }
    store::write_record_owned_by(connection, owner, &name, &bequest, owners).await
}

pub(crate) async fn read_bequest(connection: &Connection, owner: &Owner) -> Result<Vec<Rendered>> {
    let bequest = store::read_record(connection, owner, &bequest_secret(&owner.instance)).await?;
    Ok(bequest.unwrap_or_default())
}
