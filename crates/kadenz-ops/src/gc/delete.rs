//! Puts one orphan before the deletion guard, and deletes it if that agrees.

use std::collections::BTreeSet;

use kadenz_cluster::connect::Connection;
use kadenz_cluster::{contents, objects};
use kadenz_engine::helm_record_selector;
use kadenz_object::guard::{self, Case, Consent, Contents, Ownership, Spared};
use kadenz_object::{id_of, is_namespace_or_crd, text};
use serde_json::Value;

use super::orphans::ManagedObject;
use super::{Outcome, Request};
use crate::Result;
use crate::tree::{Found, fetch};

/// How often an orphan is judged again that was written between the judgement and the deletion.
const ATTEMPTS: usize = 5;

/// Deletes the very version of the orphan that was judged, if the request is to delete.
/// `going` are the UIDs of those that are deleted before it.
pub async fn collect(
    connection: &Connection,
    orphan: &ManagedObject,
    request: Request,
    going: &BTreeSet<String>,
) -> Result<Outcome> {
    let gone = if request.delete { Outcome::Deleted } else { Outcome::WouldBeDeleted };

    for _ in 0..ATTEMPTS {
        let Some(live) = objects::get(connection, &orphan.target).await? else { return Ok(gone) };
        if ManagedObject::read(&live).as_ref() != Some(orphan) {
            break;
        }
        if let Err(spared) = judge(connection, &live, request.consent, going).await? {
            return Ok(Outcome::Spared(spared));
        }
        if !request.delete {
            return Ok(gone);
        }

        if !are_owners_absent(connection, orphan).await? {
            break;
        }
        let version = text(&live, "/metadata/resourceVersion");
        match objects::delete(connection, &orphan.target, &orphan.uid, Some(version)).await {
            Err(error) if error.is_conflict() => {}
            answer => return Ok(answer.map(|()| gone)?),
        }
    }
    Ok(Outcome::Changed)
}

async fn are_owners_absent(connection: &Connection, orphan: &ManagedObject) -> Result<bool> {
    for owner in &orphan.owners {
        if !matches!(fetch::one(connection, owner.clone()).await?, (_, Found::Absent)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Gathers what the guard must see. What an object holds is listed only if the guard asks for it.
async fn judge(
    connection: &Connection,
    live: &Value,
    consent: Consent,
    going: &BTreeSet<String>,
) -> Result<Result<(), Spared>> {
    let ownership = Ownership::Orphaned { has_release: has_helm_release(connection, live).await? };
    let goes_too = |inner: &Value| going.contains(text(inner, "/metadata/uid"));
    let judge = |contents: Option<&Contents>| {
        guard::judge(&Case { live, consent, ownership, contents, goes_too: &goes_too })
    };

    let outright = judge(None);
    if outright != Err(Spared::Unseen) {
        return Ok(outright);
    }

    let id = id_of(live);
    let contents = if is_namespace_or_crd(&id) {
        contents::of(connection, &id).await
    } else {
        contents::claims_in(connection, &id.namespace).await
    };
    Ok(judge(contents.ok().as_ref()))
}

/// Records that may not be listed are taken to exist.
async fn has_helm_release(connection: &Connection, live: &Value) -> Result<bool> {
    let Some((namespace, name)) = guard::helm_release_of(live) else { return Ok(false) };
    let selector = format!("{},status!=uninstalled,status!=superseded", helm_record_selector(name));
    match objects::list(connection, "v1", "Secret", namespace, &selector).await {
        Err(error) if !error.is_transient() => Ok(true),
        records => Ok(!records?.is_empty()),
    }
}
