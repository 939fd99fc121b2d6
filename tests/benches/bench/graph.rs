//! Resolving and planning a large graph, with no cluster.

use kadenz_tests::{Test, Value, config_map, json};

use crate::measure::{RUNS, median, seconds};
use crate::stacks;

pub fn run(t: &Test) {
    stacks::write_leaves(t);
    let output = "outputs: [{name: uri, value: '{{Name}}:80'}]";
    t.package(
        "relay",
        output,
        &[("map.yaml.hbs", &config_map("{{Name}}", "uri: '{{Params.URI}}'"))],
    );
    t.params("relay", "[{name: URI, default: none}]");
    for nodes in [200, 2000] {
        let needs =
            |node: usize| if node < 3 { Vec::from_iter(0..node) } else { vec![node / 2, node - 1] };
        let shape: stacks::Shape = (0..nodes).map(needs).collect();
        let ordered = stacks::dependencies(&shape, json!({"package": "../leaf"}));
        time(t, "each needs two others", nodes, &ordered);
        time(t, "a tree of outputs", nodes, &output_readers(nodes, |node| node / 2));
        time(t, "a chain of outputs", nodes, &output_readers(nodes, |node| node - 1));
    }
}

/// Each node but the first reads an output of its `source`.
fn output_readers(nodes: usize, source: fn(usize) -> usize) -> String {
    let node = |node: usize| {
        let uri =
            if node == 0 { "none".into() } else { format!("{{{{Deps.n{}.uri}}}}", source(node)) };
        json!({"name": format!("n{node}"), "package": "../relay", "parameters": {"URI": uri}})
    };
    format!("dependencies: {}", (0..nodes).map(node).collect::<Value>())
}

fn time(t: &Test, shape: &str, nodes: usize, dependencies: &str) {
    t.package("graph", dependencies, &[]);
    let render = || {
        let output = t.command("kadenz", "render ./graph").output().unwrap();
        assert_eq!(
            String::from_utf8_lossy(&output.stdout).matches("kind: ConfigMap").count(),
            nodes
        );
    };
    let times: Vec<_> = (0..RUNS).map(|_| seconds(render)).collect();
    println!("  {nodes} nodes, {shape}: {:.2} s", median(&times));
}
