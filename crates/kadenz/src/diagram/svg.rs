//! A diagram as a self-contained SVG picture.

use console::{measure_text_width, truncate_str};
use kadenz_ops::tree::State;
use kadenz_ops::tree::layout::{self, Layout};

use super::{Diagram, Node};
use crate::output::clean_line;

pub(super) const CRITICAL: &str = "#bc4c00";
const ARROW: &str = "#8c959f";
const MARGIN: f64 = 24.0;
const PADDING: f64 = 14.0;
const COLUMN_GAP: f64 = 56.0;
const ROW_GAP: f64 = 18.0;
const LONGEST_TEXT: usize = 48;
/// Text is set in a monospaced face, so that its width is known without the font.
const FONTS: &str = "ui-monospace, SFMono-Regular, Menlo, Consolas, 'DejaVu Sans Mono', monospace";
const GLYPH_WIDTH: f64 = 0.61;

/// The colours of a node's outline and inside.
pub(super) fn colours(state: Option<State>) -> (&'static str, &'static str) {
    match state {
        Some(State::Ready) => ("#1a7f37", "#e9f9ee"),
        Some(State::Running | State::Removing) => ("#0969da", "#e6f3ff"),
        Some(State::Failed | State::Missing) => ("#cf222e", "#ffefee"),
        Some(State::Unhealthy | State::Suspended | State::Unknown) => ("#9a6700", "#fff8d6"),
        Some(State::Pending | State::Removed) | None => ("#6e7781", "#f6f8fa"),
    }
}

struct Line {
    text: String,
    size: f64,
    colour: &'static str,
    weight: u16,
}

fn lines(node: &Node) -> Vec<Line> {
    let line = |text: &str, size, colour, weight| {
        let text = truncate_str(&clean_line(text), LONGEST_TEXT, "…").into_owned();
        Line { text, size, colour, weight }
    };
    let mut lines =
        vec![line(&node.name, 14.0, "#1f2328", 700), line(&node.about(), 11.0, "#57606a", 400)];
    lines.extend(node.state.map(|_| line(&node.progress(), 11.0, colours(node.state).0, 700)));
    lines
}

pub(crate) fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// The left edge and the width of each column.
fn columns(layout: &Layout, texts: &[Vec<Line>]) -> Vec<(f64, f64)> {
    let count = layout.slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0);
    let mut widths = vec![80.0_f64; count];
    for (slot, lines) in layout.slots.iter().zip(texts) {
        for line in lines {
            let width = measure_text_width(&line.text) as f64 * line.size * GLYPH_WIDTH;
            widths[slot.column] = widths[slot.column].max(width.ceil());
        }
    }

    let mut left = MARGIN;
    let place = |width: f64| {
        let width = width + 2.0 * PADDING;
        left += width + COLUMN_GAP;
        (left - width - COLUMN_GAP, width)
    };
    widths.into_iter().map(place).collect()
}

pub fn draw(diagram: &Diagram) -> String {
    let texts: Vec<_> = diagram.nodes.iter().map(lines).collect();
    let box_height = 18.0 + 17.0 * texts.iter().map(Vec::len).max().unwrap_or(0) as f64;
    let arrows = diagram.arrows();
    let ends: Vec<_> = arrows.iter().map(|it| (it.first, it.then)).collect();
    let layout = layout::arrange(&vec![box_height + ROW_GAP; texts.len()], &ends, ROW_GAP);
    let columns = columns(&layout, &texts);
    let frame = |slot: usize| {
        let (left, width) = columns[layout.slots[slot].column];
        (left, width, (layout.slots[slot].y + MARGIN - ROW_GAP / 2.0).round())
    };

    let mut body = String::new();
    let mut routes: Vec<_> = arrows.iter().zip(&layout.routes).collect();
    routes.sort_by_key(|(arrow, _)| arrow.critical);
    for (arrow, route) in routes {
        body += &path(&route.iter().map(|&slot| frame(slot)).collect::<Vec<_>>(), arrow.critical);
    }
    for (place, (node, lines)) in diagram.nodes.iter().zip(&texts).enumerate() {
        let (left, width, middle) = frame(place);
        body += &card(node, lines, [left, middle - box_height / 2.0, width, box_height]);
    }

    let lowest = (0..layout.slots.len()).map(|slot| frame(slot).2).fold(0.0, f64::max);
    let mut height = lowest + box_height / 2.0 + MARGIN;
    let width = columns.last().map_or(0.0, |(left, width)| left + width) + MARGIN;
    if !diagram.critical_path.is_empty() {
        body += &path(&[(MARGIN, 0.0, height), (MARGIN + 36.0, 0.0, height)], true);
        let (x, y) = (MARGIN + 44.0, height + 4.0);
        body += &format!(
            "<text x=\"{x}\" y=\"{y}\" font-size=\"11\" fill=\"#57606a\">critical path</text>\n"
        );
        height += MARGIN;
    }

    let title =
        escape(&diagram.nodes.first().map(|root| clean_line(&root.name)).unwrap_or_default());
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"{FONTS}\" role=\"img\">\n\
         <title>Dependencies of {title}</title>\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"10\" fill=\"#ffffff\"/>\n{body}</svg>\n"
    )
}

/// An arrow through frames, each a left edge, a width and a middle.
fn path(frames: &[(f64, f64, f64)], critical: bool) -> String {
    const HEAD: f64 = 9.0;
    let (colour, thickness) = if critical { (CRITICAL, 2.4) } else { (ARROW, 1.4) };
    let (mut line, mut head) = (String::new(), String::new());
    for (step, pair) in frames.windows(2).enumerate() {
        let ((left, width, from_y), (tip, _, y)) = (pair[0], pair[1]);
        let from_x = left + width;
        let x = if step + 2 == frames.len() { tip - HEAD } else { tip };
        let (lead, bend) = (if step == 0 { 'M' } else { 'L' }, (from_x + x) / 2.0);
        line += &format!("{lead}{from_x} {from_y}C{bend} {from_y} {bend} {y} {x} {y}");
        head = format!("M{x} {}L{tip} {y}L{x} {}Z", y - HEAD / 2.0, y + HEAD / 2.0);
    }
    format!(
        "<path d=\"{line}\" fill=\"none\" stroke=\"{colour}\" stroke-width=\"{thickness}\"/>\
         <path d=\"{head}\" fill=\"{colour}\"/>\n"
    )
}

fn card(node: &Node, lines: &[Line], [x, y, width, height]: [f64; 4]) -> String {
    let (outline, fill) = colours(node.state);
    let is_tentative = !node.when.is_empty() || node.state == Some(State::Pending);
    let dashes = if is_tentative { " stroke-dasharray=\"5 3\"" } else { "" };
    let mut text = format!(
        "<g><rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{fill}\" \
         stroke=\"{outline}\" stroke-width=\"1.2\"{dashes}/>"
    );
    for (row, Line { text: words, size, colour, weight }) in lines.iter().enumerate() {
        let (x, y, words) = (x + PADDING, y + 23.0 + 17.0 * row as f64, escape(words));
        text += &format!(
            "<text x=\"{x}\" y=\"{y}\" font-size=\"{size}\" font-weight=\"{weight}\" fill=\"{colour}\">{words}</text>"
        );
    }
    text + "</g>\n"
}
