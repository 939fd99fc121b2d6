//! One watch that is kept going, the shelf that it fills, and the Instances that it wakes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kadenz_api::{Instance, ObjectId};
use kadenz_object::{Observed, text};
use serde_json::Value;
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout_at};

use super::Signal;
use super::shelf::{Key, Lookup, Shelf, Ticket, Version};
use crate::connect::Connection;
use crate::objects::{self, Selection};
use crate::watch::{Event, Watch, version_of};
use crate::{Error, Result, discovery, instances, lock};

/// How long readers wait for a new watch's list before they ask for their objects one by one.
/// It is long, since a server that is slow to list is the last to need a request for each object.
const HEAD_START: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const REFUSED_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Source {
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
enum Health {
    Starting,
    Live,
    /// It will list again, and then tell what it missed.
    Down,
    /// The server does not let us watch.
    Refused(Error),
}

struct Stock {
    shelf: Shelf<Item>,
    /// Who is woken by a change of each object, and how many subscriptions each has.
    askers: HashMap<Key, HashMap<Arc<ObjectId>, usize>>,
    /// The last state of Jobs and Pods that are gone, for as long as someone asks about them.
    departed: HashMap<Key, Item>,
}

pub(super) struct Board {
    pub source: Source,
    stock: Mutex<Stock>,
    health: watch::Sender<Health>,
    signals: mpsc::UnboundedSender<Signal>,
    started: Instant,
}

/// The watch ends when this is dropped.
pub(super) struct Feed {
    board: Arc<Board>,
    task: AbortHandle,
}

impl Feed {
    pub fn start(
        connection: Connection,
        source: Source,
        span: Duration,
        signals: mpsc::UnboundedSender<Signal>,
    ) -> Self {
        let stock = Stock { shelf: Shelf::new(), askers: HashMap::new(), departed: HashMap::new() };
        let health = watch::Sender::new(Health::Starting);
        let board = Arc::new(Board {
            source,
            stock: Mutex::new(stock),
            health,
            signals,
            started: Instant::now(),
        });
        Self { task: tokio::spawn(Arc::clone(&board).run(connection, span)).abort_handle(), board }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl std::ops::Deref for Feed {
    type Target = Board;

    fn deref(&self) -> &Board {
        &self.board
    }
}

fn key_of(object: &Value) -> Key {
    (text(object, "/metadata/namespace").into(), text(object, "/metadata/name").into())
}

impl Board {
    pub fn subscribe(&self, key: &Key, asker: &Arc<ObjectId>) {
        *lock(&self.stock)
            .askers
            .entry(key.clone())
            .or_default()
            .entry(Arc::clone(asker))
            .or_default() += 1;
    }

    pub fn unsubscribe(&self, key: &Key, asker: &Arc<ObjectId>) {
        let stock = &mut *lock(&self.stock);
        let Some(askers) = stock.askers.get_mut(key) else { return };
        match askers.get_mut(asker) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(askers.remove(asker)),
        }
        if askers.is_empty() {
            stock.askers.remove(key);
            stock.departed.remove(key);
        }
    }

    /// What the watch can vouch for.
    pub async fn lookup(&self, key: &Key) -> Lookup<Item> {
        if matches!(*self.health.borrow(), Health::Starting) {
            let mut health = self.health.subscribe();
            let has_started = health.wait_for(|health| !matches!(health, Health::Starting));
            let _ = timeout_at(self.started + HEAD_START, has_started).await;
        }
        let is_live = matches!(*self.health.borrow(), Health::Live);
        if is_live { lock(&self.stock).shelf.lookup(key) } else { Lookup::Doubtful }
    }

    /// Returns once the first list is in, or refused.
    pub async fn filled(&self) -> Result<()> {
        let mut health = self.health.subscribe();
        let known =
            health.wait_for(|health| matches!(health, Health::Live | Health::Refused(_))).await;
        match known.as_deref() {
            Ok(Health::Refused(error)) => Err(error.clone()),
            _ => Ok(()),
        }
    }

    pub fn is_refused(&self) -> bool {
        matches!(*self.health.borrow(), Health::Refused(_))
    }

    pub fn last(&self, key: &Key) -> Option<Item> {
        lock(&self.stock).shelf.last(key).cloned()
    }

    pub fn departed(&self, key: &Key) -> Option<Item> {
        lock(&self.stock).departed.get(key).cloned()
    }

    pub fn ticket(&self, key: &Key) -> Ticket {
        lock(&self.stock).shelf.ticket(key)
    }

    pub fn doubt(&self, key: &Key) {
        lock(&self.stock).shelf.doubt(key);
    }

    /// A request of `by` showed this object.
    pub fn found(
        &self,
        key: &Key,
        ticket: Ticket,
        version: Version,
        item: Item,
        by: Option<&ObjectId>,
    ) {
        let stock = &mut *lock(&self.stock);
        if stock.shelf.found(key, ticket, version, item) {
            let is_kept = stock.shelf.last(key).is_some();
            self.announce(stock, key, None, by.filter(|_| is_kept));
        }
    }

    /// A request of `by` showed that there is no such object.
    pub fn missing(&self, key: &Key, ticket: Ticket, by: &ObjectId) {
        let stock = &mut *lock(&self.stock);
        if let Some(last) = stock.shelf.missing(key, ticket) {
            self.announce(stock, key, Some(last), Some(by));
        }
    }

    /// Wakes those who care about a change, except the one that it is no news to.
    fn announce(
        &self,
        stock: &mut Stock,
        key: &Key,
        left_as: Option<Item>,
        except: Option<&ObjectId>,
    ) {
        let askers = stock.askers.get(key);
        let now = stock.shelf.last(key);
        if let Some(last) = left_as
            .filter(|_| askers.is_some() && matches!(self.source.kind.as_str(), "Job" | "Pod"))
        {
            stock.departed.insert(key.clone(), last);
        } else if now.is_some() {
            stock.departed.remove(key);
        }
        let mut itself = None;
        if self.source.form == Form::Instance {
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
        let woken = askers.into_iter().flat_map(HashMap::keys).chain(&itself);
        woken
            .filter(|id| Some(&***id) != except)
            .for_each(|id| self.send(Signal::Wake(Arc::clone(id))));
    }

    fn send(&self, signal: Signal) {
        // Nobody listens to a cache that is only read.
        let _ = self.signals.send(signal);
    }

    async fn run(self: Arc<Self>, connection: Connection, span: Duration) {
        let mut pause = FIRST_PAUSE;
        loop {
            let began = Instant::now();
            let Err(error) = self.follow(&connection, span).await;
            tracing::debug!(kind = self.source.kind, "a watch ended: {error}");
            pause = if began.elapsed() > LONGEST_PAUSE {
                FIRST_PAUSE
            } else {
                (pause * 2).min(LONGEST_PAUSE)
            };
            if error.is_not_found() {
                discovery::forget(&connection, &self.source.api_version);
            }
            if !matches!(error.code, 403 | 405) {
                self.health.send_replace(Health::Down);
                sleep(pause).await;
                continue;
            }
            if !matches!(self.health.send_replace(Health::Refused(error)), Health::Refused(_)) {
                // They were told that they would be woken, and must now poll.
                let stock = lock(&self.stock);
                stock
                    .askers
                    .values()
                    .flat_map(HashMap::keys)
                    .for_each(|id| self.send(Signal::Wake(Arc::clone(id))));
            }
            // A server that has just started refuses everything for a moment.
            sleep(if pause < LONGEST_PAUSE { pause * 4 } else { REFUSED_PAUSE }).await;
        }
    }

    /// Lists, and then watches until something goes wrong.
    async fn follow(
        &self,
        connection: &Connection,
        span: Duration,
    ) -> Result<std::convert::Infallible> {
        let Source { api_version, kind, selection, form } = &self.source;
        let Some(resource) =
            discovery::nearest(connection, &objects::any_of(api_version, kind)).await?
        else {
            self.restock(Version::default(), HashMap::new());
            return Err(Error::refusal("the kind is not served"));
        };
        let mut listed = HashMap::new();
        let visit = |object: Value| {
            listed
                .insert(key_of(&object), (Version::parse(version_of(&object)), form.keep(object)));
        };
        let mut position = objects::each(connection, &resource, selection, visit).await?;
        self.restock(Version::parse(&position), listed);
        if !self.is_refused() {
            self.health.send_replace(Health::Live);
        }
        loop {
            let began = Instant::now();
            let mut watch = Watch::open(connection, &resource, selection, &position, span).await?;
            self.health.send_replace(Health::Live);
            while let Some(event) = watch.next().await? {
                position = self.take(event);
            }
            if began.elapsed() < span / 2 {
                return Err(Error::transient("the server ended it early"));
            }
        }
    }

    fn restock(&self, position: Version, listed: HashMap<Key, (Version, Item)>) {
        let stock = &mut *lock(&self.stock);
        for (key, left_as) in stock.shelf.listed(position, listed) {
            self.announce(stock, &key, left_as, None);
        }
    }

    /// Gives the event's `resourceVersion`.
    fn take(&self, event: Event) -> String {
        let (Event::Changed(object) | Event::Left(object) | Event::Bookmark(object)) = &event;
        let (key, position) = (key_of(object), version_of(object).to_owned());
        let (version, form) = (Version::parse(&position), self.source.form);
        let is_news = lock(&self.stock).shelf.lacks(&key, version);
        match event {
            Event::Changed(object) if is_news => {
                let item = form.keep(object);
                let stock = &mut *lock(&self.stock);
                if stock.shelf.changed(&key, version, item) {
                    self.announce(stock, &key, None, None);
                }
            }
            Event::Left(object) => {
                let last = form.keep(object);
                let stock = &mut *lock(&self.stock);
                if stock.shelf.left(&key, version) {
                    self.announce(stock, &key, Some(last), None);
                }
            }
            Event::Changed(_) | Event::Bookmark(_) => lock(&self.stock).shelf.advance(version),
        }
        position
    }
}
