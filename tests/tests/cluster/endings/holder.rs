//! A process on another host that holds a Lease, and whose clock may be wrong.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_tests::*;

pub const BEHIND: SignedDuration = SignedDuration::from_hours(-1);
pub const AHEAD: SignedDuration = SignedDuration::from_hours(1);
const NAME: &str = "elsewhere";
const RENEW_EVERY: Duration = Duration::from_secs(1);
/// They take longer than a Lease lasts.
const MANY_RENEWALS: u32 = 20;

/// Dropping it deletes the Lease, whoever holds that by then.
pub struct Holder {
    api: Api,
    lease: String,
    renewals: Arc<AtomicU32>,
    renewer: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Holder {
    /// Holds the lock of the tree beneath `root`.
    pub fn of_tree(t: &Test, root: &str, skew: SignedDuration) -> Self {
        let metadata =
            json!({"name": format!("kadenz.{root}"), "labels": {"kadenz.dev/lease": "tree"}});
        Self::start(Api::clone(t), &metadata, skew)
    }

    /// Claims to be the controller of these namespaces, and does none of its work.
    pub fn of_lead(t: &Test, lease: &str, namespaces: &str, skew: SignedDuration) -> Self {
        let metadata = json!({
            "name": lease,
            "labels": {"kadenz.dev/lease": "controller"},
            "annotations": {"kadenz.dev/watch-namespace": namespaces},
        });
        Self::start(t.within(SYSTEM_NAMESPACE), &metadata, skew)
    }

    fn start(api: Api, metadata: &Value, skew: SignedDuration) -> Self {
        let now = move || format!("{:.6}", Timestamp::now() + skew);
        let spec = json!({"holderIdentity": NAME, "leaseDurationSeconds": 15, "renewTime": now()});
        let made = api.apply(json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec,
        }));
        let (lease, renewals) = (format!("lease/{}", made.name()), Arc::<AtomicU32>::default());
        let (stop, stopped) = mpsc::channel();
        let renewer = thread::spawn({
            let (api, lease, renewals) = (api.clone(), lease.clone(), Arc::clone(&renewals));
            move || {
                while stopped.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                    let renewed = api.patch(&lease, json!({"spec": {"renewTime": now()}}));
                    let holder = renewed.text("/spec/holderIdentity");
                    assert_eq!((holder, renewed.uid()), (NAME, made.uid()), "{lease} was taken");
                    renewals.fetch_add(1, Ordering::Relaxed);
                }
            }
        });
        Self { api, lease, renewals, renewer: Some((stop, renewer)) }
    }

    /// Waits until it has kept the Lease for longer than a Lease lasts.
    pub fn keeps_it(&self) {
        let count = || self.renewals.load(Ordering::Relaxed);
        let (goal, (_, renewer)) = (count() + MANY_RENEWALS, self.renewer.as_ref().unwrap());
        wait_until("many renewals", || count() >= goal || renewer.is_finished());
        assert!(!renewer.is_finished(), "{} was taken", self.lease);
    }

    /// Stops renewing, and leaves the Lease. It must have kept it until now.
    pub fn dies(&mut self) {
        let (stop, renewer) = self.renewer.take().unwrap();
        drop(stop);
        renewer.join().unwrap();
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        if self.renewer.is_some() && !thread::panicking() {
            self.dies();
        }
        self.api.request("DELETE", &self.api.path(&self.lease), None);
    }
}
