//! The stacks that are timed, written once for kadenz and once for helmfile.

use kadenz_tests::{Test, Value, config_map, json};

/// For each node, those that it needs.
pub type Shape = Vec<Vec<usize>>;

pub fn chain(nodes: usize) -> Shape {
    (0..nodes).map(|node| node.checked_sub(1).into_iter().collect()).collect()
}

pub fn fan(nodes: usize) -> Shape {
    vec![Vec::new(); nodes]
}

fn nodes(shape: &Shape, mut each: Value) -> Value {
    let node = |(index, needs): (usize, &Vec<usize>)| {
        each["name"] = json!(format!("n{index}"));
        each["needs"] = needs.iter().map(|need| format!("n{need}")).collect();
        each.clone()
    };
    shape.iter().enumerate().map(node).collect()
}

/// The package `leaf` and the chart `chart`, each of one ConfigMap.
pub fn write_leaves(t: &Test) {
    t.package("leaf", "", &[("map.yaml.hbs", &config_map("{{Name}}", "key: value"))]);
    t.write("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
    t.write("chart/templates/map.yaml", config_map("{{ .Release.Name }}", "key: value"));
}

/// The `dependencies` key of a package. `source` says what each node is.
pub fn dependencies(shape: &Shape, source: Value) -> String {
    format!("dependencies: {}", nodes(shape, source))
}

pub fn helmfile(shape: &Shape, namespace: &str) -> String {
    let releases = nodes(shape, json!({"chart": "./chart", "namespace": namespace}));
    format!("helmDefaults:\n  wait: true\n  createNamespace: false\nreleases:\n  {releases}\n")
}
