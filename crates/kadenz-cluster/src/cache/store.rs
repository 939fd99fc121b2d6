//! What one watch knows, merged with what our own reads and writes have shown.
//!
//! The three arrive in any order. A store never goes back to an older `resourceVersion`, and never
//! brings back an object whose deletion the watch has told.

use std::collections::HashMap;

/// A namespace and a name.
pub(super) type Key = (String, String);

/// A `resourceVersion`. One that is no number cannot be ordered, and counts as news.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Version(Option<u64>);

impl Version {
    pub fn parse(text: &str) -> Self {
        Self(text.parse().ok())
    }

    fn is_known_by(self, other: Self) -> bool {
        self.0.zip(other.0).is_some_and(|(this, other)| this <= other)
    }
}

struct Entry<T> {
    item: Option<T>,
    version: Version,
    /// The number of the last invalidation while the server may know better, as after a delete or
    /// a write without a reply. Otherwise 0.
    stale_since: u64,
}

impl<T> Entry<T> {
    fn precondition(&self) -> Precondition {
        Precondition { version: self.version, stale_since: self.stale_since }
    }
}

/// The state of an entry just before a request about it began. The reply can vouch for the entry
/// only if that is still its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Precondition {
    version: Version,
    stale_since: u64,
}

pub(super) enum Lookup<T> {
    Present(T),
    /// The watch knows of none.
    Unlisted,
    Stale,
}

pub(super) struct Store<T> {
    entries: HashMap<Key, Entry<T>>,
    /// The watch has told everything up to here.
    position: Version,
    invalidations: u64,
}

impl<T: Clone> Store<T> {
    pub fn new() -> Self {
        Self { entries: HashMap::new(), position: Version::default(), invalidations: 0 }
    }

    pub fn lookup(&self, key: &Key) -> Lookup<T> {
        match self.entries.get(key) {
            Some(Entry { item: Some(item), stale_since: 0, .. }) => Lookup::Present(item.clone()),
            Some(_) => Lookup::Stale,
            None => Lookup::Unlisted,
        }
    }

    /// The last state seen, stale or not.
    pub fn last(&self, key: &Key) -> Option<&T> {
        self.entries.get(key)?.item.as_ref()
    }

    pub fn precondition(&self, key: &Key) -> Precondition {
        self.entries.get(key).map(Entry::precondition).unwrap_or_default()
    }

    /// Makes the entry stale, until a request that begins after this call has been answered.
    pub fn invalidate(&mut self, key: &Key) {
        self.invalidations += 1;
        let absent = || Entry { item: None, version: Version::default(), stale_since: 0 };
        self.entries.entry(key.clone()).or_insert_with(absent).stale_since = self.invalidations;
    }

    /// Whether an object of this version would be news.
    pub fn lacks(&self, key: &Key, version: Version) -> bool {
        self.entries.get(key).is_none_or(|entry| !version.is_known_by(entry.version))
    }

    fn put(&mut self, key: &Key, version: Version, item: T) -> bool {
        let is_news = self.lacks(key, version);
        if is_news {
            let stale_since = self.precondition(key).stale_since;
            self.entries.insert(key.clone(), Entry { item: Some(item), version, stale_since });
        }
        is_news
    }

    /// The server showed this object to a request of ours. Says whether subscribers should look again.
    pub fn found(
        &mut self,
        key: &Key,
        precondition: Precondition,
        version: Version,
        item: T,
    ) -> bool {
        if self.last(key).is_none() && version.is_known_by(self.position) {
            // The watch is past it, and so has seen it go.
            return true;
        }

        let is_news = self.put(key, version, item);
        if let Some(entry) =
            self.entries.get_mut(key).filter(|entry| entry.stale_since == precondition.stale_since)
        {
            entry.stale_since = 0;
        }
        is_news
    }

    /// The server told a request of ours that there is no such object. Gives what the store held.
    pub fn missing(&mut self, key: &Key, precondition: Precondition) -> Option<T> {
        let entry =
            self.entries.get_mut(key).filter(|entry| entry.precondition() == precondition)?;
        let item = entry.item.take();
        if entry.version == Version::default() {
            self.entries.remove(key);
        } else {
            // The watch may still tell of the time before the deletion.
            self.invalidate(key);
        }
        item
    }

    pub fn advance(&mut self, position: Version) {
        self.position = position;
    }

    /// The watch told of a new state. Says whether it was news.
    pub fn changed(&mut self, key: &Key, version: Version, item: T) -> bool {
        self.position = version;
        self.put(key, version, item)
    }

    /// The watch told that the object was deleted or unselected. Says whether it was news.
    pub fn deleted(&mut self, key: &Key, version: Version) -> bool {
        self.position = version;
        let is_newer =
            |entry: &Entry<T>| entry.version != version && version.is_known_by(entry.version);
        !self.entries.get(key).is_some_and(is_newer) && self.entries.remove(key).is_some()
    }

    /// A list showed all objects as of `position`. Gives the keys that changed, each with its last
    /// state if it left.
    pub fn listed(
        &mut self,
        position: Version,
        listed: HashMap<Key, (Version, T)>,
    ) -> Vec<(Key, Option<T>)> {
        // After a restore from a backup, the server's versions go back.
        let went_back = position != self.position && position.is_known_by(self.position);
        self.position = position;

        let is_newer =
            |entry: &Entry<T>| entry.version != position && position.is_known_by(entry.version);
        let left = self
            .entries
            .extract_if(|key, entry| went_back || !(listed.contains_key(key) || is_newer(entry)));
        let mut changes: Vec<_> = left.map(|(key, entry)| (key, entry.item)).collect();

        for (key, (version, item)) in listed {
            if self.put(&key, version, item) {
                changes.push((key, None));
            }
        }
        changes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key() -> Key {
        ("shop".into(), "web".into())
    }

    fn at(version: u64) -> Version {
        Version(Some(version))
    }

    fn shown(store: &Store<u64>) -> Result<u64, &'static str> {
        match store.lookup(&key()) {
            Lookup::Present(item) => Ok(item),
            Lookup::Unlisted => Err("unlisted"),
            Lookup::Stale => Err("stale"),
        }
    }

    fn written(version: u64) -> Store<u64> {
        let mut store = Store::new();
        assert!(store.found(&key(), Precondition::default(), at(version), version));
        store
    }

    #[test]
    fn a_late_watch_never_undoes_our_write_and_its_echo_is_no_news() {
        let mut store = written(7);
        assert!(store.listed(at(3), HashMap::new()).is_empty());
        assert!(
            !store.changed(&key(), at(5), 5)
                && !store.deleted(&key(), at(6))
                && !store.changed(&key(), at(7), 7)
        );
        assert_eq!(shown(&store), Ok(7));
        assert!(store.changed(&key(), at(8), 8));
    }

    #[test]
    fn a_slow_reply_does_not_bring_a_deleted_object_back() {
        let mut store = written(5);
        let precondition = store.precondition(&key());
        assert!(store.deleted(&key(), at(6)));
        assert!(store.found(&key(), precondition, at(5), 5), "its reader must look again");
        assert_eq!(shown(&store), Err("unlisted"));
    }

    #[test]
    fn what_changed_between_a_read_and_the_first_list_is_news() {
        assert_eq!(written(5).listed(at(9), HashMap::new()), [(key(), Some(5))]);
        assert_eq!(written(5).listed(at(9), [(key(), (at(8), 8))].into()), [(key(), None)]);
        assert_eq!(written(5).listed(at(9), [(key(), (at(5), 5))].into()), []);
    }

    #[test]
    fn after_our_delete_a_late_event_proves_nothing() {
        let mut store = written(5);
        store.invalidate(&key());
        assert_eq!(store.missing(&key(), store.precondition(&key())), Some(5));
        store.changed(&key(), at(6), 6);
        assert_eq!(shown(&store), Err("stale"));
        store.deleted(&key(), at(7));
        assert_eq!(shown(&store), Err("unlisted"));
    }

    #[test]
    fn only_a_read_that_began_after_an_invalidation_ends_it() {
        let mut store = written(5);
        let early = store.precondition(&key());
        store.invalidate(&key());
        store.found(&key(), early, at(5), 5);
        assert_eq!(store.missing(&key(), early), None);
        assert_eq!(shown(&store), Err("stale"));
        store.found(&key(), store.precondition(&key()), at(5), 5);
        assert_eq!(shown(&store), Ok(5));
    }

    #[test]
    fn a_server_restored_from_a_backup_is_believed() {
        let mut store = Store::new();
        store.changed(&key(), at(90), 90);
        store.listed(at(40), [(key(), (at(30), 30))].into());
        assert_eq!(shown(&store), Ok(30));
    }
}
