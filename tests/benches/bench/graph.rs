//! Resolving and planning a large graph, with no cluster.

use kadenz_tests::{Test, json};

use crate::measure::{self, RUNS, median};
use crate::stacks;

pub fn run(t: &Test) {
    stacks::write_leaves(t);
    for nodes in [200, 2000] {
        // Each node needs the one before it, and one far back.
        let needs =
            |node: usize| if node < 3 { Vec::from_iter(0..node) } else { vec![node / 2, node - 1] };
        let shape: stacks::Shape = (0..nodes).map(needs).collect();
        t.package("graph", &stacks::dependencies(&shape, json!({"package": "../leaf"})), &[]);
        assert_eq!(
            t.kadenz("render ./graph").ok().stdout.matches("kind: ConfigMap").count(),
            nodes
        );
        let times: Vec<_> =
            (0..RUNS).map(|_| measure::command(t.command("kadenz", "render ./graph"))).collect();
        println!("  {nodes} nodes, {} edges: {:.3} s", shape.concat().len(), median(&times));
    }
}
