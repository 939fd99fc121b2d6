//! A chain and a fan: kadenz, helmfile and the floor in turn, each in a new namespace.

use std::collections::BTreeMap;

use kadenz_tests::{Test, json};

use crate::floor;
use crate::measure::{self, RUNS, median, seconds};
use crate::stacks::{self, Shape};

pub fn run(t: &Test) {
    stacks::write_leaves(t);
    race(t, "chain", &stacks::chain(10));
    race(t, "fan", &stacks::fan(50));
}

fn race(t: &Test, name: &str, shape: &Shape) {
    t.package("packages", &stacks::dependencies(shape, json!({"package": "../leaf"})), &[]);
    t.package("charts", &stacks::dependencies(shape, json!({"helm": {"chart": "../chart"}})), &[]);
    let mut figures: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    let mut note = |what: &str, figure| figures.entry(what.into()).or_default().push(figure);
    for run in 0..RUNS {
        let namespace = |contestant: &str| t.namespace(&format!("$NS-{name}-{contestant}-{run}"));
        for source in ["packages", "charts"] {
            let api = namespace(source);
            for turn in [source.to_owned(), format!("{source} again")] {
                let mark = t.mark();
                note(
                    &turn,
                    measure::command(
                        t.command("kadenz", format!("apply ./{source} --instance s -n {}", api.ns)),
                    ),
                );
                let log = t.audit().since(mark).by_kadenz();
                note(&format!("{turn} requests"), log.requests.len() as f64 / shape.len() as f64);
                if turn.ends_with("again") {
                    log.no_writes();
                }
                note(
                    &format!("{turn} writes"),
                    log.writes().requests.len() as f64 / shape.len() as f64,
                );
            }
            assert_eq!(api.list("cm kadenz.dev/managed=true").len(), shape.len());
        }
        let api = namespace("helmfile");
        t.write("helmfile.yaml", stacks::helmfile(shape, &api.ns));
        for turn in ["helmfile", "helmfile again"] {
            note(turn, measure::command(t.command("helmfile", "sync")));
        }
        assert_eq!(api.list("cm app.kubernetes.io/managed-by=Helm").len(), shape.len());
        t.write("helmfile.yaml", stacks::helmfile(shape, &namespace("skip-deps").ns));
        note("skip-deps", measure::command(t.command("helmfile", "sync --skip-deps")));
        let api = namespace("floor");
        note(
            "floor",
            seconds(|| match name {
                "chain" => (0..shape.len()).for_each(|index| floor::node(&api, index)),
                _ => floor::side_by_side(shape.len(), |index| floor::node(&api, index)),
            }),
        );
    }
    let figure = |what: &str| median(&figures[what]);
    println!("  {name} of {}: floor {:.3} s", shape.len(), figure("floor"));
    println!("    helmfile with --skip-deps: {:.2} s", figure("skip-deps"));
    for turn in ["packages", "packages again", "charts", "charts again"] {
        let peer = figure(if turn.ends_with("again") { "helmfile again" } else { "helmfile" });
        println!(
            "    {turn}: kadenz {:.3} s, helmfile {peer:.2} s, {:.1} times faster; for each node {:.1} requests, {:.1} of them writes",
            figure(turn),
            peer / figure(turn),
            figure(&format!("{turn} requests")),
            figure(&format!("{turn} writes")),
        );
    }
}
