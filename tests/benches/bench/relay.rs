//! A chain of Deployments under a controller, beside a bare client that only creates and watches.

use kadenz_tests::{Api, Object, Test, deployment, json, yaml};

use crate::measure::{RUNS, median, seconds};
use crate::{floor, stacks};

const LINKS: usize = 10;

pub fn run(t: &Test) {
    t.package("workload", "", &[("app.yaml.hbs", &deployment("{{Name}}", ""))]);
    let chain = stacks::dependencies(&stacks::chain(LINKS), json!({"package": "../workload"}));
    t.package("relay", &chain, &[]);

    let (mut ours, mut bare) = (Vec::new(), Vec::new());
    for run in 0..RUNS {
        let api = t.namespace(&format!("$NS-ours-{run}"));
        t.kadenz(format!("install ./relay --skip-instance -n {}", api.ns)).ok();
        let _controller = t.controller_with(format!("--watch-namespace {}", api.ns));
        ours.push(until_available(&api, || floor::create_instance(&api, "s", "relay-1.0.0"), drop));
        api.wait_ready("s");

        let api = t.namespace(&format!("$NS-bare-{run}"));
        let create = |link| {
            floor::create(&api, "deploy", &yaml(&deployment(&format!("s-n{link}"), ""))[0]);
        };
        bare.push(until_available(&api, || create(0), create));
    }
    let [ours, bare] = [median(&ours), median(&bare)];
    println!("  kadenz {ours:.2} s, a bare client {bare:.2} s, {:.2} times as long", ours / bare);
}

/// The time from `begin` until the last link is available. `next` hears of each later link's turn.
fn until_available(api: &Api, begin: impl FnOnce(), next: impl Fn(usize)) -> f64 {
    let mut changes = api.watch("deploy");
    seconds(|| {
        begin();
        for link in 0..LINKS {
            let name = format!("s-n{link}");
            let is_available = |it: &kadenz_tests::Value| {
                it.text("/metadata/name") == name && it["status"]["availableReplicas"] == 1
            };
            changes.find(is_available).unwrap();
            if link + 1 < LINKS {
                next(link + 1);
            }
        }
    })
}
