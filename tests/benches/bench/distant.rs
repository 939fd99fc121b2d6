//! The same charts with kadenz, Helm and helmfile, over a link whose round trip takes 50 ms.

use std::collections::BTreeMap;
use std::time::Duration;

use kadenz_tests::{Test, config_map, json};

use crate::measure::{self, FEW_RUNS, median};
use crate::stacks;

const MAPS: usize = 200;
const LINKS: usize = 10;

/// The work, kadenz's arguments, the peer's command line, and the ConfigMaps that are then there.
const ROWS: [(&str, &str, &str, usize); 5] = [
    ("install 200 ConfigMaps", "install ./wide --instance s", "helm install s ./wide --wait", MAPS),
    (
        "change all",
        "upgrade ./wide --instance s --set text=b",
        "helm upgrade s ./wide --wait --set text=b",
        MAPS,
    ),
    ("uninstall them", "uninstall --instance s", "helm uninstall s --wait", 0),
    ("a chain of 10 charts", "apply ./charts --instance s", "helmfile sync --skip-deps", LINKS),
    ("uninstall the chain", "uninstall --instance s", "helmfile destroy --skip-deps", 0),
];

pub fn run(t: &Test) {
    let map = config_map("map-{{ $index }}", "key: {{ $.Values.text }}");
    t.write("wide/Chart.yaml", "{apiVersion: v2, name: wide, version: 1.0.0}");
    t.write("wide/values.yaml", "text: a");
    t.write(
        "wide/templates/maps.yaml",
        format!("{{{{ range $index := until {MAPS} }}}}\n{map}{{{{ end }}}}"),
    );

    let (chain, chart) = (stacks::chain(LINKS), json!({"helm": {"chart": "../chart"}}));
    stacks::write_leaves(t);
    t.package("charts", &stacks::dependencies(&chain, chart), &[]);

    let link = t.slow_link(Duration::from_millis(50));
    t.env("KUBECONFIG", &link.kubeconfig);
    let mut times = BTreeMap::<_, Vec<f64>>::new();
    for (run, is_peer) in (0..FEW_RUNS).flat_map(|run| [(run, false), (run, true)]) {
        let api = t.namespace(&format!("$NS-{run}-{is_peer}"));
        t.write("helmfile.yaml", stacks::helmfile(&chain, &api.ns));

        for (work, ours, theirs, left) in ROWS {
            let (program, args) =
                theirs.split_once(' ').filter(|_| is_peer).unwrap_or(("kadenz", ours));
            let place =
                if program == "helmfile" { String::new() } else { format!("-n {}", api.ns) };
            let time = measure::command(t.command(program, format!("{args} {place}")));
            times.entry((work, is_peer)).or_default().push(time);

            let maps = api.list("cm").into_iter().filter(|map| map["data"].get("key").is_some());
            assert_eq!(maps.count(), left, "after {program} {args}");
        }
    }

    for (work, _, theirs, _) in ROWS {
        let [ours, peer] = [false, true].map(|is_peer| median(&times[&(work, is_peer)]));
        println!(
            "  {work}: kadenz {ours:.2} s, `{theirs}` {peer:.2} s, {:.1} times faster",
            peer / ours
        );
    }
}
