//! The controller: it waits for the lead, and then serves every Instance of its share.

mod probes;

use std::collections::HashMap;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::try_join_all;
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::cache::{Cache, Pin, Reader, Scope, Signal};
use kadenz_cluster::connect::{Connection, Gate};
use kadenz_cluster::lease::{self, Claim, Held, Share};
use kadenz_cluster::{Error, Result, lock, objects};
use kadenz_driver::{Admission, Driver, Host, Runner, RunnerEvent};
use kadenz_engine::Mode;
use kadenz_object::{Observed, Target};
use serde_json::json;
use tokio::time::Instant;

use self::probes::Probes;

const WATCH_SPAN: Duration = Duration::from_secs(240);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How often the holder of a tree's lock is checked for life.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where to serve probes and metrics.
    pub listen: Option<SocketAddr>,
    /// Every Instance must name an account.
    pub multi_tenant: bool,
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
            held = campaign(connection, options, &probes) => held?,
            () = &mut shutdown => return Ok(()),
        };
        tracing::info!(identity = options.identity, "leading");
        probes.metrics.leader.set(1);
        let mut runner = runner(connection, options, &probes, held.gate());
        let end = tokio::select! {
            Err(error) = lead(&mut runner, &probes) => Some(Err(error)),
            () = &mut shutdown => Some(Ok(())),
            () = held.lost() => None,
        };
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

async fn campaign(connection: &Connection, options: &Options, probes: &Probes) -> Result<Held> {
    let claim = Claim::controller(&options.share, &options.identity);
    loop {
        let waiting = |leader: &str| {
            tracing::info!(leader, "standing by");
            probes.set_ready();
        };
        let error = match lease::acquire(connection, claim.clone(), waiting).await {
            // Of two that overlap, the one that takes its Lease second sees the first.
            Ok(held) => match check_alone(connection, &options.share).await {
                Ok(()) => return Ok(held),
                Err(error) => {
                    held.release().await;
                    tracing::warn!("standing by: {error}");
                    probes.set_ready();
                    // Two that started together must not try together again.
                    let spread = jiff::Timestamp::now().subsec_nanosecond().unsigned_abs();
                    tokio::time::sleep(Duration::new(4, spread)).await;
                    continue;
                }
            },
            Err(error) if error.is_namespace_gone() && error.is_not_found() => {
                match make_namespace(connection).await {
                    Ok(()) => continue,
                    Err(error) => error,
                }
            }
            Err(error) => error,
        };
        // A refusal at the start is a mistake in the setup. Later on, it is a server that is starting.
        if !error.is_transient() && !probes.is_ready() {
            let hint = format!(
                "`kadenz init` makes the namespace {SYSTEM_NAMESPACE}, and gives a controller its rights"
            );
            return Err(error.context("cannot take the controller's Lease").hint(hint));
        }
        tracing::warn!("cannot take the controller's Lease: {error}");
        tokio::time::sleep(LIVENESS_INTERVAL).await;
    }
}

async fn check_alone(connection: &Connection, share: &Share) -> Result<()> {
    match lease::rival(connection, share).await? {
        Some(other) => {
            Err(Error::refusal(format!("the controller {other} serves some of the same Instances")))
        }
        None => Ok(()),
    }
}

async fn make_namespace(connection: &Connection) -> Result<()> {
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM_NAMESPACE}});
    match objects::create(
        connection,
        &Target::core("Namespace", "", SYSTEM_NAMESPACE),
        &namespace,
        false,
    )
    .await
    {
        Err(error) if !error.is_conflict() => Err(error),
        _ => Ok(()),
    }
}

fn runner(
    connection: &Connection,
    options: &Options,
    probes: &Probes,
    gate: Gate,
) -> Runner<Leader> {
    let scope = if options.share.namespaces.is_empty() { Scope::Cluster } else { Scope::Namespace };
    let (cache, signals) = Cache::new(connection, scope, WATCH_SPAN);
    let mut driver = Driver::new(connection, cache, Mode::Resident);
    (driver.multi_tenant, driver.metrics) = (options.multi_tenant, Arc::clone(&probes.metrics));
    let leader = Leader { share: options.share.clone(), gate, locks: Mutex::default() };
    Runner::new(driver, leader, signals, LONGEST_PAUSE)
}

async fn lead(runner: &mut Runner<Leader>, probes: &Probes) -> Result<Infallible> {
    let (cache, namespaces) = (&runner.driver.cache, &runner.host.share.namespaces);
    let watched = namespaces.iter().map(String::as_str).chain(namespaces.is_empty().then_some(""));
    let pins: Vec<_> =
        watched.flat_map(|name| [cache.watch_instances(name), cache.watch_locks(name)]).collect();
    let refused = |error: Error| {
        error.hint("a controller must be able to list and watch Instances and Leases")
    };
    try_join_all(pins.iter().map(Pin::filled)).await.map_err(refused)?;
    probes.set_ready();
    loop {
        if let RunnerEvent::Signal(Signal::Wake(id)) = runner.next().await {
            runner.wake(&id);
        }
    }
}

struct Leader {
    share: Share,
    gate: Gate,
    /// The `resourceVersion` of each lock that holds a tree up, and since when it has had it.
    locks: Mutex<HashMap<ObjectId, (String, Instant)>>,
}

impl Leader {
    fn unchanged_for(&self, root: &ObjectId, lease: &Observed) -> Duration {
        let mut locks = lock(&self.locks);
        locks.retain(|top, (version, since)| {
            if top == root {
                version == lease.resource_version()
            } else {
                since.elapsed() < lease::DURATION * 4
            }
        });
        locks
            .entry(root.clone())
            .or_insert_with(|| (lease.resource_version().into(), Instant::now()))
            .1
            .elapsed()
    }
}

impl Host for Leader {
    async fn admit(
        &self,
        driver: &Driver,
        instance: &Instance,
        reader: &Reader,
    ) -> Result<Admission> {
        if !self.share.has(instance) {
            return Ok(Admission::Leave);
        }
        let root = driver.lock_root(instance, |ancestor| self.share.has(ancestor));
        let Some(lease) = reader.lock(&driver.connection, &root).await? else {
            let (leads, cache) = (Arc::clone(&self.gate), driver.cache.clone());
            return Ok(Admission::Drive(Arc::new(move || {
                leads() && cache.last_lock(&root).is_none()
            })));
        };
        if lease::is_abandoned(&lease.value, self.unchanged_for(&root, &lease)) {
            // With its Lease gone, a holder that was only frozen cannot carry on.
            let (connection, target) =
                (driver.connection.gated(Arc::clone(&self.gate)), lease::tree_target(&root));
            match objects::delete(&connection, &target, lease.uid(), Some(lease.resource_version()))
                .await
            {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => tracing::info!(
                    holder = lease::holder_of(&lease.value),
                    "removing an abandoned lock"
                ),
            }
        }
        Ok(Admission::Wait(LIVENESS_INTERVAL))
    }
}
