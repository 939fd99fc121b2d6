//! A row for each tree and Stack, the troubled first.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kadenz_api::{ObjectId, Sharing, Stack};
use kadenz_ops::live::Fleet;
use kadenz_ops::tree::{Node, State, Tree, why};
use serde::Serialize;
use serde_json::{Value, json};

use super::stack::{self, Sync};
use super::{Commands, key};
use crate::faults::Faults;

/// How much a tree needs its owner, the most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Standing {
    Troubled,
    Working,
    Approval,
    Drifted,
    Suspended,
    Ready,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// What `summary` has yet to be redacted for.
    #[serde(skip)]
    pub tree: Option<Tree>,
    key: String,
    standing: Standing,
    state: State,
    package: String,
    pub summary: String,
    /// How many of its parts are in each state. A tree without any counts itself.
    counts: BTreeMap<&'static str, usize>,
    /// The names and packages of its parts, for the search.
    parts: String,
    is_drifted: bool,
    is_shared: bool,
    stack: Option<Value>,
    /// When its last run ended, or else began.
    since: Option<Timestamp>,
}

pub fn rows(fleet: &Fleet, faults: &Faults) -> Vec<Row> {
    let row = |root: &ObjectId| {
        row(root, fleet.tree(root), fleet.stack(root).map(|it| &**it), faults.get(root))
    };
    let mut rows: Vec<_> = fleet.roots().into_iter().map(row).collect();
    sort(&mut rows);
    rows
}

pub fn of(rows: &[Row], commands: &Commands) -> Value {
    json!({"rows": rows, "firstCommand": commands.kadenz("install kafka --instance events")})
}

/// Of those at work, the one that has taken longest is the likeliest to be stuck.
fn sort(rows: &mut [Row]) {
    rows.sort_by_key(|row| {
        let began = row.since.filter(|_| row.standing == Standing::Working);
        (row.standing, row.state != State::Failed, began.is_none(), began)
    });
}

fn row(root: &ObjectId, tree: Option<Tree>, stack: Option<&Stack>, fault: Option<&String>) -> Row {
    let (nodes, sync) = (tree.as_ref().map_or(&[][..], Tree::nodes), stack.map(Sync::of));
    let top = nodes.first();
    let state = top.map_or(State::Pending, |root| root.state);
    let fault = fault.filter(|_| state == State::Running);
    let drift = nodes.iter().find_map(Node::drift);

    let mut counts = BTreeMap::new();
    let counted = nodes.iter().skip(usize::from(nodes.len() > 1));
    counted.for_each(|node| *counts.entry(node.state.as_str()).or_default() += 1);

    let of_stack = stack.map(stack::summary).filter(|it| !it.is_empty());
    let summary = match &tree {
        Some(tree)
            if !state.is_done() && state != State::Suspended && sync != Some(Sync::Failing) =>
        {
            fault.cloned().unwrap_or_else(|| cause(tree))
        }
        _ => of_stack.or(drift.map(|it| format!("drifted: {it}"))).unwrap_or_default(),
    };

    let parts = nodes.iter().skip(1).map(|node| format!("{} {}", node.id.name, node.package()));
    let instance = top.and_then(|root| root.instance.as_deref());
    Row {
        key: key(root),
        standing: fault
            .map_or_else(|| standing(nodes, sync, drift.is_some()), |_| Standing::Troubled),
        state,
        package: top.map(Node::package).unwrap_or_default(),
        summary,
        counts,
        parts: parts.collect::<Vec<_>>().join(" "),
        is_drifted: drift.is_some(),
        is_shared: instance.is_some_and(|it| !Sharing::of(it).users.is_empty()),
        stack: stack.map(stack::brief),
        since: top.and_then(Node::span).map(|(began, ended)| ended.unwrap_or(began)),
        tree,
    }
}

/// A row has room for the first cause, and not for the way to it.
fn cause(tree: &Tree) -> String {
    let chains = why::causes(tree);
    let Some(node) = chains.first().map(|chain| chain.cause(tree)) else { return String::new() };
    let detail = Some(tree.detail(node)).filter(|it| !it.is_empty());
    let detail = detail.unwrap_or_else(|| node.state.as_str().into());

    let who = if node.id == tree.root().id { String::new() } else { format!("{}: ", node.title) };
    let more = chains.len() - 1;
    format!("{who}{detail}") + &if more > 0 { format!(" (and {more} more)") } else { String::new() }
}

fn standing(nodes: &[Node], sync: Option<Sync>, is_drifted: bool) -> Standing {
    let is_ill = |node: &Node| {
        let is_retrying = node.waits().iter().any(|wait| wait.error);
        is_retrying || matches!(node.state, State::Failed | State::Unhealthy | State::Missing)
    };

    match (nodes.first().map(|root| root.state), sync) {
        (_, Some(Sync::Failing)) => Standing::Troubled,
        (Some(State::Suspended), _) => Standing::Suspended,
        _ if nodes.iter().any(is_ill) => Standing::Troubled,
        (Some(state), _) if !state.is_done() => Standing::Working,
        (_, Some(Sync::Approval)) => Standing::Approval,
        (_, Some(Sync::Working)) => Standing::Working,
        _ if is_drifted => Standing::Drifted,
        (_, Some(Sync::Suspended)) => Standing::Suspended,
        (None, _) => Standing::Working,
        _ => Standing::Ready,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::*;

    #[test]
    fn a_tree_with_a_failed_part_comes_before_one_that_merely_runs() {
        let trees = [
            tree([ready("a")]),
            tree([waiting("b", "slow")]),
            tree([running("c", [child("x", &[])]), failed("x", "boom")]),
            tree([failed("d", "boom")]),
        ];
        let mut rows = trees.map(|tree| row(&tree.root().id.clone(), Some(tree), None, None));
        sort(&mut rows);

        let found = rows.each_ref().map(|row| (row.key.as_str(), row.standing));
        let expected = [
            ("default/d", Standing::Troubled),
            ("default/c", Standing::Troubled),
            ("default/b", Standing::Working),
            ("default/a", Standing::Ready),
        ];
        assert_eq!(found, expected);
        assert_eq!(rows[1].summary, "x: boom");
    }
}
