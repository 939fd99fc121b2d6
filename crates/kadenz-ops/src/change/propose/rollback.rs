//! The proposal of a rollback. It only reads.

use kadenz_api::{Instance, ObjectReference, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_engine::{RevisionRecord, good_revisions, revision_touches};
use kadenz_package::Graph;

use super::parts::{self, Present};
use crate::change::event::{OnWarning, Warning};
use crate::change::proposal::Proposal;
use crate::change::request::Change;
use crate::change::rollback::revision_to_restore;
use crate::change::spec::SpecBuilder;
use crate::error::Refusal;
use crate::published::{self, Content};
use crate::values_secret::{self, Values};
use crate::{Error, Result};

impl Change {
    pub(super) async fn rolled_back(
        &self,
        connection: &Connection,
        live: &Instance,
        to: Option<u32>,
        on_warning: OnWarning<'_>,
    ) -> Result<Proposal> {
        let mut proposal = Proposal::of(live.clone());
        let installed = match self.selection.is_everything() {
            true => None,
            false => Some(parts::installed_graph(connection, live).await?),
        };
        // A part that has since been removed is not known yet.
        let known = |graph| self.selection.scope(graph, None, &connection.namespace).ok();
        let mut scope = installed.as_ref().and_then(known).unwrap_or_default();

        let mut revision = revision_to_restore(live, to, &scope)?;
        let held = values_secret::read(connection, live);
        let (mut record, held) = tokio::try_join!(read_record(connection, live, revision), held)?;

        if let Some(installed) = &installed {
            let now = Now { live, installed, held: held.clone().unwrap_or_default() };
            let limited =
                self.limit_rollback(connection, &now, (revision, record), to.is_none()).await?;
            let publication =
                kadenz_driver::publication(Some(connection), live.version_key().0, &limited.graph)
                    .await?;
            (revision, record, scope) = (limited.revision, limited.record, limited.scope);
            record.spec.operator_version = ObjectReference::named(&publication.root().name);
            proposal.publication = Some(publication);
        }

        let mut builder = SpecBuilder { spec: live.spec.clone(), secrets: Values::new() };
        if builder.restore(live.name(), record) {
            on_warning(Warning::ParametersFromReplaced { revision });
        }
        builder.spec.scope = scope;
        proposal.adopt(builder, held);
        proposal.restores = revision;
        Ok(proposal)
    }

    /// With `may_go_further`, it takes the last good revision in which the selected parts differ,
    /// since later ones may have changed only other parts.
    async fn limit_rollback(
        &self,
        connection: &Connection,
        now: &Now<'_>,
        first: (u32, RevisionRecord),
        may_go_further: bool,
    ) -> Result<Limited> {
        let Now { live, installed, .. } = now;
        let history = live.status.as_ref().map_or(&[][..], |status| &status.history);
        let is_the_same = |it: &Limited| {
            let mut later = history.iter().filter(|later| later.revision > it.revision);
            let is_untouched = !later.any(|later| revision_touches(later, &it.scope));
            is_untouched
                || it.graph.root().spec.digest == installed.root().spec.digest && !it.has_new_values
        };
        let first = self.limit_to(connection, now, first).await?;
        if !may_go_further || !is_the_same(&first) {
            return Ok(first);
        }

        let earlier: Vec<_> =
            good_revisions(history, &first.scope).filter(|it| *it < first.revision).collect();
        for revision in earlier {
            let record = read_record(connection, live, revision).await?;
            let limited = self.limit_to(connection, now, (revision, record)).await?;
            if !is_the_same(&limited) {
                return Ok(limited);
            }
        }
        Ok(first)
    }

    async fn limit_to(
        &self,
        connection: &Connection,
        Now { live, installed, held }: &Now<'_>,
        (revision, record): (u32, RevisionRecord),
    ) -> Result<Limited> {
        let name = &record.spec.operator_version.name;
        let wanted = published::graph(connection, live, name, Content::OfBundles).await?;
        let has_new_values =
            record.spec.parameters != live.spec.parameters || record.referenced != *held;

        let present = Present { root: live, graph: installed, has_new_values };
        let (graph, scope) =
            parts::limit(connection, &self.selection, Some(present), &wanted).await?;
        Ok(Limited { revision, record, graph, scope, has_new_values })
    }
}

/// The tree as it is, with which each revision is compared.
struct Now<'a> {
    live: &'a Instance,
    installed: &'a Graph,
    /// What the root's values Secret holds.
    held: Values,
}

/// A revision, of which only some parts are restored.
struct Limited {
    revision: u32,
    record: RevisionRecord,
    graph: Graph,
    scope: Scope,
    has_new_values: bool,
}

async fn read_record(
    connection: &Connection,
    live: &Instance,
    revision: u32,
) -> Result<RevisionRecord> {
    let record =
        kadenz_driver::read_revision(connection, live.namespace_name(), live.name(), revision);
    record.await?.ok_or(Error::from(Refusal::RevisionLost(revision)))
}
