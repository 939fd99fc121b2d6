//! Leases: a controller's claim to lead, and a command's lock on one tree.
//!
//! A Lease is free once it has stayed unchanged for its duration by the clock of the one who waits,
//! so clocks need not agree. Its holder stops writing well before that.

mod held;
mod liveness;
mod process;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kadenz_api::names::{SYSTEM_NAMESPACE, label};
use kadenz_api::{Instance, ObjectId};
use kadenz_object as object;
use kadenz_object::{Target, text};
use serde_json::{Value, json};

pub use self::held::{Held, acquire};
pub use self::process::identity;
use crate::connect::Connection;
use crate::watch::resource_version;
use crate::{Result, objects, short_hash, side_by_side};

/// How long a Lease lasts after its last renewal.
pub const DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(3);
const RETRY_AFTER: Duration = Duration::from_millis(500);
pub(crate) const API_VERSION: &str = "coordination.k8s.io/v1";
/// A tree's lock has this before the name of its root.
const TREE_PREFIX: &str = "kadenz.";
/// On a controller's Lease: the namespaces that it serves, with commas between.
const WATCH_NAMESPACE: &str = "kadenz.dev/watch-namespace";
/// On any Lease: which process of which host holds it.
const PROCESS: &str = "kadenz.dev/process";

/// The Instances that a controller serves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Share {
    /// Empty for all.
    pub namespaces: Vec<String>,
    /// The value of the shard label; empty for Instances that have none.
    pub shard: String,
}

impl Share {
    pub fn covers(&self, namespace: &str, shard: &str) -> bool {
        self.shard == shard
            && (self.namespaces.is_empty() || self.namespaces.iter().any(|it| it == namespace))
    }

    /// Whether another share, which has a Lease of its own, holds some of the same Instances.
    pub fn clashes_with(&self, other: &Self) -> bool {
        let reaches = |a: &Self, b: &Self| a.namespaces.iter().any(|name| b.covers(name, &a.shard));
        let lease = |share| Claim::controller(share, "").target;
        (reaches(self, other) || reaches(other, self)) && lease(self) != lease(other)
    }

    pub fn has(&self, instance: &Instance) -> bool {
        let shard = instance.metadata.labels.as_ref().and_then(|labels| labels.get(label::SHARD));
        self.covers(instance.namespace_name(), shard.map_or("", String::as_str))
    }
}

/// A Lease as its holder writes it.
#[derive(Clone, Debug)]
pub struct Claim {
    target: Target,
    holder: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

impl Claim {
    /// The lock on the tree beneath the Instance `root`.
    pub fn tree(root: &ObjectId, holder: &str) -> Self {
        Self::new(tree_target(root), holder, "tree")
    }

    /// The lead among the controllers that serve `share`.
    pub fn controller(share: &Share, holder: &str) -> Self {
        let mut namespaces = share.namespaces.clone();
        namespaces.sort();
        namespaces.dedup();
        let namespaces = namespaces.join(",");

        let mut name = "kadenz-controller".to_owned();
        if *share != Share::default() {
            name = format!(
                "{name}-{}",
                short_hash(format!("{}/{namespaces}", share.shard).as_bytes(), 10)
            );
        }

        let mut claim = Self::new(target(SYSTEM_NAMESPACE, &name), holder, "controller");
        if !share.shard.is_empty() {
            claim.labels.insert(label::SHARD.into(), share.shard.clone());
        }
        if !namespaces.is_empty() {
            claim.annotations.insert(WATCH_NAMESPACE.into(), namespaces);
        }
        claim
    }

    fn new(target: Target, holder: &str, purpose: &str) -> Self {
        Self {
            target,
            holder: holder.into(),
            labels: [(label::LEASE.into(), purpose.into())].into(),
            annotations: [(PROCESS.into(), process::this())].into(),
        }
    }

    /// The Lease, renewed now, to be written in place of `seen`.
    fn object(&self, seen: Option<&Value>) -> Value {
        let of_seen = |pointer| seen.map(|lease| text(lease, pointer).to_owned());
        let metadata = ObjectMeta {
            namespace: Some(self.target.id.namespace.clone()),
            name: Some(self.target.id.name.clone()),
            labels: Some(self.labels.clone()),
            annotations: Some(self.annotations.clone()),
            uid: of_seen("/metadata/uid"),
            resource_version: of_seen("/metadata/resourceVersion"),
            ..ObjectMeta::default()
        };

        let now = Timestamp::now();
        let ours = seen.filter(|lease| self.is_holder_of(lease));
        let acquired = ours.and_then(|lease| text(lease, "/spec/acquireTime").parse().ok());
        let spec = LeaseSpec {
            holder_identity: Some(self.holder.clone()),
            lease_duration_seconds: DURATION.as_secs().try_into().ok(),
            acquire_time: Some(MicroTime(acquired.unwrap_or(now))),
            renew_time: Some(MicroTime(now)),
            ..LeaseSpec::default()
        };
        json!(Lease { metadata, spec: Some(spec) })
    }

    /// Two processes may have been given one name.
    fn is_holder_of(&self, lease: &Value) -> bool {
        holder_of(lease) == self.holder
            && object::annotation(lease, PROCESS)
                == self.annotations.get(PROCESS).map(String::as_str)
    }
}

fn target(namespace: &str, name: &str) -> Target {
    Target::new(ObjectId::new("coordination.k8s.io", "Lease", namespace, name), "v1")
}

/// Where the lock on the tree beneath the Instance `root` is.
pub fn tree_target(root: &ObjectId) -> Target {
    target(&root.namespace, &format!("{TREE_PREFIX}{}", root.name))
}

pub fn holder_of(lease: &Value) -> &str {
    text(lease, "/spec/holderIdentity")
}

fn has_no_holder(lease: &Value) -> bool {
    holder_of(lease).is_empty() || object::annotation(lease, PROCESS).is_some_and(process::is_dead)
}

/// Whether a Lease that has been seen `unchanged` for so long may be taken from its holder.
pub fn is_abandoned(lease: &Value, unchanged: Duration) -> bool {
    has_no_holder(lease) || unchanged >= DURATION
}

/// A guess from one look, which is no ground for taking the Lease. The server stamps each write by
/// its own clock, so its word holds however wrong the holder's clock is, or ours.
pub fn seems_held(lease: &Value, now: Timestamp, server_time: Option<Timestamp>) -> bool {
    !has_no_holder(lease)
        && (liveness::looks_renewed(lease, now)
            || liveness::was_written_lately(lease, server_time.unwrap_or(now)))
}

/// Deletes the locks that killed commands left in a namespace. Nobody else would, once their trees
/// are gone. That takes a Lease's [`DURATION`] if there is one from another host.
pub async fn sweep(connection: &Connection, namespace: &str) -> Result<()> {
    let labels = format!("{}=tree", label::LEASE);
    let locks = objects::list(connection, API_VERSION, "Lease", namespace, &labels).await?;
    side_by_side(locks.iter().map(|lock| sweep_one(connection, namespace, lock))).await.map(drop)
}

async fn sweep_one(connection: &Connection, namespace: &str, lock: &Value) -> Result<()> {
    let name = text(lock, "/metadata/name");
    let root = Target::instance(namespace, name.strip_prefix(TREE_PREFIX).unwrap_or(name));
    let is_suspect = has_no_holder(lock)
        || !liveness::looks_renewed(lock, Timestamp::now())
            && objects::get_metadata(connection, &root).await?.is_none();
    if is_suspect {
        liveness::delete_if_abandoned(connection, &target(namespace, name), lock).await?;
    }
    Ok(())
}

/// What a controller's Lease says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Controller {
    /// The Lease's name.
    pub name: String,
    pub holder: String,
    /// Empty for all.
    pub namespaces: Vec<String>,
    pub shard: String,
    /// Its holder has neither given it up, nor is known to have ended.
    pub is_held: bool,
    /// It seems to have been renewed lately. Whoever relies on that must see `version` move on.
    pub live: bool,
    /// Changes with each renewal.
    pub version: String,
}

impl Controller {
    fn of(lease: &Value, now: Timestamp, server_time: Option<Timestamp>) -> Self {
        let namespaces = object::annotation(lease, WATCH_NAMESPACE).unwrap_or_default();
        Self {
            name: text(lease, "/metadata/name").into(),
            holder: holder_of(lease).into(),
            namespaces: namespaces
                .split(',')
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect(),
            shard: object::label(lease, label::SHARD).unwrap_or_default().into(),
            is_held: !has_no_holder(lease),
            live: seems_held(lease, now, server_time),
            version: resource_version(lease).into(),
        }
    }

    pub fn share(&self) -> Share {
        Share { namespaces: self.namespaces.clone(), shard: self.shard.clone() }
    }
}

/// The controllers that have a Lease. To a user who may not read Leases, there are none: that is
/// safe, because controllers give way to the lock of a direct run.
pub async fn controllers(connection: &Connection) -> Result<Vec<Controller>> {
    let (leases, now) = (controller_leases(connection).await?, Timestamp::now());
    let is_uncertain = |lease| !has_no_holder(lease) && !liveness::looks_renewed(lease, now);
    let server_time = if leases.iter().any(is_uncertain) {
        liveness::server_time(connection).await
    } else {
        None
    };
    Ok(leases.iter().map(|lease| Controller::of(lease, now, server_time)).collect())
}

async fn controller_leases(connection: &Connection) -> Result<Vec<Value>> {
    let labels = format!("{}=controller", label::LEASE);
    match objects::list(connection, API_VERSION, "Lease", SYSTEM_NAMESPACE, &labels).await {
        Err(error) if error.is_forbidden() => Ok(Vec::new()),
        other => other,
    }
}

/// A controller that serves some of `share` under a Lease of its own.
///
/// No lock stands between two such controllers, so the other counts until its Lease is abandoned.
/// That Lease is then deleted, and a holder that was only frozen cannot carry on.
pub async fn rival(connection: &Connection, share: &Share) -> Result<Option<String>> {
    for lease in controller_leases(connection).await? {
        let other = Controller::of(&lease, Timestamp::now(), None);
        let place = target(SYSTEM_NAMESPACE, &other.name);
        if share.clashes_with(&other.share())
            && (other.live || !liveness::delete_if_abandoned(connection, &place, &lease).await?)
        {
            return Ok(Some(other.holder));
        }
    }
    Ok(None)
}

/// The name of the live controller that serves a namespace and shard.
pub async fn live_controller(
    connection: &Connection,
    namespace: &str,
    shard: &str,
) -> Result<Option<String>> {
    let serves =
        |controller: &Controller| controller.live && controller.share().covers(namespace, shard);
    Ok(controllers(connection).await?.into_iter().find(serves).map(|controller| controller.holder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(namespaces: &[&str], shard: &str) -> Share {
        Share {
            namespaces: namespaces.iter().map(|name| (*name).into()).collect(),
            shard: shard.into(),
        }
    }

    #[test]
    fn a_controllers_lease_tells_what_it_serves_until_it_runs_out() {
        let lease = Claim::controller(&share(&["b", "a"], "eu"), "pod-1").object(None);
        let controller = Controller::of(&lease, Timestamp::now(), None);
        assert_eq!((controller.live, controller.share()), (true, share(&["a", "b"], "eu")));
        assert!(!Controller::of(&lease, Timestamp::now() + DURATION, None).live);
        assert_eq!(
            controller.name,
            Claim::controller(&share(&["a", "b"], "eu"), "pod-2").target.id.name
        );
        assert_ne!(
            controller.name,
            Claim::controller(&share(&["a", "b"], ""), "pod-2").target.id.name
        );
    }

    #[test]
    fn a_renewal_keeps_the_time_of_acquiring_and_is_conditional() {
        let claim = Claim::tree(&ObjectId::instance("shop", "db"), "me");
        let mut seen = claim.object(None);
        seen["metadata"]["uid"] = "u".into();
        seen["metadata"]["resourceVersion"] = "7".into();
        seen["spec"]["acquireTime"] = "2026-03-01T12:00:00.000100Z".into();

        let renewed = claim.object(Some(&seen));
        seen["spec"]["renewTime"] = renewed["spec"]["renewTime"].clone();
        assert_eq!(renewed, seen);
    }

    #[test]
    fn shares_clash_when_they_overlap_and_are_not_the_same() {
        let some = share(&["a", "b"], "");
        assert!(some.clashes_with(&share(&[], "")) && share(&["b"], "").clashes_with(&some));
        for other in [share(&["b", "a"], ""), share(&["c"], ""), share(&["a"], "eu")] {
            assert!(!some.clashes_with(&other), "{other:?}");
        }
    }

    #[test]
    fn an_unsharded_controller_leaves_sharded_trees_alone() {
        assert!(share(&[], "").covers("shop", "") && !share(&[], "").covers("shop", "eu"));
        assert!(
            share(&["shop"], "eu").covers("shop", "eu")
                && !share(&["shop"], "eu").covers("web", "eu")
        );
    }

    #[test]
    fn the_servers_clock_vouches_for_a_controller_when_the_other_two_disagree() {
        let (server, hour) = (Timestamp::now(), Duration::from_secs(3600));
        for (holder, ours) in
            [(server - hour, server), (server + hour, server), (server, server + hour)]
        {
            let mut lease = Claim::controller(&Share::default(), "pod-1").object(None);
            lease["spec"]["renewTime"] = json!(holder);
            lease["metadata"]["managedFields"] = json!([{"time": server}]);
            assert!(Controller::of(&lease, ours, Some(server)).live);
            assert!(!Controller::of(&lease, ours + DURATION, Some(server + DURATION)).live);
        }
    }

    #[test]
    fn a_lease_is_abandoned_when_it_stays_unchanged_whatever_time_it_shows() {
        let mut lease = Claim::tree(&ObjectId::instance("shop", "db"), "me").object(None);
        for stamp in [json!(Timestamp::UNIX_EPOCH), json!(Timestamp::MAX), Value::Null] {
            lease["spec"]["renewTime"] = stamp;
            assert!(!is_abandoned(&lease, DURATION / 2) && is_abandoned(&lease, DURATION));
        }
        lease["spec"]["holderIdentity"] = Value::Null;
        assert!(is_abandoned(&lease, Duration::ZERO));
    }
}
