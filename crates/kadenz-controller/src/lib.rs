//! The resident process. It is internal to kadenz, and has no stable API.
//!
//! A controller stands by until it holds the Lease of its share, and then drives every Instance of
//! that share with `kadenz-driver`, and syncs its Stacks through `kadenz-ops`. It decides
//! nothing that a command would not.
//!
//! # Guarantees
//!
//! - It writes to a tree only while it holds the Lease. One that loses it stands by again.
//! - Of two controllers whose shares overlap, only one leads.
//! - It leaves a tree alone while a command holds that tree's lock, and removes the lock of a
//!   command that has died.
//! - A Stack's tree is written only after a preview has found no certain fault in the change.
//! - `/readyz` succeeds once its caches are filled, or once it stands by behind a leader.
//!
//! # Example
//!
//! ```no_run
//! # async fn example(connection: kadenz_cluster::connect::Connection) -> kadenz_cluster::Result<()> {
//! let options = kadenz_controller::Options { identity: "kadenz-0".into(), ..Default::default() };
//! let shutdown = async { drop(tokio::signal::ctrl_c().await) };
//! kadenz_controller::run(&connection, &options, shutdown).await
//! # }
//! ```

mod election;
mod leader;
mod metrics;
mod probes;
mod stacks;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use kadenz_cluster::Result;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::lease::Share;
use kadenz_fetch::Prefix;
use kadenz_fetch::proxy::Rules;

use self::probes::Probes;
use self::stacks::Stacks;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to serve probes and metrics.
    pub listen: Option<SocketAddr>,
    /// Every Instance and Stack must name an account.
    pub multi_tenant: bool,
    /// Where Stacks may fetch from. With none: anywhere, or under `multi_tenant` nowhere.
    pub allowed_sources: Vec<Prefix>,
    pub proxies: Rules,
    /// Gets a folder of downloads for each namespace, so that no tenant is served another's.
    pub caches: Option<PathBuf>,
    /// Where `kustomize` and `ssh` are looked for. A source gets no other variable.
    pub path: OsString,
    pub share: Share,
    /// The name under which the Lease is held.
    pub identity: String,
}

/// Serves until `shutdown`, and then hands the lead over. The CRDs must be installed.
pub async fn run(
    connection: &Connection,
    options: &Options,
    shutdown: impl Future<Output = ()>,
) -> Result<()> {
    let probes = Arc::new(Probes::new(connection));
    let _server = match options.listen {
        Some(address) => Some(probes.serve(address).await?),
        None => None,
    };

    tokio::pin!(shutdown);
    loop {
        let held = tokio::select! {
            held = election::campaign(connection, options, &probes) => held?,
            () = &mut shutdown => return Ok(()),
        };

        tracing::info!(identity = options.identity, "leading");
        probes.metrics.leader.set(1);
        let mut runner = leader::runner(connection, options, &probes, held.gate());
        let stacks = Stacks::start(&runner.driver, options, &probes.metrics, held.gate());
        let end = tokio::select! {
            Err(error) = leader::lead(&mut runner, &stacks, &probes) => Some(Err(error)),
            () = &mut shutdown => Some(Ok(())),
            () = held.lost() => None,
        };
        stacks.halt().await;
        runner.halt().await;
        probes.metrics.leader.set(0);

        let Some(end) = end else {
            tracing::warn!("the Lease was lost; standing by");
            continue;
        };
        tokio::join!(held.release(), runner.driver.events.flush());
        tracing::info!("stopped");
        return end;
    }
}
