//! Draws blocks that edges join, in columns. A long, thin graph wraps into bands, as text does.

use kadenz_ops::tree::layout::{self, Arrow, Layout};

use super::block::{Block, Edge, Link, Point, width_for};

const COLUMN_GAP: f64 = 64.0;
const ROW_GAP: f64 = 20.0;
const LANE: f64 = 14.0;
const BAND_GAP: f64 = 48.0;
/// How far an edge to the next band keeps from the blocks.
const TURN: f64 = 24.0;
/// A graph up to this wide is never wrapped.
const ALWAYS_FITS: f64 = 1800.0;

#[derive(Clone, Copy, Default)]
struct Column {
    band: usize,
    left: f64,
    width: f64,
}

/// A row of columns.
#[derive(Clone, Copy)]
struct Band {
    /// What to add to a height of the layout.
    shift: f64,
    bottom: f64,
}

pub fn arrange(blocks: Vec<Block>, edges: Vec<(Arrow, Vec<Link>)>) -> Block {
    let sizes: Vec<_> = blocks.iter().map(|block| (block.width, block.height)).collect();
    let heights: Vec<_> = sizes.iter().map(|(_, height)| height + ROW_GAP).collect();
    let arrows: Vec<_> = edges.iter().map(|(arrow, _)| *arrow).collect();
    let layout = lowest(&heights, &arrows);

    // A lane has no size of its own.
    let size = |slot: usize| sizes.get(slot).copied().unwrap_or_default();
    let columns = columns(&layout, size);
    let bands = bands(&layout, &columns, size);
    let column = |slot: usize| columns[layout.slots[slot].column];
    let middle = |slot: usize| (layout.slots[slot].y + bands[column(slot).band].shift).round();

    let mut whole = Block::default();
    for (slot, block) in blocks.into_iter().enumerate() {
        let corner = (column(slot).left, middle(slot) - block.height / 2.0);
        whole.place(block, corner);
    }

    for (route, (_, links)) in layout.routes.iter().zip(edges) {
        let mut points = Vec::<Point>::new();
        for step in route.windows(2) {
            let (from, to) = (column(step[0]), column(step[1]));
            let (from_y, to_y, right) = (middle(step[0]), middle(step[1]), from.left + from.width);
            points.extend([(from.left + size(step[0]).0, from_y), (right, from_y)]);
            if from.band != to.band {
                let (out, back) = (right + TURN, to.left - TURN);
                let between = bands[from.band].bottom + BAND_GAP / 2.0;
                points.extend([(out, from_y), (out, between), (back, between), (back, to_y)]);
            }
            points.push((to.left, to_y));
        }
        points.dedup();

        whole.width = points.iter().map(|point| point.0).fold(whole.width, f64::max);
        whole.height = points.iter().map(|point| point.1).fold(whole.height, f64::max);
        whole.edges.push(Edge { points, links });
    }
    whole
}

/// Blocks stand either as late or as early as they can. The first makes a tall column of all that
/// nothing needs, and the second of all that needs nothing.
fn lowest(heights: &[f64], arrows: &[Arrow]) -> Layout {
    let late = layout::arrange(heights, arrows, LANE);
    let reversed: Vec<_> = arrows.iter().map(|&(first, then)| (then, first)).collect();
    let mut early = layout::arrange(heights, &reversed, LANE);

    let last = early.slots.iter().map(|slot| slot.column).max().unwrap_or(0);
    early.slots.iter_mut().for_each(|slot| slot.column = last - slot.column);
    early.routes.iter_mut().for_each(|route| route.reverse());

    let height = |layout: &Layout| layout.slots.iter().map(|slot| slot.y).fold(0.0, f64::max);
    if height(&early) < 0.8 * height(&late) { early } else { late }
}

fn columns(layout: &Layout, size: impl Fn(usize) -> (f64, f64)) -> Vec<Column> {
    let count = layout.slots.iter().map(|slot| slot.column + 1).max().unwrap_or(0);
    let (mut columns, mut height) = (vec![Column::default(); count], 0.0_f64);
    for (place, slot) in layout.slots.iter().enumerate() {
        columns[slot.column].width = columns[slot.column].width.max(size(place).0);
        height = height.max(slot.y + size(place).1 / 2.0);
    }

    let width: f64 = columns.iter().map(|column| column.width + COLUMN_GAP).sum();
    let limit = ALWAYS_FITS.max(width_for(width * (height + BAND_GAP)));
    let wraps = width > 1.5 * limit;

    let margin = if wraps { TURN } else { 0.0 };
    let (mut band, mut left) = (0, margin);
    for column in &mut columns {
        if wraps && left > margin && left + column.width > limit {
            (band, left) = (band + 1, margin);
        }
        (column.band, column.left) = (band, left);
        left += column.width + COLUMN_GAP;
    }
    columns
}

fn bands(layout: &Layout, columns: &[Column], size: impl Fn(usize) -> (f64, f64)) -> Vec<Band> {
    let count = columns.last().map_or(0, |column| column.band + 1);
    let mut spans = vec![(f64::MAX, f64::MIN); count];
    for (place, slot) in layout.slots.iter().enumerate() {
        let (span, half) = (&mut spans[columns[slot.column].band], size(place).1 / 2.0);
        *span = (span.0.min(slot.y - half), span.1.max(slot.y + half));
    }

    let mut top = 0.0;
    let band = |(from, to): (f64, f64)| {
        let band = Band { shift: top - from, bottom: (top + to - from).round() };
        top = band.bottom + BAND_GAP;
        band
    };
    spans.into_iter().map(band).collect()
}
