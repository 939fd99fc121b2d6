//! The Secrets of whole trees, for a front that looks at the same tree again and again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, stream};
use kadenz_api::{Instance, ObjectId};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::store::{self, Owner};
use kadenz_cluster::{Error, Result, lock, objects};
use kadenz_object::redact::Redactor;
use kadenz_object::{Target, builtin, entries, id_of, is_secret};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use crate::tree::{Node, Tree};

const READS_AT_ONCE: usize = 16;
/// What has not been asked for in this time is forgotten.
const IDLE: Duration = Duration::from_secs(600);
/// What was forbidden or absent may have ceased to be so.
const RETRY_AFTER: Duration = Duration::from_secs(60);
/// A line of a file that is this long is no common word.
const TELLING_LINE: usize = 20;

/// Reads each Secret once for each time that kadenz has written it.
#[derive(Default)]
pub struct KnownSecrets {
    kept: Mutex<HashMap<ObjectId, Kept>>,
}

struct Kept {
    /// Tells whether it is still current.
    stamp: String,
    found: Result<Arc<[Value]>>,
    exists: bool,
    read_at: Instant,
    used_at: Instant,
}

/// Secrets that were asked for.
#[derive(Default)]
pub(super) struct Secrets {
    found: Vec<(ObjectId, Arc<[Value]>)>,
    /// Each failure, after the Instance whose Secret it left unread.
    pub unread: Vec<(ObjectId, Error)>,
}

impl Secrets {
    /// Each after the Instance that makes it.
    pub fn iter(&self) -> impl Iterator<Item = (&ObjectId, &Value)> {
        self.found.iter().flat_map(|(owner, secrets)| secrets.iter().map(move |it| (owner, it)))
    }
}

/// Where Secrets are found.
enum Source {
    /// A live one, with the `resourceVersion` that kadenz last gave it.
    Live(Target, String),
    /// A stored render, which never changes.
    Render(Owner, String),
}

impl KnownSecrets {
    /// The Secrets that these Instances have applied, and those of their stored renders: the ones
    /// that are yet to be applied, and those of earlier revisions.
    pub(super) async fn of(&self, connection: &Connection, instances: &[Arc<Instance>]) -> Secrets {
        lock(&self.kept).retain(|_, kept| kept.used_at.elapsed() < IDLE);
        let (mut sources, mut secrets) = (Vec::new(), Secrets::default());
        for mut instance in instances.iter().cloned() {
            if instance.status.as_ref().is_some_and(|it| !it.inventory_secret.is_empty())
                && let Err(error) = store::hydrate(connection, Arc::make_mut(&mut instance)).await
            {
                secrets.unread.push((instance.id(), error));
            }
            sources.extend(sources_of(&instance).into_iter().map(|it| (instance.id(), it)));
        }

        let reads: Vec<_> = sources.iter().map(|(_, it)| self.read(connection, it)).collect();
        let answers: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).collect().await;
        for ((owner, _), answer) in sources.into_iter().zip(answers) {
            match answer {
                Ok(found) => secrets.found.push((owner, found)),
                Err(error) => secrets.unread.push((owner, error)),
            }
        }
        secrets
    }

    /// For the messages in the tree's statuses. The engine has taken each part's own secrets out
    /// of them, and knows nothing of the other parts'. It reads nothing if no message is at risk.
    ///
    /// None if a Secret that this user may read could not be had by the `deadline`.
    pub async fn redactor_for_statuses(
        &self,
        connection: &Connection,
        tree: &Tree,
        deadline: Instant,
    ) -> Option<Redactor> {
        if !tree.nodes().iter().any(may_quote_others) {
            return Some(Redactor::default());
        }

        let instances = Vec::from_iter(tree.instances().cloned());
        let secrets = timeout_at(deadline, self.of(connection, &instances)).await.ok()?;
        if !secrets.unread.iter().all(|(_, error)| error.is_forbidden()) {
            return None;
        }

        let mut redactor: Redactor = secrets.iter().flat_map(|(_, it)| telling_lines(it)).collect();
        let names: Vec<_> = tree.nodes().iter().map(|node| json!(node.id.name)).collect();
        redactor.spare_what_is_shown_by(&names);
        Some(redactor)
    }

    async fn read(&self, connection: &Connection, source: &Source) -> Result<Arc<[Value]>> {
        let (id, stamp) = match source {
            Source::Live(target, written) => (target.id.clone(), written.clone()),
            Source::Render(owner, name) => {
                let id = ObjectId::new("", "Secret", &owner.namespace, name);
                (id, owner.uid.clone().unwrap_or_default())
            }
        };
        let holds = |kept: &&mut Kept| {
            kept.stamp == stamp && (kept.exists || kept.read_at.elapsed() < RETRY_AFTER)
        };
        if let Some(kept) = lock(&self.kept).get_mut(&id).filter(holds) {
            kept.used_at = Instant::now();
            return kept.found.clone();
        }

        let found = match source {
            Source::Live(target, _) => objects::get(connection, target).await.map(Vec::from_iter),
            Source::Render(owner, name) => {
                let render = kadenz_driver::read_render(connection, owner, name).await;
                render.map(|it| it.map(|it| it.objects).unwrap_or_default())
            }
        };
        let exists = found.as_ref().is_ok_and(|it| !it.is_empty());
        let is_settled = found.as_ref().err().is_none_or(Error::is_forbidden);
        let found = found.map(|all| all.into_iter().filter(|it| is_secret(&id_of(it))).collect());

        if is_settled {
            let now = Instant::now();
            let kept =
                Kept { stamp, found: Result::clone(&found), exists, read_at: now, used_at: now };
            lock(&self.kept).insert(id, kept);
        }
        found
    }
}

fn sources_of(instance: &Instance) -> Vec<Source> {
    let Some(status) = &instance.status else { return Vec::new() };
    let live = status.inventory.iter().filter(|entry| is_secret(&entry.object));
    let live = live.map(|entry| Source::Live(Target::of(entry), entry.written.clone()));

    let renders = status.stored.iter().filter(|it| !it.source.is_empty());
    live.chain(renders.map(|it| Source::Render(Owner::of(instance), it.name.clone()))).collect()
}

/// Whether its status has words of an operator or of a webhook, and not only kadenz's own.
fn may_quote_others(node: &Node) -> bool {
    let is_foreign = |wait: &kadenz_api::Wait| {
        wait.error || !(wait.object.is_instance() || builtin::is_builtin(&wait.object.group))
    };
    let mut plans = node.status().into_iter().flat_map(|status| status.plan_status.values());
    node.waits().iter().any(is_foreign)
        || node.instance.as_ref().is_some_and(|instance| instance.stalled().is_some())
        || plans.any(|plan| plan.status == kadenz_api::ExecutionStatus::FatalError)
}

/// A Secret may hold a whole configuration file, whose words would garble other parts' messages.
pub(super) fn telling_lines(secret: &Value) -> Vec<String> {
    let lines = |value: String| {
        let is_one = value.trim().lines().count() == 1;
        let telling = value.lines().map(str::trim).filter(|it| is_one || it.len() >= TELLING_LINE);
        telling.map(String::from).collect::<Vec<_>>()
    };
    let plain = entries(&json!({"data": secret["stringData"]}));
    entries(secret).into_values().chain(plain.into_values()).flat_map(lines).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_another_parts_file_only_the_long_lines_count() {
        let file = "level: info\nurl: https://hooks.example/T0KEN\n";
        let secret =
            json!({"kind": "Secret", "data": {"pin": "NDcxMQ=="}, "stringData": {"a": file}});
        assert_eq!(telling_lines(&secret), ["4711", "url: https://hooks.example/T0KEN"]);
    }
}
