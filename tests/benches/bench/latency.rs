//! From a dependency's workload turning ready to its dependant's first write, by the audit log.

use kadenz_tests::{Test, deployment, json};

use crate::measure::{RUNS, percentile};
use crate::stacks;

const LINKS: usize = 40;

pub fn run(t: &Test) {
    t.package("workload", "", &[("app.yaml.hbs", &deployment("{{Name}}", "100ms"))]);
    let chain = stacks::dependencies(&stacks::chain(LINKS + 1), json!({"package": "../workload"}));
    t.package("relay", &chain, &[]);
    let mut gaps = Vec::new();
    for run in 0..RUNS {
        let (api, mark) = (t.namespace(&format!("$NS-latency-{run}")), t.mark());
        let _controller = t.controller_with(format!("--watch-namespace {}", api.ns));
        t.kadenz(format!("install ./relay --instance s -n {}", api.ns)).ok();
        let log = t.audit().since(mark);
        for link in 0..LINKS {
            let first_write = log.first(&format!("create instance/s-n{}", link + 1)).time;
            // Once a Deployment is ready, its controller has nothing more to write.
            let statuses = log.matching(&format!("status deployment/s-n{link}")).requests;
            let ready =
                statuses.iter().map(|request| request.time).rfind(|time| *time < first_write);
            gaps.push(first_write.duration_since(ready.unwrap()).as_millis_f64());
        }
    }
    println!(
        "  {} links: median {:.0} ms, p99 {:.0} ms",
        gaps.len(),
        percentile(&gaps, 50),
        percentile(&gaps, 99)
    );
}
