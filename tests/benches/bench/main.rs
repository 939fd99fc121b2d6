//! The benchmarks behind `docs/performance.md`. Each prints its figures; none asserts a time.

#![allow(clippy::unwrap_used, reason = "a panic is how a benchmark fails")]

mod distant;
mod fleet;
mod floor;
mod gitops;
mod graph;
mod latency;
mod measure;
mod popular;
mod race;
mod relay;
mod size;
mod stacks;
mod ui;

use kadenz_tests::Test;

type Part = fn(&Test);

fn main() {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    let parts: [(&str, Part); 11] = [
        ("race", race::run),
        ("distant", distant::run),
        ("popular", popular::run),
        ("relay", relay::run),
        ("size", size::run),
        ("latency", latency::run),
        ("graph", graph::run),
        ("gitops", gitops::run),
        ("ui", ui::run),
        ("fleet", |t| fleet::run(t, 100, measure::RUNS)),
        ("big-fleet", |t| fleet::run(t, 1000, 1)),
    ];
    if let Some(unknown) = chosen.iter().find(|word| parts.iter().all(|(name, _)| name != word)) {
        panic!("there is no benchmark {unknown}");
    }
    kadenz_tests::set_deadline(std::time::Duration::from_secs(1800));
    for (name, part) in parts {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("\n{name}");
            // A sandbox of its own, so that no part pays for what another left.
            let t = Test::for_benchmark();
            t.kadenz("init --crd-only").ok();
            part(&t);
        }
    }
}
