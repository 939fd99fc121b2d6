//! One picture of a tree, no higher than the terminal.

use console::truncate_str;

use crate::tree::view::{self, Look};
use crate::tree::{State, Tree};

/// At most `height` lines. If not all nodes fit, those that need attention stay, with their parents.
pub fn draw(tree: &Tree, height: usize, look: Look) -> Vec<String> {
    let nodes = tree.nodes();
    let height = height.max(2);
    let rows = 1 + nodes.iter().map(|node| node.children.len()).sum::<usize>();
    if rows <= height {
        return view::lines(tree, &view::rows(tree, |_| true), look);
    }
    let kept = choose(tree, height - 1);
    let mut rows = view::rows(tree, |place| kept[place]);
    rows.retain(|row| !row.repeated);
    let mut lines = view::lines(tree, &rows, look);
    let summary = format!("… {} more; {}", nodes.len() - rows.len(), totals(tree));
    lines.push(truncate_str(&summary, look.width.unwrap_or(usize::MAX), "…").into_owned());
    lines
}

fn choose(tree: &Tree, mut room: usize) -> Vec<bool> {
    let nodes = tree.nodes();
    let mut order: Vec<_> = (0..nodes.len()).collect();
    order.sort_by_key(|&place| match nodes[place].state {
        _ if place == 0 => 0,
        State::Failed | State::Missing => 1,
        State::Pending => 3,
        State::Ready | State::Removed => 4,
        _ => 2,
    });
    let mut kept = vec![false; nodes.len()];
    for place in order {
        let upwards = std::iter::successors(Some(place), |&at| nodes[at].parent);
        let new: Vec<_> = upwards.take_while(|&at| !kept[at]).take(room + 1).collect();
        if new.len() <= room {
            room -= new.len();
            new.into_iter().for_each(|at| kept[at] = true);
        }
    }
    kept
}

/// Such as `40 ready, 3 running, 1 failed`.
fn totals(tree: &Tree) -> String {
    use State::*;
    let states = [
        Ready, Removed, Running, Removing, Pending, Suspended, Unhealthy, Failed, Missing, Unknown,
    ];
    let counts = states.iter().map(|&state| (tree.count(state), state.as_str()));
    let words =
        counts.filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
    words.collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tree::samples::*;

    #[test]
    fn a_large_tree_fits_the_terminal_and_keeps_its_failure_in_sight() {
        let names: Vec<_> = (0..3000).map(|n| format!("n{n}")).collect();
        let root = running("root", names.iter().map(|name| child(name, &[])));
        let rest = names[..2999].iter().map(|name| ready(name));
        let tree = tree([root, failed("n2999", &"boom ".repeat(40))].into_iter().chain(rest));
        let lines =
            draw(&tree, 10, Look { now: at(5), colour: true, width: Some(60), spinner: '*' });
        assert_eq!(lines.len(), 10);
        assert!(lines.iter().all(|line| console::measure_text_width(line) <= 60));
        assert!(lines[8].contains("n2999"), "{lines:#?}");
        assert_eq!(lines[9], "… 2992 more; 2999 ready, 1 running, 1 failed");
    }
}
