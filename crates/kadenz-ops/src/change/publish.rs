//! Publishes a package's OperatorVersions, to stay, and installs nothing.

use kadenz_api::{ObjectId, names};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{crds, versions};
use kadenz_engine::Report;
use kadenz_package::Graph;

use super::actions::Action;
use super::namespace::{self, Preparation};
use super::outcome::ChangeSet;
use super::proposal::Proposal;
use super::request::NamespacePolicy;
use super::settings::Settings;
use super::values::ValueChanges;
use crate::Result;

pub struct PublishRequest {
    pub graph: Graph,
    /// The Instance's name that a namespace manifest sees.
    pub instance: String,
    /// The values that a namespace manifest sees. They are not stored.
    pub values: ValueChanges,
    pub namespace: NamespacePolicy,
    pub dry_run: bool,
}

#[derive(Debug)]
pub struct Published {
    /// The name of the OperatorVersion of the package itself.
    pub version: String,
    pub changes: ChangeSet,
}

/// Publishes into the connection's namespace, for Instances that are written by hand.
pub async fn publish(connection: &Connection, request: &PublishRequest) -> Result<Published> {
    let PublishRequest { graph, instance, values, .. } = request;
    let name = &connection.namespace;
    let proposal = Proposal::offline(name, instance, graph, values, &Settings::default()).await?;
    let presence = namespace::presence(connection).await?;
    let preparation =
        namespace::preparation(presence, request.namespace, true, &proposal, &Report::default())?;
    let publication = kadenz_driver::publication(Some(connection), name, graph).await?;

    let mut changes = ChangeSet::default();
    if let Preparation::Create(_) = preparation {
        changes.actions.add(&namespace::target(name).id, Action::Created);
    }
    for version in publication.versions() {
        let exists = versions::read(connection, name, &version.name).await?.is_some();
        let id = ObjectId::new(names::GROUP, "OperatorVersion", name, &version.name);
        changes.actions.add(&id, if exists { Action::Unchanged } else { Action::Created });
    }

    if !request.dry_run {
        crds::ensure(connection).await?;
        if let Preparation::Create(manifest) = preparation {
            namespace::create(connection, &manifest).await?;
        }
        publication.write(connection, false).await?;
    }
    Ok(Published { version: publication.root().name.clone(), changes })
}
