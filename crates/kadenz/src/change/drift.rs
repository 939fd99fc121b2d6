//! Whether a tree that `apply` has followed holds something to put right.

use kadenz_api::{DriftPolicy, Instance};
use kadenz_cluster::connect::Connection;
use kadenz_engine::{Depth, Effect};

use super::follow::{End, Followed, has_drifted};
use super::propose::Proposal;
use crate::failure::Result;

pub async fn needs_repair(connection: &Connection, followed: &Followed) -> Result<bool> {
    let root = followed.tree.root().instance.as_deref();
    match (&followed.end, root) {
        (End::Drifted, _) => Ok(true),
        (End::Settled, Some(root)) if may_hide_drift(root, followed.was_direct) => {
            let report =
                Proposal::repairing(root).rehearse(Some(connection), Depth::Preview).await?;
            let mut changes = report.changes.iter().filter(|it| !it.target.id.is_instance());
            Ok(changes.any(|it| !matches!(it.effect, Effect::Unchanged | Effect::Skipped)))
        }
        _ => Ok(false),
    }
}

/// No condition tells of ignored drift, of strays of an exclusive kind, or of an edit that a
/// controller has yet to see.
fn may_hide_drift(root: &Instance, was_direct: bool) -> bool {
    let policy = &root.spec.policy;
    let is_untold = policy.drift == DriftPolicy::Ignore || !policy.exclusive.is_empty();
    (root.is_ready() || has_drifted(root)) && (is_untold || !was_direct)
}
