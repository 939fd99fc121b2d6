//! How memory grows with the input, and CPU time with the length of a chain.

use std::collections::BTreeMap;

use kadenz_tests::{Test, Value, json};

use crate::measure::{self, FEW_RUNS, median};
use crate::stacks;

const DEFINITIONS: usize = 20;
/// The groups of fields in each, and the fields in each group.
const FIELDS: usize = 38;

pub fn run(t: &Test) {
    chains(t);
    definitions(t);
}

fn chains(t: &Test) {
    stacks::write_leaves(t);
    let [short, long] = [30, 300].map(|links| {
        let chain = stacks::dependencies(&stacks::chain(links), json!({"package": "../leaf"}));
        t.package("chain", &chain, &[]);
        let cpu = |run| {
            let api = t.namespace(&format!("$NS-{links}-{run}"));
            let apply = t.command("kadenz", format!("apply ./chain --instance s -n {}", api.ns));
            let cpu = measure::usage(apply).cpu;
            assert_eq!(api.list("cm kadenz.dev/managed=true").len(), links);
            cpu
        };
        median(&Vec::from_iter((0..FEW_RUNS).map(cpu)))
    });
    let times = long / short;
    println!("  CPU time for a chain of 30: {short:.2} s; of 300: {long:.2} s, {times:.1} times");
}

fn definitions(t: &Test) {
    let (mut peaks, mut input) = (Vec::new(), 0.0);
    for run in 0..FEW_RUNS {
        let texts = (0..DEFINITIONS).map(|it| definition(&format!("r{run}.example.org"), it));
        input = 0.0;
        for (index, text) in texts.enumerate() {
            input += text.len() as f64 / f64::from(1 << 20);
            t.write(&format!("crds/{index}.json"), text);
        }
        let apply = t.command("kadenz", format!("apply ./crds --instance crds-{run}"));
        peaks.push(measure::usage(apply).peak);
    }
    let peak = median(&peaks);
    println!("  {input:.1} MiB of CRDs: peak memory {peak:.0} MiB, {:.1} times", peak / input);
}

fn definition(group: &str, index: usize) -> String {
    let fields = |each: &dyn Fn() -> Value| {
        let all: BTreeMap<_, _> = (0..FIELDS).map(|it| (format!("f{it}"), each())).collect();
        json!({"type": "object", "properties": all})
    };
    // Random, so that it compresses no better than real descriptions do.
    let prose = || Vec::from_iter((0..8).map(|_| uuid::Uuid::new_v4().to_string())).join(" ");
    let schema = fields(&|| fields(&|| json!({"type": "string", "description": prose()})));

    let names = json!({"kind": format!("K{index}"), "plural": format!("k{index}s")});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("k{index}s.{group}")},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    });
    definition.to_string()
}
