//! Keeps each Stack's tree as its source has it, as a kube-runtime `Controller`.
//!
//! | File | Its job |
//! |---|---|
//! | `reconcile` | One pass over one Stack: poll, sync if there is news, and report |
//! | `upstream`, `credentials` | The source, and what its Secrets give |
//! | `sync` | Loads a revision, previews it, and hands it to `kadenz-ops` |
//! | `decide`, `status`, `pending` | What is due, and what to report. Pure |
//! | `removal` | A deleted Stack |
//!
//! No pass waits for a tree: the driver carries it forward, and each change of its root wakes the
//! Stack. So a later commit is seen while an earlier one is stuck. All that must outlive the process
//! is in the Stack's status or in the root's history.

mod credentials;
mod decide;
mod failure;
mod pending;
mod reconcile;
mod removal;
mod status;
mod sync;
mod upstream;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt, future};
use kadenz_api::{ObjectId, Stack, reason};
use kadenz_cluster::connect::{Connection, Gate};
use kadenz_cluster::lock;
use kadenz_driver::{Driver, account_fault};
use kadenz_fetch::Pools;
use kadenz_object::Problem;
use kube::runtime::controller::{self, Action};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{Controller, WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tracing::Instrument;

use self::failure::Failure;
use self::reconcile::Memory;
use crate::Options;
use crate::metrics::Metrics;

/// After a pass that could not read or write its Stack.
const RETRY: Duration = Duration::from_secs(2);
/// How many revisions are loaded and previewed at once, not counting the slow ones.
const SYNCS_AT_ONCE: usize = 4;

type Key = ObjectRef<Stack>;

/// What all passes share.
struct Context {
    driver: Arc<Driver>,
    /// The controller's own identity. It writes only while it leads.
    connection: Connection,
    gate: Gate,
    options: Options,
    metrics: Arc<Metrics>,
    pools: Pools,
    turns: Semaphore,
    memories: Mutex<HashMap<Key, Memory>>,
    /// The Stacks whose roots have changed since their last pass began.
    stirred: Mutex<HashSet<Key>>,
}

/// The running controllers: one for the cluster, or one for each namespace of the share.
pub struct Stacks {
    context: Arc<Context>,
    watched: Vec<(Store<Stack>, mpsc::UnboundedSender<Key>)>,
    tasks: JoinSet<()>,
}

impl Stacks {
    pub fn start(
        driver: &Arc<Driver>,
        options: &Options,
        metrics: &Arc<Metrics>,
        gate: Gate,
    ) -> Self {
        let context = Arc::new(Context {
            driver: Arc::clone(driver),
            connection: driver.connection.gated(Arc::clone(&gate)),
            gate,
            options: options.clone(),
            metrics: Arc::clone(metrics),
            pools: Pools::default(),
            turns: Semaphore::new(SYNCS_AT_ONCE),
            memories: Mutex::default(),
            stirred: Mutex::default(),
        });

        let (client, namespaces) = (&driver.connection.client, &options.share.namespaces);
        let apis = namespaces.iter().map(|name| Api::namespaced(client.clone(), name));
        let mut stacks = Self { context, watched: Vec::new(), tasks: JoinSet::new() };
        for api in apis.chain(namespaces.is_empty().then(|| Api::all(client.clone()))) {
            stacks.watch(api);
        }
        stacks
    }

    fn watch(&mut self, api: Api<Stack>) {
        let (store, writer) = reflector::store();
        let changes = watcher(api, watcher::Config::default())
            .default_backoff()
            .modify(|stack| stack.managed_fields_mut().clear())
            .reflect(writer)
            .touched_objects();
        let (wake, wakes) = mpsc::unbounded();
        let controller = Controller::for_stream(changes, store.clone()).reconcile_on(wakes);
        self.watched.push((store, wake));

        let passes = controller.run(pass, pass_failed, Arc::clone(&self.context));
        let (context, mut has_warned) = (Arc::clone(&self.context), false);
        self.tasks.spawn(passes.map_ok(drop).for_each(move |result| {
            match result {
                Err(controller::Error::ObjectNotFound(key)) => {
                    let key =
                        Key::new(&key.name).within(key.namespace.as_deref().unwrap_or_default());
                    removal::forget(&context, &key);
                }
                // Such as a controller whose account may not list Stacks. It still serves Instances.
                Err(controller::Error::QueueError(error)) if !has_warned => {
                    tracing::warn!("cannot watch Stacks, and will try again: {error}");
                    has_warned = true;
                }
                _ => {}
            }
            future::ready(())
        }));
    }

    /// Wakes the Stack whose root this Instance is, if there is one.
    pub fn note_change_of(&self, instance: &ObjectId) {
        let key = Key::new(&instance.name).within(&instance.namespace);
        if let Some((_, wake)) = self.watched.iter().find(|(store, _)| store.get(&key).is_some()) {
            lock(&self.context.stirred).insert(key.clone());
            let _ = wake.unbounded_send(key);
        }
    }

    /// Ends every pass where it stands, as a crash would.
    pub async fn halt(mut self) {
        self.tasks.shutdown().await;
    }
}

async fn pass(stack: Arc<Stack>, context: Arc<Context>) -> Result<Action, kadenz_ops::Error> {
    let key = Key::from_obj(&stack);
    let is_stirred = lock(&context.stirred).remove(&key);
    let remembered = lock(&context.memories).remove(&key);
    if !context.options.share.covers(stack.namespace_name(), stack.shard()) {
        return Ok(Action::await_change());
    }

    let mut memory = Memory::of(&stack, remembered, &context.metrics);
    let span =
        tracing::info_span!("stack", namespace = stack.namespace_name(), stack = stack.name());
    let work = Box::pin(reconcile::run(&context, &stack, &mut memory, is_stirred));
    let next = work.instrument(span).await;
    lock(&context.memories).insert(key, memory);
    Ok(next?.map_or_else(Action::await_change, Action::requeue))
}

fn pass_failed(stack: Arc<Stack>, error: &kadenz_ops::Error, _: Arc<Context>) -> Action {
    tracing::warn!(namespace = stack.namespace_name(), stack = stack.name(), "{error}");
    Action::requeue(RETRY)
}

impl Context {
    /// As whom the Stack's Secrets are read, and its tree is written.
    fn actor(&self, stack: &Stack) -> Result<Connection, Failure> {
        let (namespace, account) = (stack.namespace_name(), &stack.spec.service_account_name);
        if let Some(fault) = account_fault("Stack", account, self.options.multi_tenant) {
            let hint = "name an account of its namespace in spec.serviceAccountName";
            return Err(Failure::new(reason::INVALID_SPEC, &[Problem::new(fault).hint(hint)]));
        }

        let mut connection = match account.as_str() {
            "" => self.connection.clone(),
            account => {
                let connection = self.driver.account(namespace, account);
                connection
                    .map_err(|it| Failure::of_change(&it.into()))?
                    .gated(Arc::clone(&self.gate))
            }
        };
        connection.namespace = namespace.into();
        Ok(connection)
    }
}
