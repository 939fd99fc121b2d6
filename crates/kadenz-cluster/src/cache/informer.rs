//! One watch that is kept going, the store that it fills, and the Instances that it wakes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kadenz_api::{Instance, ObjectId, condition_type};
use kadenz_object::{Observed, text};
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, timeout_at};

use super::Signal;
use super::store::{Key, Lookup, Precondition, Store, Version};
use crate::connect::Connection;
use crate::follow::{News, Selection, Subject, follow};
use crate::watch::resource_version;
use crate::{Error, Result, instances, lock};

/// How long readers wait for a new watch's list before they ask for their objects one by one.
/// It is long, since a server that is slow to list is the last to need a request for each object.
const SYNC_TIMEOUT: Duration = Duration::from_secs(5);

/// What one informer watches, and how it keeps that.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct WatchSpec {
    pub api_version: String,
    pub kind: String,
    pub selection: Selection,
    pub form: Form,
}

/// How objects are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Form {
    Slim,
    Whole,
    Instance,
}

#[derive(Clone)]
pub(super) enum Item {
    Object(Arc<Observed>),
    Instance(Result<Arc<Instance>, Arc<Error>>),
}

impl Form {
    pub fn keep(self, object: Value) -> Item {
        match self {
            Self::Slim => Item::Object(Arc::new(Observed::slim(object))),
            Self::Whole => Item::Object(Arc::new(Observed::whole(object))),
            Self::Instance => {
                Item::Instance(instances::parse(&object).map(Arc::new).map_err(Arc::new))
            }
        }
    }
}

#[derive(Clone, Debug)]
enum Phase {
    Starting,
    Live,
    /// It will list again, and then tell what it missed.
    Down,
    /// The server does not let us watch.
    Refused(Error),
}

struct State {
    store: Store<Item>,
    /// Who is woken by a change of each object, and how many subscriptions each has.
    subscribers: HashMap<Key, HashMap<Arc<ObjectId>, usize>>,
    /// The last state of Jobs and Pods that are gone, for as long as someone asks about them.
    tombstones: HashMap<Key, Item>,
}

/// What an informer's task shares with its readers.
pub(super) struct Reflector {
    pub spec: WatchSpec,
    state: Mutex<State>,
    phase: watch::Sender<Phase>,
    signals: mpsc::UnboundedSender<Signal>,
    started: Instant,
}

/// Lists and watches in a task of its own, which ends when this is dropped.
pub(super) struct Informer {
    reflector: Arc<Reflector>,
    task: AbortHandle,
}

impl Informer {
    pub fn start(
        connection: Connection,
        spec: WatchSpec,
        span: Duration,
        signals: mpsc::UnboundedSender<Signal>,
    ) -> Self {
        let state =
            State { store: Store::new(), subscribers: HashMap::new(), tombstones: HashMap::new() };
        let phase = watch::Sender::new(Phase::Starting);
        let reflector = Arc::new(Reflector {
            spec,
            state: Mutex::new(state),
            phase,
            signals,
            started: Instant::now(),
        });
        Self {
            task: tokio::spawn(Arc::clone(&reflector).run(connection, span)).abort_handle(),
            reflector,
        }
    }
}

impl Drop for Informer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl std::ops::Deref for Informer {
    type Target = Reflector;

    fn deref(&self) -> &Reflector {
        &self.reflector
    }
}

fn key_of(object: &Value) -> Key {
    (text(object, "/metadata/namespace").into(), text(object, "/metadata/name").into())
}

fn version_of(object: &Value) -> Version {
    Version::parse(resource_version(object))
}

enum Change {
    /// `patient` need not hear of it at once.
    Written { patient: Option<ObjectId> },
    /// With its last state.
    Deleted(Item),
}

/// The parent of an Instance that was at work on one spec, and still is.
fn parent_that_can_wait(old: Option<&Item>, new: &Item) -> Option<ObjectId> {
    let (Item::Instance(Ok(old)), Item::Instance(Ok(new))) = (old?, new) else { return None };
    let is_at_work = |it: &Instance| {
        let has_ended = it.is_ready() || it.has_parts_ready() || it.stalled().is_some();
        let has_drifted = it.current_condition(condition_type::DRIFTED).is_some();
        !(has_ended || has_drifted || it.is_leaving() || it.spec.suspend)
    };
    let is_same_spec =
        old.metadata.uid == new.metadata.uid && old.metadata.generation == new.metadata.generation;
    let (namespace, name) = new.parent()?;
    (is_same_spec && is_at_work(old) && is_at_work(new))
        .then(|| ObjectId::instance(namespace, name))
}

impl Reflector {
    pub fn subscribe(&self, key: &Key, subscriber: &Arc<ObjectId>) {
        *lock(&self.state)
            .subscribers
            .entry(key.clone())
            .or_default()
            .entry(Arc::clone(subscriber))
            .or_default() += 1;
    }

    pub fn unsubscribe(&self, key: &Key, subscriber: &Arc<ObjectId>) {
        let state = &mut *lock(&self.state);
        let Some(subscribers) = state.subscribers.get_mut(key) else { return };
        match subscribers.get_mut(subscriber) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(subscribers.remove(subscriber)),
        }
        if subscribers.is_empty() {
            state.subscribers.remove(key);
            state.tombstones.remove(key);
        }
    }

    /// What the watch can vouch for.
    pub async fn lookup(&self, key: &Key) -> Lookup<Item> {
        if matches!(*self.phase.borrow(), Phase::Starting) {
            let mut phase = self.phase.subscribe();
            let has_started = phase.wait_for(|phase| !matches!(phase, Phase::Starting));
            let _ = timeout_at(self.started + SYNC_TIMEOUT, has_started).await;
        }

        let is_live = matches!(*self.phase.borrow(), Phase::Live);
        if is_live { lock(&self.state).store.lookup(key) } else { Lookup::Stale }
    }

    /// Returns once the first list is in, or refused.
    pub async fn synced(&self) -> Result<()> {
        let mut phase = self.phase.subscribe();
        let known = phase.wait_for(|phase| matches!(phase, Phase::Live | Phase::Refused(_))).await;
        match known.as_deref() {
            Ok(Phase::Refused(error)) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn is_refused(&self) -> bool {
        matches!(*self.phase.borrow(), Phase::Refused(_))
    }

    pub fn last(&self, key: &Key) -> Option<Item> {
        lock(&self.state).store.last(key).cloned()
    }

    pub fn tombstone(&self, key: &Key) -> Option<Item> {
        lock(&self.state).tombstones.get(key).cloned()
    }

    pub fn precondition(&self, key: &Key) -> Precondition {
        lock(&self.state).store.precondition(key)
    }

    pub fn invalidate(&self, key: &Key) {
        lock(&self.state).store.invalidate(key);
    }

    /// A request of `by` showed this object.
    pub fn found(
        &self,
        key: &Key,
        precondition: Precondition,
        version: Version,
        item: Item,
        by: Option<&ObjectId>,
    ) {
        let state = &mut *lock(&self.state);
        let patient = parent_that_can_wait(state.store.last(key), &item);
        if state.store.found(key, precondition, version, item) {
            let is_kept = state.store.last(key).is_some();
            self.notify(state, key, Change::Written { patient }, by.filter(|_| is_kept));
        }
    }

    /// A request of `by` showed that there is no such object.
    pub fn missing(&self, key: &Key, precondition: Precondition, by: &ObjectId) {
        let state = &mut *lock(&self.state);
        if let Some(last) = state.store.missing(key, precondition) {
            self.notify(state, key, Change::Deleted(last), Some(by));
        }
    }

    /// Wakes those who care about a change, except the one that it is no news to.
    fn notify(&self, state: &mut State, key: &Key, change: Change, except: Option<&ObjectId>) {
        let (deleted_as, patient) = match change {
            Change::Written { patient } => (None, patient),
            Change::Deleted(last) => (Some(last), None),
        };
        let subscribers = state.subscribers.get(key);
        let now = state.store.last(key);
        if let Some(last) = deleted_as
            .filter(|_| subscribers.is_some() && matches!(self.spec.kind.as_str(), "Job" | "Pod"))
        {
            state.tombstones.insert(key.clone(), last);
        } else if now.is_some() {
            state.tombstones.remove(key);
        }

        let mut itself = None;
        if self.spec.form == Form::Instance {
            let id = Arc::new(ObjectId::instance(&key.0, &key.1));
            let readable = match now {
                Some(Item::Instance(instance)) => instance.clone().ok().map(Some),
                _ => Some(None),
            };
            readable
                .into_iter()
                .for_each(|instance| self.send(Signal::Instance(Arc::clone(&id), instance)));
            itself = Some(id);
        }

        let woken = subscribers.into_iter().flat_map(HashMap::keys).chain(&itself);
        for id in woken.filter(|id| Some(&***id) != except) {
            let can_wait = patient.as_ref() == Some(id);
            let signal = if can_wait { Signal::ChildProgressed } else { Signal::Wake };
            self.send(signal(Arc::clone(id)));
        }
    }

    fn send(&self, signal: Signal) {
        // Nobody listens to a cache that is only read.
        let _ = self.signals.send(signal);
    }

    async fn run(self: Arc<Self>, connection: Connection, span: Duration) {
        let WatchSpec { api_version, kind, selection, form } = &self.spec;
        let mut listed = HashMap::new();

        let hear = |news| match news {
            News::Listing(object) => {
                let (key, version) = (key_of(&object), version_of(&object));
                listed.insert(key, (version, form.keep(object)));
            }
            News::Listed(position) => {
                self.replace(Version::parse(&position), std::mem::take(&mut listed));
                if !self.is_refused() && !position.is_empty() {
                    self.phase.send_replace(Phase::Live);
                }
            }
            News::Watching => drop(self.phase.send_replace(Phase::Live)),
            News::Changed(object) => self.changed(object),
            News::Deleted(object) => self.deleted(object),
            News::Bookmark(position) => lock(&self.state).store.advance(Version::parse(&position)),
            News::Down(_) => {
                listed.clear();
                self.phase.send_replace(Phase::Down);
            }
            News::Refused(error) => {
                listed.clear();
                self.refused(error);
            }
        };
        follow(&connection, Subject { api_version, kind, selection }, span, hear).await;
    }

    fn refused(&self, error: Error) {
        if !matches!(self.phase.send_replace(Phase::Refused(error)), Phase::Refused(_)) {
            // They were told that they would be woken, and must now poll.
            let state = lock(&self.state);
            let subscribers = state.subscribers.values().flat_map(HashMap::keys);
            subscribers.for_each(|id| self.send(Signal::Wake(Arc::clone(id))));
        }
    }

    fn replace(&self, position: Version, listed: HashMap<Key, (Version, Item)>) {
        let state = &mut *lock(&self.state);
        for (key, deleted_as) in state.store.listed(position, listed) {
            let change = deleted_as.map_or(Change::Written { patient: None }, Change::Deleted);
            self.notify(state, &key, change, None);
        }
    }

    /// Objects are converted outside the lock, and the echo of our own write not at all.
    fn changed(&self, object: Value) {
        let (key, version) = (key_of(&object), version_of(&object));
        if !lock(&self.state).store.lacks(&key, version) {
            return lock(&self.state).store.advance(version);
        }

        let item = self.spec.form.keep(object);
        let state = &mut *lock(&self.state);
        let patient = parent_that_can_wait(state.store.last(&key), &item);
        if state.store.changed(&key, version, item) {
            self.notify(state, &key, Change::Written { patient }, None);
        }
    }

    fn deleted(&self, object: Value) {
        let (key, version) = (key_of(&object), version_of(&object));
        let last = self.spec.form.keep(object);
        let state = &mut *lock(&self.state);
        if state.store.deleted(&key, version) {
            self.notify(state, &key, Change::Deleted(last), None);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn child(generation: i64, kind: &str, status: &str) -> Item {
        let annotations = json!({"kadenz.dev/parent": "n/root"});
        let metadata = json!({"name": "db", "generation": generation, "annotations": annotations});
        let condition = json!({"type": kind, "status": status, "observedGeneration": generation});
        Form::Instance
            .keep(json!({"metadata": metadata, "spec": {}, "status": {"conditions": [condition]}}))
    }

    #[test]
    fn only_a_child_that_stays_at_work_lets_its_parent_wait() {
        let at_work = child(1, "Ready", "False");
        let root = ObjectId::instance("n", "root");
        assert_eq!(parent_that_can_wait(Some(&at_work), &at_work), Some(root));
        assert_eq!(parent_that_can_wait(None, &at_work), None);

        let others = ["Ready", "PartsReady", "Stalled", "Drifted"].map(|it| child(1, it, "True"));
        for other in others.into_iter().chain([child(2, "Ready", "False")]) {
            assert_eq!(parent_that_can_wait(Some(&at_work), &other), None);
            assert_eq!(parent_that_can_wait(Some(&other), &at_work), None);
        }
    }
}
