//! Arranges the parts of one bundle: those that edges join in columns, and the rest side by side.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_ops::tree::layout::Arrow;

use super::block::{Block, Link, Shape, Tile};
use super::layered;

/// From this many on, parts with the very same edges form a grid, and not one tall column.
const CROWD: usize = 6;
const GROUP_PADDING: f64 = 12.0;

pub fn arrange(parts: Vec<Block>, links: Vec<(Arrow, Link)>) -> Block {
    let arrows: Vec<_> = links.iter().map(|(arrow, _)| *arrow).collect();
    let (blocks, block_of) = group_twins(parts, &arrows);

    let mut edges = BTreeMap::<Arrow, Vec<Link>>::new();
    for ((first, then), link) in links {
        edges.entry((block_of[first], block_of[then])).or_default().push(link);
    }

    let island_of = islands(blocks.len(), edges.keys());
    let mut islands = BTreeMap::<usize, (Vec<Block>, Vec<(Arrow, Vec<Link>)>)>::new();
    let mut place_in_island = Vec::new();
    for (block, island) in blocks.into_iter().zip(&island_of) {
        let members = &mut islands.entry(*island).or_default().0;
        place_in_island.push(members.len());
        members.push(block);
    }
    for ((first, then), links) in edges {
        let arrow = (place_in_island[first], place_in_island[then]);
        islands.entry(island_of[first]).or_default().1.push((arrow, links));
    }

    // Lone parts fill the gaps that the larger pieces leave. A bundle keeps its place when folded.
    let mut pieces: Vec<_> = islands.into_values().collect();
    let is_part = |block: &Block| block.tiles.iter().all(|tile| tile.shape == Shape::Part);
    pieces.sort_by_key(|(blocks, _)| matches!(blocks.as_slice(), [lone] if is_part(lone)));
    Block::pack(pieces.into_iter().map(|(blocks, edges)| layered::arrange(blocks, edges)).collect())
}

/// The blocks that are left once each crowd is one, and the block that each part is in.
fn group_twins(parts: Vec<Block>, arrows: &[Arrow]) -> (Vec<Block>, Vec<usize>) {
    let mut neighbours = vec![(BTreeSet::new(), BTreeSet::new()); parts.len()];
    for &(first, then) in arrows {
        neighbours[then].0.insert(first);
        neighbours[first].1.insert(then);
    }
    let mut twins = BTreeMap::<_, Vec<usize>>::new();
    for (part, edges) in neighbours.iter().enumerate() {
        twins.entry(edges).or_default().push(part);
    }

    let (mut members, mut block_of) = (Vec::<Vec<Block>>::new(), Vec::<usize>::new());
    for (place, (part, edges)) in parts.into_iter().zip(&neighbours).enumerate() {
        let has_edges = !edges.0.is_empty() || !edges.1.is_empty();
        let crowd = twins.get(edges).filter(|twins| has_edges && twins.len() >= CROWD);
        match crowd.and_then(|twins| twins.first()).filter(|first| **first < place) {
            Some(&first) => block_of.push(block_of[first]),
            None => {
                block_of.push(members.len());
                members.push(Vec::new());
            }
        }
        members[block_of[place]].push(part);
    }
    (members.into_iter().map(group).collect(), block_of)
}

fn group(parts: Vec<Block>) -> Block {
    let is_crowd = parts.len() > 1;
    let grid = Block::pack(parts);
    let Some(first) = grid.tiles.first().filter(|_| is_crowd) else { return grid };

    let tile = Tile::new(Shape::Group, first.key.clone(), "", first.bundle.clone());
    let size = (grid.width + 2.0 * GROUP_PADDING, grid.height + 2.0 * GROUP_PADDING);
    let mut ground = Block::of(tile, size);
    ground.place(grid, (GROUP_PADDING, GROUP_PADDING));
    ground
}

/// For each block, the first of all that arrows join it to.
fn islands<'a>(count: usize, arrows: impl Iterator<Item = &'a Arrow>) -> Vec<usize> {
    let mut neighbours = vec![Vec::new(); count];
    for &(first, then) in arrows {
        neighbours[first].push(then);
        neighbours[then].push(first);
    }

    let mut island_of = vec![None; count];
    for start in 0..count {
        let mut open = vec![start];
        while let Some(block) = open.pop() {
            if island_of[block].is_none() {
                island_of[block] = Some(start);
                open.extend(&neighbours[block]);
            }
        }
    }
    island_of.into_iter().flatten().collect()
}
