//! What all the passes of one process share.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::cache::{Cache, Reader};
use kadenz_cluster::connect::{Connection, Gate};
use kadenz_cluster::{Error, Result, lock};
use kadenz_engine::Mode;
use tokio::time::Instant;

use crate::IDLE;
use crate::ahead::Ahead;
use crate::events::Events;
use crate::footprint::Footprint;
use crate::observer::Observer;
use crate::versions::VersionCache;

/// Only a forged cycle of parents is longer.
const MAX_DEPTH: usize = 4096;

pub struct Driver {
    /// The driver's own identity. It cannot write until it is given a gate.
    pub connection: Connection,
    pub cache: Cache,
    pub mode: Mode,
    /// Every Instance must name an account.
    pub multi_tenant: bool,
    /// It serves a user's command, so Helm may download what a values schema refers to.
    pub is_command: bool,
    pub versions: VersionCache,
    pub(crate) ahead: Ahead,
    /// It checks a change that a session will carry out, and keeps its runs of Helm for that.
    pub(crate) keeps_runs: bool,
    /// `None` if its memory is not limited.
    pub(crate) footprint: Option<Footprint>,
    pub events: Events,
    pub observer: Arc<dyn Observer>,
    /// Writes that succeeded, statuses included.
    pub writes: AtomicU64,
    accounts: Mutex<HashMap<String, (Connection, Instant)>>,
}

impl Driver {
    pub fn new(connection: &Connection, cache: Cache, mode: Mode) -> Self {
        Self {
            connection: connection.gated(Arc::new(|| false)),
            cache,
            mode,
            multi_tenant: false,
            is_command: mode != Mode::Resident,
            versions: VersionCache::default(),
            ahead: Ahead::default(),
            keeps_runs: false,
            footprint: None,
            events: Events::start(connection.clone()),
            observer: Arc::new(()),
            writes: AtomicU64::new(0),
            accounts: Mutex::default(),
        }
    }

    /// What this Instance's renders count towards. A removal is never held up, nor is a child that
    /// its `cleanup` plan may wait for.
    pub(crate) fn footprint_of(&self, instance: &Instance) -> Option<&Footprint> {
        let serves_removal = |(namespace, name)| {
            let parent = self.cache.last_instance(&ObjectId::instance(namespace, name));
            let statuses = parent.iter().filter(|it| it.is_leaving()).flat_map(|it| &it.status);
            let mut children = statuses.flat_map(|status| &status.children);
            children.any(|child| child.task && child.id() == instance.id())
        };
        let footprint = self.footprint.as_ref()?;
        let is_exempt = instance.is_leaving() || instance.parent().is_some_and(serves_removal);
        (!is_exempt).then_some(footprint)
    }

    /// A connection as a ServiceAccount.
    pub fn account(&self, namespace: &str, name: &str) -> Result<Connection> {
        let user = format!("system:serviceaccount:{namespace}:{name}");
        if let Some((connection, used)) = lock(&self.accounts).get_mut(&user) {
            *used = Instant::now();
            return Ok(connection.clone());
        }

        let connection = self
            .connection
            .impersonating(&user)
            .map_err(|error| Error::refusal(error.to_string()))?;
        let mut accounts = lock(&self.accounts);
        accounts.retain(|_, (_, used)| used.elapsed() < IDLE);
        accounts.insert(user, (connection.clone(), Instant::now()));
        Ok(connection)
    }

    /// The Instance whose lock covers `instance`: its highest ancestor in an unbroken line of
    /// those that this process `drives`. The line ends with the namespace, since a controller may
    /// see no other.
    pub fn lock_root(&self, instance: &Instance, drives: impl Fn(&Instance) -> bool) -> ObjectId {
        let parent = |child: &Instance| {
            let (namespace, name) =
                child.parent().filter(|(home, _)| *home == child.namespace_name())?;
            self.cache
                .last_instance(&ObjectId::instance(namespace, name))
                .filter(|parent| drives(parent))
        };
        let line = std::iter::successors(parent(instance), |child| parent(child));
        line.take(MAX_DEPTH).last().as_deref().unwrap_or(instance).id()
    }
}

/// Whether an Instance may be driven now.
pub enum Admission {
    /// Yes, for as long as the gate is open.
    Drive(Gate),
    /// Someone else drives it for now. Ask again after this time at the latest.
    Wait(Duration),
    /// It is not this process's to drive.
    Leave,
}

/// Decides which Instances a runner drives.
pub trait Host: Send + Sync + 'static {
    fn admit(
        &self,
        driver: &Driver,
        instance: &Instance,
        reader: &Reader,
    ) -> impl Future<Output = Result<Admission>> + Send;
}
