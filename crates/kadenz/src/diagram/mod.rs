//! The dependency graph of a package or a live tree, as something to draw.

mod package;
pub mod svg;
pub mod text;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use kadenz_ops::tree::{self, State, Tree};
use serde::Serialize;

use crate::tree::view;

/// Nodes refer to each other by their place in `nodes`. The root is first.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Diagram {
    pub nodes: Vec<Node>,
    /// What set the pace of the root's last run, in the order in which it ended.
    pub critical_path: Vec<usize>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Node {
    pub name: String,
    /// The operator and its version.
    pub package: String,
    pub shared: bool,
    /// The parameter that switches it on.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub when: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// How long its last run took, or has taken so far.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    #[serde(skip)]
    pub duration: String,
    pub children: Vec<usize>,
    /// Siblings that must be ready first.
    pub needs: Vec<usize>,
}

impl Node {
    /// What follows the name: the package, and how it is used.
    fn about(&self) -> String {
        let when = (!self.when.is_empty()).then(|| format!("when {}", self.when));
        let parts = [Some(self.package.clone()), self.shared.then(|| "shared".into()), when];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// Such as `ready 3.1s`; empty for a package.
    fn progress(&self) -> String {
        let state = self.state.map_or("", State::as_str);
        format!("{state} {}", self.duration).trim().into()
    }
}

/// `first` must be ready before `then` can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Arrow {
    first: usize,
    then: usize,
    critical: bool,
}

impl Diagram {
    pub fn of_tree(tree: &Tree, now: Timestamp) -> Self {
        let node = |node: &tree::Node| {
            let span = node.span().map(|(start, end)| (start, end.unwrap_or(now)));
            Node {
                name: node.title.clone(),
                package: node.package(),
                shared: node.is_shared(),
                when: String::new(),
                state: Some(node.state),
                seconds: span.map(|(from, to)| to.duration_since(from).as_secs_f64().max(0.0)),
                duration: span.map(|(from, to)| view::elapsed(from, to)).unwrap_or_default(),
                children: node.children.clone(),
                needs: node.needs.clone(),
            }
        };
        Self { nodes: tree.nodes().iter().map(node).collect(), critical_path: tree.critical_path() }
    }

    /// A child that a sibling needs reaches its parent through that sibling, and gets no arrow.
    fn arrows(&self) -> Vec<Arrow> {
        let rank: HashMap<_, _> = self.critical_path.iter().copied().zip(0..).collect();
        let last = |places: &[usize]| {
            places.iter().filter_map(|it| Some((rank.get(it)?, *it))).max().map(|it| it.1)
        };

        let mut arrows = Vec::new();
        for (then, node) in self.nodes.iter().enumerate() {
            let needed: HashSet<_> =
                node.children.iter().flat_map(|&it| &self.nodes[it].needs).collect();
            let children = node.children.iter().filter(|child| !needed.contains(child));
            let awaited = [last(&node.needs), last(&node.children)];
            for &first in node.needs.iter().chain(children) {
                let critical = rank.contains_key(&then) && awaited.contains(&Some(first));
                arrows.push(Arrow { first, then, critical });
            }
        }
        arrows
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::samples::*;

    pub(super) fn shop() -> Diagram {
        let children = [
            child("zk", &[]),
            child("infra/certs", &[]),
            child("kafka", &["zk", "certs"]),
            child("docs", &[]),
        ];
        let tree = tree([
            ran("shop", 10, 31, children),
            ran("zk", 10, 18, []),
            ran("infra/certs", 0, 5, []),
            ran("kafka", 18, 30, []),
            ran("docs", 10, 25, []),
        ]);
        Diagram::of_tree(&tree, at(99))
    }

    #[test]
    fn the_critical_path_follows_what_ended_last() {
        let diagram = shop();
        let names: Vec<_> =
            diagram.critical_path.iter().map(|&at| &diagram.nodes[at].name).collect();
        assert_eq!(names, ["zk", "kafka", "shop"]);
        assert_eq!(diagram.nodes[3].seconds, Some(12.0));
    }

    #[test]
    fn a_child_that_a_sibling_needs_has_no_arrow_to_the_parent() {
        let arrows: Vec<_> =
            shop().arrows().iter().map(|it| (it.first, it.then, it.critical)).collect();
        assert_eq!(arrows, [(3, 0, true), (4, 0, false), (1, 3, true), (2, 3, false)]);
    }

    #[test]
    fn a_shortcut_between_critical_nodes_is_not_critical() {
        let children = [child("a", &[]), child("b", &["a"]), child("c", &["a", "b"])];
        let tree = tree([
            ran("root", 0, 9, children),
            ran("a", 0, 1, []),
            ran("b", 1, 2, []),
            ran("c", 2, 3, []),
        ]);
        let arrows = Diagram::of_tree(&tree, at(9)).arrows();
        let plain: Vec<_> =
            arrows.iter().filter(|it| !it.critical).map(|it| (it.first, it.then)).collect();
        assert_eq!(plain, [(1, 3)]);
    }
}
