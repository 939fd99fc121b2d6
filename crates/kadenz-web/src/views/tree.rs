//! A tree, as the statuses of its Instances tell it.

use std::collections::BTreeSet;

use kadenz_api::names::annotation;
use kadenz_api::{ObjectId, Sharing};
use kadenz_object::shell;
use kadenz_ops::inspect::wiring::Wiring;
use kadenz_ops::live::Reach;
use kadenz_ops::tree::why::{self, Chain};
use kadenz_ops::tree::{Node, Tree};
use serde_json::{Value, json};

use super::{Commands, history, key};

/// The first few causes tell the story. The graph lights the way to all.
const MOST_CHAINS: usize = 5;

/// Without a tree, it tells why there is none.
pub fn of(tree: Option<&Tree>, reach: &Reach, commands: &Commands) -> Value {
    let Some(tree) = tree else {
        let why = match reach {
            Reach::Starting | Reach::Lost(_) => "unknown",
            Reach::Forbidden => "forbidden",
            Reach::Live | Reach::Unwatched => "absent",
        };
        return json!({"lacking": why});
    };

    let (root, chains) = (tree.root(), why::causes(tree));
    let steps = chains.iter().flat_map(|chain| chain.path.windows(2));
    let steps: BTreeSet<_> = steps.map(|step| keys(tree, step)).collect();
    let parent = root.instance.as_ref().and_then(|it| it.parent());

    json!({
        "nodes": Vec::from_iter(tree.nodes().iter().map(|it| node(tree, it))),
        "chains": Vec::from_iter(chains.iter().take(MOST_CHAINS).map(|it| chain(tree, it))),
        "causes": Vec::from_iter(chains.iter().map(|it| key(&it.cause(tree).id))),
        "steps": steps,
        "criticalPath": keys(tree, &tree.critical_path()),
        "history": history::of(root, commands),
        "parent": parent.map(|(namespace, name)| key(&ObjectId::instance(namespace, name))),
        "resume": commands.on("resume", &root.id),
        "repair": parent.is_none().then(|| commands.on(&apply(root), &root.id)),
    })
}

/// The cluster does not know where the files are.
fn apply(root: &Node) -> String {
    let environment = root.instance.as_ref().and_then(|it| it.annotation(annotation::ENVIRONMENT));
    environment.map_or("apply PATH".into(), |it| format!("apply PATH --env {}", shell::word(it)))
}

fn keys(tree: &Tree, places: &[usize]) -> Vec<String> {
    places.iter().filter_map(|place| tree.nodes().get(*place)).map(|it| key(&it.id)).collect()
}

fn node(tree: &Tree, node: &Node) -> Value {
    let users = node.instance.iter().flat_map(|instance| Sharing::of(instance).users);
    let users: Vec<_> = users.map(|it| key(&ObjectId::instance(&it.namespace, &it.name))).collect();

    json!({
        "key": key(&node.id),
        "title": node.title,
        "label": node.record.as_ref().map_or(&node.title, |record| &record.name),
        "exists": node.instance.is_some(),
        "state": node.state,
        "package": node.package(),
        "detail": tree.detail(node),
        "step": node.step(),
        "drift": node.drift(),
        "isShared": node.is_shared() || !users.is_empty(),
        "users": users,
        "parent": node.parent.map(|place| keys(tree, &[place]).concat()),
        "children": keys(tree, &node.children),
        "needs": keys(tree, &node.needs),
        "startedAt": node.span().map(|(began, _)| began),
        "finishedAt": node.span().and_then(|(_, ended)| ended),
        "waitingSince": node.waiting_since(),
    })
}

fn chain(tree: &Tree, chain: &Chain) -> Value {
    json!({"path": keys(tree, &chain.path), "lead": chain.lead(tree)})
}

/// Names an edge between two dependencies of a bundle.
pub fn edge_key(bundle: &ObjectId, needed: &str, reader: &str) -> String {
    format!("{} {needed} {reader}", key(bundle))
}

/// The outputs that pass along each edge that carries any.
pub fn wiring<'a>(bundles: impl Iterator<Item = (&'a Node, Wiring)>) -> Value {
    let edges = bundles.flat_map(|(bundle, wiring)| {
        let edge = |((reader, giver), outputs): ((String, String), BTreeSet<String>)| {
            (edge_key(&bundle.id, &giver, &reader), json!(outputs))
        };
        wiring.into_iter().map(edge)
    });
    Value::Object(edges.collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::*;

    #[test]
    fn the_way_to_a_cause_is_given_step_by_step() {
        let children = [child("zk", &[]), child("kafka", &["zk"]), child("docs", &[])];
        let tree = tree([running("shop", children), waiting("zk", "0 of 3"), ready("docs")]);
        let view = of(Some(&tree), &Reach::Live, &Commands::default());
        assert_eq!(view["causes"], json!(["default/zk"]));
        assert_eq!(
            view["steps"],
            json!([["default/kafka", "default/zk"], ["default/shop", "default/kafka"]])
        );
    }

    #[test]
    fn a_tree_that_may_not_be_read_is_not_called_absent() {
        let lacking = |reach| of(None, &reach, &Commands::default())["lacking"].clone();
        let found = [Reach::Forbidden, Reach::Lost(String::new()), Reach::Live].map(lacking);
        assert_eq!(found, ["forbidden", "unknown", "absent"]);
    }
}
