//! What the controller does while it leads: it drives each Instance of its share.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::try_join_all;
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::cache::{Cache, Pin, Reader, Scope, Signal};
use kadenz_cluster::connect::{Connection, Gate};
use kadenz_cluster::lease::{self, Share};
use kadenz_cluster::{Error, Result, lock, objects};
use kadenz_driver::{Admission, Driver, Host, Runner, RunnerEvent};
use kadenz_engine::Mode;
use kadenz_object::Observed;
use tokio::time::Instant;

use crate::Options;
use crate::probes::Probes;
use crate::stacks::Stacks;

const WATCH_SPAN: Duration = Duration::from_secs(240);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How often the holder of a tree's lock is checked for life.
const LIVENESS_INTERVAL: Duration = Duration::from_secs(1);

pub fn runner(
    connection: &Connection,
    options: &Options,
    probes: &Probes,
    gate: Gate,
) -> Runner<Leader> {
    let scope = if options.share.namespaces.is_empty() { Scope::Cluster } else { Scope::Namespace };
    let (cache, signals) = Cache::new(connection, scope, WATCH_SPAN);
    let mut driver = Driver::new(connection, cache, Mode::Resident);
    driver.multi_tenant = options.multi_tenant;
    driver.observer = probes.metrics.clone();

    let leader = Leader { share: options.share.clone(), gate, locks: Mutex::default() };
    Runner::new(driver, leader, signals, LONGEST_PAUSE)
}

/// Serves every Instance of the share, until they can no longer be watched.
pub async fn lead(
    runner: &mut Runner<Leader>,
    stacks: &Stacks,
    probes: &Probes,
) -> Result<Infallible> {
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
        match runner.next().await {
            RunnerEvent::Signal(Signal::Wake(id)) => runner.wake(&id),
            RunnerEvent::Signal(Signal::ChildProgressed(id)) => runner.wake_soon(&id),
            RunnerEvent::Signal(Signal::Instance(id, _)) => stacks.note_change_of(&id),
            RunnerEvent::Passed(..) => {}
        }
    }
}

/// Admits the Instances of its share, unless a command holds the lock on their tree.
pub struct Leader {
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
