//! Reads the objects of a tree, and the Secrets whose values may have been copied into them.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use kadenz_api::names::SYSTEM_NAMESPACE;
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{instances, objects, store, versions};
use kadenz_object::{Target, id_of, is_secret, pods, text};
use serde_json::{Value, json};

use crate::controllers;
use crate::inspect::evidence::Evidence;
use crate::inspect::read_error::ReadError;
use crate::inspect::scrub::Scrubber;

pub const AT_ONCE: usize = 8;

/// Nothing in it is redacted yet.
#[derive(Default)]
pub struct Collection {
    pub objects: BTreeMap<ObjectId, Value>,
    /// The Instances and their inventories, whether or not the objects exist.
    pub targets: Vec<Target>,
    pub errors: Vec<ReadError>,
    /// Secrets whose values may have been copied elsewhere. They are read, and not written.
    secrets: BTreeSet<ObjectId>,
    /// What was encrypted in the packages' manifests.
    secret_texts: Vec<String>,
    lacks_inventory: bool,
}

impl Collection {
    /// Adds the Instance, its OperatorVersion and its inventory, with their pods and claims.
    pub async fn add_instance(&mut self, connection: &Connection, mut instance: Instance) {
        if let Err(source) = store::hydrate(connection, &mut instance).await {
            self.errors.push(ReadError::Inventory { instance: instance.name().into(), source });
            self.lacks_inventory = true;
        }
        self.secrets.extend(secrets_named_by(&instance));

        let (namespace, name) = instance.version_key();
        if let Ok(Some(version)) = versions::read(connection, namespace, name).await {
            self.secret_texts.extend(version.secret_texts());
        }
        let inventory = instance.status.iter().flat_map(|status| &status.inventory);
        let mut targets: Vec<_> = inventory.map(Target::of).collect();
        self.targets.extend(targets.iter().cloned().chain([instances::target_of(&instance)]));
        targets.push(versions::target(namespace, name));
        self.secrets.extend(targets.iter().map(|target| target.id.clone()).filter(is_secret));

        let reads: Vec<_> = targets.iter().map(|it| Evidence::gather(connection, it)).collect();
        for found in stream::iter(reads).buffered(AT_ONCE).collect::<Vec<_>>().await {
            self.errors.extend(found.errors);
            let objects = found.object.into_iter().chain(found.pods).chain(found.claims);
            objects.for_each(|object| self.add(object));
        }
        self.add(json!(instance));
    }

    pub async fn add_controllers(&mut self, connection: &Connection) {
        for (version, kind) in [("apps/v1", "Deployment"), ("v1", "Pod")] {
            match objects::list(connection, version, kind, SYSTEM_NAMESPACE, controllers::SELECTOR)
                .await
            {
                Ok(all) => all.into_iter().for_each(|object| self.add(object)),
                Err(error) => self.errors.push(ReadError::Controllers(error)),
            }
        }
    }

    fn add(&mut self, object: Value) {
        let as_workload = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": object["metadata"], "spec": {"template": object}});
        let used =
            pods::config_references(if object["kind"] == "Pod" { &as_workload } else { &object });
        self.secrets.extend(used.into_iter().filter(is_secret));
        self.objects.insert(id_of(&object), object);
    }

    pub fn pods(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().filter(|(id, _)| id.is("", "Pod")).map(|(_, pod)| pod)
    }

    pub fn namespaces(&self) -> BTreeSet<&str> {
        self.objects.keys().map(|id| id.namespace.as_str()).filter(|it| !it.is_empty()).collect()
    }

    /// Those of the events that are about these very objects.
    pub fn own_events(&self, mut events: Vec<Value>) -> Vec<Value> {
        let uids: BTreeSet<_> = self.objects.values().map(|it| text(it, "/metadata/uid")).collect();
        events.retain(|event| uids.contains(text(event, "/involvedObject/uid")));
        events
    }

    /// The Secrets that the objects are, mount or take parameters from.
    pub fn secrets(&self) -> impl Iterator<Item = &ObjectId> {
        self.secrets.iter()
    }

    /// Leaves this Secret's values out of what [`scrubber`](Self::scrubber) learns.
    pub fn pass_over(&mut self, secret: &ObjectId) {
        self.secrets.remove(secret);
    }

    /// Learns every secret that the objects hold or name.
    pub async fn scrubber(&mut self, connection: &Connection) -> Scrubber {
        let mut scrubber =
            Scrubber { has_unread_secrets: self.lacks_inventory, ..Default::default() };
        self.secret_texts.iter().for_each(|text| scrubber.add(text));
        self.objects.values().for_each(|object| scrubber.learn(object));

        for id in &self.secrets {
            if self.objects.contains_key(id) {
                continue;
            }
            match objects::get(connection, &Target::new(id.clone(), "v1")).await {
                Ok(secret) => secret.iter().for_each(|secret| scrubber.learn(secret)),
                Err(source) => {
                    self.errors.push(ReadError::Object { id: id.clone(), source });
                    scrubber.has_unread_secrets = true;
                }
            }
        }
        scrubber
    }
}

/// The Secrets of an Instance's parameters and outputs.
fn secrets_named_by(instance: &Instance) -> Vec<ObjectId> {
    let sources = instance.spec.parameters_from.iter();
    let references = sources.flat_map(|it| [&it.secret_ref, &it.secret_key_ref]).flatten();
    let outputs = instance.status.iter().map(|status| &status.outputs_secret);

    let names = references.map(|it| &it.name).chain(outputs).filter(|name| !name.is_empty());
    names.map(|name| ObjectId::new("", "Secret", instance.namespace_name(), name)).collect()
}
