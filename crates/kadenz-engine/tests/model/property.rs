//! Random graphs, event orders, failures and changes of spec, under the [rules](crate::rules).
//!
//! `KADENZ_SEEDS=100..5000` runs other seeds than the usual few.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use kadenz_api::{Instance, InstanceSpec, ObjectId, ObjectReference, Request, build};
use kadenz_engine::Mode;
use serde_json::json;

use crate::driver::Driver;
use crate::graphs::{self, VERSIONS};
use crate::rules::{self, Rules};

const SEEDS: Range<u64> = 0..30;
/// The write that retries a failed shared child is refused.
const RARE: [u64; 1] = [213];

#[test]
fn random_graphs_keep_their_order_settle_and_leave_nothing_behind() {
    let seeds = std::env::var("KADENZ_SEEDS").map_or(SEEDS, |text| {
        let (from, to) = text.split_once("..").expect("KADENZ_SEEDS is a range, such as 0..100");
        from.parse().expect("a number")..to.parse().expect("a number")
    });
    let failed: Vec<_> = seeds.chain(RARE).filter(|seed| !holds_for(*seed)).collect();
    assert!(failed.is_empty(), "it fails for the seeds {failed:?}");
}

fn holds_for(seed: u64) -> bool {
    let mut driver = Driver::new(seed, [Mode::Direct, Mode::Resident][(seed % 2) as usize]);
    let holds = catch_unwind(AssertUnwindSafe(|| play(&mut driver))).is_ok();
    if !holds {
        let last = &driver.log[driver.log.len().saturating_sub(400)..];
        println!("  {}\nseed {seed} ends here", last.join("\n  "));
    }
    holds
}

fn play(driver: &mut Driver) {
    let (second, shared_in) = if driver.dice.percent(50) { ("a", "a") } else { ("b", "common") };
    for spec in graphs::packages(&mut driver.dice, shared_in) {
        for namespace in ["a", second] {
            driver.cluster.publish(namespace, &spec);
        }
    }
    let roots = [(ObjectId::instance("a", "one"), "p0"), (ObjectId::instance(second, "two"), "p1")];
    let mut user = User { roots: roots.into(), requests: 0 };
    driver.rules = Some(Rules::default());
    for _ in 0..2 {
        driver.trouble = [0, 5, 20][driver.dice.below(3)];
        let breaks = driver.dice.percent(20);
        driver.failing_jobs = breaks.into();
        for _ in 0..=driver.dice.below(4) {
            user.change_something(driver);
            let steps = driver.dice.below(300);
            driver.run(steps);
        }
        driver.settle();
        driver.failing_jobs = 0;
        if breaks {
            user.resume(driver);
        }
        user.check_at_rest(driver);
    }
    for id in user.roots.keys() {
        if driver.cluster.instances.contains_key(id) {
            user.change_something(driver);
            let steps = driver.dice.below(150);
            driver.run(steps);
            break;
        }
    }
    for id in user.roots.clone().keys() {
        user.uninstall(driver, id);
    }
    driver.settle();
    user.check_at_rest(driver);
}

struct User {
    /// Each with its package.
    roots: BTreeMap<ObjectId, &'static str>,
    requests: usize,
}

impl User {
    fn request(&mut self) -> Request {
        self.requests += 1;
        build!(Request { id: self.requests.to_string(), retry: true, repair: true })
    }

    fn change_something(&mut self, driver: &mut Driver) {
        let roots = Vec::from_iter(self.roots.clone());
        let (id, package) = &roots[driver.dice.below(roots.len())];
        let version =
            ObjectReference::named(format!("{package}-{}", VERSIONS[driver.dice.below(2)]));
        let mut instance = match driver.cluster.instances.get(id) {
            Some(live) if live.is_leaving() => return,
            Some(_) if driver.dice.percent(20) => return self.uninstall(driver, id),
            Some(live) => Instance::clone(live),
            None => {
                Instance::new(&id.name, build!(InstanceSpec { operator_version: version.clone() }))
            }
        };
        instance.metadata.namespace = Some(id.namespace.clone());
        let spec = &mut instance.spec;
        match driver.dice.below(3) {
            0 => spec.operator_version = version,
            1 => drop(spec.parameters.insert("VALUE".into(), driver.dice.below(3).to_string())),
            _ => drop(spec.parameters.insert("ON".into(), driver.dice.percent(40).to_string())),
        }
        // The command line sends a request with each change, and kubectl does not.
        if driver.dice.percent(50) {
            spec.request = self.request();
        }
        driver.log.push(format!("the user sets {id:#} to {}", json!(spec)));
        driver.cluster.put_instance(instance);
    }

    fn uninstall(&mut self, driver: &mut Driver, id: &ObjectId) {
        let Some(live) = driver.cluster.instances.get(id).filter(|it| !it.is_leaving()) else {
            return;
        };
        driver.log.push(format!("the user uninstalls {id:#}"));
        if live.metadata.finalizers.is_some() && driver.dice.percent(50) {
            let now = serde_json::from_value(json!(driver.now())).expect("a time");
            driver.cluster.edit(id, |it| it.metadata.deletion_timestamp = now);
        } else {
            let mut request = self.request();
            request.uninstall = true;
            driver.cluster.edit(id, |it| it.spec.request = request);
        }
    }

    /// One retry of each stalled root must do, since no Job fails any more.
    fn resume(&mut self, driver: &mut Driver) {
        for id in self.roots.clone().keys() {
            if driver.cluster.instances.get(id).is_some_and(|it| it.stalled().is_some()) {
                driver.log.push(format!("the user resumes {id:#}"));
                let request = self.request();
                driver.cluster.edit(id, |it| it.spec.request = request);
                driver.settle();
            }
        }
    }

    fn check_at_rest(&self, driver: &mut Driver) {
        let is_installed = |id: &&ObjectId| driver.cluster.instances.contains_key(*id);
        rules::check_at_rest(
            &driver.cluster,
            self.roots.keys().filter(is_installed).cloned().collect(),
        );
        let (version, logged) = (driver.cluster.version, driver.log.len());
        driver.restart();
        driver.settle();
        assert_eq!(driver.log[logged + 1..], [""; 0], "a settled tree was written to");
        assert_eq!(driver.cluster.version, version, "a settled tree changed");
    }
}
