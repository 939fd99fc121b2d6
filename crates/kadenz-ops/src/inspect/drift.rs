//! How the objects of a part, and of all beneath it, differ from what was applied.

use kadenz_api::ObjectId;
use kadenz_cluster::connect::Connection;
use kadenz_object::Target;

use super::KnownSecrets;
use super::censor::Censor;
use crate::change::{self, Action};
use crate::tree::{Node, Tree};
use crate::{Result, published};

pub struct Drift {
    pub objects: Vec<Drifted>,
    /// What could not be looked at.
    pub gaps: Vec<String>,
}

pub struct Drifted {
    pub id: ObjectId,
    /// What a repair would do.
    pub action: Action,
    /// The hunks from the live object to the applied one. None if they are withheld.
    pub diff: Option<String>,
}

/// What `kadenz diff` without a path shows, from reads alone.
pub async fn read(
    connection: &Connection,
    known: &KnownSecrets,
    tree: &Tree,
    node: &Node,
) -> Result<Drift> {
    let mut connection = connection.clone();
    connection.namespace.clone_from(&node.id.namespace);
    let mut preview = change::preview_repair(&connection, &node.id.name).await?;
    // A repair takes all of a chart's values for secret, which would hide every image tag.
    if node.instance.as_deref().is_some_and(published::is_chart) {
        preview.forget_values();
    }
    let items = preview.items.iter().filter(|it| it.action.is_change() && !it.id.is_instance());
    let items: Vec<_> = items.collect();

    // Someone may have copied a Secret's value into the very field that has drifted.
    let owns_one = |part: &&Node| {
        let Some(status) = Node::status(part) else { return false };
        let is_listed = |id: &ObjectId| status.inventory.iter().any(|entry| entry.object == *id);
        !status.inventory_secret.is_empty() || items.iter().any(|item| is_listed(&item.id))
    };
    let owners: Vec<_> = tree.beneath(node).filter(owns_one).collect();
    let censor = Censor::learn(&connection, known, tree, &owners).await;

    let drifted = |item: &&change::Item| Drifted {
        id: item.id.clone(),
        action: item.action,
        diff: (!censor.is_blind()).then(|| preview.hunks_without(item, &|it| censor.redact(it))),
    };
    let gaps = preview.problems.iter().chain(&preview.unreached);
    Ok(Drift {
        objects: items.iter().map(drifted).collect(),
        gaps: gaps.map(|problem| censor.redact(&problem.message)).collect(),
    })
}

/// The objects whose changes may be drift of this part.
pub fn sources(tree: &Tree, node: &Node) -> Vec<Target> {
    let entries = tree.beneath(node).filter_map(Node::status).flat_map(|it| &it.inventory);
    entries.map(Target::of).collect()
}
