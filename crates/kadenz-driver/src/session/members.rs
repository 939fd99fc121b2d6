//! Which Instances belong to a session, in which order they get their first turn, and when it is over.

use std::collections::{BTreeMap, HashMap, HashSet};

use kadenz_api::{Instance, ObjectId, condition_type, reason};

use crate::Id;

struct Member {
    depth: usize,
    /// Those that list it as their private child; `None` if it need not be anyone's.
    parents: Option<Vec<ObjectId>>,
}

/// The root, and every Instance that a member has been seen to list.
pub(super) struct Members(HashMap<Id, Member>);

impl Members {
    pub fn new(root: Id) -> Self {
        Self([(root, Member { depth: 0, parents: None })].into())
    }

    pub fn contains(&self, id: &ObjectId) -> bool {
        self.0.contains_key(id)
    }

    /// A child's name may be taken by an Instance that is someone else's.
    pub fn includes(&self, instance: &Instance) -> bool {
        let parent = instance.parent().map(|(namespace, name)| ObjectId::instance(namespace, name));
        let is_claimed = |parents: &Vec<ObjectId>| {
            parent.as_ref().is_some_and(|parent| parents.contains(parent))
        };
        self.0
            .get(&instance.id())
            .is_some_and(|member| member.parents.as_ref().is_none_or(is_claimed))
    }

    /// Adds the Instances that a member lists, and gives those that are new or newly claimed.
    pub fn extend(&mut self, instance: &Instance) -> Vec<Id> {
        let id = instance.id();
        let (Some(member), Some(status), true) =
            (self.0.get(&id), &instance.status, self.includes(instance))
        else {
            return Vec::new();
        };
        let depth = member.depth + 1;
        let children = status.children.iter().map(|child| (child.id(), !child.shared));
        let applied = status
            .inventory
            .iter()
            .filter(|entry| entry.object.is_instance() && !entry.uid.is_empty());

        let mut added = Vec::new();
        for (child, is_private) in
            children.chain(applied.map(|entry| (entry.object.clone(), false)))
        {
            let child = Id::new(child);
            let member =
                self.0.entry(child.clone()).or_insert(Member { depth, parents: Some(Vec::new()) });
            match &mut member.parents {
                Some(parents) if is_private && !parents.contains(&id) => parents.push(id.clone()),
                parents @ Some(_) if !is_private => *parents = None,
                _ => continue,
            }
            added.push(child);
        }
        added
    }

    /// Every member, the deepest first.
    pub fn initial_order(&self) -> InitialOrder {
        let mut by_depth = BTreeMap::<_, Vec<_>>::new();
        self.0
            .iter()
            .for_each(|(id, member)| by_depth.entry(member.depth).or_default().push(id.clone()));
        InitialOrder {
            held: self.0.keys().cloned().collect(),
            later: by_depth.into_values().collect(),
            current: HashSet::new(),
        }
    }
}

/// A first turn for each member, children before parents: with no controller about, a child's
/// `Ready` may be long out of date.
#[derive(Default)]
pub(super) struct InitialOrder {
    current: HashSet<Id>,
    later: Vec<Vec<Id>>,
    held: HashSet<Id>,
}

impl InitialOrder {
    /// Whether its turn is still to come.
    pub fn holds(&self, id: &ObjectId) -> bool {
        self.held.contains(id)
    }

    pub fn passed(&mut self, id: &ObjectId) {
        self.current.remove(id);
    }

    /// Those whose turn comes now.
    pub fn advance(&mut self) -> Vec<Id> {
        let wave =
            if self.current.is_empty() { self.later.pop().unwrap_or_default() } else { Vec::new() };
        for id in &wave {
            self.held.remove(id);
            self.current.insert(id.clone());
        }
        wave
    }

    pub fn are_over(&self) -> bool {
        self.current.is_empty() && self.later.is_empty()
    }
}

/// Whether waiting any longer would change nothing about an Instance's current spec.
pub(super) fn is_at_rest(instance: &Instance) -> bool {
    let Some(ready) = instance.current_condition(condition_type::READY) else { return false };
    let has = |kind| instance.current_condition(kind).is_some_and(|condition| condition.is_true());
    let run = instance.status.as_ref().and_then(|status| status.run.as_ref());
    let is_over =
        run.is_none_or(|run| run.status.is_terminal()) && !has(condition_type::RECONCILING);
    match instance.stalled() {
        Some(stalled) => {
            let refusals = [reason::INVALID_SPEC, reason::INVALID_OPERATOR_VERSION, reason::IN_USE];
            is_over || refusals.contains(&stalled.reason.as_str())
        }
        None if instance.is_leaving() => false,
        None => {
            ready.reason == reason::SUSPENDED
                || instance.has_parts_ready()
                || (is_over && (ready.is_true() || has(condition_type::DRIFTED)))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn instance(name: &str, parent: &str, status: &Value) -> Instance {
        let annotations = json!({"kadenz.dev/parent": parent});
        let metadata =
            json!({"namespace": "n", "name": name, "generation": 2, "annotations": annotations});
        serde_json::from_value(json!({"metadata": metadata, "spec": {}, "status": status})).unwrap()
    }

    fn id(name: &str) -> Id {
        ObjectId::instance("n", name).into()
    }

    fn tree() -> Members {
        let child = |name, shared| json!({"namespace": "n", "instance": name, "shared": shared});
        let root =
            instance("root", "", &json!({"children": [child("db", false), child("certs", true)]}));
        let mut members = Members::new(id("root"));
        assert_eq!(members.extend(&root), [id("db"), id("certs")]);
        assert_eq!(members.extend(&root), []);
        members
    }

    #[test]
    fn an_instance_that_only_has_a_childs_name_is_not_driven() {
        for (name, parent, included) in [
            ("db", "n/root", true),
            ("db", "n/other", false),
            ("db", "", false),
            ("certs", "", true),
            ("web", "n/root", false),
        ] {
            assert_eq!(
                tree().includes(&instance(name, parent, &Value::Null)),
                included,
                "{name} of {parent}"
            );
        }
    }

    #[test]
    fn a_parent_gets_its_first_turn_after_all_its_children() {
        let mut initial_order = tree().initial_order();
        assert_eq!((initial_order.advance().len(), initial_order.holds(&id("root"))), (2, true));
        initial_order.passed(&id("db"));
        assert_eq!(initial_order.advance(), []);
        initial_order.passed(&id("certs"));
        assert_eq!((initial_order.advance(), initial_order.are_over()), (vec![id("root")], false));
        initial_order.passed(&id("root"));
        assert!(initial_order.are_over());
    }

    #[test]
    fn a_root_is_at_rest_only_for_its_current_spec_and_with_no_plan_running() {
        let is = |kind, status, reason| json!({"type": kind, "status": status, "reason": reason, "observedGeneration": 2});
        let (ready, unready) = (is("Ready", "True", ""), is("Ready", "False", ""));
        for (conditions, run, rests) in [
            (json!([ready]), "COMPLETE", true),
            (json!([ready]), "IN_PROGRESS", false),
            (
                json!([{"type": "Ready", "status": "True", "observedGeneration": 1}]),
                "COMPLETE",
                false,
            ),
            (json!([unready]), "COMPLETE", false),
            (json!([unready, is("Drifted", "True", "")]), "COMPLETE", true),
            (json!([is("Ready", "Unknown", "Suspended")]), "IN_PROGRESS", true),
            (json!([unready, is("Stalled", "True", "DummyTaskError")]), "FATAL_ERROR", true),
            (json!([unready, is("Stalled", "True", "DummyTaskError")]), "IN_PROGRESS", false),
            (json!([unready, is("Stalled", "True", "InvalidSpec")]), "IN_PROGRESS", true),
        ] {
            let status = json!({"conditions": conditions, "run": {"status": run}});
            assert_eq!(is_at_rest(&instance("root", "", &status)), rests, "{status}");
        }
    }
}
