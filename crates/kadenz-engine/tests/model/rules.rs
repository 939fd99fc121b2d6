//! What must hold after every write to a random graph, and when it has come to rest.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::names::{annotation, label};
use kadenz_api::{Instance, ObjectId, Sharing};
use kadenz_engine::Write;
use kadenz_object as object;
use serde_json::Value;

use crate::cluster::{Cluster, id_of, is_rolled_out, owners_of, uid};
use crate::expected::{self, Child, deployment_of, is_cargo, parameter};
use crate::graphs::PASSWORD;
use crate::losses::Losses;

#[derive(Default)]
pub struct Rules {
    pub losses: Losses,
    /// By UID: the generations for which an Instance has been ready.
    ready: BTreeMap<String, BTreeSet<i64>>,
    /// The children that a Deployment's Instance had when it was last applied.
    uses: BTreeMap<ObjectId, Vec<ObjectId>>,
    /// By parent and child: the siblings that the child was last given.
    needs: BTreeMap<(ObjectId, ObjectId), Vec<ObjectId>>,
    /// By plan run: the UID of its Job.
    jobs: BTreeMap<String, String>,
    /// Plan runs whose Job has failed, and so may run again.
    failed: BTreeSet<String>,
}

fn is_user(user: &ObjectId, shared: &Instance) -> bool {
    Sharing::of(shared)
        .users
        .iter()
        .any(|it| it.namespace == user.namespace && it.name == user.name)
}

impl Rules {
    pub fn restored(&mut self, cluster: &Cluster, at_rest: bool) {
        self.jobs.clear();
        self.losses.restored(cluster, at_rest);
    }

    pub fn after_status(&mut self, cluster: &Cluster, instance: &Instance) {
        self.losses.after_status(cluster, instance);
        let id = id_of(instance);
        assert!(
            !serde_json::json!(instance).to_string().contains(PASSWORD),
            "{id:#} shows a password"
        );
        let status = instance.status.as_ref().expect("it was just stored");
        if status.inventory.iter().any(|entry| entry.failed) {
            self.failed.extend(status.run.iter().map(|run| run.uid.clone()));
        }
        if instance.is_ready() {
            check_deployment(cluster, instance);
            self.ready.entry(uid(instance)).or_default().extend(instance.metadata.generation);
        }
    }

    /// `writer` is as its reconciliation sees it. `before` is the Instance that the write changed.
    pub fn after_write(
        &mut self,
        cluster: &Cluster,
        writer: &Instance,
        write: &Write,
        before: Option<&Instance>,
    ) {
        self.losses.after_write(cluster, writer, write, before);
        let own = id_of(writer);
        match write {
            Write::Apply { target, object, .. } => {
                let stored = cluster.instances[&own].status.iter().flat_map(|it| &it.inventory);
                let listed = stored.into_iter().any(|entry| entry.object == target.id);
                assert!(listed, "{:#} was made before it was recorded", target.id);
                self.applied(cluster, writer, &target.id, object);
            }
            Write::Create { target, .. } | Write::Patch { target, .. }
                if target.id.is_instance() =>
            {
                let child = &cluster.instances[&target.id];
                let stored = cluster.instances[&own].status.iter().flat_map(|it| &it.children);
                let listed = stored.into_iter().any(|record| record.id() == target.id);
                assert!(listed, "{:#} was written before it was recorded", target.id);
                let wish = |it: &Instance| {
                    (
                        it.spec.operator_version.clone(),
                        it.spec.parameters.clone(),
                        it.spec.parameters_from.clone(),
                    )
                };
                if child.is_leaving() && before.is_some_and(|it| !it.is_leaving()) {
                    self.dismissed(cluster, writer, &target.id);
                } else if before.is_none_or(|before| wish(before) != wish(child)) {
                    self.specified(cluster, writer, &target.id);
                }
            }
            Write::Delete { target, .. }
                if target.id.kind == "ConfigMap" && writer.is_leaving() =>
            {
                let stays = cluster.objects.contains_key(&deployment_of(&own));
                assert!(!stays, "{:#} was removed before its Deployment", target.id);
            }
            _ => {}
        }
    }

    fn applied(&mut self, cluster: &Cluster, writer: &Instance, id: &ObjectId, object: &Value) {
        if id.kind == "Namespace" {
            return;
        }
        let children = expected::children(cluster, writer);
        let precedes_tasks = id.kind == "ConfigMap" || is_cargo(id);
        for child in children.iter().filter(|child| !child.of_task || !precedes_tasks) {
            self.check_ready(cluster, writer, child, id);
        }
        match id.kind.as_str() {
            "Job" => {
                let run = object::annotation(object, annotation::PLAN_UID).unwrap_or_default();
                let made = cluster.objects[id].uid();
                let first = self.jobs.entry(run.into()).or_insert(made.into());
                assert!(first == made || self.failed.contains(run), "{id:#} ran twice");
            }
            "Deployment" => {
                for child in &children {
                    self.needs.insert((id_of(writer), child.id.clone()), child.needs.clone());
                }
                self.uses.insert(id.clone(), children.into_iter().map(|it| it.id).collect());
            }
            _ => {}
        }
    }

    fn specified(&mut self, cluster: &Cluster, parent: &Instance, id: &ObjectId) {
        let children = expected::children(cluster, parent);
        let child = children.iter().find(|child| child.id == *id);
        let child = child.unwrap_or_else(|| panic!("{id:#} was written, and is not wanted"));
        let precedes = |it: &&Child| child.needs.contains(&it.id) || (child.of_task && !it.of_task);
        children
            .iter()
            .filter(precedes)
            .for_each(|need| self.check_ready(cluster, parent, need, id));
        self.needs.insert((id_of(parent), id.clone()), child.needs.clone());
    }

    /// Nothing starts early: `child` has been ready for the very spec that `parent` wants.
    fn check_ready(
        &self,
        cluster: &Cluster,
        parent: &Instance,
        child: &Child,
        dependant: &ObjectId,
    ) {
        let early = format!("{dependant:#} was written before {:#}", child.id);
        let live = cluster.instances.get(&child.id).unwrap_or_else(|| panic!("{early} existed"));
        let generations = self.ready.get(&uid(live)).cloned().unwrap_or_default();
        if child.shared {
            // Another user may have moved it on since.
            assert!(is_user(&id_of(parent), live) && !live.is_leaving(), "{early} was joined");
            assert!(!generations.is_empty(), "{early} was ready");
        } else {
            check_spec(cluster, parent, child);
            assert!(
                live.metadata.generation.is_some_and(|it| generations.contains(&it)),
                "{early} was ready"
            );
        }
    }

    /// Nothing is removed before its dependants.
    fn dismissed(&mut self, cluster: &Cluster, parent: &Instance, id: &ObjectId) {
        let own = id_of(parent);
        for (deployment, _) in self.uses.iter().filter(|(_, used)| used.contains(id)) {
            assert!(
                !cluster.objects.contains_key(deployment),
                "{id:#} was removed before {deployment:#}"
            );
        }
        let wanted =
            if parent.is_leaving() { Vec::new() } else { expected::children(cluster, parent) };
        assert!(wanted.iter().all(|child| child.id != *id), "{id:#} was removed, and is wanted");
        // A sibling whose spec is the same in both versions moves on to the new one with no write.
        let has_moved_on = |sibling: &Instance| {
            expected::children(cluster, parent).iter().any(|child| {
                child.id == id_of(sibling)
                    && !child.needs.contains(id)
                    && has_spec(cluster, parent, child)
                    && self.ready.contains_key(&uid(sibling))
            })
        };
        for ((_, sibling), _) in
            self.needs.iter().filter(|((it, _), needs)| *it == own && needs.contains(id))
        {
            assert!(
                cluster.instances.get(sibling).is_none_or(|sibling| has_moved_on(sibling)),
                "{id:#} was removed before {sibling:#}"
            );
        }
        self.needs.remove(&(own, id.clone()));
    }
}

/// Whether the child has the version and the values that its parent's spec gives it.
fn has_spec(cluster: &Cluster, parent: &Instance, child: &Child) -> bool {
    let live = &cluster.instances[&child.id];
    let output = |it: &Instance| format!("{}-{}", parameter(it, "VALUE"), parameter(it, "INPUT"));
    let input = match &child.source {
        Some(source) => cluster.instances.get(source).map(|source| output(source)),
        None => Some(String::new()),
    };
    live.spec.operator_version.name == child.release
        && parameter(live, "VALUE") == parameter(parent, "VALUE")
        && input.is_some_and(|input| parameter(live, "INPUT") == input)
}

fn check_spec(cluster: &Cluster, parent: &Instance, child: &Child) {
    let spec = &cluster.instances[&child.id].spec;
    assert!(has_spec(cluster, parent, child), "{:#} has another spec: {spec:?}", child.id);
}

fn check_deployment(cluster: &Cluster, instance: &Instance) {
    let id = deployment_of(&id_of(instance));
    let live = cluster.objects.get(&id).filter(|live| is_rolled_out(live));
    let live = live.unwrap_or_else(|| panic!("its Instance is ready before {id:#}"));
    let shown = object::text(&live.value, "/spec/template/metadata/annotations/shows");
    assert_eq!(shown, expected::shown(instance, &cluster.release_of(instance).spec), "{id:#}");
}

/// With another owner, garbage collection would take the object at the wrong time.
fn check_owner(cluster: &Cluster, instance: &Instance, id: &ObjectId) {
    if let Some(live) = cluster.objects.get(id) {
        let owners = Vec::from_iter(owners_of(live).iter().map(|it| object::text(it, "/uid")));
        assert_eq!(owners, [uid(instance)], "the owners of {id:#}");
    }
}

/// The cluster holds the trees of `roots`, ready, and nothing else.
pub fn check_at_rest(cluster: &Cluster, roots: &[ObjectId], lost_renders: &BTreeSet<ObjectId>) {
    let (mut wanted, mut state, mut next) = (BTreeSet::new(), BTreeSet::new(), roots.to_vec());
    while let Some(id) = next.pop() {
        let instance = cluster.instances.get(&id).unwrap_or_else(|| panic!("{id:#} is missing"));
        assert!(
            instance.is_ready(),
            "{id:#} is not ready: {:?}",
            instance.current_condition("Ready")
        );
        check_deployment(cluster, instance);
        for child in expected::children(cluster, instance) {
            if !child.shared {
                check_spec(cluster, instance, &child);
            }
            next.push(child.id);
        }
        let stored = instance.status.iter().flat_map(|status| &status.stored);
        state.extend(stored.map(|it| ObjectId::new("", "Secret", &id.namespace, &it.name)));
        let objects = expected::objects(cluster, instance);
        objects.iter().for_each(|object| check_owner(cluster, instance, object));
        wanted.extend(objects);
        wanted.insert(id);
    }
    let mut held: BTreeSet<_> = cluster.instances.keys().cloned().collect();
    for (id, live) in cluster.objects.iter().filter(|(id, _)| id.kind != "Namespace") {
        // A crash may leave state that no status lists; it goes with its Instance.
        let owner = object::label(&live.value, label::STATE_OF);
        let is_state =
            owner.is_some_and(|it| wanted.contains(&ObjectId::instance(&id.namespace, it)));
        if !is_state && !cluster.state.is_bequest(id) {
            held.insert(id.clone());
        }
    }
    let list = |ids: BTreeSet<&ObjectId>| {
        ids.iter().map(|id| format!("{id:#}")).collect::<Vec<_>>().join(", ")
    };
    assert_eq!(list(held.difference(&wanted).collect()), "", "leaked");
    // A restore may leave a finished Job out.
    wanted.retain(|id| id.kind != "Job" || !cluster.left_out.contains(id));
    assert_eq!(list(wanted.difference(&held).collect()), "", "missing");
    let lost = state.difference(lost_renders).filter(|id| !cluster.objects.contains_key(*id));
    assert_eq!(list(lost.collect()), "", "state is listed, and missing");
}
