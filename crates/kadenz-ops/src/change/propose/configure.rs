//! The proposal of a change that sets an Instance's package or values. It only reads.

use kadenz_api::{Instance, OperatorVersion, OperatorVersionSpec};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::publish::Publication;
use kadenz_cluster::{crds, store};
use kadenz_package::Graph;
use kube::Api;
use kube::api::ListParams;

use crate::change::cluster_state::ClusterState;
use crate::change::proposal::{Proposal, StoredValues};
use crate::change::request::{Change, Configure, PackageSource, SameVersion, Verb};
use crate::change::versions;
use crate::error::Refusal;
use crate::values_secret::{self, Values};
use crate::{Result, paged};

impl Change {
    pub(super) async fn configured(
        &self,
        asked: &Configure,
        state: &ClusterState,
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
        let (next, held) = tokio::try_join!(next_package(state, &asked.package), held)?;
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

        check_verb(asked.verb, state, &proposal, &package, is_moving).await?;
        Ok(proposal)
    }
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

/// The package to move to, with the OperatorVersions that it would be published as.
async fn next_package(
    state: &ClusterState,
    source: &PackageSource,
) -> Result<Option<(Graph, Publication)>> {
    let (connection, namespace) = (&state.connection, &state.connection.namespace);
    let graph = match source {
        PackageSource::Installed => return Ok(None),
        PackageSource::Loaded(graph) => graph.clone(),
        PackageSource::InCluster(name, options) => {
            let api = Api::namespaced(connection.client.clone(), namespace);
            let versions = paged::list(&api, ListParams::default()).await?;
            kadenz_package::resolve_in_cluster(name, &versions, options)?
        }
    };

    let cluster = (state.crds != crds::State::Missing).then_some(connection);
    let publication = kadenz_driver::publication(cluster, namespace, &graph).await?;
    Ok(Some((graph, publication)))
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
