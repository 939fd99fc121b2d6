//! The proposal of a change that sets an Instance's package or values. It only reads.

use kadenz_api::names::annotation;
use kadenz_api::{Instance, OperatorVersion, OperatorVersionSpec, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::publish::Publication;
use kadenz_cluster::{crds, store};
use kadenz_package::Graph;
use kube::Api;
use kube::api::ListParams;

use super::parts;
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
        let next = next_package(state, &asked.package, &self.selection, live.as_ref());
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
            note_environment(&mut proposal, graph, on_warning);
            if asked.verb == Verb::Apply && !proposal.not_given.is_empty() {
                on_warning(Warning::NoLongerGiven(proposal.not_given.clone()));
            }
        }

        check_verb(asked.verb, state, &proposal, &package, is_moving).await?;
        Ok(proposal)
    }
}

fn note_environment(proposal: &mut Proposal, graph: &Graph, on_warning: OnWarning<'_>) {
    let now = graph.environment.as_ref().map(|it| it.name.clone());
    if let Some(last) =
        proposal.root.annotation(annotation::ENVIRONMENT).filter(|it| Some(*it) != now.as_deref())
    {
        on_warning(Warning::OtherEnvironment(last.into()));
    }
    proposal.annotate(annotation::ENVIRONMENT, now);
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
    source: &PackageSource,
    selection: &Selection,
    live: Option<&Instance>,
) -> Result<(Option<(Graph, Publication)>, Scope)> {
    let (connection, namespace) = (&state.connection, &state.connection.namespace);
    let installed = match live.filter(|_| !selection.is_everything()) {
        Some(live) => Some(parts::published(connection, live, live.version_key().1).await?),
        None => None,
    };

    let graph = match source {
        PackageSource::Installed => {
            let scope = installed.map(|it| selection.scope(&it, None)).transpose()?;
            return Ok((None, scope.unwrap_or_default()));
        }
        PackageSource::Loaded(graph) => Graph::clone(graph),
        PackageSource::InCluster(name, options) => {
            let api = Api::namespaced(connection.client.clone(), namespace);
            let versions = paged::list(&api, ListParams::default()).await?;
            kadenz_package::resolve_in_cluster(name, &versions, options)?
        }
    };
    let (graph, scope) = match selection.is_everything() {
        true => (graph, Scope::default()),
        false => parts::limit(selection, installed.as_ref(), &graph)?,
    };

    let cluster = (state.crds != crds::State::Missing).then_some(connection);
    let publication = kadenz_driver::publication(cluster, namespace, &graph).await?;
    Ok((Some((graph, publication)), scope))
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
