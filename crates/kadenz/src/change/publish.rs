//! `install --skip-instance`: publishes a package's OperatorVersions, to stay, and nothing else.

use kadenz_api::{ObjectId, names};
use kadenz_cluster::{crds, releases};
use kadenz_engine::Report;

use super::actions::Action;
use super::flags::RunArgs;
use super::namespace::{self, Need};
use super::propose::Proposal;
use super::report::{self, Outcome};
use super::{Configure, Source};
use crate::failure::{self, Failure, Result};
use crate::global::Global;

/// `instance` is the name that a namespace manifest sees.
pub async fn publish_only(
    global: &Global,
    instance: &str,
    asked: &Configure,
    run: &RunArgs,
) -> Result {
    let Source::Resolved(graph) = &asked.package else {
        return Err(Failure::usage("the package is in the cluster already"));
    };
    if !asked.given.is_empty() && !asked.namespace.create_namespace {
        failure::warn("values belong to an Instance, so --skip-instance stores none");
    }
    let connection = global.connect().await?;
    let name = &connection.namespace;
    let proposal = Proposal::offline(name, instance, graph, asked).await?;
    let need =
        namespace::need(namespace::look(&connection).await?, asked, &proposal, &Report::default())?;
    let publication = kadenz_driver::publication(Some(&connection), name, graph).await?;

    let mut outcome = Outcome::new(connection.context.clone());
    if let Need::Create(_) = need {
        outcome.actions.add(&namespace::target(name).id, Action::Created);
    }
    for release in publication.releases() {
        let exists = releases::read(&connection, name, &release.name).await?.is_some();
        let id = ObjectId::new(names::GROUP, "OperatorVersion", name, &release.name);
        outcome.actions.add(&id, if exists { Action::Unchanged } else { Action::Created });
    }
    if run.dry_run {
        outcome.headline = "dry run, with nothing written".into();
    } else {
        crds::ensure(&connection).await?;
        if let Need::Create(manifest) = need {
            namespace::create(&connection, &manifest).await?;
        }
        publication.write(&connection, false).await?;
        outcome.headline = format!("OperatorVersion {} is published", publication.root().name);
    }
    report::print(vec![outcome], run.output, true)
}
