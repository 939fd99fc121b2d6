//! Follows what a root waits for down to the Instances that are the cause.

use std::collections::HashSet;

use kadenz_api::reason;

use super::{Node, State, Tree};

/// A way from the root to an Instance that holds it up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// Places in [`Tree::nodes`], the root first. Each waits for the next.
    pub path: Vec<usize>,
}

impl Chain {
    /// The Instance at the end.
    pub fn cause<'a>(&self, tree: &'a Tree) -> &'a Node {
        &tree.nodes[self.path.last().copied().unwrap_or_default()]
    }

    /// Such as `shop waits for kafka, which waits for zookeeper`.
    pub fn lead(&self, tree: &Tree) -> String {
        const ENDS: usize = 4;
        let (mut text, length) = (tree.root().title.clone(), self.path.len());
        for (step, &place) in self.path.iter().enumerate().skip(1) {
            let title = &tree.nodes[place].title;
            let link = if step == 1 { "" } else { ", which" };
            if length <= 2 * ENDS + 1 || step < ENDS || step > length - ENDS {
                text += &format!("{link} waits for {title}");
            } else if step == length - ENDS {
                text += &format!("{link} waits, through {} others, for {title}", length - 2 * ENDS);
            }
        }

        let link = if length > 1 { ", which" } else { "" };
        match self.cause(tree).state {
            State::Failed => format!("{text}{link} failed"),
            State::Suspended => format!("{text}{link} is suspended"),
            State::Removing => format!("{text}{link} is being removed"),
            _ if length > 1 => text,
            _ => format!("{text} is not ready"),
        }
    }

    /// The lead, and then what the last Instance says of itself.
    pub fn sentence(&self, tree: &Tree) -> String {
        let (lead, detail) = (self.lead(tree), tree.detail(self.cause(tree)));
        if detail.is_empty() { lead } else { format!("{lead}: {detail}") }
    }
}

/// One sentence on why the root is not ready, which counts any other causes.
pub fn explain(tree: &Tree) -> String {
    match causes(tree).as_slice() {
        [] => format!("{} is {}", tree.root().title, tree.root().state.as_str()),
        [only] => only.sentence(tree),
        [first, rest @ ..] => format!("{} (and {} more)", first.sentence(tree), rest.len()),
    }
}

/// A chain to each Instance that holds the root up, failures first. Empty if the root is ready.
pub fn causes(tree: &Tree) -> Vec<Chain> {
    if tree.root().state.is_done() {
        return Vec::new();
    }

    let mut came_from = vec![None; tree.nodes.len()];
    let (mut seen, mut ends) = (HashSet::new(), Vec::new());
    let mut stack = vec![(0, None)];
    while let Some((place, from)) = stack.pop() {
        if !seen.insert(place) {
            continue;
        }
        came_from[place] = from;
        let node = &tree.nodes[place];
        let blockers = blockers(tree, node);
        let has_own = node.state != State::Failed && node.waits().iter().any(|it| tree.is_own(it));
        if blockers.is_empty() || has_own {
            ends.push(place);
        }
        stack.extend(blockers.into_iter().rev().map(|blocker| (blocker, Some(place))));
    }

    // A child that only waits for its turn is a cause if nothing else is.
    let is_queued = |place: &usize| {
        tree.nodes[*place].instance.is_none() && tree.nodes[*place].state == State::Pending
    };
    if !ends.iter().all(is_queued) {
        ends.retain(|place| !is_queued(place));
    } else if ends.is_empty() {
        ends.push(0);
    }

    ends.sort_by_key(|&place| tree.nodes[place].state != State::Failed);
    let chain = |end| {
        let mut path: Vec<_> = std::iter::successors(Some(end), |&at| came_from[at]).collect();
        path.reverse();
        Chain { path }
    };
    ends.into_iter().map(chain).collect()
}

/// The nodes that `node` waits for; those that wait for others come first, to give the full story.
fn blockers(tree: &Tree, node: &Node) -> Vec<usize> {
    let state = |place: &usize| tree.nodes[*place].state;
    let children = node.children.iter().copied();
    let mut found: Vec<usize> = match node.state {
        State::Pending => node.needs.clone(),
        State::Failed => {
            let stalled = node.instance.as_ref().and_then(|instance| instance.stalled());
            match stalled.map(|condition| condition.reason.as_str()) {
                Some(reason::DEADLINE_EXCEEDED) => {
                    children.filter(|it| state(it) != State::Pending).collect()
                }
                Some(reason::INVALID_SPEC | reason::CANCELLED | reason::IN_USE) => Vec::new(),
                _ => children.filter(|child| state(child) == State::Failed).collect(),
            }
        }
        State::Removing => {
            children.filter(|it| matches!(state(it), State::Removing | State::Failed)).collect()
        }
        State::Running | State::Unhealthy => children.collect(),
        _ => Vec::new(),
    };

    found.retain(|place| !state(place).is_done());
    let needed: HashSet<_> = found.iter().flat_map(|&place| &tree.nodes[place].needs).collect();
    found.sort_by_key(|place| needed.contains(place));
    found
}

#[cfg(test)]
mod tests {
    use super::super::samples::*;
    use super::*;

    #[test]
    fn the_wait_is_followed_through_siblings_to_an_object() {
        let tree = tree([
            running("shop", [child("zookeeper", &[]), child("kafka", &["zookeeper"])]),
            waiting("zookeeper", "1 of 3 replicas are ready"),
        ]);
        assert_eq!(
            explain(&tree),
            "shop waits for kafka, which waits for zookeeper: StatefulSet zookeeper: 1 of 3 replicas are ready"
        );
    }

    #[test]
    fn a_failure_comes_before_a_slow_sibling() {
        let tree = tree([
            running("shop", [child("a", &[]), child("b", &[])]),
            waiting("a", "slow"),
            failed("b", "Job seed failed"),
        ]);
        assert_eq!(explain(&tree), "shop waits for b, which failed: Job seed failed (and 1 more)");
    }

    #[test]
    fn a_root_alone_speaks_for_itself() {
        assert_eq!(explain(&tree([ready("a")])), "a is ready");
        assert_eq!(explain(&tree([failed("a", "boom")])), "a failed: boom");
        assert_eq!(explain(&tree([waiting("a", "slow")])), "a is not ready: StatefulSet a: slow");
    }

    #[test]
    fn a_very_deep_chain_keeps_its_ends() {
        let links =
            (0..5000).map(|n| running(&format!("n{n}"), [child(&format!("n{}", n + 1), &[])]));
        let text = explain(&tree(links.chain([failed("n5000", "boom")])));
        assert!(text.contains("n3, which waits, through 4993 others, for n4997,"), "{text}");
        assert!(text.ends_with("n5000, which failed: boom"), "{text}");
    }
}
