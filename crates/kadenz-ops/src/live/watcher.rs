//! The watches that fill a [`Fleet`].
//!
//! One watch for each kind serves a user who may list all namespaces. Any other user gets one for
//! each readable namespace among those that are known: the connection's, those that the user may
//! list, those in which a tree has a part, and those that are asked for.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use kadenz_api::{Instance, Stack, names};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::follow::{News, Selection, Subject, follow};
use kadenz_cluster::{instances, objects, stacks};
use kadenz_object::{items, text};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::mirror::{EVERYWHERE, Mirror};
use super::{Fleet, WATCH_SPAN};

/// Rights cannot be watched, so a forbidden namespace is tried again after this time.
const RETRY_FORBIDDEN: Duration = Duration::from_secs(60);
const PROBES_AT_ONCE: usize = 16;

/// Watches until it is dropped.
pub struct Watcher {
    shared: Arc<Shared>,
    _tasks: JoinSet<Infallible>,
}

struct Shared {
    connection: Connection,
    fleet: watch::Sender<Fleet>,
    namespaces: watch::Sender<BTreeSet<String>>,
}

impl Watcher {
    pub fn start(connection: &Connection) -> Self {
        let shared = Arc::new(Shared {
            connection: connection.gated(Arc::new(|| false)),
            fleet: watch::Sender::default(),
            namespaces: watch::Sender::new([connection.namespace.clone()].into()),
        });

        let mut tasks = JoinSet::new();
        tasks.spawn(shared.clone().follow::<Instance>(EVERYWHERE.into()));
        tasks.spawn(shared.clone().follow::<Stack>(EVERYWHERE.into()));
        tasks.spawn(shared.clone().stand_in::<Instance>());
        tasks.spawn(shared.clone().stand_in::<Stack>());
        Self { shared, _tasks: tasks }
    }

    pub fn subscribe(&self) -> watch::Receiver<Fleet> {
        self.shared.fleet.subscribe()
    }

    /// Watches this namespace too, if the user may read it.
    pub fn include(&self, namespace: &str) {
        self.shared.include(namespace);
    }
}

trait Kind: Sized + 'static {
    const API_VERSION: &str;
    const NAME: &str;
    fn parse(object: &Value) -> kadenz_cluster::Result<Self>;
    fn mirror(fleet: &Fleet) -> &Mirror<Self>;
    fn mirror_mut(fleet: &mut Fleet) -> &mut Mirror<Self>;
}

impl Kind for Instance {
    const API_VERSION: &str = names::API_VERSION;
    const NAME: &str = "Instance";

    /// One that was restored from a backup is shown with what its checkpoint tells.
    fn parse(object: &Value) -> kadenz_cluster::Result<Self> {
        instances::parse(object).map(|it| kadenz_engine::as_recovered(&it).unwrap_or(it))
    }

    fn mirror(fleet: &Fleet) -> &Mirror<Self> {
        &fleet.instances
    }

    fn mirror_mut(fleet: &mut Fleet) -> &mut Mirror<Self> {
        &mut fleet.instances
    }
}

impl Kind for Stack {
    const API_VERSION: &str = names::STACK_API_VERSION;
    const NAME: &str = "Stack";

    fn parse(object: &Value) -> kadenz_cluster::Result<Self> {
        stacks::parse(object)
    }

    fn mirror(fleet: &Fleet) -> &Mirror<Self> {
        &fleet.stacks
    }

    fn mirror_mut(fleet: &mut Fleet) -> &mut Mirror<Self> {
        &mut fleet.stacks
    }
}

impl Shared {
    fn include(&self, namespace: &str) {
        if names::check_namespace_name(namespace).is_ok() {
            self.namespaces.send_if_modified(|known| known.insert(namespace.into()));
        }
    }

    async fn follow<K: Kind>(self: Arc<Self>, scope: String) -> Infallible {
        let selection = Selection::labelled(&scope, "");
        let subject = Subject { api_version: K::API_VERSION, kind: K::NAME, selection: &selection };
        let parse = |it: &Value| K::parse(it).inspect_err(|error| tracing::warn!("{error}")).ok();

        let hear = |news| {
            if let News::Listing(object) | News::Changed(object) = &news {
                let children = items(object, "/status/children").iter();
                children.for_each(|child| self.include(text(child, "/namespace")));
            }
            self.fleet.send_if_modified(|fleet| K::mirror_mut(fleet).hear(&scope, news, parse));
        };
        follow(&self.connection, subject, WATCH_SPAN, hear).await
    }

    /// Watches single namespaces for as long as the whole cluster is forbidden.
    async fn stand_in<K: Kind>(self: Arc<Self>) -> Infallible {
        let mut fleet = self.fleet.subscribe();
        let is_needed = |fleet: &Fleet| K::mirror(fleet).is_forbidden_everywhere();
        loop {
            drop(fleet.wait_for(is_needed).await);
            tokio::select! {
                never = self.follow_each::<K>() => match never {},
                never = self.find_namespaces() => match never {},
                () = async { drop(fleet.wait_for(|it| !is_needed(it)).await) } => {}
            }
            self.fleet.send_modify(|fleet| K::mirror_mut(fleet).forget_namespaces());
        }
    }

    async fn find_namespaces(&self) -> Infallible {
        let selection = Selection { metadata_only: true, ..Selection::default() };
        let subject = Subject { api_version: "v1", kind: "Namespace", selection: &selection };
        let hear = |news| {
            if let News::Listing(object) | News::Changed(object) = &news {
                self.include(text(object, "/metadata/name"));
            }
        };
        follow(&self.connection, subject, WATCH_SPAN, hear).await
    }

    /// A namespace is tried before it is watched, since most of a large cluster's may be forbidden.
    async fn follow_each<K: Kind>(self: &Arc<Self>) -> Infallible {
        let (mut known, mut watches) = (self.namespaces.subscribe(), JoinSet::new());
        let (mut followed, mut forbidden) = (BTreeSet::new(), BTreeSet::new());
        loop {
            let mut untried: Vec<_> = known.borrow_and_update().iter().cloned().collect();
            untried.retain(|it| !followed.contains(it) && !forbidden.contains(it));

            for batch in untried.chunks(PROBES_AT_ONCE) {
                let probe = |it| objects::may_list(&self.connection, K::API_VERSION, K::NAME, it);
                let probes: Vec<_> = batch.iter().map(String::as_str).map(probe).collect();
                for (namespace, answer) in batch.iter().zip(join_all(probes).await) {
                    // After any other failure, the watch itself will tell what is wrong.
                    if matches!(answer, Ok(false)) {
                        self.fleet.send_modify(|fleet| K::mirror_mut(fleet).forbid(namespace));
                        forbidden.insert(namespace.clone());
                    } else {
                        watches.spawn(self.clone().follow::<K>(namespace.clone()));
                        followed.insert(namespace.clone());
                    }
                }
            }

            if tokio::time::timeout(RETRY_FORBIDDEN, known.changed()).await.is_err() {
                forbidden.clear();
            }
        }
    }
}
