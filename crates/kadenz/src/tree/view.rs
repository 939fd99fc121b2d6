//! A tree as lines of text.

use console::{Style, measure_text_width, truncate_str};
use jiff::Timestamp;
use kadenz_ops::inspect::hint;
use kadenz_ops::tree::{Node, State, Tree, unattended};

use crate::global::Global;
use crate::output::clean_line;

/// One line of a drawn tree.
#[derive(Clone, Debug)]
pub struct Row {
    pub place: usize,
    /// The branches before the name.
    pub prefix: String,
    /// A shared node that is drawn in full elsewhere.
    pub repeated: bool,
}

/// The rows of the nodes that `keep` chooses. Leaving a node out leaves out what is beneath it.
pub fn rows(tree: &Tree, keep: impl Fn(usize) -> bool) -> Vec<Row> {
    let children = |place: usize| {
        let all = tree.nodes()[place].children.iter().copied().filter(|&child| keep(child));
        all.map(|child| (child, tree.nodes()[child].parent != Some(place))).collect()
    };
    outline(0, children)
}

/// Draws the branches from `top`. `children` gives each child, and whether it is a repeat.
pub fn outline(top: usize, children: impl Fn(usize) -> Vec<(usize, bool)>) -> Vec<Row> {
    const DEEPEST: usize = 16;
    let mut rows = Vec::new();
    let mut stack =
        vec![(Row { place: top, prefix: String::new(), repeated: false }, String::new())];
    while let Some((row, indent)) = stack.pop() {
        let below = if row.repeated { Vec::new() } else { children(row.place) };
        for (from_last, (place, repeated)) in below.into_iter().rev().enumerate() {
            let (branch, trunk) =
                if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            let trunk = if indent.chars().count() < DEEPEST * 3 { trunk } else { "" };
            let child = Row { place, prefix: format!("{indent}{branch}"), repeated };
            stack.push((child, format!("{indent}{trunk}")));
        }
        rows.push(row);
    }
    rows
}

/// How to draw rows.
#[derive(Clone, Copy, Debug)]
pub struct Look {
    pub now: Timestamp,
    pub colour: bool,
    /// Longer lines are cut.
    pub width: Option<usize>,
    /// The mark of a node that is at work.
    pub spinner: char,
}

/// Columns for the name, package, state, time and detail.
pub fn lines(tree: &Tree, rows: &[Row], look: Look) -> Vec<String> {
    let paint =
        |style: Style, text: &str| style.force_styling(look.colour).apply_to(text).to_string();
    let cells = |row: &Row| {
        let node = &tree.nodes()[row.place];
        let (mark, style) = appearance(node.state, look.spinner);
        let shared = if node.is_shared() { " (shared)" } else { "" };
        let dim = Style::new().dim();
        let mark = paint(style.clone(), &mark.to_string());
        let name = format!("{}{mark} {}", paint(dim.clone(), &row.prefix), clean_line(&node.title));
        let detail = if row.repeated { String::new() } else { clean_line(&tree.detail(node)) };
        [
            name + shared,
            paint(dim.clone(), &clean_line(&node.package())),
            paint(style, node.state.as_str()),
            paint(dim, &time(node, look.now)),
            detail,
        ]
    };

    let mut table: Vec<Vec<String>> = rows.iter().map(|row| cells(row).into()).collect();
    if look.width.is_some_and(|width| width < 110) {
        table.iter_mut().for_each(|row| drop(row.remove(1)));
    }

    let width = |column: usize| table.iter().map(|row| measure_text_width(&row[column])).max();
    let widths: Vec<_> = (0..table.first().map_or(0, Vec::len)).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(cell, width): (&String, &usize)| {
            format!("{cell}{}", " ".repeat(width + 2 - measure_text_width(cell)))
        };
        let text: String = row.iter().zip(&widths).map(pad).collect();
        truncate_str(text.trim_end(), look.width.unwrap_or(usize::MAX), "…").into_owned()
    };
    table.iter().map(line).collect()
}

fn appearance(state: State, spinner: char) -> (char, Style) {
    let style = Style::new();
    match state {
        State::Pending => ('○', style.dim()),
        State::Running | State::Removing => (spinner, style.cyan()),
        State::Ready | State::Removed => ('✔', style.green()),
        State::Unhealthy | State::Unknown => ('!', style.yellow()),
        State::Suspended => ('‖', style.yellow()),
        State::Failed | State::Missing => ('✘', style.red()),
    }
}

/// How long a node has waited, or else how long its last run took.
pub fn time(node: &Node, now: Timestamp) -> String {
    let waited = node.waiting_since().map(|since| (since, now));
    let took = node.span().and_then(|(start, end)| Some((start, end?)));
    let span = match node.state {
        State::Running | State::Unhealthy | State::Removing => waited,
        State::Ready | State::Failed => took,
        _ => None,
    };
    span.map(|(from, to)| elapsed(from, to)).unwrap_or_default()
}

/// Such as `0.4s`, `12s`, `3m05s` or `2d4h`. Clocks differ, so a negative time reads as none.
pub fn elapsed(from: Timestamp, to: Timestamp) -> String {
    let millis = to.duration_since(from).as_millis().max(0);
    match millis / 1000 {
        seconds @ 0..10 => format!("{seconds}.{}s", millis % 1000 / 100),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ 3600..86400 => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
        seconds => format!("{}d{}h", seconds / 86400, seconds % 86400 / 3600),
    }
}

/// A command on one Instance, as the user would type it.
pub fn command_for(global: &Global, verb: &str, node: &Node) -> String {
    hint::command_for(&global.command(), verb, &node.id)
}

/// How to pass over the objects that nothing attends to. `update` is that command on the root.
pub fn assume_ready_hint(tree: &Tree, update: &str, now: Timestamp) -> String {
    hint::assume_ready(update, &unattended::to_assume_ready(tree, now)).to_string()
}

/// A chart's `NOTES.txt` under a heading, if it has any.
pub fn notes(node: &Node) -> Vec<String> {
    let Some(status) = node.status().filter(|status| !status.notes.is_empty()) else {
        return Vec::new();
    };
    let indented =
        |line: &str| clean_line(&format!("  {}", line.replace('\t', "    "))).trim_end().to_owned();
    let heading = [String::new(), format!("Notes of {}:", node.id.name)];
    heading.into_iter().chain(status.notes.lines().map(indented)).collect()
}

#[cfg(test)]
mod tests {
    use super::super::samples::*;
    use super::*;

    #[test]
    fn a_cycle_in_statuses_is_drawn_once() {
        let tree = tree([running("a", [child("b", &["b"])]), running("b", [child("a", &[])])]);
        assert_eq!(rows(&tree, |_| true).len(), 3);
    }

    #[test]
    fn each_node_shows_what_it_waits_for_and_how_long() {
        let children = [child("certs", &[]), child("zk", &[]), child("kafka", &["zk"])];
        let tree =
            tree([running("shop", children), ready("certs"), waiting("zk", "1 of 3\x1b[2J")]);
        let look = Look { now: at(66), colour: false, width: None, spinner: '*' };
        assert_eq!(
            lines(&tree, &rows(&tree, |_| true), look),
            [
                "* shop      shop 1.0.0   running  1m06s  waits for zk, kafka",
                "├─ ✔ certs  certs 1.0.0  ready    3.0s",
                "├─ * zk     zk 1.0.0     running  1m05s  StatefulSet zk: 1 of 3\u{fffd}[2J",
                "└─ ○ kafka  kafka        pending         waits for zk",
            ]
        );
    }
}
