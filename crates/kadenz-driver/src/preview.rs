//! What a command finds out before it writes anything.

use std::sync::Arc;
use std::time::Duration;

use kadenz_cluster::cache::{Cache, Scope};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::publish::{Publication, Unpublished};
use kadenz_cluster::store::Owner;
use kadenz_cluster::{Error, Result};
use kadenz_engine::{Answer, Mode, Query, Rehearsal, Report};
use kadenz_package::{Graph, Package};

use crate::ahead::Ahead;
use crate::driver::Driver;
use crate::pass::{Clients, Knowledge, renders};

/// Chooses the names of a graph's packages in `namespace`. Without a connection, it is empty.
pub async fn publication(
    connection: Option<&Connection>,
    namespace: &str,
    graph: &Graph,
) -> Result<Publication> {
    let draft = |package: &Arc<Package>| Unpublished {
        name: package.version_name(),
        operator: package.operator.clone(),
        spec: package.spec.clone(),
        files: Arc::clone(&package.files),
        published: package.published.is_some(),
    };
    Publication::plan(connection, namespace, graph.packages.iter().map(draft).collect()).await
}

/// Runs a rehearsal to its end. It reads as the user, and cannot write. A controller's is not
/// `for_command`, and downloads nothing.
pub async fn rehearse(
    connection: Option<&Connection>,
    rehearsal: Rehearsal,
    for_command: bool,
) -> Result<Report> {
    let Some(connection) = connection else { return conclude(rehearsal, None).await };
    rehearse_on(&reading_driver(connection, for_command), rehearsal).await
}

/// As [`rehearse`], before a change that a [`Session`](crate::Session) may carry out.
pub async fn check(
    connection: &Connection,
    rehearsal: Rehearsal,
    for_command: bool,
) -> Result<(Report, Ahead)> {
    let mut driver = reading_driver(connection, for_command);
    driver.keeps_runs = for_command;
    let mut report = rehearse_on(&driver, rehearsal).await?;
    driver.ahead.expect(std::mem::take(&mut report.charts_to_come));
    Ok((report, driver.ahead))
}

fn reading_driver(connection: &Connection, for_command: bool) -> Driver {
    let (cache, _) = Cache::new(connection, Scope::Namespace, Duration::from_secs(60));
    let mut driver = Driver::new(connection, cache, Mode::Rehearsal);
    (driver.connection, driver.is_command) = (connection.read_only(), for_command);
    driver
}

async fn rehearse_on(driver: &Driver, rehearsal: Rehearsal) -> Result<Report> {
    let reader = driver.cache.reader(Arc::default());
    let clients =
        Clients::new(driver, &reader, Owner::named("", ""), driver.connection.clone(), None);
    conclude(rehearsal, Some(&clients)).await
}

async fn conclude(mut rehearsal: Rehearsal, clients: Option<&Clients<'_>>) -> Result<Report> {
    let mut knowledge = Knowledge::default();
    loop {
        match (rehearsal.advance(&knowledge), clients) {
            (Ok(report), _) => return Ok(report),
            (Err(queries), Some(clients)) => knowledge.look_up(queries, clients).await?,
            (Err(queries), None) => knowledge.learn(queries, offline).await?,
        }
    }
}

async fn offline(query: Query) -> Result<Answer> {
    match query {
        Query::Render(job) => Ok(Answer::Rendered(renders::offline(&job).await?.map(Arc::new))),
        _ => Err(Error::refusal("this cannot be told without a cluster")),
    }
}
