//! The last stage of a run: finds out what happened to each object, whether or not it failed.

use futures::FutureExt;
use futures::future::join;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{lease, versions};

use super::Run;
use crate::Result;
use crate::change::actions::{self, Action};
use crate::change::outcome::{ChangeSet, Conclusion, Note, Outcome};
use crate::change::request::Edit;
use crate::change::snapshot::Snapshot;
use crate::change::{notices, observe};

impl Run<'_> {
    pub(super) async fn conclude(self, result: Result<Conclusion>) -> Outcome {
        let context = self.connection.as_ref().map_or(self.cluster.context(), |it| &it.context);
        let mut outcome = Outcome {
            changes: self.changes,
            written: self.written,
            ..Outcome::new(context, result)
        };
        let (Some(connection), Some(followed)) = (self.connection, self.followed) else {
            return outcome;
        };

        let (root, tree) = (&followed.tree.root().id, &followed.tree);
        let after = Snapshot(tree.instances().cloned().collect());
        let changes = &mut outcome.changes;
        for (id, action) in actions::between(&self.before, &after, root).iter() {
            changes.actions.add(id, *action);
        }
        let trees = (&self.before, &after);
        let unlisted =
            observe::add_unlisted(&connection, trees, root, &self.at_risk, &mut changes.actions);
        let is_removal = tree.root().instance.is_none();
        let tidying = async {
            if is_removal {
                collect(&connection).await;
            }
        };
        self.control.wind_down(join(unlisted, tidying).map(drop)).await;

        // A run that drives has warned of these already.
        if let Edit::Uninstall { removal, .. } = &self.change.edit
            && removal.purge
            && !followed.was_direct
        {
            self.control.wind_down(explain_spared(&connection, changes, removal.delete_data)).await;
        }
        if outcome.result.is_err() {
            self.planned.iter().for_each(|it| changes.actions.fill_in(&it.id, Action::Skipped));
        }

        changes.is_removal = is_removal;
        outcome.warnings = notices::warnings(&after, &changes.actions);
        outcome.remarks = notices::remarks(tree, followed.was_direct);
        outcome.new_chart_notes = notices::new_chart_notes(&self.before, tree);
        outcome.tree = Some(followed.tree);
        outcome
    }
}

/// Notes why a purge has left each Namespace and CRD.
async fn explain_spared(connection: &Connection, changes: &mut ChangeSet, deletes_data: bool) {
    for (id, action) in changes.actions.iter() {
        if *action == Action::Skipped
            && let Some(why) = observe::why_not_purged(connection, id, deletes_data).await
        {
            changes.notes.insert(id.clone(), Note::Spared(why));
        }
    }
}

/// Deletes the OperatorVersions that an uninstall freed, in case its driver has not got to
/// them, and the locks of commands that were killed.
pub async fn collect(connection: &Connection) {
    let namespace = &connection.namespace;
    let ends =
        tokio::join!(versions::collect(connection, namespace), lease::sweep(connection, namespace));
    if let Err(error) = ends.0.and(ends.1) {
        tracing::debug!("something unused stays: {error}");
    }
}
