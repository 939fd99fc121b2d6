//! Judges the objects of a tree as they are now, each with the rules of its own Instance.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::{Instance, InventoryEntry, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{objects, schema, store, versions};
use kadenz_object::Target;
use kadenz_object::health::{self, ClassLookup, Hints, Rule};
use serde_json::{Value, json};

use super::verdict::{ObjectHealth, Rules, Verdict};
use crate::inspect::censor::Censor;
use crate::inspect::read_error::ReadError;
use crate::inspect::scrub::Scrubber;
use crate::tree::{State, Tree, fetch};
use crate::{Result, values_secret};

const READS_AT_ONCE: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum HealthError {
    /// A verdict on only part of the tree would mislead.
    #[error("this user may not read the Instance {title}")]
    Forbidden { title: String, id: ObjectId },
    #[error(transparent)]
    Other(#[from] crate::Error),
}

/// Judges the objects of the Instance of this name, and of everything beneath it.
///
/// No reason quotes a secret. `on_error` hears of each CRD that an object is judged without.
pub async fn of_tree(
    connection: &Connection,
    name: &str,
    rules: &Rules,
    on_error: &(dyn Fn(ReadError) + Sync),
) -> Result<Vec<ObjectHealth>, HealthError> {
    let tree = fetch::tree(connection, name).await?;
    if let Some(hidden) = tree.nodes().iter().find(|node| node.state == State::Unknown) {
        return Err(HealthError::Forbidden { title: hidden.title.clone(), id: hidden.id.clone() });
    }

    let (mut all, mut scrubber) = (Vec::new(), Scrubber::default());
    for instance in tree.instances() {
        let instance = Instance::clone(instance);
        let reader = Reader { connection, known: &BTreeMap::new(), on_error };
        all.extend(of_instance(&reader, instance, rules.hints(), &mut scrubber).await?);
    }

    Ok(shown(all, &tree, &scrubber))
}

/// Judges the objects of one part, which the censor has read already.
pub(in crate::inspect) async fn of_part(
    connection: &Connection,
    tree: &Tree,
    instance: &Instance,
    censor: &Censor,
) -> Result<Vec<ObjectHealth>> {
    let reader = Reader { connection, known: &censor.found.objects, on_error: &drop };
    let (hints, mut unused) = (Hints::default(), Scrubber::default());
    let all = of_instance(&reader, instance.clone(), hints, &mut unused).await?;
    Ok(shown(all, tree, &censor.scrubber))
}

fn shown(mut all: Vec<ObjectHealth>, tree: &Tree, scrubber: &Scrubber) -> Vec<ObjectHealth> {
    for judged in &mut all {
        judged.reason = health::brief(&without_secrets(judged, tree, scrubber));
    }
    all
}

struct Reader<'a> {
    connection: &'a Connection,
    /// Objects that need not be read again.
    known: &'a BTreeMap<ObjectId, Value>,
    on_error: &'a (dyn Fn(ReadError) + Sync),
}

impl Reader<'_> {
    async fn get(&self, target: &Target) -> kadenz_cluster::Result<Option<Value>> {
        match self.known.get(&target.id) {
            Some(object) => Ok(Some(object.clone())),
            None => objects::get(self.connection, target).await,
        }
    }
}

async fn of_instance(
    reader: &Reader<'_>,
    mut instance: Instance,
    asked: Hints<'_>,
    scrubber: &mut Scrubber,
) -> Result<Vec<ObjectHealth>> {
    let connection = reader.connection;
    store::hydrate(connection, &mut instance).await?;
    let (namespace, version) = instance.version_key();
    let package = reader.get(&versions::target(namespace, version)).await?;
    let package = package.unwrap_or_default();
    let package_rules: Vec<_> =
        serde_json::from_value(package["spec"]["health"].clone()).unwrap_or_default();

    let policy = &instance.spec.policy;
    let assumed = [asked.assumed, &policy.assume_ready].concat();
    let is_kept = |own: &&_| !asked.user_rules.iter().any(|new| health::replaces(new, own));
    let user_rules: Vec<_> =
        asked.user_rules.iter().chain(policy.health.iter().filter(is_kept)).cloned().collect();
    let hints = Hints {
        assumed: &assumed,
        user_rules: &user_rules,
        package_rules: &package_rules,
        ..asked
    };

    match values_secret::read(connection, &instance).await {
        Ok(values) => {
            scrubber.learn(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": values}))
        }
        Err(_) => scrubber.has_unread_secrets = true,
    }
    scrubber.learn(&json!(instance));

    let inventory = instance.status.iter().flat_map(|status| &status.inventory);
    let entries = inventory.filter(|entry| !entry.tasks.is_empty());
    let reads: Vec<_> = entries.map(|entry| of_entry(reader, entry, hints)).collect();
    let answers: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).try_collect().await?;

    let mut all = Vec::new();
    for (judged, seen) in answers.into_iter().flatten() {
        match seen {
            Some(object) => scrubber.learn(&object),
            None => scrubber.has_unread_secrets |= judged.id.kind == "Secret",
        }
        all.push(judged);
    }
    Ok(all)
}

/// An operator may quote a secret value in its status. If those cannot be read, and so would not be
/// recognised, only the reason that the engine stored, which it redacted, is shown.
fn without_secrets(judged: &ObjectHealth, tree: &Tree, scrubber: &Scrubber) -> String {
    if !scrubber.has_unread_secrets
        || judged.verdict == Verdict::Ready
        || judged.rule == Rule::Existence
    {
        return scrubber.text(&judged.reason);
    }

    let mut waits = tree.nodes().iter().flat_map(|node| node.waits());
    match waits.find(|wait| wait.object == judged.id) {
        Some(wait) => format!("when it was last waited for: {}", wait.reason),
        None => {
            "the reason is withheld, since this user may not read the Secrets that it could quote"
                .into()
        }
    }
}

/// The verdict, and the object if it could be read. What has done its work and was removed has neither.
async fn of_entry(
    reader: &Reader<'_>,
    entry: &InventoryEntry,
    hints: Hints<'_>,
) -> Result<Option<(ObjectHealth, Option<Value>)>> {
    let Reader { connection, on_error, .. } = reader;
    let (target, id) = (Target::of(entry), entry.object.clone());
    let unseen = |why| Some((ObjectHealth::new(id.clone(), health::unseen(why)), None));
    let object = match reader.get(&target).await {
        Ok(Some(object)) => object,
        Ok(None) if entry.incidental || entry.expired || !entry.finished_in.is_empty() => {
            return Ok(None);
        }
        Ok(None) => return Ok(unseen("it does not exist")),
        Err(error) if error.is_forbidden() => return Ok(unseen("this user may not read it")),
        Err(error) => return Err(error.into()),
    };

    let mut status_schema = None;
    if health::needs_status_schema(&object) {
        let read = schema::of_status(connection, &target.api_version(), &id.kind).await;
        status_schema =
            read.map_err(|source| on_error(ReadError::Schema { id: id.clone(), source })).ok();
    }
    let waits_for_consumer = match health::class_of_unbound_claim(&object) {
        None => false,
        Some(class) => waits_for_consumer(connection, class).await?,
    };

    // Among Pods, only hooks and the like are incidental.
    let run_to_completion = entry.incidental;
    let hints = Hints {
        status_schema: status_schema.as_deref(),
        waits_for_consumer,
        run_to_completion,
        ..hints
    };
    Ok(Some((ObjectHealth::new(id, health::judge(&object, &hints)), Some(object))))
}

async fn waits_for_consumer(connection: &Connection, class: ObjectId) -> Result<bool> {
    let answer = objects::get(connection, &Target::new(class, "v1")).await;
    Ok(health::waits_for_consumer(match answer {
        Ok(Some(ref class)) => ClassLookup::Found(class),
        Ok(None) => ClassLookup::Absent,
        Err(error) if error.is_forbidden() => ClassLookup::Unreadable,
        Err(error) => return Err(error.into()),
    }))
}
