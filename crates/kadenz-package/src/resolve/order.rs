//! Orders things that need each other, or finds a cycle among them. Nothing here recurses.

use std::collections::HashSet;

use petgraph::algo::{astar, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};

/// The numbers below `count`, each after all that it needs. An edge `(a, b)` says that `a` needs `b`.
///
/// # Errors
/// A cycle, as a path that ends where it starts.
pub(super) fn needed_first(
    count: usize,
    edges: impl Iterator<Item = (usize, usize)>,
) -> Result<Vec<usize>, Vec<usize>> {
    let mut graph = DiGraph::<(), ()>::new();
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges.map(|(from, to)| (NodeIndex::new(from), NodeIndex::new(to))));
    let mut order = Vec::with_capacity(count);
    for component in kosaraju_scc(&graph) {
        let Some(&first) = component.iter().min() else { continue };
        let members: HashSet<_> = component.into_iter().collect();
        let Some(next) = graph.neighbors(first).filter(|next| members.contains(next)).min() else {
            order.push(first.index());
            continue;
        };
        let back = astar(&graph, next, |node| node == first, |_| 1, |_| 0);
        let path = [first].into_iter().chain(back.into_iter().flat_map(|(_, path)| path));
        return Err(path.map(NodeIndex::index).collect());
    }
    Ok(order)
}

/// `a -> b -> a`; a long path loses its middle.
pub(super) fn shown<'a>(path: impl Iterator<Item = &'a str>) -> String {
    const END: usize = 15;
    let mut names: Vec<_> = path.collect();
    if names.len() > 2 * END {
        names.splice(END..names.len() - END, ["..."]);
    }
    names.join(" -> ")
}
