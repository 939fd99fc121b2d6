//! Where the parts of a tree are drawn. Pure.
//!
//! A bundle is a frame round its parts, and each edge joins two parts of one bundle. A shared part
//! is drawn in each bundle that uses it. Nothing here depends on a state, so that no part moves
//! while a rollout goes on.

mod block;
mod layered;
mod siblings;

use std::collections::{BTreeSet, HashMap};

use kadenz_api::ObjectId;
use kadenz_ops::tree::{Node, Tree};

pub use self::block::Block;
use self::block::{Link, Shape, Tile};
use crate::views::key;
use crate::views::tree::edge_key;

/// `assets/graph.css` draws a part to this size.
const PART: (f64, f64) = (232.0, 78.0);
const HEADER: f64 = 46.0;
const PADDING: f64 = 20.0;
/// Room for a bundle's name, state and time.
const NARROWEST_FRAME: f64 = 360.0;
/// A deeper bundle stays folded, and can be opened as a tree of its own.
const DEEPEST: usize = 16;

pub fn draw(tree: &Tree, folded: &BTreeSet<ObjectId>) -> Block {
    let root = tree.root();
    Drawing { tree, folded }.part(root, &root.title, None, 0)
}

struct Drawing<'a> {
    tree: &'a Tree,
    folded: &'a BTreeSet<ObjectId>,
}

impl Drawing<'_> {
    fn part(&self, node: &Node, label: &str, bundle: Option<&Node>, depth: usize) -> Block {
        let is_repeat = bundle.and_then(|it| self.tree.place_of(&it.id)) != node.parent;
        let shape = match node.children.is_empty() {
            true => Shape::Part,
            false if is_repeat || depth >= DEEPEST => Shape::Closed,
            false if depth > 0 && self.folded.contains(&node.id) => Shape::Folded,
            false => Shape::Frame,
        };
        let tile = Tile::new(shape, key(&node.id), label, bundle.map(|it| key(&it.id)));
        if shape != Shape::Frame {
            return Block::of(tile, PART);
        }

        let content = self.content(node, depth);
        let width = NARROWEST_FRAME.max(content.width + 2.0 * PADDING);
        let mut frame = Block::of(tile, (width, HEADER + content.height + 2.0 * PADDING));
        let left = (width - content.width) / 2.0;
        frame.place(content, (left, HEADER + PADDING));
        frame
    }

    fn content(&self, bundle: &Node, depth: usize) -> Block {
        let mut seen = BTreeSet::new();
        let listed = self.tree.listed_by(bundle).filter(|(_, place)| seen.insert(*place));
        let listed: Vec<_> = listed.map(|(it, place)| (it, &self.tree.nodes()[place])).collect();
        let by_name: HashMap<_, _> = listed.iter().map(|(it, _)| &it.name).zip(0..).collect();

        let mut links = Vec::new();
        for (then, (record, node)) in listed.iter().enumerate() {
            let needed = record.needs.iter().filter_map(|name| Some((name, *by_name.get(name)?)));
            for (name, first) in needed.filter(|(_, first)| *first != then) {
                let (from, to) = (key(&listed[first].1.id), key(&node.id));
                let link = Link { key: edge_key(&bundle.id, name, &record.name), from, to };
                links.push(((first, then), link));
            }
        }

        let part = |(record, node): &(&kadenz_api::ChildRecord, &Node)| {
            self.part(node, &record.name, Some(bundle), depth + 1)
        };
        siblings::arrange(listed.iter().map(part).collect(), links)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::*;

    /// A bundle whose part `n` needs the parts `needs(n)`.
    fn bundle(count: usize, needs: impl Fn(usize) -> Vec<usize>) -> Block {
        let record = |n: usize| {
            let names: Vec<_> = needs(n).iter().map(|it| format!("p{it}")).collect();
            child(&format!("p{n}"), &Vec::from_iter(names.iter().map(String::as_str)))
        };
        draw(&tree([running("root", (0..count).map(record))]), &BTreeSet::new())
    }

    #[test]
    fn any_shape_is_drawn_whole_without_overlap_and_about_as_wide_as_a_screen() {
        type Needs = fn(usize) -> Vec<usize>;
        let shapes: [(&str, Needs); 5] = [
            ("loose", |_| Vec::new()),
            ("chain", |n| Vec::from_iter(n.checked_sub(1))),
            ("hub", |n| Vec::from_iter((n > 0).then_some(0))),
            ("short chains", |n| Vec::from_iter((n % 3 > 0).then(|| n - 1))),
            ("binary", |n| Vec::from_iter(n.checked_sub(1).map(|it| it / 2))),
        ];
        for (name, needs) in shapes {
            let drawn = bundle(60, needs);
            let parts: Vec<_> = drawn.tiles.iter().filter(|it| it.shape == Shape::Part).collect();
            let links = drawn.edges.iter().map(|edge| edge.links.len()).sum::<usize>();
            assert_eq!((parts.len(), links), (60, (0..60).map(|n| needs(n).len()).sum()), "{name}");

            for (place, a) in parts.iter().enumerate() {
                assert!(a.x >= 0.0 && a.x + a.width <= drawn.width, "{name}");
                assert!(a.y >= HEADER && a.y + a.height <= drawn.height, "{name}");
                let is_apart =
                    |b: &&Tile| (a.x - b.x).abs() >= a.width || (a.y - b.y).abs() >= a.height;
                assert!(parts[..place].iter().all(is_apart), "{name}");
            }
            let ratio = drawn.width / drawn.height;
            assert!((0.5..4.0).contains(&ratio), "{name} is {ratio} times as wide as high");
        }
    }

    #[test]
    fn a_shared_bundle_is_open_in_its_first_user_only_and_a_folded_one_hides_its_parts() {
        let tree = tree([
            running("shop", [child("a", &[]), child("b", &[])]),
            running("a", [child("infra/queue", &[])]),
            running("b", [child("infra/queue", &[])]),
            running("infra/queue", [child("zk", &[])]),
        ]);
        let shapes = |folded: &[ObjectId]| {
            let tiles = draw(&tree, &folded.iter().cloned().collect()).tiles;
            tiles
                .iter()
                .map(|it| format!("{} {:?}", it.label, it.shape))
                .collect::<Vec<_>>()
                .join(", ")
        };
        assert_eq!(shapes(&[]), "shop Frame, a Frame, queue Frame, zk Part, b Frame, queue Closed");
        let folded = [ObjectId::instance("default", "a")];
        assert_eq!(shapes(&folded), "shop Frame, a Folded, b Frame, queue Closed");
    }

    #[test]
    fn forged_cycles_and_depths_end() {
        let cycle = tree([running("a", [child("b", &["b"])]), running("b", [child("a", &[])])]);
        assert_eq!(draw(&cycle, &BTreeSet::new()).tiles.len(), 3);
        assert_eq!(bundle(3, |n| vec![(n + 1) % 3]).edges.len(), 3);

        let link = |n: usize| running(&format!("n{n}"), [child(&format!("n{}", n + 1), &[])]);
        assert_eq!(draw(&tree((0..5000).map(link)), &BTreeSet::new()).tiles.len(), DEEPEST + 1);
    }
}
