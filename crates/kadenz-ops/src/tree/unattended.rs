//! Objects that nothing has attended to for a while, and the way to go on without them.

use jiff::{SignedDuration, Timestamp};
use kadenz_api::{ObjectId, Wait};
use kadenz_object::health;

use super::{State, Tree};

/// An operator that is there answers well within this.
const GRACE_PERIOD: SignedDuration = SignedDuration::from_secs(30);

/// When the wait is worth a hint, if it is for an object that nothing has attended to.
fn due(wait: &Wait) -> Option<Timestamp> {
    wait.since.filter(|_| !wait.missing.is_empty())?.checked_add(GRACE_PERIOD).ok()
}

/// Whether the wait is for an object that an operator should have attended to by now.
pub fn is_overdue(wait: &Wait, now: Timestamp) -> bool {
    due(wait).is_some_and(|due| due <= now)
}

/// When the next wait of the tree becomes overdue.
pub fn next_due(tree: &Tree, now: Timestamp) -> Option<Timestamp> {
    waits(tree).filter_map(due).filter(|due| *due > now).min()
}

/// Without those that the root has been told to pass over, which a part may not have heard yet.
pub fn waits(tree: &Tree) -> impl Iterator<Item = &Wait> {
    let policy = tree.root().instance.as_ref().map(|root| &root.spec.policy);
    let is_assumed = move |id| policy.is_some_and(|it| health::is_assumed(&it.assume_ready, id));
    let current = tree.nodes().iter().filter(|node| node.state != State::Pending);
    current.flat_map(|node| node.waits()).filter(move |wait| !is_assumed(&wait.object))
}

/// Such as `Gateway web has no status: its operator may not be installed`.
pub fn describe(wait: &Wait) -> String {
    format!("{} {}", wait.object, wait.missing)
}

/// The list for `assumeReady` that passes over every overdue wait. A new list replaces the root's,
/// so it repeats that.
pub fn to_assume_ready(tree: &Tree, now: Timestamp) -> Vec<String> {
    let assumed = tree.root().instance.iter().flat_map(|root| &root.spec.policy.assume_ready);
    let mut entries: Vec<_> = assumed.cloned().collect();
    for wait in waits(tree).filter(|wait| is_overdue(wait, now)) {
        let ObjectId { kind, name, .. } = &wait.object;
        let entry = format!("{kind}/{name}");
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::super::samples::*;
    use super::*;

    #[test]
    fn only_an_unattended_object_is_overdue_and_the_flag_keeps_what_is_assumed() {
        let mut root = running("shop", [child("slow", &[]), child("mute", &[])]);
        root.spec.policy.assume_ready = vec!["Certificate".into()];
        let mut mute = waiting("mute", "");
        let wait = &mut mute.status.as_mut().unwrap().waiting_for[0];
        (wait.missing, wait.since) = ("has no status".into(), Some(at(5)));
        let tree = tree([root, waiting("slow", "0 of 1"), mute]);

        let overdue = |now| {
            waits(&tree).filter(|it| is_overdue(it, at(now))).map(describe).collect::<Vec<_>>()
        };
        assert_eq!((overdue(34), next_due(&tree, at(34))), (vec![], Some(at(35))));
        assert_eq!(overdue(35), ["StatefulSet mute has no status"]);
        assert_eq!(next_due(&tree, at(35)), None);
        assert_eq!(to_assume_ready(&tree, at(50)), ["Certificate", "StatefulSet/mute"]);
    }
}
