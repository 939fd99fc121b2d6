//! The proposal of a change that sets an Instance's package or values. It only reads.

use kadenz_api::names::annotation;
use kadenz_api::{Instance, OperatorVersion, OperatorVersionSpec, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::publish::Publication;
use kadenz_cluster::{crds, store};
use kadenz_package::Graph;
use kube::Api;
use kube::api::ListParams;

use super::parts::{self, Present};
use crate::change::cluster_state::ClusterState;
use crate::change::event::{OnWarning, Warning};
use crate::change::proposal::{Proposal, StoredValues};
use crate::change::request::{Change, Configure, PackageSource, SameVersion, Verb};
use crate::change::selection::Selection;
use crate::change::versions;
use crate::error::Refusal;
use crate::values_secret::{self, Values};
use crate::{Result, paged};

impl Change {
    pub(super) async fn configured(
        &self,
        asked: &Configure,
        state: &ClusterState,
        on_warning: OnWarning<'_>,
    ) -> Result<Proposal> {
        let (connection, name) = (&state.connection, &self.instance);
        kadenz_cluster::check_supported(&state.server_version)?;
        let must_exist = matches!(asked.verb, Verb::Upgrade(_))
            || matches!(asked.package, PackageSource::Installed);
        let live = if must_exist { Some(state.require(name).await?) } else { state.live.clone() };

        let held = async {
            let Some(live) = &live else { return Ok(None) };
            values_secret::read(connection, live).await
        };
        let next = next_package(state, asked, &self.selection, live.as_ref());
        let ((next, scope), held) = tokio::try_join!(next, held)?;
        let fresh = || Proposal::fresh(&connection.namespace, name);
        let mut proposal = live.clone().map_or_else(fresh, Proposal::of);
        let package = match &next {
            Some((_, publication)) => publication.root().spec.clone(),
            None => required_version(connection, &proposal.root).await?,
        };
        (proposal.graph, proposal.publication) = next.unzip();

        let of_helm_release = match &live {
            Some(live) if asked.verb != Verb::Install => helm_values(connection, live).await?,
            _ => None,
        };
        let of_helm_release = of_helm_release.or(self.overrides.take_over.then(Values::new));
        let stored = StoredValues { held, of_helm_release };
        let is_moving = proposal.configure(asked.verb, &package, &asked.values, stored)?;
        self.settings.apply_to(&mut proposal.root);
        proposal.root.spec.scope = scope;
        if let PackageSource::Loaded(graph) = &asked.package {
            note_environment(&mut proposal, graph, asked.values.reset, on_warning)?;
            if asked.verb == Verb::Apply && !proposal.not_given.is_empty() {
                on_warning(Warning::NoLongerGiven(proposal.not_given.clone()));
            }
        }

        check_verb(asked.verb, state, &proposal, &package, is_moving).await?;
        Ok(proposal)
    }
}

/// Without its environment, a tree would lose that one's values and parts. So that must be asked
/// for, by `resets_values`.
fn note_environment(
    proposal: &mut Proposal,
    graph: &Graph,
    resets_values: bool,
    on_warning: OnWarning<'_>,
) -> Result {
    let now = graph.environment.as_ref().map(|it| it.name.clone());
    match (proposal.root.annotation(annotation::ENVIRONMENT), &now) {
        (Some(last), None) if !resets_values => {
            let (instance, environment) = (proposal.root.name().into(), last.into());
            return Err(Refusal::EnvironmentLeftOut { instance, environment }.into());
        }
        (Some(last), Some(now)) if last != now => {
            on_warning(Warning::OtherEnvironment(last.into()))
        }
        _ => {}
    }
    proposal.annotate(annotation::ENVIRONMENT, now);
    Ok(())
}

/// Refuses what the verb does not allow. `is_moving` is whether the OperatorVersion changes.
async fn check_verb(
    verb: Verb,
    state: &ClusterState,
    proposal: &Proposal,
    package: &OperatorVersionSpec,
    is_moving: bool,
) -> Result {
    let checked = match (&proposal.live, &proposal.graph) {
        (None, Some(graph)) => {
            let needed = &graph.root().operator.kubernetes_version;
            versions::check_server(&package.operator.name, needed, &state.server_version)
        }
        (Some(live), _) if verb == Verb::Install && proposal.changes_spec() => {
            Err(Refusal::AlreadyInstalled { instance: live.into(), changes_version: is_moving })
        }
        (Some(live), _) if is_moving => {
            let present = version_of(&state.connection, live).await?;
            versions::check_move(live, present.as_ref(), package, verb == Verb::Apply)
        }
        (Some(live), _) if verb == Verb::Upgrade(SameVersion::Refuse) && live.is_ready() => {
            let installed = versions::title(package);
            Err(Refusal::SameVersion { instance: live.name().into(), installed })
        }
        _ => Ok(()),
    };
    Ok(checked?)
}

/// The package to move to, with the OperatorVersions that it would be published as, and the parts
/// that the change is limited to.
async fn next_package(
    state: &ClusterState,
    asked: &Configure,
    selection: &Selection,
    live: Option<&Instance>,
) -> Result<(Option<(Graph, Publication)>, Scope)> {
    let (connection, namespace) = (&state.connection, &state.connection.namespace);
    let graph = match (&asked.package, live) {
        (PackageSource::Loaded(graph), _) => Some(Graph::clone(graph)),
        (PackageSource::InCluster(name, options), _) => {
            let api = Api::namespaced(connection.client.clone(), namespace);
            let versions = paged::list(&api, ListParams::default()).await?;
            Some(kadenz_package::resolve_in_cluster(name, &versions, options)?)
        }
        // New values are for all parts, also for those that a change has held.
        (PackageSource::Installed, Some(live)) if selection.is_everything() => {
            if asked.values.is_empty() { None } else { parts::released(connection, live).await? }
        }
        (PackageSource::Installed, Some(live)) => {
            let installed = parts::installed_graph(connection, live).await?;
            return Ok((None, selection.scope(&installed, None, namespace)?));
        }
        (PackageSource::Installed, None) => None,
    };
    let Some(graph) = graph else { return Ok((None, Scope::default())) };

    let (graph, scope) = match live {
        _ if selection.is_everything() => (graph, Scope::default()),
        None => parts::limit(connection, selection, None, &graph).await?,
        Some(root) => {
            let installed = parts::installed_graph(connection, root).await?;
            let has_new_values = gives_new_values(connection, asked, root, &graph).await?;
            let present = Present { root, graph: &installed, has_new_values };
            parts::limit(connection, selection, Some(present), &graph).await?
        }
    };

    let cluster = (state.crds != crds::State::Missing).then_some(connection);
    let publication = kadenz_driver::publication(cluster, namespace, &graph).await?;
    Ok((Some((graph, publication)), scope))
}

async fn gives_new_values(
    connection: &Connection,
    asked: &Configure,
    live: &Instance,
    wanted: &Graph,
) -> Result<bool> {
    let held = values_secret::read(connection, live).await?;
    let mut trial = Proposal::of(live.clone());
    let stored = StoredValues { held, of_helm_release: None };
    trial.configure(asked.verb, &wanted.root().spec, &asked.values, stored)?;
    Ok(trial.changes_content())
}

async fn version_of(
    connection: &Connection,
    live: &Instance,
) -> Result<Option<OperatorVersionSpec>> {
    let (namespace, name) = live.version_key();
    if name.is_empty() {
        return Ok(None);
    }
    let api = Api::<OperatorVersion>::namespaced(connection.client.clone(), namespace);
    Ok(api.get_opt(name).await?.map(|version| version.spec))
}

pub async fn required_version(
    connection: &Connection,
    live: &Instance,
) -> Result<OperatorVersionSpec> {
    let missing =
        || Refusal::VersionMissing { instance: live.into(), version: live.version_key().1.into() };
    Ok(version_of(connection, live).await?.ok_or_else(missing)?)
}

/// The values of the Helm release that the Instance took over, if it kept any.
async fn helm_values(connection: &Connection, live: &Instance) -> Result<Option<Values>> {
    let accepted = live.status.as_ref().and_then(|status| status.accepted.as_ref());
    match accepted.map(|it| &it.helm.values_secret).filter(|secret| !secret.is_empty()) {
        Some(secret) => Ok(store::read_values(connection, live.namespace_name(), secret).await?),
        None => Ok(None),
    }
}
