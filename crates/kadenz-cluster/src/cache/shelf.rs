//! What one watch knows, merged with what our own reads and writes have shown.
//!
//! The three arrive in any order. A shelf never goes back to an older `resourceVersion`, and never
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
    /// Not 0 while the server may know better, as after a delete or a write without a reply.
    doubt: u64,
}

/// The state of an entry just before a request about it began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Ticket(Version, u64);

pub(super) enum Lookup<T> {
    Present(T),
    /// The watch knows of none.
    Unlisted,
    Doubtful,
}

pub(super) struct Shelf<T> {
    entries: HashMap<Key, Entry<T>>,
    /// The watch has told everything up to here.
    position: Version,
    doubts: u64,
}

impl<T: Clone> Shelf<T> {
    pub fn new() -> Self {
        Self { entries: HashMap::new(), position: Version::default(), doubts: 0 }
    }

    pub fn lookup(&self, key: &Key) -> Lookup<T> {
        match self.entries.get(key) {
            Some(Entry { item: Some(item), doubt: 0, .. }) => Lookup::Present(item.clone()),
            Some(_) => Lookup::Doubtful,
            None => Lookup::Unlisted,
        }
    }

    /// The last state seen, doubtful or not.
    pub fn last(&self, key: &Key) -> Option<&T> {
        self.entries.get(key)?.item.as_ref()
    }

    pub fn ticket(&self, key: &Key) -> Ticket {
        self.entries.get(key).map(|entry| Ticket(entry.version, entry.doubt)).unwrap_or_default()
    }

    pub fn doubt(&mut self, key: &Key) {
        self.doubts += 1;
        let absent = || Entry { item: None, version: Version::default(), doubt: 0 };
        self.entries.entry(key.clone()).or_insert_with(absent).doubt = self.doubts;
    }

    /// Whether an object of this version would be news.
    pub fn lacks(&self, key: &Key, version: Version) -> bool {
        self.entries.get(key).is_none_or(|entry| !version.is_known_by(entry.version))
    }

    fn put(&mut self, key: &Key, version: Version, item: T) -> bool {
        let is_news = self.lacks(key, version);
        if is_news {
            let doubt = self.ticket(key).1;
            self.entries.insert(key.clone(), Entry { item: Some(item), version, doubt });
        }
        is_news
    }

    /// The server showed this object to a request of ours. Says whether askers should look again.
    pub fn found(&mut self, key: &Key, ticket: Ticket, version: Version, item: T) -> bool {
        if self.last(key).is_none() && version.is_known_by(self.position) {
            // The watch is past it, and so has seen it go.
            return true;
        }
        let is_news = self.put(key, version, item);
        if let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.doubt == ticket.1) {
            entry.doubt = 0;
        }
        is_news
    }

    /// The server told a request of ours that there is no such object. Gives what the shelf held.
    pub fn missing(&mut self, key: &Key, ticket: Ticket) -> Option<T> {
        let entry = self
            .entries
            .get_mut(key)
            .filter(|entry| Ticket(entry.version, entry.doubt) == ticket)?;
        let item = entry.item.take();
        if entry.version == Version::default() {
            self.entries.remove(key);
        } else {
            // The watch may still tell of the time before the deletion.
            self.doubt(key);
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

    /// The watch told that the object left. Says whether it was news.
    pub fn left(&mut self, key: &Key, version: Version) -> bool {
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

    fn shown(shelf: &Shelf<u64>) -> Result<u64, &'static str> {
        match shelf.lookup(&key()) {
            Lookup::Present(item) => Ok(item),
            Lookup::Unlisted => Err("unlisted"),
            Lookup::Doubtful => Err("doubtful"),
        }
    }

    fn written(version: u64) -> Shelf<u64> {
        let mut shelf = Shelf::new();
        assert!(shelf.found(&key(), Ticket::default(), at(version), version));
        shelf
    }

    #[test]
    fn a_late_watch_never_undoes_our_write_and_its_echo_is_no_news() {
        let mut shelf = written(7);
        assert!(shelf.listed(at(3), HashMap::new()).is_empty());
        assert!(
            !shelf.changed(&key(), at(5), 5)
                && !shelf.left(&key(), at(6))
                && !shelf.changed(&key(), at(7), 7)
        );
        assert_eq!(shown(&shelf), Ok(7));
        assert!(shelf.changed(&key(), at(8), 8));
    }

    #[test]
    fn a_slow_reply_does_not_bring_a_deleted_object_back() {
        let mut shelf = written(5);
        let ticket = shelf.ticket(&key());
        assert!(shelf.left(&key(), at(6)));
        assert!(shelf.found(&key(), ticket, at(5), 5), "its reader must look again");
        assert_eq!(shown(&shelf), Err("unlisted"));
    }

    #[test]
    fn what_changed_between_a_read_and_the_first_list_is_news() {
        assert_eq!(written(5).listed(at(9), HashMap::new()), [(key(), Some(5))]);
        assert_eq!(written(5).listed(at(9), [(key(), (at(8), 8))].into()), [(key(), None)]);
        assert_eq!(written(5).listed(at(9), [(key(), (at(5), 5))].into()), []);
    }

    #[test]
    fn after_our_delete_a_late_event_proves_nothing() {
        let mut shelf = written(5);
        shelf.doubt(&key());
        assert_eq!(shelf.missing(&key(), shelf.ticket(&key())), Some(5));
        shelf.changed(&key(), at(6), 6);
        assert_eq!(shown(&shelf), Err("doubtful"));
        shelf.left(&key(), at(7));
        assert_eq!(shown(&shelf), Err("unlisted"));
    }

    #[test]
    fn only_a_read_that_began_after_a_doubt_ends_it() {
        let mut shelf = written(5);
        let early = shelf.ticket(&key());
        shelf.doubt(&key());
        shelf.found(&key(), early, at(5), 5);
        assert_eq!(shelf.missing(&key(), early), None);
        assert_eq!(shown(&shelf), Err("doubtful"));
        shelf.found(&key(), shelf.ticket(&key()), at(5), 5);
        assert_eq!(shown(&shelf), Ok(5));
    }

    #[test]
    fn a_server_restored_from_a_backup_is_believed() {
        let mut shelf = Shelf::new();
        shelf.changed(&key(), at(90), 90);
        shelf.listed(at(40), [(key(), (at(30), 30))].into());
        assert_eq!(shown(&shelf), Ok(30));
    }
}
