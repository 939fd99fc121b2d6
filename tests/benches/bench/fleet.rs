//! Many trees of ten Instances under one controller: time, memory, and quiet once settled.

use std::thread::sleep;
use std::time::Duration;

use kadenz_tests::{Api, Audit, Controller, Object, Test, Value, config_map, json};

use crate::measure::{cpu, median, memory, seconds};
use crate::{floor, stacks};

const TREE: usize = 10;
/// How long a settled controller is observed.
const QUIET: Duration = Duration::from_secs(10);

pub fn run(t: &Test, trees: usize, runs: usize) {
    stacks::write_leaves(t);
    let children = stacks::dependencies(&stacks::fan(TREE - 1), json!({"package": "../leaf"}));
    t.package("tree", &children, &[("map.yaml.hbs", &config_map("{{Name}}", "key: value"))]);
    let nodes = trees * TREE;
    let (mut floors, mut times, mut peaks) = (Vec::new(), Vec::new(), Vec::new());
    for run in 1..=runs {
        let bare = t.namespace(&format!("$NS-floor-{trees}-{run}"));
        floors.push(seconds(|| floor::side_by_side(nodes, |index| floor::node(&bare, index))));
        let api = t.namespace(&format!("$NS-fleet-{trees}-{run}"));
        t.kadenz(format!("install ./tree --skip-instance -n {}", api.ns)).ok();
        let controller = t.controller_with(format!("--watch-namespace {}", api.ns));
        let mark = t.mark();
        times.push(seconds(|| install(&api, trees)));
        await_idle(controller.pid());
        peaks.push(memory(controller.pid(), "VmHWM"));
        if run < runs {
            continue;
        }
        let (time, floor) = (median(&times), median(&floors));
        println!(
            "  {nodes} Instances: {time:.1} s, floor {floor:.1} s, {:.1} times the floor",
            time / floor
        );
        let requests = work(&t.audit().since(mark)).requests.len() as f64 / nodes as f64;
        println!(
            "    peak memory {:.0} MiB, {:.1} s of CPU, {requests:.1} requests for each",
            median(&peaks),
            cpu(controller.pid())
        );
        let mark = t.mark();
        sleep(QUIET);
        println!(
            "    once settled: {} requests in {QUIET:?}, watches and the Lease aside",
            work(&t.audit().since(mark)).requests.len()
        );
        drop(controller);
        let controller = restart(t, &api, "after a restart");
        if runs > 1 {
            // With a Pod of its own, the controller has a reason to watch Pods.
            t.write("pod.yaml", pod("ours").to_string());
            t.kadenz(format!("apply pod.yaml --instance pod -n {}", api.ns)).ok();
            let before = memory(controller.pid(), "VmRSS");
            add_foreign_objects(&api);
            println!(
                "    as someone else adds 10,000 ConfigMaps and 2,000 Pods: {before:.1} MiB, then {:.1} MiB",
                memory(controller.pid(), "VmRSS")
            );
            drop(controller);
            restart(t, &api, "after a restart among those");
        }
    }
}

fn install(api: &Api, trees: usize) {
    floor::side_by_side(trees, |tree| {
        floor::create_instance(api, &format!("t{tree}"), "tree-1.0.0")
    });
    for tree in (0..trees).rev() {
        // Often enough not to blur the time, and seldom enough not to add to it.
        while !api.get(&format!("instance/t{tree}")).is_ready() {
            sleep(Duration::from_millis(100));
        }
    }
}

pub fn work(log: &Audit) -> Audit {
    log.by_kadenz().filter(|request| request.verb != "watch" && request.resource != "leases")
}

/// Returns after a second in which the process used next to no CPU.
pub fn await_idle(pid: u32) {
    let mut before = f64::MIN;
    while cpu(pid) - std::mem::replace(&mut before, cpu(pid)) > 0.015 {
        sleep(Duration::from_secs(1));
    }
}

fn restart(t: &Test, api: &Api, when: &str) -> Controller {
    let mark = t.mark();
    let controller = t.controller_with(format!("--watch-namespace {}", api.ns));
    await_idle(controller.pid());
    let log = work(&t.audit().since(mark));
    let writes = log.writes().filter(|request| request.namespace == api.ns).requests.len();
    println!(
        "    {when}: {writes} writes, {} requests, peak memory {:.0} MiB",
        log.requests.len(),
        memory(controller.pid(), "VmHWM")
    );
    controller
}

fn pod(name: &str) -> Value {
    let spec = json!({"containers": [{"name": "app", "image": "app:1"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})
}

fn add_foreign_objects(api: &Api) {
    floor::side_by_side(10_000, |index| {
        let (metadata, data) =
            (json!({"name": format!("other-{index}")}), json!({"text": "x".repeat(1024)}));
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        floor::create(api, "cm", &map);
    });
    floor::side_by_side(2_000, |index| floor::create(api, "pod", &pod(&format!("other-{index}"))));
}
