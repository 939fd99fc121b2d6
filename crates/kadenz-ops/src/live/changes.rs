//! Hears when some objects change, or their pods, claims or events.

use std::collections::{BTreeSet, HashMap};
use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use kadenz_api::names::label;
use kadenz_cluster::connect::Connection;
use kadenz_cluster::follow::{News, Selection, Subject, follow};
use kadenz_cluster::lock;
use kadenz_object::{Target, text};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};

use super::WATCH_SPAN;

/// The kinds that others make for an object, and that do not carry kadenz's label.
const DERIVED: [&str; 3] = ["Pod", "PersistentVolumeClaim", "Event"];
/// Their names hold the object's, which Kubernetes cuts short where it is longer than this.
const STEM: usize = 40;

/// An API version, a kind and a namespace.
type Key = (String, String, String);

/// Its watches carry only metadata, and end when it is dropped.
pub struct Changes {
    connection: Connection,
    heard: Arc<Heard>,
    watches: HashMap<Key, AbortHandle>,
    tasks: JoinSet<Infallible>,
}

#[derive(Default)]
struct Heard {
    stems: Mutex<BTreeSet<String>>,
    changed: Notify,
}

impl Changes {
    pub fn new(connection: &Connection) -> Self {
        let connection = connection.gated(Arc::new(|| false));
        Self { connection, heard: Arc::default(), watches: HashMap::new(), tasks: JoinSet::new() }
    }

    /// Watches these objects from now on. A new one counts as a change, since it may have changed
    /// after it was read.
    pub fn watch(&mut self, targets: &[Target]) {
        let stem = |it: &Target| it.id.name.chars().take(STEM).collect();
        let stems: BTreeSet<String> = targets.iter().map(stem).collect();
        let earlier = std::mem::replace(&mut *lock(&self.heard.stems), stems.clone());
        if !self.watches.is_empty() && !stems.is_subset(&earlier) {
            self.heard.changed.notify_one();
        }

        let wanted: BTreeSet<_> = targets.iter().flat_map(keys).collect();
        self.watches.extract_if(|key, _| !wanted.contains(key)).for_each(|(_, it)| it.abort());
        while self.tasks.try_join_next().is_some() {}

        for key in wanted {
            self.watches.entry(key).or_insert_with_key(|key| {
                self.tasks.spawn(self.heard.clone().listen(self.connection.clone(), key.clone()))
            });
        }
    }

    /// Returns at once if something has changed since it last returned.
    pub async fn next(&self) {
        self.heard.changed.notified().await;
    }
}

/// The [`Fleet`](super::Fleet) tells of an Instance itself, so only its events are watched.
fn keys(target: &Target) -> impl Iterator<Item = Key> {
    let id = &target.id;
    let own = (target.api_version(), id.kind.clone(), id.namespace.clone());
    let derived = DERIVED.map(|kind| ("v1".into(), kind.into(), id.namespace.clone()));
    let derived = derived.into_iter().filter(|_| !id.namespace.is_empty());
    derived.chain((!id.is_instance()).then_some(own))
}

/// As are the pod `db-0`, its claim `data-db-0` and its event `db-0.18f6` from `db`.
fn is_derived_from(name: &str, stem: &str) -> bool {
    name.match_indices(stem).any(|(at, _)| {
        let (before, after) = (&name[..at], &name[at + stem.len()..]);
        let is_cut = stem.chars().count() == STEM;
        (before.is_empty() || before.ends_with('-'))
            && (is_cut || after.is_empty() || after.starts_with(['-', '.']))
    })
}

impl Heard {
    async fn listen(self: Arc<Self>, connection: Connection, key: Key) -> Infallible {
        let (api_version, kind, namespace) = &key;
        let is_derived = api_version == "v1" && DERIVED.contains(&kind.as_str());
        let labels = if is_derived { String::new() } else { format!("{}=true", label::MANAGED) };
        let selection =
            &Selection { metadata_only: true, ..Selection::labelled(namespace, &labels) };

        let hear = |news| {
            let counts = match &news {
                News::Changed(object) | News::Deleted(object) => {
                    let name = text(object, "/metadata/name");
                    lock(&self.stems).iter().any(|stem| is_derived_from(name, stem))
                }
                News::Listed(position) => !position.is_empty(),
                // What may not be watched is thus looked at each time that the watch is tried.
                News::Refused(_) => true,
                News::Listing(_) | News::Watching | News::Bookmark(_) | News::Down(_) => false,
            };
            if counts {
                self.changed.notify_one();
            }
        };
        follow(&connection, Subject { api_version, kind, selection }, WATCH_SPAN, hear).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_counts_only_as_a_whole_word() {
        let names = ["db", "db-0", "data-db-0", "db.18f6", "mongodb-0", "db2"];
        assert_eq!(
            names.map(|it| is_derived_from(it, "db")),
            [true, true, true, true, false, false]
        );
    }
}
