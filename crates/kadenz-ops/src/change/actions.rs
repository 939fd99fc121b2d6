//! What happened to each object, told from a tree's inventories before and after. Pure.
//!
//! Statuses are the only source, so the answer is the same whoever drove, and after a failure too.

use std::collections::{BTreeMap, BTreeSet};

use kadenz_api::{Instance, InventoryEntry, ObjectId, Sharing};
use kadenz_engine::UNSEEN;
use serde::Serialize;

use super::snapshot::{Snapshot, id_of};
use super::spec;

/// The weightiest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Created,
    Configured,
    Deleted,
    Skipped,
    Unchanged,
}

impl Action {
    pub fn is_change(self) -> bool {
        matches!(self, Self::Created | Self::Configured | Self::Deleted)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Configured => "configured",
            Self::Deleted => "deleted",
            Self::Skipped => "skipped",
            Self::Unchanged => "unchanged",
        }
    }
}

/// Each object once, in the order in which it was first mentioned.
#[derive(Debug, Default)]
pub struct Actions {
    list: Vec<(ObjectId, Action)>,
    places: BTreeMap<ObjectId, usize>,
}

impl Actions {
    /// Of several actions on one object, the weightiest stands.
    pub fn add(&mut self, id: &ObjectId, action: Action) {
        if let Some((_, known)) = self.places.get(id).and_then(|place| self.list.get_mut(*place)) {
            *known = action.min(*known);
        } else {
            self.places.insert(id.clone(), self.list.len());
            self.list.push((id.clone(), action));
        }
    }

    /// Adds an action unless the object has one.
    pub(super) fn fill_in(&mut self, id: &ObjectId, action: Action) {
        if !self.places.contains_key(id) {
            self.add(id, action);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(ObjectId, Action)> {
        self.list.iter()
    }

    pub fn has_change(&self) -> bool {
        self.iter().any(|(_, action)| action.is_change())
    }
}

/// The actions on what `after` lists. The root itself is none of them.
pub fn between(before: &Snapshot, after: &Snapshot, root: &ObjectId) -> Actions {
    let instances: BTreeMap<_, _> = before.0.iter().map(|it| (id_of(it), it)).collect();
    let entries: BTreeMap<_, _> = before.entries().map(|entry| (&entry.object, entry)).collect();

    let mut actions = Actions::default();
    let mut joined = BTreeSet::new();
    let members: BTreeSet<_> = after.0.iter().map(|it| id_of(it)).collect();
    for instance in &after.0 {
        let id = id_of(instance);
        let earlier = instances.get(&id);

        let parent = instance.parent().map(|(namespace, name)| ObjectId::instance(namespace, name));
        let is_older = |user: &ObjectId| joined.contains(user) || !members.contains(user);
        // A shared Instance that this tree has only joined was not created by it.
        let was_there =
            parent.map_or_else(|| has_user(instance, is_older), |it| joined.contains(&it));
        let is_joined = earlier.is_none() && id != *root && was_there;

        if id != *root {
            let action = match earlier {
                None if is_joined => Action::Unchanged,
                None => Action::Created,
                Some(earlier) if spec::same(&earlier.spec, &instance.spec) => Action::Unchanged,
                Some(_) => Action::Configured,
            };
            actions.add(&id, action);
        }
        if is_joined {
            joined.insert(id);
        }

        let Some(status) = &instance.status else { continue };
        for entry in &status.inventory {
            let earlier = entries.get(&entry.object).copied();
            let action = match of_entry(earlier, entry, instance.spec.request.force) {
                _ if status.retained.contains(&entry.object) => Action::Skipped,
                Action::Created | Action::Configured if is_joined => Action::Unchanged,
                action => action,
            };
            actions.add(&entry.object, action);
        }
        status.retained.iter().for_each(|id| actions.add(id, Action::Skipped));

        let earlier = earlier.and_then(|earlier| earlier.status.as_ref());
        let earlier = earlier.filter(|old| old.request_seen == status.request_seen);
        let is_new =
            |id: &&ObjectId| !is_joined && earlier.is_none_or(|old| !old.evicted.contains(id));
        status.evicted.iter().filter(is_new).for_each(|id| actions.add(id, Action::Deleted));
    }
    actions
}

/// Whoever installed it on its own counts as such a user.
fn has_user(shared: &Instance, wanted: impl Fn(&ObjectId) -> bool) -> bool {
    let sharing = Sharing::of(shared);
    let mut users = sharing.users.iter().map(|it| ObjectId::instance(&it.namespace, &it.name));
    sharing.standalone || users.any(|user| wanted(&user))
}

fn of_entry(before: Option<&InventoryEntry>, after: &InventoryEntry, forced: bool) -> Action {
    // Otherwise an object has a new UID only because someone had deleted it.
    let may_be_replaced = forced || after.incidental || kadenz_object::is_job(&after.object);
    match before.filter(|entry| !entry.uid.is_empty() && !entry.expired) {
        Some(_) if after.expired => Action::Deleted,
        _ if after.expired || after.uid.is_empty() => Action::Skipped,
        None if after.adopted => Action::Configured,
        None => Action::Created,
        // A checkpoint knows neither UIDs nor versions, and for a new namespace no hashes.
        Some(before) if before.uid == UNSEEN => match before.hash.as_str() {
            hash if hash.is_empty() || hash == after.hash => Action::Unchanged,
            _ => Action::Configured,
        },
        Some(before) if before.uid != after.uid && !may_be_replaced => Action::Created,
        Some(before) if before.uid != after.uid || before.written != after.written => {
            Action::Configured
        }
        Some(_) => Action::Unchanged,
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, from_value, json};

    use super::Action::*;
    use super::*;

    fn entry(fields: Value) -> InventoryEntry {
        let mut entry: InventoryEntry = from_value(fields).unwrap();
        entry.object = ObjectId::new("", "ConfigMap", "default", "settings");
        entry
    }

    fn instance(name: &str, annotations: Value, status: Value) -> Arc<Instance> {
        let metadata = json!({"namespace": "default", "name": name, "annotations": annotations});
        Arc::new(from_value(json!({"metadata": metadata, "spec": {}, "status": status})).unwrap())
    }

    fn words(actions: &Actions) -> Vec<String> {
        actions.iter().map(|(id, action)| format!("{} {}", id.name, action.as_str())).collect()
    }

    #[test]
    fn an_entry_tells_what_happened_to_its_object() {
        let written = |uid: &str, version: &str| json!({"uid": uid, "written": version});
        let expired = || json!({"uid": "a", "expired": true});
        for (before, after, forced, expected) in [
            (None, written("a", "1"), false, Created),
            (Some(json!({})), written("a", "1"), false, Created),
            (None, json!({"uid": "a", "adopted": true}), false, Configured),
            (None, json!({}), false, Skipped),
            (Some(written("a", "1")), written("a", "1"), false, Unchanged),
            (Some(written("a", "1")), written("a", "2"), false, Configured),
            (Some(written("a", "1")), written("b", "2"), false, Created),
            (Some(written("a", "1")), written("b", "2"), true, Configured),
            (Some(written("a", "1")), expired(), false, Deleted),
            (Some(expired()), expired(), false, Skipped),
            (Some(expired()), written("b", "2"), false, Created),
        ] {
            let (before, after) = (before.map(entry), entry(after));
            assert_eq!(of_entry(before.as_ref(), &after, forced), expected, "{before:?} {after:?}");
        }
    }

    #[test]
    fn joining_a_shared_instance_creates_nothing_of_it() {
        let status = json!({"inventory": [entry(json!({"uid": "a"}))]});
        for (users, action) in [(["shop", "shop"], "created"), (["shop", "far"], "unchanged")] {
            let users = users.map(|name| json!({"namespace": "default", "name": name}));
            let sharing = json!({"users": users}).to_string();
            let after = Snapshot(vec![
                instance("shop", json!({}), json!({})),
                instance("db", json!({"kadenz.dev/users": sharing}), json!({})),
                instance("db-disk", json!({"kadenz.dev/parent": "default/db"}), status.clone()),
            ]);
            let actions = between(&Snapshot::default(), &after, &id_of(&after.0[0]));
            let expected = ["db", "db-disk", "settings"].map(|name| format!("{name} {action}"));
            assert_eq!(words(&actions), expected);
        }
    }

    #[test]
    fn an_eviction_is_reported_only_by_the_request_that_made_it() {
        let after = |request: &str| {
            let status = json!({"requestSeen": request, "evicted": [{"name": "stray"}]});
            Snapshot(vec![instance("a", json!({}), status)])
        };
        let root = ObjectId::instance("default", "a");
        assert_eq!(words(&between(&after("1"), &after("2"), &root)), ["stray deleted"]);
        assert!(!between(&after("2"), &after("2"), &root).has_change());
    }

    #[test]
    fn a_claim_belongs_to_a_stateful_set_by_prefix_and_ordinal() {
        let set = entry(json!({"claimPrefixes": ["data-db-"]}));
        for (name, expected) in [("data-db-10", true), ("data-db-x-0", false), ("data-db-", false)]
        {
            let claim = ObjectId::new("", "PersistentVolumeClaim", "default", name);
            assert_eq!(kadenz_object::pods::is_claim_of(&set, &claim), expected, "{name}");
        }
    }
}
