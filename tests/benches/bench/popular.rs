//! Five widely used charts as one stack, with kadenz and with helmfile, over a link of 50 ms.

use std::time::Duration;

use kadenz_tests::{Object, Test, json, platform};

use crate::measure::{self, FEW_RUNS, median};

const WORK: [&str; 3] = ["install", "again, unchanged", "uninstall"];
const OURS: [&str; 3] =
    ["apply ./platform --instance s", "apply ./platform --instance s", "uninstall s"];
/// `uninstall` waits until the objects are gone, so helmfile does too.
const THEIRS: [&str; 3] =
    ["sync --skip-deps", "sync --skip-deps", "destroy --skip-deps --deleteWait"];

pub fn run(_: &Test) {
    if std::env::var("KADENZ_CORPUS").unwrap_or_default().is_empty() {
        return println!("  not run: it needs the charts, as in `make bench CORPUS=folder`");
    }
    let runs: Vec<_> =
        (0..FEW_RUNS).map(|_| [race("kadenz", OURS), race("helmfile", THEIRS)]).collect();

    for (step, work) in WORK.into_iter().enumerate() {
        let times = |who: usize| Vec::from_iter(runs.iter().map(|run| run[who][step]));
        let [ours, peer] = [median(&times(0)), median(&times(1))];
        let ratio = peer / ours;
        println!("  {work}: kadenz {ours:.1} s, helmfile {peer:.1} s, {ratio:.1} times faster");
    }
}

/// The charts bring CRDs and webhooks, so each run has a cluster of its own.
fn race(program: &str, commands: [&str; 3]) -> [f64; 3] {
    let t = Test::for_benchmark();
    t.kadenz("init --crd-only").ok();
    platform::write_bundle(&t);
    t.write("helmfile.yaml", helmfile());
    let link = t.slow_link(Duration::from_millis(50));
    t.env("KUBECONFIG", &link.kubeconfig);

    commands.map(|args| {
        let time = measure::command(t.command(program, args));
        let releases = t.run("helm", "list --all-namespaces --deployed -o json").ok().json();
        let wanted = if args == commands[2] { 0 } else { platform::PARTS.len() };
        assert_eq!(releases.items("").len(), wanted, "after {program} {args}");
        eprintln!("    {program} {args}: {time:.1} s");
        time
    })
}

fn helmfile() -> String {
    let releases = platform::PARTS.map(|(name, needs)| {
        json!({
            "name": name,
            "namespace": name,
            "chart": format!("./platform/{name}.tgz"),
            "values": Vec::from_iter(platform::values_file(name)),
            "needs": Vec::from_iter(needs.iter().map(|need| format!("{need}/{need}"))),
        })
    });
    format!("helmDefaults:\n  wait: true\nreleases:\n  {}\n", json!(releases))
}
