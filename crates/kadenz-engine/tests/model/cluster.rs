//! A cluster in memory: versions, preconditions, and workloads that take a while.
//!
//! It collects no garbage but bequests, so whatever the engine fails to delete stays to be found.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kadenz_api::names::{self, annotation};
use kadenz_api::{Instance, ObjectId};
use kadenz_engine::{Answer, Outcome, Query, Write};
use kadenz_object as object;
use kadenz_object::guard::Contents;
use kadenz_object::{Kind, Observed, PublishedVersion, Target, builtin};
use serde_json::{Value, json};

use crate::state::State;

pub const CONFLICT: u16 = 409;

#[derive(Default)]
pub struct Cluster {
    pub instances: BTreeMap<ObjectId, Arc<Instance>>,
    pub objects: BTreeMap<ObjectId, Arc<Observed>>,
    pub releases: BTreeMap<(String, String), Arc<PublishedVersion>>,
    /// Counts every change.
    pub version: u64,
    /// What changed since the driver last looked.
    pub changed: Vec<ObjectId>,
    pub state: State,
    /// What a restore did not bring back, and nobody has made since.
    pub left_out: BTreeSet<ObjectId>,
}

pub fn id_of(instance: &Instance) -> ObjectId {
    ObjectId::instance(instance.namespace_name(), instance.name())
}

pub fn uid(instance: &Instance) -> String {
    instance.metadata.uid.clone().unwrap_or_default()
}

pub fn owners_of(live: &Observed) -> &[Value] {
    live.value["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}

impl Cluster {
    pub fn publish(&mut self, namespace: &str, spec: &Value) -> Arc<PublishedVersion> {
        let spec = serde_json::from_value(spec.clone()).expect("an OperatorVersion");
        let [name, _] = PublishedVersion::names(&spec);
        let release = PublishedVersion {
            namespace: namespace.into(),
            name,
            spec,
            ..PublishedVersion::default()
        };
        let release = Arc::new(release);
        self.releases.insert((namespace.into(), release.name.clone()), release.clone());
        release
    }

    pub fn release_of(&self, instance: &Instance) -> Arc<PublishedVersion> {
        let (namespace, name) = instance.version_key();
        self.releases[&(namespace.into(), name.into())].clone()
    }

    fn touch(&mut self, id: &ObjectId) -> String {
        self.version += 1;
        self.changed.push(id.clone());
        self.version.to_string()
    }

    pub fn put_instance(&mut self, mut instance: Instance) -> Arc<Instance> {
        let id = id_of(&instance);
        let version = self.touch(&id);
        let old = self.instances.get(&id);
        let is_new_spec = old.is_none_or(|old| {
            old.spec != instance.spec || old.is_leaving() != instance.is_leaving()
        });
        let generation = old.and_then(|old| old.metadata.generation).unwrap_or_default();
        instance.metadata.generation = Some(generation + i64::from(is_new_spec));
        instance.metadata.uid.get_or_insert_with(|| format!("uid-{version}"));
        instance.metadata.resource_version = Some(version);
        let instance = Arc::new(instance);
        self.instances.insert(id, instance.clone());
        instance
    }

    pub fn edit(&mut self, id: &ObjectId, change: impl FnOnce(&mut Instance)) -> Arc<Instance> {
        let mut instance = Instance::clone(&self.instances[id]);
        change(&mut instance);
        self.put_instance(instance)
    }

    pub fn put(&mut self, mut value: Value) -> Arc<Observed> {
        let id = object::id_of(&value);
        let version = self.touch(&id);
        let old = self.objects.get(&id).map_or(&Value::Null, |old| &old.value);
        let uid = old["metadata"]["uid"].as_str().map_or(format!("uid-{version}"), String::from);
        let generation = old["metadata"]["generation"].as_i64().unwrap_or_default();
        value["metadata"]["generation"] =
            (generation + i64::from(old["spec"] != value["spec"])).into();
        (value["metadata"]["uid"], value["metadata"]["resourceVersion"]) =
            (uid.into(), version.into());
        if id.kind == "Namespace" {
            value["status"] = json!({"phase": "Active"});
        } else if value.get("status").is_none() && old["status"].is_object() {
            value["status"] = old["status"].clone();
        }
        let fingerprint = object::annotation(&value, annotation::HASH).unwrap_or_default().into();
        let observed = Arc::new(Observed { fingerprint, ..Observed::whole(value) });
        self.left_out.remove(&id);
        self.objects.insert(id, observed.clone());
        observed
    }

    pub fn remove(&mut self, id: &ObjectId) {
        self.touch(id);
        self.objects.remove(id);
        self.state.remove(id);
        if self.instances.remove(id).is_some() {
            self.collect_bequests();
        }
    }

    /// The objects that Kubernetes has yet to start, finish or remove.
    pub fn pending(&self) -> Vec<ObjectId> {
        let is_pending = |id: &ObjectId, live: &Observed| match id.kind.as_str() {
            _ if live.is_terminating() => true,
            "Deployment" => !is_rolled_out(live),
            "Job" => live.value["status"].is_null(),
            _ => false,
        };
        self.objects.iter().filter(|(id, it)| is_pending(id, it)).map(|it| it.0.clone()).collect()
    }

    /// Does what was [pending](Self::pending) for one object.
    pub fn work_on(&mut self, id: &ObjectId, job_result: &str) {
        let live = self.objects[id].clone();
        if live.is_terminating() {
            return self.remove(id);
        }
        let mut value = live.value.clone();
        value["status"] = match id.kind.as_str() {
            "Job" => json!({"conditions": [{"type": job_result, "status": "True"}]}),
            _ => json!({"observedGeneration": value["metadata"]["generation"], "replicas": 1,
                "updatedReplicas": 1, "availableReplicas": 1}),
        };
        self.put(value);
    }

    /// The answer, unless finding it may take a write or a render.
    pub fn read(&self, query: &Query) -> Option<Answer> {
        Some(match query {
            Query::OperatorVersion { namespace, name } => Answer::OperatorVersion(
                self.releases.get(&(namespace.clone(), name.clone())).cloned(),
            ),
            Query::Kind { api_version, kind } => Answer::Kind(Some(Kind {
                api_version: api_version.clone(),
                kind: kind.clone(),
                namespaced: builtin::is_namespaced(object::split_api_version(api_version).0, kind),
            })),
            Query::Object(target) | Query::Content(target) | Query::Fresh(target) => {
                Answer::Object(self.objects.get(&target.id).cloned())
            }
            Query::Instance { namespace, name, .. } => {
                Answer::Instance(self.instances.get(&ObjectId::instance(namespace, name)).cloned())
            }
            Query::List { kind, namespace, .. } => {
                let listed = self
                    .objects
                    .iter()
                    .filter(|(id, _)| id.kind == *kind && id.namespace == *namespace);
                Answer::Objects(Arc::new(listed.map(|(_, it)| it.value.clone()).collect()))
            }
            Query::Departed(_) => Answer::Object(None),
            Query::StatusSchema { .. } => Answer::StatusSchema(Arc::default()),
            Query::NamespaceTerminating(_) => Answer::Flag(false),
            Query::Contents(holder) => {
                let instances = self.instances.keys();
                let held =
                    instances.chain(self.objects.keys()).filter(|it| it.namespace == holder.name);
                let held = held.filter_map(|id| self.value_of(id)).collect();
                Answer::Contents(Arc::new(Contents { held, owners: Vec::new() }))
            }
            Query::Checkpoint { namespace, instance } => {
                Answer::Checkpoint(self.state.checkpoint(namespace, instance))
            }
            Query::Key { namespace, instance, store } => {
                Answer::Bytes(self.state.key(namespace, instance, *store)?)
            }
            Query::Render(job) => Answer::Rendered(Ok(self.state.repeatable(job)?)),
            other => panic!("the model cannot answer {other:?}"),
        })
    }

    pub fn find_out(&mut self, query: &Query) -> Answer {
        match query {
            Query::Render(job) => Answer::Rendered(self.render(job)),
            Query::Key { namespace, instance, store } => {
                Answer::Bytes(self.key(namespace, instance, *store))
            }
            other => self.read(other).expect("only a render or a key is ever unknown"),
        }
    }

    /// Makes a write of the Instance `own`, or gives the status with which a server refuses it.
    pub fn write(&mut self, own: &ObjectId, write: &Write) -> Result<Outcome, u16> {
        match write {
            Write::Apply { target, object, .. } => {
                self.check_version(&target.id, object)?;
                return Ok(Outcome::Written(self.put(object.clone().into_whole())));
            }
            Write::Create { target, .. } if self.instances.contains_key(&target.id) => {
                return Err(CONFLICT);
            }
            Write::Create { object, .. } => return Ok(self.put_any(object.clone())),
            Write::Patch { target, patch } => {
                let mut value = self.value_of(&target.id).ok_or(404_u16)?;
                self.check_version(&target.id, patch)?;
                json_patch::merge(&mut value, patch);
                return Ok(self.put_any(value));
            }
            Write::Delete { target, uid, .. } | Write::MakeRoom { target, uid, .. } => {
                self.delete(&target.id, uid)?;
            }
            Write::Store { namespace, instance, name, content } => {
                self.store(namespace, instance, name, content);
            }
            Write::Bequeath { renders, owners } => self.bequeath(own, renders, owners),
            Write::Forget { namespace, instance, name } => {
                self.forget(namespace, instance, name.as_deref());
            }
            Write::CopyOperatorVersion { namespace, name, to } => self.copy(namespace, name, to),
            Write::Collect { .. } => {}
            Write::Mark(metadata) => {
                let patch = json!({"metadata": metadata});
                let target = Target::instance(&own.namespace, &own.name);
                return self.write(own, &Write::Patch { target, patch });
            }
            Write::ChangeSpec(spec) => drop(self.edit(own, |it| it.spec = (**spec).clone())),
            Write::Hold => {
                self.edit(own, |it| it.metadata.finalizers = Some(vec![names::FINALIZER.into()]));
            }
            Write::Finish { .. } => self.remove(own),
        }
        Ok(Outcome::Done)
    }

    fn value_of(&self, id: &ObjectId) -> Option<Value> {
        let instance = self.instances.get(id).map(|it| json!(it));
        instance.or_else(|| Some(self.objects.get(id)?.value.clone()))
    }

    fn put_any(&mut self, value: Value) -> Outcome {
        if !object::id_of(&value).is_instance() {
            return Outcome::Written(self.put(value));
        }
        let stored = self.put_instance(serde_json::from_value(value).expect("an Instance"));
        Outcome::Written(Arc::new(Observed::whole(json!({"metadata": stored.metadata}))))
    }

    fn check_version(&self, id: &ObjectId, sent: &Value) -> Result<(), u16> {
        let wanted = object::text(sent, "/metadata/resourceVersion");
        let instance =
            self.instances.get(id).and_then(|it| it.metadata.resource_version.as_deref());
        let held = instance.or(self.objects.get(id).map(|it| it.resource_version()));
        if wanted.is_empty() || held == Some(wanted) { Ok(()) } else { Err(CONFLICT) }
    }

    fn delete(&mut self, id: &ObjectId, uid: &str) -> Result<(), u16> {
        match self.objects.get(id) {
            Some(live) if live.uid() != uid => return Err(CONFLICT),
            Some(live) if builtin::has_dependents(id) => {
                let mut value = live.value.clone();
                value["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z".into();
                self.put(value);
            }
            Some(_) => self.remove(id),
            None => {}
        }
        Ok(())
    }

    fn copy(&mut self, namespace: &str, name: &str, to: &str) {
        let spec = self.releases[&(namespace.into(), name.into())].spec.clone();
        spec.child_versions().for_each(|child| self.copy(namespace, &child, to));
        self.publish(to, &json!(spec));
    }
}

pub fn is_rolled_out(deployment: &Observed) -> bool {
    deployment.value["status"]["observedGeneration"] == deployment.value["metadata"]["generation"]
}
