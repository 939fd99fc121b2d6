//! Finds what is wrong behind the objects that an Instance waits for.

use std::collections::{HashMap, HashSet};

use kadenz_api::{Instance, ObjectId, reason};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store;
use kadenz_object::{Target, is_job};
use serde_json::Value;

use super::evidence::{self, Evidence};
use super::findings::{self, Finding};
use super::read_error::ReadError;
use crate::tree::Node;

/// How many objects of one Instance are looked at.
const MOST_OBJECTS: usize = 20;

/// Lists the events of each namespace once, however many objects it is asked about.
pub struct Investigator<'a> {
    connection: &'a Connection,
    events: HashMap<String, Vec<Value>>,
    /// Whether findings may quote what others wrote in events and statuses.
    pub quotes_messages: bool,
    pub errors: Vec<ReadError>,
}

impl<'a> Investigator<'a> {
    pub fn new(connection: &'a Connection) -> Self {
        Self { connection, events: HashMap::new(), quotes_messages: true, errors: Vec::new() }
    }

    /// What is wrong behind the objects that hold an Instance up, faults first.
    pub async fn instance(&mut self, node: &Node) -> Vec<Finding> {
        let Some(mut instance) = node.instance.as_deref().cloned() else { return Vec::new() };
        if let Err(source) = store::hydrate(self.connection, &mut instance).await {
            self.errors.push(ReadError::Inventory { instance: node.title.clone(), source });
        }

        let inventory = instance.status.as_ref().map_or(&[][..], |status| &status.inventory);
        let mut found = Vec::new();
        for id in blocking_objects(&instance).into_iter().take(MOST_OBJECTS) {
            found.extend(self.object(&evidence::target(inventory, id)).await);
        }
        found.sort_by_key(|finding| !finding.is_fault);
        found
    }

    /// What is wrong behind one object, faults first.
    pub async fn object(&mut self, target: &Target) -> Vec<Finding> {
        let mut evidence = Evidence::gather(self.connection, target).await;
        self.errors.append(&mut evidence.errors);

        // Events about cluster-scoped objects are kept in `default`.
        let namespace =
            if target.id.namespace.is_empty() { "default" } else { &target.id.namespace };
        if !self.events.contains_key(namespace) {
            let mut events = evidence::events(self.connection, namespace, &mut self.errors).await;
            events.iter_mut().filter(|_| !self.quotes_messages).for_each(drop_messages);
            self.events.insert(namespace.into(), events);
        }

        if !self.quotes_messages {
            let Evidence { object, pods, claims, .. } = &mut evidence;
            object.iter_mut().chain(pods).chain(claims).for_each(drop_messages);
        }
        findings::of(&evidence, self.events.get(namespace).map_or(&[], Vec::as_slice))
    }
}

fn drop_messages(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.remove("message");
            fields.values_mut().for_each(drop_messages);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_messages),
        _ => {}
    }
}

/// The objects that an Instance waits for. A plan that failed waits for none, so its workloads count.
pub fn blocking_objects(instance: &Instance) -> Vec<&ObjectId> {
    let Some(status) = &instance.status else { return Vec::new() };
    let waits = status.waiting_for.iter().map(|wait| &wait.object);
    let failed = status.inventory.iter().filter(|entry| entry.failed).map(|entry| &entry.object);
    let mut blocking: Vec<_> =
        failed.chain(waits).filter(|id| !id.name.is_empty() && !id.is_instance()).collect();

    let ran_out = instance.stalled().is_some_and(|it| {
        [reason::DEADLINE_EXCEEDED, reason::CANCELLED].contains(&it.reason.as_str())
    });
    if blocking.is_empty() && ran_out {
        let objects =
            status.inventory.iter().filter(|entry| !entry.incidental).map(|entry| &entry.object);
        blocking.extend(objects.filter(|id| id.group == "apps" || is_job(id) || id.is("", "Pod")));
    }

    let mut seen = HashSet::new();
    blocking.retain(|id| seen.insert(*id));
    blocking
}
