//! Every operation can be spawned on any thread, as a kube-runtime reconciler needs.

use jiff::Timestamp;
use tokio::time::Instant;

use crate::change::{self, Change, PublishRequest, RenderRequest, RunOptions};
use crate::inspect::{
    KnownSecrets, comparison, diagnostics, drift, driver, health, history, part, plans, resources,
    values, why,
};
use crate::tree::fetch;
use crate::{Connection, Result, gc, setup, stack};

async fn call_each(connection: &Connection) -> Result {
    let tree = fetch::tree(connection, "a").await?;
    driver::is_absent(connection, &tree).await;
    why::explain(connection, &tree, Timestamp::now()).await;
    let _ = health::of_tree(connection, "a", &health::Rules::default(), &drop).await;
    let (known, root) = (KnownSecrets::default(), tree.root());
    why::explain_redacted(connection, &known, &tree, Timestamp::now()).await;
    part::read(connection, &known, &tree, root).await;
    drift::read(connection, &known, &tree, root).await?;
    comparison::read(connection, &known, &tree, (1, 2)).await?;
    let _ = plans::read(connection, "a", None).await;
    let _ = history::read(connection, "a").await;
    values::read(connection, "a", true).await?;
    resources::list(connection, resources::Request::default()).await?;

    stack::list(connection, None).await?;
    stack::sync(connection, "a", false).await?;

    let settings = setup::Settings::default();
    let _ = setup::install(connection, &settings, None, &drop).await;
    let _ = setup::verify(connection, &settings).await;
    let _ = setup::remove(connection, None, Instant::now(), &drop).await;
    setup::install_crds(connection).await?;
    gc::run(connection, gc::Request::default(), &|_| {}).await?;

    let found = diagnostics::collect(connection, "a").await?;
    found.write(connection, None, |_, _| Ok(())).await.map(drop)
}

async fn change_each(
    connection: &Connection,
    publish: &PublishRequest,
    render: &RenderRequest,
) -> Result {
    let (change, options) = (Change::resume("a"), RunOptions::default());
    change.run(&connection.clone().into(), &options).await.result?;
    change.run_in_all(&[connection.clone().into()], &options).await?;
    change.run_in_waves(&[], &options).await?;
    change.preview(connection, &drop).await?;

    change::publish(connection, publish).await?;
    change::list_objects(connection, "a").await?;
    change::render(render).await.map(drop)
}

/// The compiler makes the check, so nothing runs.
#[test]
fn the_futures_are_send() {
    let _spawn = |connection: Connection| tokio::spawn(async move { call_each(&connection).await });
    let _spawn = |connection: Connection, publish: PublishRequest, render: RenderRequest| {
        tokio::spawn(async move { change_each(&connection, &publish, &render).await })
    };
}
