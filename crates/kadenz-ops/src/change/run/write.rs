//! The first stage of a run: checks the change, prepares the cluster, and writes the Instance.

use futures::TryFutureExt;
use futures::future::OptionFuture;
use kadenz_api::Instance;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{crds, lease};
use kadenz_engine::{Depth, Effect, is_left_by_kudo};

use super::Run;
use crate::change::actions::Action;
use crate::change::cluster_state::ClusterState;
use crate::change::event::{Awaited, Event};
use crate::change::namespace::{self, Preparation, Presence};
use crate::change::proposal::Proposal;
use crate::change::request::Edit;
use crate::change::{commit, observe, takeover};
use crate::{Error, Result, stack};

impl Run<'_> {
    /// Gives the proposal and the Instance as it was written. `None` asks for a fresh start.
    pub(super) async fn write(
        &mut self,
        state: &ClusterState,
    ) -> Result<Option<(Proposal, Instance)>> {
        let (edit, connection) = (&self.change.edit, &state.connection);
        let is_open_to_all = self.change.source.is_some() || matches!(edit, Edit::Rollback { .. });
        if let Some(live) = state.live.as_ref().filter(|_| !is_open_to_all) {
            self.read(stack::check_unmanaged(connection, live)).await?;
        }
        let (proposal, preparation) = self.check(state).await?;

        if let Preparation::Wait = preparation {
            self.wait_for_namespace(connection).await?;
        }
        if state.crds != crds::State::Current {
            crds::ensure(connection).await?;
        }
        if let Some(live) = state.live.as_ref().filter(|live| is_left_by_kudo(live)) {
            takeover::check_kudo_is_gone(connection).await?;
            if matches!(edit, Edit::Configure(_) | Edit::Trigger { .. }) {
                takeover::run(connection, live, &self.control).await?;
                return Ok(None);
            }
        }
        if let Preparation::Create(manifest) = preparation
            && namespace::create(connection, &manifest).await?
        {
            self.changes.actions.add(&namespace::target(&connection.namespace).id, Action::Created);
        }

        if proposal.root.spec.request.delete_data {
            self.at_risk = observe::claims_at_risk(connection, &proposal.before).await;
        }
        commit::prepare(connection, &proposal).await?;
        let is_followed = self.change.source.is_none();
        let controllers = OptionFuture::from(is_followed.then(|| lease::controllers(connection)));
        let (root, controllers) = tokio::join!(commit::write(connection, &proposal), controllers);
        let Some(root) = root? else { return Ok(None) };
        self.head_start.controllers = controllers.and_then(|found| found.ok());

        self.before = proposal.before.clone();
        self.changes.root_changed = proposal.changes_content()
            || proposal.new_shard().is_some()
            || root.is_leaving()
            || matches!(edit, Edit::Trigger { .. });
        Ok(Some((proposal, root)))
    }

    /// Proposes the change, and rehearses it if it brings a new spec. It writes nothing.
    async fn check(&mut self, state: &ClusterState) -> Result<(Proposal, Preparation)> {
        let (change, connection) = (self.change, &state.connection);
        let is_new = state.live.is_none();
        let holds_prune = self.is_one_of_many && change.configure().is_some();

        let warn = |warning| self.control.warn(warning);
        let presence = async {
            if is_new { namespace::presence(connection).await } else { Ok(Presence::Present) }
        };
        let proposal = self.read(change.propose(state, holds_prune, &warn));
        let (proposal, presence) = tokio::try_join!(proposal, presence)?;
        let brings_spec = matches!(change.edit, Edit::Configure(_) | Edit::Rollback { .. });
        if !(brings_spec && proposal.changes_spec()) {
            return Ok((proposal, Preparation::Nothing));
        }

        let rehearsal = proposal.rehearsal(Depth::Check);
        let checked = kadenz_driver::check(connection, rehearsal, !proposal.is_of_stack);
        let report;
        (report, self.head_start.renders) = self.read(checked.err_into()).await?;
        proposal.check(&report, change.values())?;
        let writes = report.changes.iter().filter(|it| matches!(it.effect, Effect::Write { .. }));
        self.planned = writes.map(|it| it.target.clone()).collect();

        let preparation = if is_new {
            change.preparation(presence, &proposal, &report)?
        } else {
            Preparation::Nothing
        };
        Ok((proposal, preparation))
    }

    /// A user whose rights come with the namespace can read nothing before it is there.
    pub(super) async fn wait_for_rights(&self) -> Result {
        let connection = self.cluster.connect().await?;
        connection.version().await?;
        if namespace::may_read(&connection).await {
            Ok(())
        } else {
            self.wait_for_namespace(&connection).await
        }
    }

    async fn wait_for_namespace(&self, connection: &Connection) -> Result {
        let name = &connection.namespace;
        self.control.emit(Event::Waiting(Awaited::Namespace(name.clone())));
        let waited = self.control.wait_for(namespace::wait(connection)).await;
        waited.map_err(|why| Error::interrupted(why, format!("namespace {name} does not exist")))?
    }
}
