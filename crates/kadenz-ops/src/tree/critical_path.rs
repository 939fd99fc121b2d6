//! Which Instances a run had to wait for.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{State, Tree};

impl Tree {
    /// The places of what set the pace of the root's last run, in the order in which it ended.
    ///
    /// From the root, it follows the sibling and the child that each node had to wait for longest.
    pub fn critical_path(&self) -> Vec<usize> {
        let nodes = self.nodes();
        let Some((began, _)) = self.root().span() else { return Vec::new() };

        let end = |place: usize| match (nodes[place].state, nodes[place].span()) {
            (State::Ready | State::Failed, Some((_, Some(end)))) => (end, false),
            (State::Ready, _) => (Timestamp::MIN, false),
            (state, _) => (Timestamp::MAX, state == State::Pending),
        };
        let last = |places: &[usize]| {
            let needed: HashSet<_> = places.iter().flat_map(|&place| &nodes[place].needs).collect();
            let in_run = places.iter().copied().filter(|&place| end(place).0 >= began);
            in_run.max_by_key(|place| (end(*place), !needed.contains(place)))
        };

        let (mut path, mut seen, mut stack) = (Vec::new(), HashSet::new(), vec![0]);
        while let Some(place) = stack.pop() {
            if seen.insert(place) {
                path.push(place);
                stack.extend(last(&nodes[place].needs));
                stack.extend(last(&nodes[place].children));
            }
        }

        path.reverse();
        if path.len() > 1 { path } else { Vec::new() }
    }
}
