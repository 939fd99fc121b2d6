//! Takes a chart from install to uninstall with Helm and with kadenz, a cluster each, and compares.

use kadenz_tests::platform::archive;

use super::charts::{CHANGED, Chart};
use super::compare::{Objects, differences, report};
use super::footprint;
use super::random::{self, Field, RandomValues};
use super::records::{self, Contents};
use crate::apply::assert_quiet;

const STEPS: [&str; 4] = ["install", "upgrade", "rollback", "uninstall"];

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Helm,
    Kadenz,
}

/// What one tool made of a chart. The lists have an item for each of the [`STEPS`].
struct Lifecycle {
    objects: [Objects; 4],
    hooks: [Vec<String>; 4],
    /// The record of the upgrade.
    record: Contents,
    /// The releases and revisions after the rollback.
    listings: Objects,
}

pub fn assert_same_lifecycle(chart: &Chart) {
    let random = random::drawn_by(chart);
    let [mut helm, mut kadenz] =
        [Tool::Helm, Tool::Kadenz].map(|it| run_lifecycle(it, chart, &random));

    let upgraded = differences(&helm.objects[0], &kadenz.objects[1]);
    let mut new_values = upgraded.iter().filter_map(|it| it.right);
    assert!(new_values.any(|it| it.to_string().contains(CHANGED)), "the upgrade changed no object");

    allow_for_uninstall(&mut helm, &mut kadenz);
    let mut faults = Vec::new();
    for (place, step) in STEPS.iter().enumerate() {
        faults.extend(report(step, &helm.objects[place], &kadenz.objects[place]));
        let (theirs, ours) = (&helm.hooks[place], &kadenz.hooks[place]);
        if theirs != ours {
            faults.push(format!("{step}: Helm's order is {theirs:?}, kadenz's {ours:?}"));
        }
    }
    faults.extend(report("helm get manifest", &helm.record.manifest, &kadenz.record.manifest));
    faults.extend(report("helm get hooks", &helm.record.hooks, &kadenz.record.hooks));
    faults.extend(report("helm get", &helm.record.rest, &kadenz.record.rest));
    faults.extend(report("helm", &helm.listings, &kadenz.listings));
    assert!(faults.is_empty(), "{} differs:\n{}", chart.name, faults.join("\n"));
}

/// An uninstall differs from Helm's by design: it keeps every CRD, and removes what hooks left.
fn allow_for_uninstall(helm: &mut Lifecycle, kadenz: &mut Lifecycle) {
    let [.., before, after] = &mut helm.objects;
    let crds = before.iter().filter(|(_, it)| it["kind"] == "CustomResourceDefinition");
    after.extend(crds.map(|(id, crd)| (id.clone(), crd.clone())));
    after.retain(|id, _| !kadenz.record.hooks.contains_key(id));
}

fn run_lifecycle(tool: Tool, chart: &Chart, random: &[Field]) -> Lifecycle {
    let t = super::cluster();
    t.namespace(chart.namespace);
    if let Some((needed, flags)) = chart.needs {
        let (archive, namespace) = (archive(needed), chart.namespace);
        t.run("helm", format!("install {needed} '{archive}' -n {namespace} {flags}")).ok();
    }

    let (start, mut values) = (t.mark(), RandomValues::new(random));
    let mut step = |command: &str| {
        let mark = t.mark();
        t.run(if tool == Tool::Helm { "helm" } else { "kadenz" }, command).ok();
        let audit = t.audit();
        let objects = footprint::snapshot(&t, &footprint::changes(&audit.since(start)));
        (values.number(objects), footprint::changes(&audit.since(mark)))
    };

    let [install, upgrade, rollback, uninstall] = commands(tool, chart);
    let installed = step(&install);
    if tool == Tool::Kadenz {
        assert_quiet(&t, &install);
    }
    let upgraded = step(&upgrade);
    let mut record = records::contents(&t, chart);
    let rolled_back = step(&rollback);
    let listings = records::listings(&t, chart);
    let uninstalled = step(&uninstall);
    let left = t.within(chart.namespace).names(&format!("secrets owner=helm,name={}", chart.name));
    assert!(left.is_empty(), "the uninstall left {left:?}");

    (record.manifest, record.hooks) = (values.number(record.manifest), values.number(record.hooks));
    let steps = [installed, upgraded, rolled_back, uninstalled];
    let hooks = steps.each_ref().map(|it| footprint::order_of_hooks(&t, &it.1, &record.hooks));
    Lifecycle { objects: steps.map(|it| it.0), hooks, record, listings }
}

/// The arguments for each of the [`STEPS`].
fn commands(tool: Tool, chart: &Chart) -> [String; 4] {
    let Chart { name, namespace, helm_flags, .. } = chart;
    let each = |flag: &str, words: &[&str], end: &str| -> String {
        words.iter().map(|word| format!(" {flag} {word}{end}")).collect()
    };
    let (given, changes) =
        (chart.arguments(), each("--set", chart.changes, &format!("={CHANGED}")));
    let assumed = each("--assume-ready", chart.assume_ready, "");
    match tool {
        // kadenz always waits for the workloads, so Helm does too.
        Tool::Helm => [
            format!("install {name} {given} --wait {helm_flags}"),
            format!("upgrade {name} {given} --wait{changes}"),
            format!("rollback {name} -n {namespace} --wait"),
            format!("uninstall {name} -n {namespace}"),
        ],
        Tool::Kadenz => [
            format!("apply {given} --instance {name} -o json{assumed}"),
            format!("apply {given} --instance {name}{assumed}{changes}"),
            format!("rollback {name} -n {namespace}"),
            format!("uninstall {name} -n {namespace}"),
        ],
    }
}
