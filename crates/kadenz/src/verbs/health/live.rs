//! Judges the objects of a tree as they are now, each with the rules of its own Instance.

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::{Instance, InventoryEntry, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{objects, releases, schema, store};
use kadenz_object::health::{Hints, Rule};
use kadenz_object::{Target, health};
use serde_json::{Value, json};

use super::Row;
use crate::change::held_values;
use crate::failure::{self, Failure, Result};
use crate::inspect::scrub::Scrubber;
use crate::tree::{State, Tree, fetch};

const READS_AT_ONCE: usize = 16;

pub(super) async fn judge(
    connection: &Connection,
    name: &str,
    hints: Hints<'_>,
) -> Result<Vec<Row>> {
    let tree = fetch::tree(connection, name).await?;
    if let Some(hidden) = tree.nodes().iter().find(|node| node.state == State::Unknown) {
        return Err(Failure::failed(format!(
            "this user may not read the Instance {}",
            hidden.title
        ))
        .hint(format!("ask for the right to get Instances in namespace {}", hidden.id.namespace)));
    }

    let (mut rows, mut scrubber) = (Vec::new(), Scrubber::default());
    for instance in tree.instances() {
        rows.extend(
            of_instance(connection, Instance::clone(instance), hints, &mut scrubber).await?,
        );
    }
    rows.iter_mut().for_each(|row| row.reason = without_secrets(row, &tree, &scrubber));
    Ok(rows)
}

async fn of_instance(
    connection: &Connection,
    mut instance: Instance,
    asked: Hints<'_>,
    scrubber: &mut Scrubber,
) -> Result<Vec<Row>> {
    store::hydrate(connection, &mut instance).await?;
    let (namespace, version) = instance.version_key();
    let package = objects::get(connection, &releases::target(namespace, version)).await?;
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

    match held_values(connection, Some(&instance)).await {
        Ok(values) => {
            scrubber.learn(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": values}))
        }
        Err(_) => scrubber.is_blind = true,
    }
    scrubber.learn(&json!(instance));

    let inventory = instance.status.iter().flat_map(|status| &status.inventory);
    let entries = inventory.filter(|entry| !entry.tasks.is_empty());
    let reads = stream::iter(entries).map(|entry| of_entry(connection, entry, hints));
    let judged: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    let mut rows = Vec::new();
    for (row, seen) in judged.into_iter().flatten() {
        match seen {
            Some(object) => scrubber.learn(&object),
            None => scrubber.is_blind |= row.kind == "Secret",
        }
        rows.push(row);
    }
    Ok(rows)
}

/// An operator may quote a secret value in its status. If those cannot be read, and so would not be
/// recognised, only the reason that the engine stored, which it redacted, is shown.
fn without_secrets(row: &Row, tree: &Tree, scrubber: &Scrubber) -> String {
    if !scrubber.is_blind || row.verdict == "ready" || row.rule == Rule::Existence.to_string() {
        return scrubber.text(&row.reason);
    }
    let mut waits = tree.nodes().iter().flat_map(|node| node.waits());
    let is_same = |id: &ObjectId| {
        (&id.kind, &id.namespace, &id.name) == (&row.kind, &row.namespace, &row.name)
    };
    match waits.find(|wait| is_same(&wait.object)) {
        Some(wait) => format!("when it was last waited for: {}", wait.reason),
        None => {
            "the reason is withheld, since this user may not read the Secrets that it could quote"
                .into()
        }
    }
}

/// The verdict, and the object if it could be read. What has done its work and was removed has neither.
async fn of_entry(
    connection: &Connection,
    entry: &InventoryEntry,
    hints: Hints<'_>,
) -> Result<Option<(Row, Option<Value>)>> {
    let (target, id) = (Target::of(entry), entry.object.clone());
    let unseen = |why| Some((Row::new(id.clone(), health::unseen(why)), None));
    let object = match objects::get(connection, &target).await {
        Ok(Some(object)) => object,
        Ok(None) if entry.incidental || entry.expired || !entry.finished_in.is_empty() => {
            return Ok(None);
        }
        Ok(None) => return Ok(unseen("it does not exist")),
        Err(error) if error.is_forbidden() => return Ok(unseen("this user may not read it")),
        Err(error) => return Err(error.into()),
    };

    let mut promise = None;
    if health::needs_promise(&object) {
        let read = schema::promise(connection, &target.api_version(), &id.kind).await;
        promise = read
            .map_err(|error| failure::warn(format!("{id} is judged without its CRD: {error}")))
            .ok();
    }
    let waits_for_consumer = match health::class_of_unbound_claim(&object) {
        None => false,
        Some(class) => match objects::get(connection, &Target::new(class, "v1")).await {
            Ok(class) => class.is_some_and(|class| health::binds_on_first_use(&class)),
            Err(error) if error.is_forbidden() => true,
            Err(error) => return Err(error.into()),
        },
    };

    // Among Pods, only hooks and the like are incidental.
    let run_to_completion = entry.incidental;
    let hints =
        Hints { promise: promise.as_deref(), waits_for_consumer, run_to_completion, ..hints };
    Ok(Some((Row::new(id, health::judge(&object, &hints)), Some(object))))
}
