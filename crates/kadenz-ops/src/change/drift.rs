//! Whether a tree that `apply` has followed holds something to put right.

use kadenz_api::{DriftPolicy, Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_engine::{Change, Depth, Effect};

use super::control::Control;
use super::event::Warning;
use super::follow::{End, Followed, has_drifted};
use super::preview::gaps;
use super::proposal::Proposal;
use crate::tree::Tree;
use crate::{Error, Result};

/// Something that a request to repair would change.
pub async fn find(
    connection: &Connection,
    followed: &Followed,
    control: &Control<'_>,
) -> Result<Option<ObjectId>> {
    let tree = &followed.tree;
    match (&followed.end, tree.root().instance.as_deref()) {
        (End::Drifted, _) => Ok(Some(tree.root().id.clone())),
        (End::Settled, Some(root)) if may_hide_drift(root, followed.was_direct) => {
            let proposal = Proposal::repairing(root);
            let report =
                control.wait_for(proposal.rehearse(Some(connection), Depth::Preview)).await;
            let report = report
                .map_err(|why| Error::interrupted(why, "the check for drift is not over"))??;

            // The condition `Drifted` answers for the rest, whatever this user may read.
            if has_no_condition_for_drift(root) {
                for gap in gaps::unread(connection, &report).await? {
                    control.warn(Warning::DriftMayRemain(gap.message));
                }
            }
            Ok(report.changes.into_iter().find(|it| is_repair(it, tree)).map(|it| it.target.id))
        }
        _ => Ok(None),
    }
}

/// No condition tells of ignored drift, or of strays of an exclusive kind.
fn has_no_condition_for_drift(root: &Instance) -> bool {
    let policy = &root.spec.policy;
    policy.drift == DriftPolicy::Ignore || !policy.exclusive.is_empty()
}

/// Nor does one tell of an edit that a controller has yet to see.
fn may_hide_drift(root: &Instance, was_direct: bool) -> bool {
    (root.is_ready() || has_drifted(root)) && (has_no_condition_for_drift(root) || !was_direct)
}

/// A rehearsal also shows what will happen unasked, such as an expiry or the rest of a backup, and
/// what is up to a shared Instance.
fn is_repair(change: &Change, tree: &Tree) -> bool {
    let node = |place: usize| tree.nodes().get(place);
    let Some(owner) = tree.place_of(&change.instance).and_then(node) else { return false };
    let mut line = std::iter::successors(Some(owner), |it| it.parent.and_then(node));

    let id = &change.target.id;
    let is_due = match change.effect {
        Effect::Unchanged | Effect::Skipped => false,
        Effect::Delete => {
            let mut entries = owner.status().into_iter().flat_map(|status| &status.inventory);
            !entries.any(|entry| entry.object == *id && entry.expires_at.is_some())
        }
        Effect::Write { .. } | Effect::Replace { .. } => true,
    };
    is_due && !id.is_instance() && owner.step().is_none() && !line.any(|it| it.is_shared())
}
