//! What only the server can tell of a tree's objects, since no status does.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};
use kadenz_api::{InventoryEntry, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{contents, objects};
use kadenz_object::guard::{self, Case, Consent, Contents, Ownership, Spared};
use kadenz_object::{self as object, Target};
use serde_json::Value;

use super::actions::{Action, Actions};
use super::snapshot::Snapshot;

/// How many requests run at once.
pub const CONCURRENCY: usize = 16;

/// The claims that these StatefulSets made. Where claims may not be listed, none are told of.
pub async fn claims(connection: &Connection, mut sets: Vec<&InventoryEntry>) -> Vec<Value> {
    const KIND: &str = "PersistentVolumeClaim";
    sets.retain(|it| !it.claim_prefixes.is_empty() || it.object.is("", KIND));
    let namespaces: BTreeSet<_> = sets.iter().map(|set| set.object.namespace.as_str()).collect();

    let mut found = Vec::new();
    for namespace in namespaces {
        let all = objects::list(connection, "v1", KIND, namespace, "").await.unwrap_or_default();
        found.extend(all.into_iter().filter(|claim| {
            let id = object::id_of(claim);
            !object::is_terminating(claim)
                && sets.iter().any(|set| object::pods::is_claim_of(set, &id))
        }));
    }
    found
}

/// Those of `targets` that exist, and are not being deleted.
async fn existing(connection: &Connection, targets: &[Target]) -> BTreeSet<ObjectId> {
    let absent = objects::absent_among(connection, &Vec::from_iter(targets)).await;
    let unknown = targets.iter().filter(|target| !absent.contains(&target.id));
    let reads: Vec<_> = unknown.map(|target| if_existing(connection, target)).collect();
    let found: Vec<_> = stream::iter(reads).buffered(CONCURRENCY).collect().await;
    found.into_iter().flatten().collect()
}

async fn if_existing(connection: &Connection, target: &Target) -> Option<ObjectId> {
    let found = objects::get(connection, target).await.ok()??;
    (!object::is_terminating(&found)).then(|| target.id.clone())
}

/// The hooks and other short-lived objects that the tree remembers, and that are gone.
pub async fn gone_but_listed(connection: &Connection, tree: &Snapshot) -> BTreeSet<ObjectId> {
    let short_lived: Vec<_> =
        tree.entries().filter(|it| it.incidental || it.expired).map(Target::of).collect();
    let left = existing(connection, &short_lived).await;
    short_lived.into_iter().map(|target| target.id).filter(|id| !left.contains(id)).collect()
}

/// The claims of the tree's StatefulSets. No status tells of them once a run has deleted them.
pub async fn claims_at_risk(connection: &Connection, before: &Snapshot) -> Vec<Target> {
    let sets = before.entries().chain(before.former_sets()).collect();
    let claims = claims(connection, sets).await;
    claims.iter().map(|claim| Target::new(object::id_of(claim), "v1")).collect()
}

/// Why a purge has left a Namespace or CRD, if that is for what it holds.
pub async fn why_not_purged(
    connection: &Connection,
    id: &ObjectId,
    deletes_data: bool,
) -> Option<Spared> {
    let target = object::is_namespace_or_crd(id).then(|| Target::new(id.clone(), "v1"))?;
    let live = objects::get(connection, &target).await.ok()??;
    let contents = contents::of(connection, id).await.ok();
    why_spared(&live, Consent { data: deletes_data, purge: true }, contents.as_ref())
}

/// Why the guard would leave an object that the user has asked to have deleted.
pub fn why_spared(live: &Value, consent: Consent, contents: Option<&Contents>) -> Option<Spared> {
    let ownership = Ownership::Disregarded;
    guard::judge(&Case { live, consent, ownership, contents, goes_too: &|_| false }).err()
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
    let mut sets = before.dropped_by(after);
    if after.0.is_empty() {
        sets.extend(before.former_sets());
    }
    let (left, kept_claims) = tokio::join!(existing(connection, &asked), claims(connection, sets));

    let gone = asked.iter().filter(|target| !left.contains(&target.id));
    gone.for_each(|target| actions.add(&target.id, Action::Deleted));
    let kept = dropped.iter().map(|target| &target.id).filter(|id| left.contains(id));
    kept.for_each(|id| actions.add(id, Action::Skipped));
    kept_claims.iter().for_each(|claim| actions.add(&object::id_of(claim), Action::Skipped));
}
