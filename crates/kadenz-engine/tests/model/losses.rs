//! What must never be lost or done twice: objects, passwords, and the work of finished plans.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::{ExecutionStatus, Instance, ObjectId};
use kadenz_engine::Write;
use serde_json::Value;

use crate::cluster::{Cluster, id_of, uid};
use crate::expected;

/// By root: objects and their UIDs.
pub type Lasting = BTreeMap<ObjectId, BTreeMap<ObjectId, String>>;

#[derive(Default)]
pub struct Losses {
    /// What has been in every input of its root since the last rest.
    pub lasting: Lasting,
    /// By Secret. One outlives its Secret, until its whole tree is removed.
    passwords: BTreeMap<ObjectId, Value>,
    /// The Secrets whose passwords are yet to change, since the user asked for that.
    stale: BTreeSet<ObjectId>,
    /// By the UID of a part: the revision that it had when its root last succeeded.
    confirmed: BTreeMap<String, u32>,
    /// Since a restore at rest, the user has asked for nothing.
    is_recovering: bool,
}

fn revision(instance: &Instance) -> u32 {
    instance.status.iter().flat_map(|it| &it.accepted).map(|it| it.revision).sum()
}

fn has_succeeded(root: &Instance) -> bool {
    root.status.as_ref().is_some_and(|status| {
        status.run.as_ref().is_some_and(|run| run.status == ExecutionStatus::Complete)
            && status.accepted.as_ref().is_some_and(|accepted| accepted.applied)
    })
}

fn root_of<'a>(cluster: &'a Cluster, part: &Instance) -> &'a Instance {
    match part.parent() {
        Some((namespace, name)) => {
            root_of(cluster, &cluster.instances[&ObjectId::instance(namespace, name)])
        }
        None => &cluster.instances[&id_of(part)],
    }
}

/// Whatever a tree has is named after its root.
fn is_within(id: &ObjectId, root: &ObjectId) -> bool {
    id.namespace == root.namespace && id.name.split('-').next() == Some(&root.name)
}

impl Losses {
    pub fn new_input(&mut self, cluster: &Cluster, root: &Instance) {
        let input = expected::input(cluster, root);
        self.lasting.entry(id_of(root)).or_default().retain(|id, _| input.contains(id));
    }

    pub fn regenerates(&mut self, cluster: &Cluster, root: &ObjectId) {
        let secrets = self.passwords.keys().filter(|id| cluster.objects.contains_key(id));
        self.stale.extend(secrets.filter(|id| is_within(id, root)).cloned());
    }

    pub fn restored(&mut self, cluster: &Cluster, at_rest: bool) {
        for (id, uid) in self.lasting.values_mut().flatten() {
            *uid = cluster.objects[id].uid().into();
        }
        self.is_recovering = at_rest;
    }

    pub fn after_status(&mut self, cluster: &Cluster, instance: &Instance) {
        let id = id_of(instance);
        let mut run = instance.status.iter().flat_map(|status| &status.run);
        let is_running = run.any(|run| !run.status.is_terminal());
        assert!(!(self.is_recovering && is_running), "{id:#} runs a plan after a restore");
        if instance.parent().is_none() && has_succeeded(instance) {
            let parts = cluster.instances.iter().filter(|(part, _)| is_within(part, &id));
            self.confirmed.extend(parts.map(|(_, part)| (uid(part), revision(part))));
        }
    }

    /// The arguments are those of [`Rules::after_write`](crate::rules::Rules::after_write).
    pub fn after_write(
        &mut self,
        cluster: &Cluster,
        writer: &Instance,
        write: &Write,
        before: Option<&Instance>,
    ) {
        match write {
            Write::Apply { target, object, .. } => {
                assert!(!self.is_recovering, "{:#} was applied after a restore", target.id);
                if target.id.kind == "Secret" {
                    self.check_password(&target.id, &object["data"]["password"]);
                }
            }
            Write::Delete { target, .. } => {
                let id = &target.id;
                let lasts = self.lasting.values().any(|objects| objects.contains_key(id));
                assert!(!lasts, "{id:#} was deleted, and has been in every input");
                self.check_pruning(cluster, writer, id);
                // Whichever part has it next cannot know what another one generated.
                if expected::is_cargo(id) {
                    self.passwords.remove(id);
                }
            }
            Write::Patch { target, .. }
                if before.is_some_and(|it| !it.is_leaving())
                    && cluster.instances[&target.id].is_leaving() =>
            {
                self.check_pruning(cluster, writer, &target.id);
            }
            Write::Finish { .. } if writer.parent().is_none() => {
                self.passwords.retain(|id, _| !is_within(id, &id_of(writer)));
            }
            _ => {}
        }
    }

    fn check_password(&mut self, id: &ObjectId, password: &Value) {
        assert!(password.is_string(), "{id:#} has no password");
        if self.passwords.insert(id.clone(), password.clone()).is_some_and(|old| old != *password) {
            assert!(self.stale.remove(id), "the password of {id:#} changed");
        }
    }

    /// A newer change of the root may have begun since the one that `writer` prunes for.
    fn check_pruning(&self, cluster: &Cluster, writer: &Instance, id: &ObjectId) {
        let is_confirmed = self.confirmed.get(&uid(writer)) >= Some(&revision(writer));
        assert!(
            writer.is_leaving() || is_confirmed || has_succeeded(root_of(cluster, writer)),
            "{id:#} was pruned before the root's plan had completed"
        );
    }

    pub fn check_at_rest(&mut self, cluster: &Cluster, roots: &[ObjectId]) {
        assert!(self.stale.is_empty(), "these kept their passwords: {:?}", self.stale);
        for (id, uid) in self.lasting.values().flatten() {
            assert_eq!(cluster.objects[id].uid(), uid, "the UID of {id:#}");
        }
        let with_uid = |id: ObjectId| (id.clone(), cluster.objects[&id].uid().into());
        let lasting = |root: &ObjectId| {
            let input = expected::input(cluster, &cluster.instances[root]);
            (root.clone(), input.into_iter().map(with_uid).collect())
        };
        (self.lasting, self.is_recovering) = (roots.iter().map(lasting).collect(), false);
    }
}
