//! What a cluster holds before a change, and what is left after it.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::{Instance, InventoryEntry, ObjectId};
use kadenz_cluster::connect::{self, Connection};
use kadenz_cluster::{contents, crds, instances, objects, store};
use kadenz_object as object;
use kadenz_object::guard::{Case, Consent, Ownership, Spared};
use kadenz_object::{Target, guard, is_namespace_or_crd};

use super::actions::{Action, Actions, Snapshot};
use crate::failure::{Failure, Result};
use crate::tree::fetch;

/// How many requests run at once.
pub const CONCURRENCY: usize = 16;

/// A cluster that answers, and the Instance as it was found there.
pub struct Site {
    pub connection: Connection,
    pub server_version: String,
    pub crds: crds::State,
    pub live: Option<Instance>,
}

impl Site {
    pub async fn open(target: &connect::ConnectOptions, instance: &str) -> Result<Self> {
        let connection = Connection::open(target).await?;
        let reads = async {
            let live = instances::get(&connection, &connection.namespace, instance);
            Ok(tokio::join!(crds::state(&connection), live))
        };
        // Only the first fails within seconds and names the server, so its error comes first.
        let (version, (crds, live)) = tokio::try_join!(connection.version(), reads)?;
        let (crds, live) = (crds?, live?);
        if let crds::State::Newer(revision) = crds {
            return Err(crds::CrdError::Newer(revision).into());
        }
        Ok(Self { connection, server_version: version.git_version, crds, live })
    }

    /// The Instance, or a failure that suggests another name.
    pub async fn require(&self, name: &str) -> Result<Instance> {
        match &self.live {
            Some(live) => Ok(live.clone()),
            None => Ok(fetch::instance(&self.connection, name).await?),
        }
    }
}

/// The tree beneath `root`, with whole inventories.
pub async fn snapshot(connection: &Connection, root: Option<&Instance>) -> Result<Snapshot> {
    let Some(root) = root else { return Ok(Snapshot::default()) };
    let tree = fetch::tree_of(connection, root.clone()).await?;
    let hydrate = async |mut instance: Arc<Instance>| {
        if instance.status.as_ref().is_some_and(|status| !status.inventory_secret.is_empty()) {
            store::hydrate(connection, Arc::make_mut(&mut instance)).await?;
        }
        Ok::<_, Failure>(instance)
    };
    let reads = stream::iter(tree.instances().cloned()).map(hydrate).buffered(CONCURRENCY);
    Ok(Snapshot(reads.try_collect().await?))
}

/// The claims that these StatefulSets made. Where claims may not be listed, none are told of.
pub async fn claims<'a>(
    connection: &Connection,
    entries: impl IntoIterator<Item = &'a InventoryEntry>,
) -> Vec<ObjectId> {
    const KIND: &str = "PersistentVolumeClaim";
    let sets: Vec<_> = entries
        .into_iter()
        .filter(|it| !it.claim_prefixes.is_empty() || it.object.is("", KIND))
        .collect();
    let namespaces: BTreeSet<_> = sets.iter().map(|set| set.object.namespace.as_str()).collect();
    let mut found = Vec::new();
    for namespace in namespaces {
        let all = objects::list(connection, "v1", KIND, namespace, "").await.unwrap_or_default();
        let ids = all.iter().filter(|claim| !object::is_terminating(claim)).map(object::id_of);
        found.extend(ids.filter(|id| sets.iter().any(|set| object::pods::is_claim_of(set, id))));
    }
    found
}

/// Those of `targets` that exist, and are not being deleted.
async fn existing(connection: &Connection, targets: &[Target]) -> BTreeSet<ObjectId> {
    let look = async |target: &Target| {
        let found = objects::get(connection, target).await.ok().flatten();
        found.filter(|object| !object::is_terminating(object)).map(|_| target.id.clone())
    };
    let found: Vec<_> = stream::iter(targets).map(look).buffered(CONCURRENCY).collect().await;
    found.into_iter().flatten().collect()
}

/// The hooks and other passing objects that the tree remembers, and that are gone.
pub async fn spent(connection: &Connection, tree: &Snapshot) -> BTreeSet<ObjectId> {
    let passing: Vec<_> =
        tree.entries().filter(|it| it.incidental || it.expired).map(Target::of).collect();
    let left = existing(connection, &passing).await;
    passing.into_iter().map(|target| target.id).filter(|id| !left.contains(id)).collect()
}

/// Objects that a run may delete and that no status would then tell of: the claims of
/// StatefulSets.
pub async fn at_risk(
    connection: &Connection,
    before: &Snapshot,
    deletes_data: bool,
) -> Vec<Target> {
    let claims =
        claims(connection, before.entries().chain(before.former_sets()).filter(|_| deletes_data))
            .await;
    claims.into_iter().map(|id| Target::new(id, "v1")).collect()
}

/// Why `--purge` has left a Namespace or CRD, if that is for what it holds.
pub async fn why_spared(
    connection: &Connection,
    id: &ObjectId,
    deletes_data: bool,
) -> Option<Spared> {
    let target = is_namespace_or_crd(id).then(|| Target::new(id.clone(), "v1"))?;
    let live = objects::get(connection, &target).await.ok()??;
    let contents = contents::of(connection, id).await.ok();
    let (consent, ownership) =
        (Consent { data: deletes_data, purge: true }, Ownership::Disregarded);
    guard::judge(&Case {
        live: &live,
        consent,
        ownership,
        contents: contents.as_ref(),
        goes_too: &|_| false,
    })
    .err()
}

/// Adds what the tree does not list. Only the server knows whether it was deleted or kept.
pub async fn add_unlisted(
    connection: &Connection,
    (before, after): (&Snapshot, &Snapshot),
    root: &ObjectId,
    at_risk: &[Target],
    actions: &mut Actions,
) {
    let dropped = before.missing_from(after, root);
    let asked = [&dropped, at_risk].concat();
    let kept_claims = claims(
        connection,
        before
            .dropped_by(after)
            .into_iter()
            .chain(before.former_sets().filter(|_| after.0.is_empty())),
    );
    let (left, kept_claims) = tokio::join!(existing(connection, &asked), kept_claims);
    let gone = asked.iter().filter(|target| !left.contains(&target.id));
    gone.for_each(|target| actions.add(&target.id, Action::Deleted));
    let kept = dropped.iter().map(|target| &target.id).filter(|id| left.contains(id));
    kept.chain(&kept_claims).for_each(|id| actions.add(id, Action::Skipped));
}
