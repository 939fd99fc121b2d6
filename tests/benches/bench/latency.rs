//! From a dependency's workload turning ready to its dependant's first write, by the audit log.

use kadenz_tests::{Test, deployment, json};

use crate::measure::{RUNS, percentile};
use crate::stacks;

const LINKS: usize = 40;

pub fn run(t: &Test) {
    t.package("workload", "", &[("app.yaml.hbs", &deployment("{{Name}}", "100ms"))]);
    let chain = stacks::dependencies(&stacks::chain(LINKS + 1), json!({"package": "../workload"}));
    t.package("relay", &chain, &[]);
    let (mut to_instance, mut to_object) = (Vec::new(), Vec::new());
    for run in 0..RUNS {
        let (api, mark) = (t.namespace(&format!("$NS-latency-{run}")), t.mark());
        let _controller = t.controller_with(format!("--watch-namespace {}", api.ns));
        t.kadenz(format!("install ./relay --instance s -n {}", api.ns)).ok();
        let log = t.audit().since(mark);
        for link in 0..LINKS {
            // Once a Deployment is ready, its controller has nothing more to write.
            let statuses = log.matching(&format!("status deployment/s-n{link}")).requests;
            let ready = statuses.last().unwrap().time;
            for (kind, gaps) in [("instance", &mut to_instance), ("deployment", &mut to_object)] {
                let write = log.first(&format!("create {kind}/s-n{}", link + 1)).time;
                assert!(write > ready, "link {link} did not wait:\n{log}");
                gaps.push(write.duration_since(ready).as_millis_f64());
            }
        }
    }
    for (what, gaps) in [("Instance", to_instance), ("Deployment", to_object)] {
        let [median, p99] = [50, 99].map(|percent| percentile(&gaps, percent));
        println!("  {} links, to the {what}: median {median:.0} ms, p99 {p99:.0} ms", gaps.len());
    }
}
