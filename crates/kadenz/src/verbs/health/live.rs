//! Judges the objects of a tree as they are now, each with the rules of its own Instance.

use futures::{StreamExt, TryStreamExt, stream};
use kadenz_api::{Instance, InventoryEntry};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{objects, releases, schema, store};
use kadenz_engine::Target;
use kadenz_engine::object::health::{self, Hints};
use serde_json::{Value, json};

use super::Row;
use crate::change::held_values;
use crate::failure::{Failure, Result};
use crate::inspect::scrub::Scrubber;
use crate::tree::{State, fetch};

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
    // An operator may quote a secret value in its status.
    rows.iter_mut().for_each(|row| row.reason = scrubber.text(&row.reason));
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

    let values = held_values(connection, Some(&instance)).await?;
    scrubber.learn(&json!({"apiVersion": "v1", "kind": "Secret", "stringData": values}));
    scrubber.learn(&json!(instance));

    let inventory = instance.status.iter().flat_map(|status| &status.inventory);
    let entries = inventory.filter(|entry| !entry.tasks.is_empty());
    let reads = stream::iter(entries).map(|entry| of_entry(connection, entry, hints));
    let judged: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    judged.iter().flatten().for_each(|(_, object)| scrubber.learn(object));
    Ok(judged.into_iter().flatten().map(|(row, _)| row).collect())
}

/// The verdict and the object. What has done its work and was removed has neither.
async fn of_entry(
    connection: &Connection,
    entry: &InventoryEntry,
    hints: Hints<'_>,
) -> Result<Option<(Row, Value)>> {
    let (target, id) = (Target::of(entry), entry.object.clone());
    let Some(object) = objects::get(connection, &target).await? else {
        let is_spent = entry.incidental || entry.expired || !entry.finished_in.is_empty();
        return Ok((!is_spent).then(|| (Row::new(id, health::absent()), Value::Null)));
    };

    let promise = match health::needs_promise(&object) {
        true => Some(schema::promise(connection, &target.api_version(), &id.kind).await?),
        false => None,
    };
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
    Ok(Some((Row::new(id, health::judge(&object, &hints)), object)))
}
