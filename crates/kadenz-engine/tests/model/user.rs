//! What a user does to two roots, and what befalls their cluster.

use std::collections::BTreeSet;

use kadenz_api::{Instance, InstanceSpec, ObjectId, ObjectReference, Request, build, reason};
use serde_json::json;

use crate::cluster::{Cluster, id_of};
use crate::driver::Driver;
use crate::graphs::VERSIONS;
use crate::losses::Losses;
use crate::{expected, rules};

pub struct User<'a> {
    pub driver: &'a mut Driver,
    /// Each with its package.
    roots: [(ObjectId, &'static str); 2],
    requests: usize,
    lost_renders: BTreeSet<ObjectId>,
}

impl<'a> User<'a> {
    pub fn new(driver: &'a mut Driver, roots: [(ObjectId, &'static str); 2]) -> Self {
        Self { driver, roots, requests: 0, lost_renders: BTreeSet::new() }
    }

    pub fn installed(&self) -> Vec<ObjectId> {
        let ids = self.roots.iter().map(|(id, _)| id.clone());
        ids.filter(|id| self.driver.cluster.instances.contains_key(id)).collect()
    }

    fn any_root(&mut self) -> Option<Instance> {
        let id = self.driver.dice.pick(&self.installed())?;
        Some(Instance::clone(&self.driver.cluster.instances[&id]))
    }

    fn tell_losses(&mut self, news: impl FnOnce(&mut Losses, &Cluster)) {
        let Driver { rules, cluster, .. } = &mut *self.driver;
        news(&mut rules.as_mut().expect("the rules are on").losses, cluster);
    }

    fn request(&mut self) -> Request {
        self.requests += 1;
        build!(Request { id: self.requests.to_string(), retry: true, repair: true })
    }

    fn submit(&mut self, root: Instance) {
        self.driver.log.push(format!("the user sets {} to {}", root.name(), json!(root.spec)));
        self.tell_losses(|losses, cluster| losses.new_input(cluster, &root));
        self.driver.cluster.put_instance(root);
    }

    pub fn run_a_while(&mut self, limit: usize) {
        let steps = self.driver.dice.below(limit);
        self.driver.run(steps);
    }

    pub fn change_something(&mut self) {
        let (id, package) = self.roots[self.driver.dice.below(2)].clone();
        let version = VERSIONS[self.driver.dice.below(2)];
        let operator_version = ObjectReference::named(format!("{package}-{version}"));
        let mut root = match self.driver.cluster.instances.get(&id) {
            Some(live) if live.is_leaving() => return,
            Some(_) if self.driver.dice.percent(10) => return self.uninstall(&id),
            Some(live) => Instance::clone(live),
            None => {
                let mut root = Instance::new(&id.name, build!(InstanceSpec { operator_version }));
                root.metadata.namespace = Some(id.namespace);
                root.spec.parameters.insert("TREE".into(), id.name);
                self.move_cargo(&mut root);
                return self.submit(root);
            }
        };
        self.edit(&mut root);
        // The command line sends a request with each change, and kubectl does not.
        if self.driver.dice.percent(50) {
            root.spec.request = self.request();
        }
        self.submit(root);
    }

    /// The other version also renames dependencies, and edits the template of the password.
    fn edit(&mut self, root: &mut Instance) {
        let (spec, dice) = (&mut root.spec, &mut self.driver.dice);
        let kind = dice.below(6);
        match kind {
            0 | 1 => {
                let (package, version) = spec.operator_version.name.split_at("p0-".len());
                let other = VERSIONS[usize::from(version == VERSIONS[0])];
                spec.operator_version = ObjectReference::named(format!("{package}{other}"));
            }
            2 => drop(spec.parameters.insert("VALUE".into(), dice.below(3).to_string())),
            3 => {
                let was_off = spec.parameters.get("ON").is_some_and(|it| it == "false");
                spec.parameters.insert("ON".into(), was_off.to_string());
            }
            _ => {}
        }
        if kind > 3 || dice.percent(30) {
            self.move_cargo(root);
        }
    }

    /// To any part of the tree, or out of it.
    fn move_cargo(&mut self, root: &mut Instance) {
        let parts = expected::parts(&self.driver.cluster, root);
        let homes = Vec::from_iter(parts.into_iter().map(|(home, _)| home));
        let home = self.driver.dice.pick(&homes).filter(|_| self.driver.dice.percent(90));
        root.spec.parameters.insert("HOME".into(), home.unwrap_or_default());
    }

    /// A change whose Job fails in some part, and then the spec from before it.
    pub fn fail_and_revert(&mut self) {
        let Some(earlier) = self.any_root() else { return };
        let (id, mut root, mut lasting) = (id_of(&earlier), earlier.clone(), None);
        self.tell_losses(|losses, _| lasting = losses.lasting.get(&id).cloned());
        self.edit(&mut root);
        self.move_cargo(&mut root);
        let parts = expected::parts(&self.driver.cluster, &root);
        let objects = parts.iter().flat_map(|(_, it)| expected::objects(&self.driver.cluster, it));
        let jobs = Vec::from_iter(objects.filter(|id| id.kind == "Job"));
        self.driver.doomed_job = self.driver.dice.pick(&jobs);
        self.submit(root);
        self.driver.settle();
        self.driver.doomed_job = None;

        let mut root = Instance::clone(&self.driver.cluster.instances[&id]);
        if root.stalled().is_some() {
            // A failed change has removed nothing.
            self.tell_losses(|losses, _| losses.lasting.extend(lasting.map(|it| (id, it))));
        }
        root.spec = earlier.spec;
        root.spec.request = self.request();
        self.submit(root);
    }

    pub fn regenerate(&mut self) {
        let Some(mut root) = self.any_root() else { return };
        let id = id_of(&root);
        self.tell_losses(|losses, cluster| losses.regenerates(cluster, &id));
        root.spec.request = self.request();
        root.spec.request.regenerate = root.spec.request.id.clone();
        self.submit(root);
    }

    pub fn lose_a_render(&mut self) {
        let Some(id) = self.driver.dice.pick(&self.driver.cluster.state.renders()) else { return };
        self.driver.log.push(format!("{id:#} is lost"));
        self.driver.cluster.remove(&id);
        self.lost_renders.insert(id);
    }

    pub fn restore(&mut self, at_rest: bool) {
        self.driver.log.push("the cluster is restored".into());
        let with_jobs = self.driver.dice.percent(50);
        self.driver.cluster.restore(with_jobs);
        let Driver { rules, cluster, .. } = &mut *self.driver;
        rules.iter_mut().for_each(|rules| rules.restored(cluster, at_rest));
        self.driver.restart();
    }

    /// The backup is taken while one change is under way.
    pub fn restore_amid_a_change(&mut self) {
        let Some(mut root) = self.any_root() else { return };
        self.edit(&mut root);
        self.submit(root);
        self.run_a_while(300);
        self.restore(false);
        self.driver.settle();
        for (id, instance) in &self.driver.cluster.instances {
            let Some(stalled) = instance.stalled() else { continue };
            let causes = [reason::RESTORE_INCOMPLETE, reason::DEPENDENCY_FAILED];
            assert!(causes.contains(&stalled.reason.as_str()), "{id:#}: {}", stalled.message);
        }
        self.resume();
    }

    pub fn uninstall(&mut self, id: &ObjectId) {
        let Some(live) = self.driver.cluster.instances.get(id).filter(|it| !it.is_leaving()) else {
            return;
        };
        let mut root = Instance::clone(live);
        if root.metadata.finalizers.is_some() && self.driver.dice.percent(50) {
            self.driver.log.push(format!("the user deletes {id:#}"));
            root.metadata.deletion_timestamp =
                serde_json::from_value(json!(self.driver.now())).expect("a time");
        } else {
            root.spec.request = self.request();
            root.spec.request.uninstall = true;
        }
        self.submit(root);
    }

    /// One request to each root that is not ready must do, since nothing fails any more.
    pub fn resume(&mut self) {
        for id in self.installed() {
            if let Some(live) = self.driver.cluster.instances.get(&id).filter(|it| !it.is_ready()) {
                let mut root = Instance::clone(live);
                root.spec.request = self.request();
                self.submit(root);
                self.driver.settle();
            }
        }
    }

    pub fn check_at_rest(&mut self) {
        self.driver.settle();
        let roots = self.installed();
        rules::check_at_rest(&self.driver.cluster, &roots, &self.lost_renders);
        self.tell_losses(|losses, cluster| losses.check_at_rest(cluster, &roots));
        let driver = &mut *self.driver;
        let (version, logged) = (driver.cluster.version, driver.log.len());
        driver.restart();
        driver.settle();
        assert_eq!(driver.log[logged + 1..], [""; 0], "a settled tree was written to");
        assert_eq!(driver.cluster.version, version, "a settled tree changed");
    }
}
