//! The shape of a graph: the order of siblings, and cycles among hand-written OperatorVersions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kadenz_api::{Dependency, reason};
use kadenz_object::PublishedVersion;
use petgraph::graph::DiGraph;

use crate::fault::{Fault, reasons};
use crate::pass::{Reads, Subject};
use crate::stop::{Flow, all};

/// Each with its position as written, and after all that it needs.
pub(super) fn in_order(declared: &[Dependency]) -> Result<Vec<(usize, &Dependency)>, Fault> {
    let mut graph = DiGraph::new();
    // Added in reverse, since the sort lists unrelated nodes last to first.
    let nodes: BTreeMap<_, _> =
        declared.iter().enumerate().rev().map(|it| (&it.1.name, graph.add_node(it))).collect();
    for (dependency, need) in
        declared.iter().flat_map(|it| it.needs.iter().map(move |need| (it, need)))
    {
        let Some((from, to)) = nodes.get(need).zip(nodes.get(&dependency.name)) else {
            let message =
                format!("dependency {} needs {need}, which is not declared", dependency.name);
            return Err(Fault::new(reason::INVALID_OPERATOR_VERSION, message));
        };
        graph.add_edge(*from, *to, ());
    }
    match petgraph::algo::toposort(&graph, None) {
        Ok(order) => Ok(order.into_iter().map(|node| graph[node]).collect()),
        Err(cycle) => Err(Fault::new(
            reasons::CIRCULAR,
            format!("dependency {} needs itself", graph[cycle.node_id()].1.name),
        )),
    }
}

/// The command line checks what it publishes. A root whose OperatorVersion was written by hand is
/// checked here, before any child is made.
pub(crate) fn check_graph(subject: &Subject, reads: &Reads, root: &Arc<PublishedVersion>) -> Flow {
    if !root.spec.digest.is_empty() || subject.instance().parent().is_some() {
        return Ok(());
    }
    let mut found = BTreeMap::from([(root.name.clone(), root.clone())]);
    let mut level = vec![root.clone()];
    while !level.is_empty() {
        let edges: Vec<_> = level
            .iter()
            .flat_map(|parent| parent.spec.child_versions().map(move |it| (parent, it)))
            .collect();
        let children = all(edges.into_iter().map(|(parent, name)| {
            let message =
                format!("{} needs OperatorVersion {name}, which does not exist", parent.name);
            let missing = Fault::new(reason::INVALID_OPERATOR_VERSION, message)
                .hint("install it with --skip-instance, then `kadenz resume`");
            Ok(reads.operator_version(&root.namespace, &name)?.ok_or(missing)?)
        }))?;
        level = children
            .into_iter()
            .filter(|it| found.insert(it.name.clone(), it.clone()).is_none())
            .collect();
    }
    let Some(cycle) = find_cycle(&root.name, &found) else { return Ok(()) };
    Err(Fault::new(
        reasons::CIRCULAR,
        format!("the dependencies form a cycle: {}", cycle.join(" -> ")),
    )
    .into())
}

fn find_cycle(
    root: &str,
    versions: &BTreeMap<String, Arc<PublishedVersion>>,
) -> Option<Vec<String>> {
    let children = |name: &str| {
        versions.get(name).iter().flat_map(|it| it.spec.child_versions()).collect::<Vec<_>>()
    };
    let (mut path, mut seen) = (vec![(root.to_owned(), children(root))], BTreeSet::new());
    while let Some((_, rest)) = path.last_mut() {
        match rest.pop() {
            None => drop(path.pop()),
            Some(next) if path.iter().any(|(name, _)| *name == next) => {
                let names = path.into_iter().map(|(name, _)| name).skip_while(|name| *name != next);
                return Some(names.chain([next.clone()]).collect());
            }
            Some(next) if seen.insert(next.clone()) => path.push((next.clone(), children(&next))),
            Some(_) => {}
        }
    }
    None
}
