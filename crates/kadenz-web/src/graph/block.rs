//! A piece of a drawing, which is put together with others by moving it.

use serde::Serialize;

pub type Point = (f64, f64);

/// The shape to aim for, as width over height.
const SCREEN: f64 = 1.9;
const GAP: f64 = 20.0;

/// Its top left corner is at 0, 0.
#[derive(Debug, Default, Serialize)]
pub struct Block {
    pub width: f64,
    pub height: f64,
    /// Each before those that lie on it.
    pub tiles: Vec<Tile>,
    pub edges: Vec<Edge>,
}

#[derive(Debug, Serialize)]
pub struct Tile {
    pub shape: Shape,
    /// The Instance.
    pub key: String,
    pub label: String,
    /// The bundle that it is drawn in.
    pub bundle: Option<String>,
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    Part,
    /// A bundle with its parts.
    Frame,
    /// A bundle that the user has folded.
    Folded,
    /// A bundle that cannot be opened here.
    Closed,
    /// The ground beneath parts that all have the same edges, and share one line for each.
    Group,
}

/// A line from left to right, for one link or for several.
#[derive(Debug, Serialize)]
pub struct Edge {
    pub points: Vec<Point>,
    pub links: Vec<Link>,
}

/// The Instance `to` waits for the Instance `from`.
#[derive(Debug, Serialize)]
pub struct Link {
    pub key: String,
    pub from: String,
    pub to: String,
}

impl Tile {
    pub fn new(shape: Shape, key: String, label: &str, bundle: Option<String>) -> Self {
        Self { shape, key, label: label.into(), bundle, x: 0.0, y: 0.0, width: 0.0, height: 0.0 }
    }
}

impl Block {
    pub fn of(tile: Tile, (width, height): (f64, f64)) -> Self {
        Self { width, height, tiles: vec![Tile { width, height, ..tile }], edges: Vec::new() }
    }

    /// Puts `other` at this point, and grows to hold it.
    pub fn place(&mut self, mut other: Self, (x, y): Point) {
        let (x, y) = (x.round(), y.round());
        other.tiles.iter_mut().for_each(|tile| (tile.x, tile.y) = (tile.x + x, tile.y + y));
        let points = other.edges.iter_mut().flat_map(|edge| &mut edge.points);
        points.for_each(|point| *point = (point.0 + x, point.1 + y));

        self.width = self.width.max(x + other.width);
        self.height = self.height.max(y + other.height);
        self.tiles.append(&mut other.tiles);
        self.edges.append(&mut other.edges);
    }

    /// Puts blocks in their order into rows, each as high up as there is room for it.
    pub fn pack(blocks: Vec<Self>) -> Self {
        let area: f64 = blocks.iter().map(|it| (it.width + GAP) * (it.height + GAP)).sum();
        let widest = blocks.iter().map(|block| block.width).fold(0.0, f64::max);
        let limit = widest.max(width_for(area));

        let (mut whole, mut taken) = (Self::default(), Vec::<(f64, f64, f64)>::new());
        for block in blocks {
            let floor = |x: f64| {
                let under = taken.iter().filter(|it| it.0 < x + block.width + GAP && x < it.1);
                under.map(|it| it.2).fold(0.0, f64::max)
            };
            let lefts = [0.0].into_iter().chain(taken.iter().map(|it| it.1));
            let spots = lefts.filter(|x| x + block.width <= limit).map(|x| (x, floor(x)));
            let (x, y) = spots
                .min_by(|a, b| a.1.total_cmp(&b.1).then(a.0.total_cmp(&b.0)))
                .unwrap_or_default();

            // What lies wholly above the new block no longer matters.
            let (right, bottom) = (x + block.width + GAP, y + block.height + GAP);
            taken.retain(|it| it.0 < x || it.1 > right);
            taken.push((x, right, bottom));
            whole.place(block, (x, y));
        }
        whole
    }
}

/// The width at which this area has the shape of a screen.
pub fn width_for(area: f64) -> f64 {
    (area * SCREEN).sqrt()
}
