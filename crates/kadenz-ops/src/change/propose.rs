//! Turns a change into the Instance that would be written. It only reads.

mod configure;
mod parts;
mod rollback;

use kadenz_api::{Instance, PlanExecution, Scope, Sharing, build, plan_name};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::instances;
use kadenz_object::Problem;

use super::cluster_state::ClusterState;
use super::event::OnWarning;
use super::execution;
use super::next_request::{self, RequestFlags};
use super::proposal::{Proposal, fresh_id};
use super::request::{Change, Edit, Verb};
use crate::Result;
use crate::error::Refusal;
use crate::tree::fetch;

impl Change {
    /// `hold_prune` is whether other clusters take the same change.
    pub(super) async fn propose(
        &self,
        state: &ClusterState,
        hold_prune: bool,
        on_warning: OnWarning<'_>,
    ) -> Result<Proposal> {
        let (mut proposal, before) =
            tokio::try_join!(self.next_spec(state, on_warning), state.snapshot())?;
        proposal.before = before;

        self.choose_request(&mut proposal, hold_prune);
        if let Some(source) = &self.source {
            proposal.mark_as_of_stack(source);
        }
        if self.configure().is_none() {
            // Only now, so that new health rules do not make the request that of a new spec.
            self.settings.apply_to(&mut proposal.root);
        }
        if self.overrides.regenerate {
            proposal.root.spec.request.regenerate = fresh_id();
        }

        proposal.root.status = proposal.before.0.first().and_then(|whole| whole.status.clone());
        proposal.count_generation();
        Ok(proposal)
    }

    async fn next_spec(&self, state: &ClusterState, on_warning: OnWarning<'_>) -> Result<Proposal> {
        let connection = &state.connection;
        if let Some(live) = &state.live {
            self.check_instance(connection, live).await?;
        }
        if let Some(configure) = self.configure() {
            return self.configured(configure, state, on_warning).await;
        }

        let live = state.require(&self.instance).await?;
        let mut proposal = Proposal::of(live.clone());
        match &self.edit {
            Edit::Suspend(suspend) => proposal.root.spec.suspend = *suspend,
            Edit::Uninstall { .. } => check_unused(connection, &live).await?,
            Edit::Trigger { plan } => {
                proposal.root.spec.plan_execution = plan_execution(connection, &live, plan).await?;
            }
            Edit::Rollback { to } => {
                return self.rolled_back(connection, &live, *to, on_warning).await;
            }
            // Held parts drift too, and the package has them as they are.
            Edit::Repair => proposal.root.spec.scope = Scope::default(),
            Edit::Configure(_) | Edit::Resume | Edit::Cancel => {}
        }
        Ok(proposal)
    }

    /// Sets `spec.request`, which tells the engine what to do besides reaching the spec.
    fn choose_request(&self, proposal: &mut Proposal, hold_prune: bool) {
        let is_apply = self.is(Verb::Apply);
        let hold_prune = (is_apply || hold_prune).then_some(hold_prune);
        let flags = RequestFlags { overrides: self.overrides, repair: is_apply, hold_prune };
        let last = proposal.root.spec.request.clone();

        match &self.edit {
            Edit::Configure(_) | Edit::Resume => proposal.ask_if_needed(flags),
            Edit::Rollback { .. } => {
                proposal.ask_if_needed(flags);
                if proposal.changes_spec() {
                    proposal.root.spec.request.rollback_to = proposal.restores;
                }
            }
            Edit::Uninstall { removal, .. } => {
                let mut request = next_request::uninstall(*removal);
                request.id.clone_from(&last.id);
                if proposal.before.has_stalled() || request != last {
                    proposal.ask(request);
                }
            }
            Edit::Repair => proposal.ask(next_request::repair(&last, self.overrides)),
            Edit::Cancel if proposal.before.0.iter().any(|it| execution::is_busy(it)) => {
                proposal.ask(next_request::cancel(&last));
            }
            Edit::Cancel | Edit::Suspend(_) | Edit::Trigger { .. } => {}
        }
    }

    /// Refuses an Instance that is its parent's to change, or that is being removed.
    async fn check_instance(&self, connection: &Connection, live: &Instance) -> Result {
        let suits_a_child = matches!(
            self.edit,
            Edit::Trigger { .. } | Edit::Cancel | Edit::Repair | Edit::Suspend(_)
        );
        if !suits_a_child && let Some(root) = fetch::root_above(connection, live).await? {
            let (instance, root) = (live.name().into(), (&root).into());
            return Err(Refusal::NotARoot { instance, root }.into());
        }

        let helps_it_leave = match &self.edit {
            Edit::Trigger { plan } => plan == plan_name::CLEANUP,
            edit => matches!(edit, Edit::Uninstall { .. } | Edit::Resume | Edit::Cancel),
        };
        if live.is_leaving() && !helps_it_leave {
            return Err(Refusal::BeingUninstalled(live.into()).into());
        }
        Ok(())
    }
}

/// Refuses a shared Instance that still has a user.
async fn check_unused(connection: &Connection, live: &Instance) -> Result {
    let mut users = Vec::new();
    for user in Sharing::of(live).users {
        let is_gone = match instances::get(connection, &user.namespace, &user.name).await {
            Ok(found) => found.is_none_or(|found| !found.may_have_had(&user.uid)),
            Err(error) if error.is_forbidden() => false,
            Err(error) => return Err(error.into()),
        };
        users.extend((!is_gone).then(|| format!("{}/{}", user.namespace, user.name)));
    }

    if users.is_empty() {
        return Ok(());
    }
    Err(Refusal::InUse { instance: live.name().into(), users }.into())
}

/// The request to run `plan`: a new one, unless the same is still under way.
async fn plan_execution(
    connection: &Connection,
    live: &Instance,
    plan: &str,
) -> Result<PlanExecution> {
    let request = build!(PlanExecution { plan_name: plan, uid: uuid::Uuid::new_v4().to_string() });
    if live.is_leaving() {
        // It is `cleanup`, which is tried again.
        return Ok(request);
    }

    let package = configure::required_version(connection, live).await?;
    kadenz_engine::check_manual_plan(&package, plan)
        .map_err(|fault| Problem { hint: fault.hint, ..Problem::new(fault.message) })?;
    if live.spec.suspend {
        return Err(Refusal::Suspended(live.into()).into());
    }

    let last = &live.spec.plan_execution;
    if last.plan_name == plan && execution::is_open(live) {
        return Ok(last.clone());
    }
    if execution::is_waiting(live) {
        let plan = last.plan_name.clone();
        return Err(Refusal::OtherPlanWaiting { instance: live.into(), plan }.into());
    }
    Ok(request)
}
