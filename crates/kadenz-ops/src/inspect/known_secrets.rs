//! The Secrets of whole trees, for a front that looks at the same tree again and again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::{StreamExt, stream};
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store::{self, Owner};
use kadenz_cluster::{Result, lock, objects};
use kadenz_object::{Target, id_of, is_secret};
use serde_json::Value;

use crate::tree::Tree;

const READS_AT_ONCE: usize = 16;

/// What was found, after what tells whether it is still current.
type Stamped = (String, Arc<[Value]>);

/// Reads each Secret once for each time that kadenz has written it.
#[derive(Default)]
pub struct KnownSecrets {
    read: Mutex<HashMap<ObjectId, Stamped>>,
}

/// Secrets that were asked for.
pub(super) struct Secrets {
    pub objects: Vec<Arc<[Value]>>,
    /// Whether each could be read.
    pub is_complete: bool,
}

/// Where Secrets are found.
enum Source {
    /// A live one, with the `resourceVersion` that kadenz last gave it.
    Live(Target, String),
    /// A stored render, which never changes.
    Render(Owner, String),
}

impl KnownSecrets {
    /// The Secrets that the parts of the tree have applied. With `past`, also those in the renders
    /// that are kept of earlier revisions.
    pub(super) async fn of(&self, connection: &Connection, tree: &Tree, past: bool) -> Secrets {
        let (mut sources, mut is_complete) = (Vec::new(), true);
        for instance in tree.instances() {
            let mut instance = Arc::clone(instance);
            if instance.status.as_ref().is_some_and(|it| !it.inventory_secret.is_empty()) {
                is_complete &=
                    store::hydrate(connection, Arc::make_mut(&mut instance)).await.is_ok();
            }
            sources.extend(sources_of(&instance, past));
        }

        let reads: Vec<_> = sources.iter().map(|source| self.read(connection, source)).collect();
        let answers: Vec<_> = stream::iter(reads).buffer_unordered(READS_AT_ONCE).collect().await;
        is_complete &= answers.iter().all(Result::is_ok);
        Secrets { objects: answers.into_iter().flatten().collect(), is_complete }
    }

    async fn read(&self, connection: &Connection, source: &Source) -> Result<Arc<[Value]>> {
        let (id, stamp) = match source {
            Source::Live(target, written) => (target.id.clone(), written.clone()),
            Source::Render(owner, name) => {
                let id = ObjectId::new("", "Secret", &owner.namespace, name);
                (id, owner.uid.clone().unwrap_or_default())
            }
        };
        if let Some((_, known)) = lock(&self.read).get(&id).filter(|(seen, _)| *seen == stamp) {
            return Ok(known.clone());
        }

        let mut found = match source {
            Source::Live(target, _) => Vec::from_iter(objects::get(connection, target).await?),
            Source::Render(owner, name) => {
                let render = kadenz_driver::read_render(connection, owner, name).await?;
                render.map(|it| it.objects).unwrap_or_default()
            }
        };
        let exists = !found.is_empty();
        found.retain(|object| is_secret(&id_of(object)));

        let found = Arc::<[Value]>::from(found);
        if exists {
            lock(&self.read).insert(id, (stamp, found.clone()));
        }
        Ok(found)
    }
}

fn sources_of(instance: &Instance, past: bool) -> Vec<Source> {
    let Some(status) = &instance.status else { return Vec::new() };
    let live = status.inventory.iter().filter(|entry| is_secret(&entry.object));
    let live = live.map(|entry| Source::Live(Target::of(entry), entry.written.clone()));

    let renders = status.stored.iter().filter(|it| past && !it.source.is_empty());
    live.chain(renders.map(|it| Source::Render(Owner::of(instance), it.name.clone()))).collect()
}
