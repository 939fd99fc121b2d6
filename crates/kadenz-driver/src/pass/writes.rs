//! Carrying out the engine's actions. Each write passes through the cache, whether it worked or not.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use futures::{FutureExt, StreamExt};
use kadenz_api::{Instance, ObjectId, names};
use kadenz_cluster::objects::{self, Apply};
use kadenz_cluster::{Error, Result, insist, instances, lock, publish, store, versions};
use kadenz_engine::{Action, ActionId, Stored, Write};
use kadenz_object::order::Tier;
use kadenz_object::{HELM_RECORD_PREFIX, Observed, Target, bequest_secret, is_secret};
use serde_json::{Value, json};

use super::Clients;

/// Lanes, and likewise the applies of one tier. Over a round trip of 50 ms, this many keep a small
/// API server busy.
const WRITES_AT_ONCE: usize = 64;
/// Each may be a megabyte, which its request and its reply hold several times over.
const CRDS_AT_ONCE: usize = 2;

/// What a write may have changed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Touch {
    Object(ObjectId),
    /// Any state of some Instance.
    State,
    OperatorVersions,
}

impl Touch {
    pub fn is_helm_record(&self) -> bool {
        matches!(self, Self::Object(id) if is_secret(id) && id.name.starts_with(HELM_RECORD_PREFIX))
    }

    pub fn kind(&self) -> &str {
        match self {
            Self::Object(id) => &id.kind,
            Self::State => "Secret",
            Self::OperatorVersions => "OperatorVersion",
        }
    }
}

pub(super) struct Done {
    pub id: ActionId,
    pub touch: Touch,
    pub result: Result<Option<Arc<Observed>>>,
    pub told: Told,
}

/// What a reply says beside the object.
#[derive(Default)]
pub(super) struct Told {
    /// Of an apply that succeeded.
    pub warnings: Option<Vec<String>>,
    /// Of a delete that left nothing to wait for.
    pub is_gone: bool,
}

/// Runs lanes side by side, each up to its first failure that is not of an apply. `Finish` is left
/// to [`finish`].
pub(super) async fn run(
    clients: &Clients<'_>,
    instance: &Instance,
    lanes: Vec<Vec<Action>>,
) -> Vec<Done> {
    let lanes: Vec<_> = lanes.into_iter().map(|lane| run_lane(clients, instance, lane)).collect();
    futures::stream::iter(lanes).buffer_unordered(WRITES_AT_ONCE).concat().await
}

async fn run_lane(clients: &Clients<'_>, instance: &Instance, mut lane: Vec<Action>) -> Vec<Done> {
    let finish = lane.iter().position(|action| matches!(action.write, Write::Finish { .. }));
    lane.truncate(finish.unwrap_or(lane.len()));

    let (mut done, lane_state) = (Vec::new(), Lane { clients, instance, unheard: OnceLock::new() });
    for batch in lane.chunk_by(go_together) {
        let results = lane_state.run_batch(batch).await;
        let stops = |(action, done): (&Action, &Done)| match &done.result {
            Err(error) => error.is_fenced() || !matches!(action.write, Write::Apply { .. }),
            Ok(_) => false,
        };
        let is_over = batch.iter().zip(&results).any(stops);
        done.extend(results);
        if is_over {
            break;
        }
    }
    done
}

/// A webhook may refuse a custom resource for lack of another kind that is listed before it.
fn go_together(first: &Action, second: &Action) -> bool {
    match (&first.write, &second.write) {
        (
            Write::Apply { tier: Some(tier), target, .. },
            Write::Apply { tier: Some(other_tier), target: other, .. },
        ) => {
            tier == other_tier
                && (*tier != Tier::Custom || target.id.is(&other.id.group, &other.id.kind))
        }
        _ => false,
    }
}

fn tier_of(action: &Action) -> Option<Tier> {
    if let Write::Apply { tier, .. } = action.write { tier } else { None }
}

struct Lane<'a> {
    clients: &'a Clients<'a>,
    instance: &'a Instance,
    /// Once the server has not listened, the lane's other writes do not wait their turn to find that.
    unheard: OnceLock<Error>,
}

impl Lane<'_> {
    /// A write that the server asks to wait keeps its place meanwhile, so a busy server slows the
    /// whole batch down.
    async fn run_batch(&self, batch: &[Action]) -> Vec<Done> {
        let tier = batch.first().and_then(tier_of);
        let width = if tier == Some(Tier::NamespaceOrCrd) { CRDS_AT_ONCE } else { WRITES_AT_ONCE };
        let writes = batch.iter().enumerate().map(|(at, it)| self.run(it).map(move |it| (at, it)));
        let writes = futures::stream::iter(writes.collect::<Vec<_>>()).buffer_unordered(width);
        let mut done: Vec<_> = writes.collect().await;
        done.sort_by_key(|(at, _)| *at);
        done.into_iter().map(|(_, done)| done).collect()
    }

    async fn run(&self, Action { id, write }: &Action) -> Done {
        let Self { clients, instance, unheard } = self;
        let (target, is_sent) = (target_of(write, instance), unheard.get().is_none());
        let mut told = Told::default();
        let result = match unheard.get() {
            Some(error) => Err(error.clone()),
            None => Box::pin(perform(clients, instance, write, &mut told)).await,
        };

        let cache = &clients.driver.cache;
        match (&target, &result) {
            (_, Err(error)) if error.is_fenced() || !is_sent => {}
            (Some(target), Ok(Some(reply))) => cache.offer(target, reply, Some(&clients.id())),
            (Some(target), _) => cache.invalidate(target),
            (None, _) => {}
        }
        match &result {
            Ok(_) => drop(clients.driver.writes.fetch_add(1, Ordering::Relaxed)),
            Err(error) if error.is_unheard() => drop(unheard.set(error.clone())),
            Err(_) => {}
        }

        // The server's message may quote a secret value. The engine reports it, with those removed.
        let failed = result.as_ref().err().map(|error| error.code());
        let object = target.as_ref().map(|it| format!("{:#}", it.id));
        tracing::debug!(object, failed, "{}", verb_of(write));

        let touch = match (target, write) {
            (Some(target), _) => Touch::Object(target.id),
            (None, Write::Forget { .. }) => Touch::State,
            (None, _) => Touch::OperatorVersions,
        };
        // The reply about a record takes its place in the list of them.
        let keep = if touch.is_helm_record() { Observed::whole } else { Observed::slim };
        let result = result.map(|reply| reply.map(|it| Arc::new(keep(it))));
        Done { id: id.clone(), touch, result, told }
    }
}

/// The one object that a write changes, if it is one.
fn target_of(write: &Write, instance: &Instance) -> Option<Target> {
    match write {
        Write::Apply { target, .. }
        | Write::Create { target, .. }
        | Write::Patch { target, .. }
        | Write::Delete { target, .. }
        | Write::MakeRoom { target, .. } => Some(target.clone()),
        Write::Store { namespace, name, .. }
        | Write::Forget { namespace, name: Some(name), .. } => {
            Some(Target::core("Secret", namespace, name))
        }
        Write::Bequeath { .. } => Some(Target::core(
            "Secret",
            instance.namespace_name(),
            &bequest_secret(instance.name()),
        )),
        Write::Hold | Write::Mark(_) | Write::ChangeSpec(_) | Write::Finish { .. } => {
            Some(instances::target_of(instance))
        }
        Write::Forget { .. } | Write::CopyOperatorVersion { .. } | Write::Collect { .. } => None,
    }
}

fn verb_of(write: &Write) -> &'static str {
    match write {
        Write::Apply { .. } => "apply",
        Write::Create { .. } => "create",
        Write::Patch { .. } | Write::ChangeSpec(_) => "patch",
        Write::Delete { .. } | Write::MakeRoom { .. } | Write::Finish { .. } => "delete",
        Write::Store { .. } | Write::Bequeath { .. } | Write::Mark(_) => "store state",
        Write::Forget { .. } => "forget state",
        Write::CopyOperatorVersion { .. } => "copy an OperatorVersion",
        Write::Collect { .. } => "collect OperatorVersions",
        Write::Hold => "add the finalizer",
    }
}

/// Gives the object as it now is, if the server told.
async fn perform(
    clients: &Clients<'_>,
    instance: &Instance,
    write: &Write,
    told: &mut Told,
) -> Result<Option<Value>> {
    let actor = clients.actor();
    match write {
        Write::Apply { target, object, lenient, .. } => {
            let options = Apply { lenient: *lenient, dry_run: false };
            let applied =
                objects::apply(actor, target, object.whole().into_owned(), options).await?;
            told.warnings = Some(applied.warnings);
            return Ok(Some(applied.object));
        }
        Write::Create { target, object } => {
            return objects::create(actor, target, object, false).await.map(Some);
        }
        Write::Patch { target, patch } => {
            return objects::patch(actor, target, patch).await.map(Some);
        }
        Write::Hold => return instances::set_finalizer(&clients.own, instance, true).await,
        Write::ChangeSpec(spec) => {
            return Ok(Some(json!(instances::replace_spec(&clients.own, instance, spec).await?)));
        }
        Write::Mark(metadata) => {
            let (target, patch) = (instances::target_of(instance), json!({"metadata": metadata}));
            return objects::patch(&clients.own, &target, &patch).await.map(Some);
        }
        Write::Bequeath { renders, owners } => {
            crate::state::bequeath(&clients.own, &clients.owner, renders, owners).await?;
        }
        Write::Delete { target, uid, resource_version } => {
            let version = resource_version.as_deref();
            told.is_gone = objects::delete_and_tell(actor, target, uid, version).await?;
        }
        Write::MakeRoom { target, uid, replacement, keep_pods } => {
            objects::make_room(actor, target, uid, replacement, *keep_pods).await?;
        }
        Write::Store { namespace, instance, name, content } => {
            let (connection, owner) = clients.keeper(namespace, instance);
            match content {
                Stored::Values(values) => {
                    drop(store::write_values(connection, &owner, name, values).await?)
                }
                Stored::Revision(record) => {
                    store::write_record(connection, &owner, name, record).await?
                }
                Stored::Checkpoint(record) => {
                    store::write_record(connection, &owner, name, record).await?
                }
            }
        }
        Write::Forget { namespace, instance, name } => {
            let (connection, owner) = clients.keeper(namespace, instance);
            if owner == clients.owner {
                lock(&clients.renders).forget(name.as_deref());
            }
            store::forget(connection, &owner, name.as_deref()).await?;
        }
        Write::CopyOperatorVersion { namespace, name, to } => {
            for version in publish::copy(actor, namespace, name, to).await?.versions() {
                clients.driver.cache.invalidate(&versions::target(to, &version.name));
            }
        }
        Write::Collect { namespace } => collect(clients, namespace).await?,
        Write::Finish { .. } => {}
    }
    Ok(None)
}

/// An identity that may not collect leaves that to the next one that may.
async fn collect(clients: &Clients<'_>, namespace: &str) -> Result<()> {
    match versions::collect(clients.actor(), namespace).await {
        Err(error) if error.is_forbidden() => {
            tracing::debug!("not collecting OperatorVersions: {error}");
            Ok(())
        }
        other => other,
    }
}

/// Ends the Instance. Gives what went wrong after it was gone, which nobody will try again.
pub(super) async fn finish(
    clients: &Clients<'_>,
    instance: &Instance,
    state: &store::AllState,
    namespace_uid: Option<&str>,
) -> Result<Vec<String>> {
    let (target, namespace) = (instances::target_of(instance), instance.namespace_name());
    state.forget(&clients.own).await?;
    let uid = clients.owner.uid.as_deref().unwrap_or_default();
    let removal = async {
        if instance.spec.request.orphan {
            // The objects that we may not change still name the Instance as their owner.
            insist(|| objects::delete_alone(&clients.own, &target, uid)).await?;
        }
        if instance.metadata.finalizers.iter().flatten().any(|name| name == names::FINALIZER) {
            instances::set_finalizer(&clients.own, instance, false).await?;
        }
        if instance.metadata.deletion_timestamp.is_some() || instance.spec.request.orphan {
            return Ok(());
        }
        insist(|| objects::delete(&clients.own, &target, uid, None)).await
    };
    let removal = removal.await;
    clients.driver.cache.invalidate(&target);
    removal?;
    clients.driver.writes.fetch_add(1, Ordering::Relaxed);

    let mut leftovers = Vec::new();
    // A parent in the same namespace still refers to its child's version.
    if instance.parent().is_none_or(|(home, _)| home != namespace)
        && let Err(error) = insist(|| collect(clients, namespace)).await
    {
        leftovers
            .push(format!("cannot delete the unused OperatorVersions of {namespace}: {error}"));
    }
    let home = Target::core("Namespace", "", namespace);
    if let Some(uid) = namespace_uid
        && let Err(error) = insist(|| objects::delete(clients.actor(), &home, uid, None)).await
        && !error.is_conflict()
    {
        leftovers.push(format!("cannot delete the Namespace {namespace}: {error}"));
    }
    Ok(leftovers)
}
