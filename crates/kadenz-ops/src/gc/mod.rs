//! Finds the objects whose Instance is gone, and deletes them when asked.
//!
//! [`run`] is the operation. What may be deleted is for [`kadenz_object::guard`] to say. Drop the
//! future to cancel it: each deletion stands alone, and another run finds what is left.

mod delete;
mod orphans;
mod scan;

use std::collections::BTreeSet;

use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;
use kadenz_object::guard::{Consent, Spared};

use self::orphans::Scan;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// What the Instances of every namespace left, and not only those of the connection's.
    pub all_namespaces: bool,
    /// Without this, nothing is written.
    pub delete: bool,
    pub consent: Consent,
}

/// An object whose Instance is gone.
#[derive(Debug)]
pub struct Orphan {
    pub id: ObjectId,
    /// The Instances that made or shared it.
    pub owners: BTreeSet<ObjectId>,
    pub outcome: Outcome,
}

#[derive(Debug)]
pub enum Outcome {
    Deleted,
    WouldBeDeleted,
    Spared(Spared),
    /// It stays, since it was written or its Instance came back meanwhile.
    Changed,
    Failed(Error),
}

#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The cluster has been searched, but not all of it for these kinds.
    Scanned { unlisted: &'a BTreeSet<String> },
    /// One orphan has been dealt with.
    Handled(&'a Orphan),
}

/// Gives every orphan with what became of it. A failure to delete one does not stop the others.
pub async fn run(
    connection: &Connection,
    request: Request,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<Vec<Orphan>> {
    let scan = Scan::run(connection).await?;
    on_event(Event::Scanned { unlisted: &scan.unlisted });

    let namespace = (!request.all_namespaces).then_some(connection.namespace.as_str());
    let (mut orphans, mut going) = (Vec::new(), BTreeSet::new());
    for object in scan.orphans(namespace) {
        let outcome = delete::collect(connection, object, request, &going).await;
        let outcome = outcome.unwrap_or_else(Outcome::Failed);
        if matches!(outcome, Outcome::Deleted | Outcome::WouldBeDeleted) {
            going.insert(object.uid.clone());
        }

        let orphan = Orphan { id: object.id().clone(), owners: object.owners.clone(), outcome };
        on_event(Event::Handled(&orphan));
        orphans.push(orphan);
    }
    Ok(orphans)
}
