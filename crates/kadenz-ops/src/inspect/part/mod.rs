//! One part of a tree in detail. No text in it quotes a secret value.

mod events;
mod tails;

use kadenz_api::{Instance, ObjectId, OperatorVersionSpec};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::versions;
use kadenz_object::redact::HIDDEN;
use kadenz_object::{Target, leaves};

pub use self::events::Event;
pub use self::tails::Tail;
use super::censor::{Censor, leaf_text};
use super::health::{self, ObjectHealth};
use super::{KnownSecrets, values};
use crate::Result;
use crate::tree::{Node, Tree};

pub struct Part {
    pub objects: Result<Vec<ObjectHealth>>,
    /// The newest first.
    pub events: Vec<Event>,
    /// The last lines of the containers that fail.
    pub logs: Vec<Tail>,
    /// What was set, without the package's defaults.
    pub values: Result<Vec<Setting>>,
    /// By name. A secret one reads [`HIDDEN`].
    pub outputs: Vec<(String, String)>,
    pub notes: String,
    /// Whether others' free text is left out, since a Secret that it could quote is unread.
    pub is_withheld: bool,
    /// The reads that failed.
    pub errors: Vec<String>,
    /// All that it was read from.
    pub sources: Vec<Target>,
}

/// One leaf of the values.
pub struct Setting {
    /// Such as `primary.persistence.size`.
    pub key: String,
    pub value: String,
    /// The file or other layer that set it.
    pub origin: String,
}

/// None if the part has no Instance.
pub async fn read(
    connection: &Connection,
    known: &KnownSecrets,
    tree: &Tree,
    node: &Node,
) -> Option<Part> {
    let instance = node.instance.as_deref()?;
    let censor = Censor::learn(connection, known, tree, &[node]).await;
    let mut errors = Vec::new();

    let (objects, events, logs, values) = tokio::join!(
        health::of_part(connection, tree, instance, &censor),
        events::read(connection, &censor, &mut errors),
        tails::read(connection, &censor),
        values::of(connection, known, instance.clone(), false),
    );
    let errors = censor.found.errors.iter().chain(&errors).map(|it| censor.redact(&it.to_string()));

    Some(Part {
        objects,
        events,
        logs,
        values: values.map(|merged| settings(merged, &censor)),
        outputs: outputs(instance, &censor),
        notes: instance.status.iter().map(|status| censor.redact(&status.notes)).collect(),
        is_withheld: censor.is_blind(),
        errors: errors.collect(),
        sources: censor.found.targets.clone(),
    })
}

fn settings(merged: values::MergedValues, censor: &Censor) -> Vec<Setting> {
    let setting = |(at, origin): (String, String)| {
        let value = leaf_text(&at, merged.values.pointer(&at)?, |text| censor.redact(text));
        Some(Setting { key: dotted(&at), value, origin })
    };
    merged.origins.iter().cloned().filter_map(setting).collect()
}

/// A JSON pointer as users write it after `--set`.
pub(super) fn dotted(pointer: &str) -> String {
    leaves::keys(pointer).collect::<Vec<_>>().join(".")
}

fn outputs(instance: &Instance, censor: &Censor) -> Vec<(String, String)> {
    let Some(status) = &instance.status else { return Vec::new() };
    let mut outputs = status.outputs.clone();
    outputs.values_mut().for_each(|value| *value = censor.redact(value));

    if !status.outputs_secret.is_empty() {
        let (namespace, name) = instance.version_key();
        let version: ObjectId = versions::target(namespace, name).id;
        let spec: Option<OperatorVersionSpec> =
            censor.found.objects.get(&version).and_then(|it| versions::spec_of(it).ok());
        for output in spec.into_iter().flat_map(|spec| spec.outputs) {
            outputs.entry(output.name).or_insert_with(|| HIDDEN.into());
        }
    }
    outputs.into_iter().collect()
}
