//! What a driver keeps in Secrets for an Instance: its key, values, renders and bequest.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kadenz_api::ObjectId;
use kadenz_api::names::{self, label};
use kadenz_engine::{Checkpoint, HISTORY, Past, RenderJob, Rendered, Stored};
use kadenz_object as object;
use kadenz_object::{Problem, bequest_secret};
use serde_json::{Value, json};

use crate::cluster::{Cluster, owners_of, uid};

/// The content of the Secrets that the engine never reads as objects.
#[derive(Default)]
pub struct State {
    blobs: BTreeMap<ObjectId, Blob>,
    repeatable: HashMap<Arc<RenderJob>, Arc<Rendered>>,
}

enum Blob {
    Key(Arc<Vec<u8>>),
    Render(Arc<Rendered>),
    Bequest(Vec<Rendered>),
    Checkpoint(Arc<Checkpoint>),
}

impl State {
    pub fn remove(&mut self, id: &ObjectId) {
        self.blobs.remove(id);
    }

    pub fn repeatable(&self, job: &Arc<RenderJob>) -> Option<Arc<Rendered>> {
        self.repeatable.get(job).cloned()
    }

    pub fn renders(&self) -> Vec<ObjectId> {
        let renders = self.blobs.iter().filter(|(_, blob)| matches!(blob, Blob::Render(_)));
        renders.map(|(id, _)| id.clone()).collect()
    }

    pub fn is_bequest(&self, id: &ObjectId) -> bool {
        matches!(self.blobs.get(id), Some(Blob::Bequest(_)))
    }

    pub fn checkpoint(&self, namespace: &str, instance: &str) -> Option<Arc<Checkpoint>> {
        match self.blobs.get(&secret(namespace, &kadenz_engine::checkpoint_secret(instance)))? {
            Blob::Checkpoint(checkpoint) => Some(checkpoint.clone()),
            _ => None,
        }
    }

    /// `None` if one has to be made and stored first.
    pub fn key(&self, namespace: &str, instance: &str, store: bool) -> Option<Arc<Vec<u8>>> {
        match self.blobs.get(&secret(namespace, &names::state_secret(instance, "key"))) {
            Some(Blob::Key(key)) => Some(key.clone()),
            _ => (!store).then(|| Arc::new(b"never stored".into())),
        }
    }

    fn render(&self, namespace: &str, name: &str) -> Option<&Arc<Rendered>> {
        match self.blobs.get(&secret(namespace, name))? {
            Blob::Render(rendered) => Some(rendered),
            _ => None,
        }
    }

    fn bequest(&self, namespace: &str, instance: &str) -> &[Rendered] {
        match self.blobs.get(&secret(namespace, &bequest_secret(instance))) {
            Some(Blob::Bequest(renders)) => renders,
            _ => &[],
        }
    }
}

pub fn secret(namespace: &str, name: &str) -> ObjectId {
    ObjectId::new("", "Secret", namespace, name)
}

impl Cluster {
    pub fn key(&mut self, namespace: &str, instance: &str, store: bool) -> Arc<Vec<u8>> {
        self.state.key(namespace, instance, store).unwrap_or_else(|| {
            let key = Arc::new(format!("key-{}", self.version).into_bytes());
            let name = names::state_secret(instance, "key");
            self.store_blob(namespace, instance, &name, Blob::Key(key.clone()));
            key
        })
    }

    /// Answers as the module `render` of the engine asks of a driver.
    pub fn render(&mut self, job: &Arc<RenderJob>) -> Result<Arc<Rendered>, Problem> {
        let fresh = job.run()?;
        if fresh.repeatable {
            return Ok(self.state.repeatable.entry(job.clone()).or_insert(fresh.into()).clone());
        }
        let (namespace, instance) = (&job.context.namespace, &job.context.name);
        let name = job.stored_name(&self.key(namespace, instance, job.store));
        if let Some(kept) = self.state.render(namespace, &name) {
            return Ok(kept.clone());
        }
        let past = self.past(job, &fresh);
        let rendered = job.carry_over(fresh, &past)?;
        if !job.store {
            return Ok(rendered.into());
        }
        let kept =
            Arc::new(Rendered { stored: Some(name.clone()), is_recalled: false, ..rendered });
        self.store_blob(namespace, instance, &name, Blob::Render(kept.clone()));
        Ok(kept)
    }

    fn past(&self, job: &RenderJob, fresh: &Rendered) -> Past {
        let (namespace, instance) = (&job.context.namespace, &job.context.name);
        let targets = job.predecessors(fresh);
        let live = targets.iter().filter_map(|target| self.objects.get(&target.id));
        let live: Vec<_> = live.map(|it| it.value.clone()).collect();
        let (names, inherits) = job.ancestors(fresh, &live);
        let stored = names.iter().filter_map(|name| self.state.render(namespace, name));
        let bequest = self.state.bequest(namespace, instance).iter().filter(|_| inherits);
        Past { live, renders: stored.map(|it| &**it).chain(bequest).cloned().collect() }
    }

    pub fn bequeath(&mut self, own: &ObjectId, renders: &[String], heirs: &[Value]) {
        let found = renders.iter().filter_map(|name| self.state.render(&own.namespace, name));
        let mut bequest: Vec<_> =
            found.filter_map(|it| Rendered::clone(it).into_bequest()).collect();
        if bequest.is_empty() {
            return;
        }
        let earlier = self.state.bequest(&own.namespace, &own.name).iter();
        let earlier = earlier.filter(|render| !bequest.contains(render)).take(HISTORY);
        bequest.extend(Vec::from_iter(earlier.cloned()));
        let id = secret(&own.namespace, &bequest_secret(&own.name));
        let theirs = self.objects.get(&id).into_iter().flat_map(|it| owners_of(it));
        let theirs = theirs.filter(|it| !heirs.is_empty() && !heirs.contains(it));
        let owners: Vec<_> = heirs.iter().chain(theirs).cloned().collect();
        self.put_state(&id, &own.name, &owners, &BTreeMap::new());
        self.state.blobs.insert(id, Blob::Bequest(bequest));
    }

    /// The one task that is left to the garbage collector.
    pub fn collect_bequests(&mut self) {
        let is_gone = |owner: &Value| self.instances.values().all(|it| owner["uid"] != uid(it));
        let doomed = self.objects.iter().filter(|(id, live)| {
            let owners = owners_of(live);
            self.state.is_bequest(id) && !owners.is_empty() && owners.iter().all(is_gone)
        });
        let doomed: Vec<_> = doomed.map(|(id, _)| id.clone()).collect();
        doomed.iter().for_each(|id| self.remove(id));
    }

    pub fn store(&mut self, namespace: &str, instance: &str, name: &str, content: &Stored) {
        match content {
            Stored::Values(values) => self.store_values(namespace, instance, name, values),
            Stored::Revision(it) => self.store_values(namespace, instance, name, &it.referenced),
            Stored::Checkpoint(it) => {
                self.store_blob(namespace, instance, name, Blob::Checkpoint(it.clone().into()));
            }
        }
    }

    fn store_blob(&mut self, namespace: &str, instance: &str, name: &str, blob: Blob) {
        self.store_values(namespace, instance, name, &BTreeMap::new());
        self.state.blobs.insert(secret(namespace, name), blob);
    }

    fn store_values(
        &mut self,
        namespace: &str,
        instance: &str,
        name: &str,
        values: &BTreeMap<String, String>,
    ) {
        let owner = self.instances.get(&ObjectId::instance(namespace, instance));
        let owner =
            owner.map(|it| json!({"kind": "Instance", "name": instance, "uid": it.metadata.uid}));
        self.put_state(&secret(namespace, name), instance, owner.as_slice(), values);
    }

    fn put_state(
        &mut self,
        id: &ObjectId,
        instance: &str,
        owners: &[Value],
        values: &BTreeMap<String, String>,
    ) {
        let data: BTreeMap<_, _> =
            values.iter().map(|(key, it)| (key, STANDARD.encode(it))).collect();
        let metadata = json!({"namespace": id.namespace, "name": id.name,
            "labels": {label::STATE_OF: instance}, "ownerReferences": owners});
        self.put(json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}));
    }

    /// Deletes the named state, or with no name all but the bequest.
    pub fn forget(&mut self, namespace: &str, instance: &str, name: Option<&str>) {
        let doomed = self.objects.iter().filter(|(id, live)| {
            id.namespace == namespace
                && name.map_or(!self.state.is_bequest(id), |name| name == id.name)
                && object::label(&live.value, label::STATE_OF) == Some(instance)
        });
        let doomed: Vec<_> = doomed.map(|(id, _)| id.clone()).collect();
        doomed.iter().for_each(|id| self.remove(id));
    }
}
