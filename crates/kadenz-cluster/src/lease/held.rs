//! Taking, renewing and releasing a Lease.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use kadenz_object::text;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::liveness::next_change;
use super::{Claim, RENEW_EVERY, RETRY_AFTER, holder_of, is_abandoned};
use crate::connect::{Connection, Gate};
use crate::watch::resource_version;
use crate::{Result, lock, objects};

/// How long after a renewal the holder may write. The rest of the duration is for writes under way.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);

/// When a request began, by two clocks: the steady one stands still while a machine sleeps.
#[derive(Clone, Copy)]
struct RequestStart(Instant, SystemTime);

impl RequestStart {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn is_recent(self) -> bool {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default()) < RENEW_DEADLINE
    }
}

/// What a [`Held`] shares with the task that renews it.
struct Holder {
    connection: Connection,
    claim: Claim,
    /// The last renewal; `None` once the Lease is lost or given up.
    renewed: Mutex<Option<RequestStart>>,
    lease: Mutex<Value>,
    lost: watch::Sender<bool>,
}

/// A Lease that this process holds, and renews until it is released or dropped.
pub struct Held {
    holder: Arc<Holder>,
    renewal: AbortHandle,
}

/// Takes a Lease, and waits for as long as someone else holds it. `waiting` hears of each holder.
pub async fn acquire(
    connection: &Connection,
    claim: Claim,
    mut waiting: impl FnMut(&str) + Send,
) -> Result<Held> {
    let target = &claim.target;
    let mut seen: Option<(Value, Instant)> = None;
    loop {
        let began = RequestStart::now();
        let object = claim.object(seen.as_ref().map(|(lease, _)| lease));
        let attempt = match &seen {
            None => Some(objects::create(connection, target, &object, false).await),
            Some((lease, since))
                if claim.is_holder_of(lease) || is_abandoned(lease, since.elapsed()) =>
            {
                Some(objects::replace(connection, target, &object).await)
            }
            Some((lease, _)) => {
                next_change(connection, target, lease).await;
                None
            }
        };
        match attempt {
            Some(Ok(lease)) => return Ok(Held::start(connection, claim, lease, began)),
            Some(Err(error)) if error.is_not_found() && seen.is_some() => {}
            Some(Err(error)) if !error.is_conflict() => {
                return Err(error);
            }
            _ => {}
        }

        let fresh = objects::get(connection, target).await?;
        if let Some(lease) = fresh.as_ref().filter(|lease| is_written(lease, &object, &claim)) {
            return Ok(Held::start(connection, claim.clone(), lease.clone(), began));
        }

        let is_news = |lease: &&Value| {
            seen.as_ref().is_none_or(|(old, _)| holder_of(old) != holder_of(lease))
        };
        if let Some(lease) =
            fresh.as_ref().filter(is_news).filter(|lease| !is_abandoned(lease, Duration::ZERO))
        {
            waiting(holder_of(lease));
        }

        seen = fresh.map(|lease| match seen {
            Some((old, since)) if resource_version(&old) == resource_version(&lease) => {
                (lease, since)
            }
            _ => (lease, Instant::now()),
        });
    }
}

/// Whether `lease` is our write of `object`. If its reply was lost, its retry met a conflict.
fn is_written(lease: &Value, object: &Value, claim: &Claim) -> bool {
    claim.is_holder_of(lease) && lease["spec"]["renewTime"] == object["spec"]["renewTime"]
}

impl Held {
    fn start(connection: &Connection, claim: Claim, lease: Value, began: RequestStart) -> Self {
        let holder = Arc::new(Holder {
            connection: connection.clone(),
            claim,
            renewed: Mutex::new(Some(began)),
            lease: Mutex::new(lease),
            lost: watch::Sender::new(false),
        });
        Self { renewal: tokio::spawn(Arc::clone(&holder).keep_renewing()).abort_handle(), holder }
    }

    /// Open only while nobody else can have taken the Lease.
    pub fn gate(&self) -> Gate {
        let holder = Arc::clone(&self.holder);
        Arc::new(move || lock(&holder.renewed).is_some_and(RequestStart::is_recent))
    }

    pub fn is_lost(&self) -> bool {
        *self.holder.lost.borrow()
    }

    /// Returns when the Lease is found deleted, or in other hands.
    pub async fn lost(&self) {
        let _ = self.holder.lost.subscribe().wait_for(|lost| *lost).await;
    }

    /// Deletes the Lease, so that the next holder need not wait. If that fails, it runs out.
    pub async fn release(self) {
        let holder = Arc::clone(&self.holder);
        drop(self);
        match timeout(REQUEST_TIMEOUT, holder.delete()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tracing::warn!("cannot release a Lease: {error}"),
            Err(_) => tracing::warn!("cannot release a Lease: the server is silent"),
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.renewal.abort();
        *lock(&self.holder.renewed) = None;
    }
}

impl Holder {
    async fn keep_renewing(self: Arc<Self>) {
        let mut pause = RENEW_EVERY;
        loop {
            sleep(pause).await;
            pause = RETRY_AFTER;
            match timeout(REQUEST_TIMEOUT, self.renew()).await {
                Ok(Ok(true)) => pause = RENEW_EVERY,
                Ok(Ok(false)) => break,
                Ok(Err(error)) => tracing::warn!("cannot renew a Lease: {error}"),
                Err(_) => tracing::warn!("cannot renew a Lease: the server is silent"),
            }
        }
        *lock(&self.renewed) = None;
        self.lost.send_replace(true);
    }

    /// Says whether the Lease is still ours.
    async fn renew(&self) -> Result<bool> {
        loop {
            let (began, object) =
                (RequestStart::now(), self.claim.object(Some(&lock(&self.lease))));
            let connection = self.connection.apart();
            let written = objects::replace(&connection, &self.claim.target, &object).await;
            let is_confirmed = written.is_ok();
            match written {
                Ok(lease) => *lock(&self.lease) = lease,
                Err(error) if !error.is_conflict() && !error.is_not_found() => return Err(error),
                Err(_) if self.reread().await? => {}
                Err(_) => return Ok(false),
            }

            if is_confirmed || is_written(&lock(&self.lease), &object, &self.claim) {
                lock(&self.renewed).iter_mut().for_each(|renewed| *renewed = began);
                return Ok(true);
            }
        }
    }

    async fn delete(&self) -> Result<()> {
        loop {
            let lease = lock(&self.lease).clone();
            let (uid, version) = (text(&lease, "/metadata/uid"), resource_version(&lease));
            match objects::delete(&self.connection, &self.claim.target, uid, Some(version)).await {
                Err(error) if error.is_conflict() && self.reread().await? => {}
                Err(error) if error.is_conflict() => return Ok(()),
                other => return other,
            }
        }
    }

    /// Says whether the Lease is still ours: the reply to a renewal may have been lost.
    async fn reread(&self) -> Result<bool> {
        let lease = objects::get(&self.connection, &self.claim.target).await?;
        let ours = lease.filter(|lease| self.claim.is_holder_of(lease));
        Ok(ours.map(|lease| *lock(&self.lease) = lease).is_some())
    }
}
