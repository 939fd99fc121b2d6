//! The Instance of a pass, and the storing of its status.
//!
//! A status only ever replaces the very status that the pass began from, or last wrote. So a stale
//! driver cannot overwrite a newer one.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use jiff::Timestamp;
use kadenz_api::{FORMAT_REVISION, Instance, InstanceStatus};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{Error, Result, instances, objects, store};
use kadenz_engine::is_mere_progress;
use tokio::time::Instant;

use super::Clients;
use crate::observer::report_progress;

/// How often a status is offered again after someone changed only the spec or the metadata.
const RACES: usize = 3;
/// How long mere progress waits for more news. Quick children then cost their parent no write each.
const LULL: Duration = Duration::from_millis(250);

pub(super) struct Record {
    /// What the engine sees: hydrated, and with the status that it last decided.
    pub instance: Instance,
    /// As the server holds it.
    live: Arc<Instance>,
    /// The live status, hydrated.
    stored: Option<InstanceStatus>,
    /// When the decided status must be stored, if that was put off.
    due: Option<Instant>,
}

/// A status whose storing was put off. Losing it is no worse than a crash.
pub(super) struct Unstored {
    status: Option<InstanceStatus>,
    /// It follows this one's status, and no other.
    live: Arc<Instance>,
    due: Instant,
}

impl Unstored {
    /// Stores it now, unless the Instance has changed. One try will do, since nothing relies on it.
    pub async fn store(self, connection: &Connection) {
        let Some(status) = &self.status else { return };
        if let Err(error) = instances::write_status(connection, &self.live, status).await {
            tracing::debug!("the last progress of {} is not stored: {error}", self.live.name());
        }
    }
}

#[derive(Default)]
pub(super) struct Stored {
    /// The server holds the decided status.
    pub holds: bool,
    pub wrote: bool,
    /// The Instance is no longer the one that was decided about.
    pub moved: bool,
}

fn inventory_secret(instance: &Instance) -> &str {
    instance.status.as_ref().map_or("", |status| &status.inventory_secret)
}

impl Record {
    pub async fn open(clients: &Clients<'_>, live: Arc<Instance>) -> Result<Self> {
        let revision = live.status.as_ref().map_or(0, |status| status.format_revision);
        if revision > FORMAT_REVISION {
            return Err(Error::newer_format(
                &format!("the status of {:#}", clients.id()),
                revision,
            ));
        }
        let mut instance = Instance::clone(&live);
        if let Err(error) = store::hydrate(&clients.own, &mut instance).await {
            // The Secret may be gone because the status is out of date.
            clients.driver.cache.invalidate(&instances::target_of(&live));
            return Err(error);
        }
        Ok(Self { stored: instance.status.clone(), instance, live, due: None })
    }

    /// Goes on from where the last pass ended, unless the status has been written since.
    pub fn resume(&mut self, unstored: Unstored) {
        if self.has_our_status(&unstored.live) {
            (self.instance.status, self.due) = (unstored.status, Some(unstored.due));
        }
    }

    /// Gives the decided status, to be stored later, if it has changed and may still wait. One whose
    /// inventory is in a Secret takes more than one write, and does not wait.
    pub fn put_off(&self) -> Option<(Unstored, Duration)> {
        let (old, new) = self.stored.as_ref().zip(self.instance.status.as_ref())?;
        if !inventory_secret(&self.live).is_empty() {
            return None;
        }
        let now = Instant::now();
        let due = self.due.unwrap_or(now + LULL);
        (due > now && old != new && is_mere_progress(old, new)).then(|| {
            (Unstored { status: Some(new.clone()), live: Arc::clone(&self.live), due }, due - now)
        })
    }

    /// Takes in our own change of the Instance's metadata. Says whether nothing else has changed.
    pub fn adopt(&mut self, changed: Instance) -> bool {
        let is_same = self.has_our_status(&changed)
            && changed.metadata.generation == self.live.metadata.generation;
        if is_same {
            self.instance.metadata = changed.metadata.clone();
            self.live = Arc::new(changed);
        }
        is_same
    }

    fn has_our_status(&self, other: &Instance) -> bool {
        other.metadata.uid == self.live.metadata.uid && other.status == self.live.status
    }

    pub async fn store(&mut self, clients: &Clients<'_>) -> Result<Stored> {
        let Some(status) =
            self.instance.status.clone().filter(|status| Some(status) != self.stored.as_ref())
        else {
            return Ok(Stored { holds: true, ..Stored::default() });
        };

        let old_secret = inventory_secret(&self.live).to_owned();
        let packed =
            store::dehydrate(&clients.own, &clients.owner, status.clone(), &old_secret).await?;
        let outcome = self.write(clients, &packed).await?;

        if outcome.wrote {
            clients.driver.writes.fetch_add(1, Ordering::Relaxed);
            report_progress(
                &*clients.driver.observer,
                &self.stored.take().unwrap_or_default(),
                &status,
                Timestamp::now(),
            );
            (self.stored, self.due) = (Some(status), None);
            if !old_secret.is_empty()
                && old_secret != packed.inventory_secret
                && let Err(error) =
                    store::forget(&clients.own, &clients.owner, Some(&old_secret)).await
            {
                tracing::warn!("the Secret {old_secret} stays until the Instance goes: {error}");
            }
        }
        Ok(outcome)
    }

    /// If only the spec changed meanwhile, the status is still true of the spec before, and what it
    /// records would be lost with it. So it is written all the same.
    async fn write(&mut self, clients: &Clients<'_>, status: &InstanceStatus) -> Result<Stored> {
        let (cache, target) = (&clients.driver.cache, instances::target_of(&self.live));
        for race in 0..RACES {
            let error = match instances::write_status(&clients.own, &self.live, status).await {
                Ok(reply) => {
                    cache.offer(&target, &reply, Some(&target.id));
                    self.live = Arc::new(instances::parse(&reply)?);
                    self.instance
                        .metadata
                        .resource_version
                        .clone_from(&self.live.metadata.resource_version);
                    return Ok(Stored { holds: true, wrote: true, moved: race > 0 });
                }
                Err(error) if error.is_fenced() => return Err(error),
                Err(error) => error,
            };

            cache.invalidate(&target);
            if !error.is_conflict() && !error.is_not_found() {
                return Err(error.context("cannot store the status"));
            }
            let fresh = objects::get(&clients.own, &target).await?;
            match fresh.as_ref().map(instances::parse).transpose()? {
                Some(_) if error.is_not_found() => {
                    return Err(error.context("cannot store the status"));
                }
                Some(fresh) if self.has_our_status(&fresh) => self.live = Arc::new(fresh),
                _ => break,
            }
        }
        Ok(Stored { moved: true, ..Stored::default() })
    }
}
