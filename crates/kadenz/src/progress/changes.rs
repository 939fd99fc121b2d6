//! One plain line for each node that changed between two trees.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kadenz_api::ObjectId;

use crate::output::clean_line;
use crate::tree::view::elapsed;
use crate::tree::{Node, State, Tree};

/// What was last said of each node.
#[derive(Debug, Default)]
pub struct Changes {
    said: BTreeMap<ObjectId, Said>,
}

#[derive(Debug)]
struct Said {
    title: String,
    text: String,
    /// Whether leaving the tree means that it was removed.
    goes_with_parent: bool,
}

impl Changes {
    /// What ended comes before what began, in the order in which it happened.
    pub fn since_last(&mut self, tree: &Tree) -> Vec<String> {
        let is_first = self.said.is_empty();
        let gone = self.said.extract_if(.., |id, _| tree.place_of(id).is_none());
        let gone = gone.filter(|(_, said)| said.goes_with_parent);
        let mut lines: Vec<_> = gone.map(|(_, said)| format!("{}: removed", said.title)).collect();
        lines.reverse();
        let mut changed = Vec::new();
        for (place, node) in tree.nodes().iter().enumerate() {
            let before = self.said.get(&node.id);
            let state = node.state;
            let Some(text) = describe(tree, node) else { continue };
            let is_old_news = is_first && place != 0 && state == State::Ready;
            if !is_old_news && before.is_none_or(|before| before.text != text) {
                let end = node.span().and_then(|(_, end)| end).filter(|_| state.is_done());
                let order =
                    (!state.is_done(), end, Reverse(if state.is_done() { place } else { 0 }));
                changed.push((order, format!("{}: {text}", node.title)));
            }
            let goes_with_parent =
                node.instance.is_some() && (!node.is_shared() || state == State::Removing);
            let said = Said { title: node.title.clone(), text, goes_with_parent };
            self.said.insert(node.id.clone(), said);
        }
        changed.sort_by_key(|(order, _)| *order);
        lines.extend(changed.into_iter().map(|(_, line)| line));
        lines.iter().map(|line| clean_line(line)).collect()
    }
}

/// Nothing is said of the moment between a write and its being picked up.
fn describe(tree: &Tree, node: &Node) -> Option<String> {
    let needs_others = node.needs.iter().any(|&need| !tree.nodes()[need].state.is_done());
    let head = match (node.state, node.step(), node.span()) {
        (State::Pending, ..) if !needs_others => return None,
        (State::Removed, ..) => return Some("removed".into()),
        (State::Running, Some(step), _) => format!("running {step}"),
        (State::Ready, _, Some((start, Some(end)))) => format!("ready in {}", elapsed(start, end)),
        _ => node.state.as_str().into(),
    };
    let detail = tree.detail(node);
    Some(if detail.is_empty() { head } else { format!("{head}: {detail}") })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::samples::*;

    #[test]
    fn only_changes_are_told_and_what_ended_comes_first() {
        let root = || running("shop", [child("kafka", &["zk"]), child("zk", &[])]);
        let mut changes = Changes::default();
        let first = tree([root(), waiting("zk", "0 of 3")]);
        assert_eq!(
            changes.since_last(&first),
            [
                "shop: running deploy: waits for kafka, zk",
                "kafka: pending: waits for zk",
                "zk: running deploy: StatefulSet zk: 0 of 3"
            ]
        );
        assert!(changes.since_last(&first).is_empty());
        assert_eq!(
            changes.since_last(&tree([root(), ready("zk"), waiting("kafka", "0 of 1")])),
            [
                "zk: ready in 3.0s",
                "shop: running deploy: waits for kafka",
                "kafka: running deploy: StatefulSet kafka: 0 of 1"
            ]
        );
    }

    #[test]
    fn a_child_that_was_ready_before_the_command_is_not_announced() {
        let root = running("shop", [child("kafka", &["zk"]), child("zk", &[])]);
        let lines = Changes::default().since_last(&tree([root, ready("zk"), waiting("kafka", "")]));
        assert!(lines.len() == 2 && lines.iter().all(|it| !it.starts_with("zk")), "{lines:?}");
    }

    #[test]
    fn a_private_child_that_leaves_was_removed_and_a_shared_one_may_live_on() {
        let mut changes = Changes::default();
        let children = [child("zk", &[]), child("infra/certs", &[])];
        changes.since_last(&tree([ran("shop", 0, 3, children), ready("zk"), ready("infra/certs")]));
        assert_eq!(changes.since_last(&tree([ready("shop")])), ["zk: removed"]);
    }
}
