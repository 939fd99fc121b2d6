//! A tree of Instances, as their statuses describe it.
//!
//! [`fetch::tree`] reads one from a cluster. All else here is pure. Each Instance appears once, so
//! sharing and even a forged cycle end.

mod critical_path;
mod detail;
pub mod fetch;
pub mod layout;
#[cfg(test)]
pub mod samples;
mod state;
pub mod unattended;
pub mod why;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kadenz_api::{ChildRecord, Instance, InstanceStatus, ObjectId};

pub use self::state::State;

/// The answer to looking an Instance up.
#[derive(Clone, Debug)]
pub enum Found {
    Present(Arc<Instance>),
    Absent,
    /// This user may not read it, which does not mean that it is absent.
    Forbidden,
}

impl From<Option<Arc<Instance>>> for Found {
    fn from(instance: Option<Arc<Instance>>) -> Self {
        instance.map_or(Self::Absent, Self::Present)
    }
}

/// An Instance of a tree, or the place where one should be.
#[derive(Clone, Debug)]
pub struct Node {
    pub id: ObjectId,
    /// The name, after the namespace if that is not the root's.
    pub title: String,
    pub instance: Option<Arc<Instance>>,
    /// How `parent` sees it.
    pub record: Option<ChildRecord>,
    pub state: State,
    /// The first Instance that lists it. Like the fields below, a place in [`Tree::nodes`].
    pub parent: Option<usize>,
    /// Every child, including shared ones whose `parent` is another.
    pub children: Vec<usize>,
    /// Siblings that must be ready first.
    pub needs: Vec<usize>,
}

impl Node {
    pub fn status(&self) -> Option<&InstanceStatus> {
        self.instance.as_ref()?.status.as_ref()
    }

    pub fn is_shared(&self) -> bool {
        self.record.as_ref().is_some_and(|record| record.shared)
    }

    fn records(&self) -> &[ChildRecord] {
        self.status().map_or(&[], |status| &status.children)
    }
}

/// A root and everything beneath it.
#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
    places: HashMap<ObjectId, usize>,
}

impl Tree {
    /// Follows `status.children` from `root`. `lookup` may give a [`Found`] or an `Option<Arc<Instance>>`.
    pub fn build<F: Into<Found>>(root: &ObjectId, mut lookup: impl FnMut(&ObjectId) -> F) -> Self {
        let mut tree = Self { nodes: Vec::new(), places: HashMap::new() };
        let mut stack = vec![(root.clone(), None::<usize>, None::<ChildRecord>)];
        while let Some((id, parent, record)) = stack.pop() {
            if tree.places.contains_key(&id) {
                continue;
            }

            let place = tree.nodes.len();
            let found = lookup(&id).into();
            let above = parent.map(|parent| &tree.nodes[parent]);
            let state = State::of(&found, record.as_ref(), above);
            let instance = if let Found::Present(instance) = found { Some(instance) } else { None };
            let title = if id.namespace == root.namespace {
                id.name.clone()
            } else {
                format!("{}/{}", id.namespace, id.name)
            };

            tree.places.insert(id.clone(), place);
            let (children, needs) = (Vec::new(), Vec::new());
            let node = Node { id, title, instance, record, state, parent, children, needs };
            for record in node.records().iter().rev() {
                stack.push((child_id(&node.id, record), Some(place), Some(record.clone())));
            }
            tree.nodes.push(node);
        }

        (0..tree.nodes.len()).for_each(|place| tree.link(place));
        tree
    }

    /// Fills in the `children` of a node, and their `needs`.
    fn link(&mut self, place: usize) {
        let node = &self.nodes[place];
        let listed: Vec<_> = self.listed_by(node).collect();
        let by_name: HashMap<_, _> = listed.iter().map(|(it, at)| (&it.name, *at)).collect();
        let needs: Vec<(usize, usize)> = (listed.iter())
            .flat_map(|(record, at)| record.needs.iter().map(move |name| (*at, name)))
            .filter_map(|(at, name)| Some((at, *by_name.get(name)?)))
            .collect();

        let mut seen = HashSet::new();
        let children = listed.iter().map(|(_, at)| *at).filter(|at| seen.insert(*at)).collect();
        self.nodes[place].children = children;
        for (at, need) in needs {
            if !self.nodes[at].needs.contains(&need) {
                self.nodes[at].needs.push(need);
            }
        }
    }

    /// The root first, and each parent before its children.
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    pub fn place_of(&self, id: &ObjectId) -> Option<usize> {
        self.places.get(id).copied()
    }

    /// A node and all that it holds, each once.
    pub fn beneath<'a>(&'a self, node: &Node) -> impl Iterator<Item = &'a Node> + use<'a> {
        let (mut open, mut seen) = (Vec::from_iter(self.place_of(&node.id)), HashSet::new());
        std::iter::from_fn(move || {
            let place = std::iter::from_fn(|| open.pop()).find(|place| seen.insert(*place))?;
            open.extend(self.nodes[place].children.iter().rev());
            Some(&self.nodes[place])
        })
    }

    /// The children of a node, each as that node lists it. A shared one may be listed otherwise by
    /// its other users.
    pub fn listed_by<'a>(&self, node: &'a Node) -> impl Iterator<Item = (&'a ChildRecord, usize)> {
        let place = |record| Some((record, self.place_of(&child_id(&node.id, record))?));
        node.records().iter().filter_map(place)
    }

    pub fn count(&self, state: State) -> usize {
        self.nodes.iter().filter(|node| node.state == state).count()
    }

    /// The Instances that exist.
    pub fn instances(&self) -> impl Iterator<Item = &Arc<Instance>> {
        self.nodes.iter().filter_map(|node| node.instance.as_ref())
    }
}

fn child_id(parent: &ObjectId, record: &ChildRecord) -> ObjectId {
    let own = record.namespace.is_empty();
    ObjectId::instance(if own { &parent.namespace } else { &record.namespace }, &record.instance)
}

#[cfg(test)]
mod tests {
    use super::samples::*;
    use super::*;

    #[test]
    fn a_shared_child_appears_once_and_both_users_point_at_it() {
        let tree = tree([
            running("shop", [child("orders", &[]), child("billing", &["orders"])]),
            running("orders", [child("infra/queue", &[])]),
            running("billing", [child("infra/queue", &[])]),
            ready("infra/queue"),
        ]);
        let titles: Vec<_> = tree.nodes().iter().map(|node| node.title.as_str()).collect();
        assert_eq!(titles, ["shop", "orders", "infra/queue", "billing"]);
        assert_eq!((&tree.nodes[1].children, &tree.nodes[3].children), (&vec![2], &vec![2]));
        assert_eq!(tree.nodes[3].needs, [1]);
    }

    #[test]
    fn a_cycle_in_statuses_ends() {
        let tree = tree([running("a", [child("b", &["b"])]), running("b", [child("a", &[])])]);
        assert_eq!(tree.nodes().len(), 2);
        assert!(!why::explain(&tree).is_empty());
    }

    #[test]
    fn a_child_that_may_not_be_read_is_not_called_missing() {
        let root = Arc::new(running("a", [child("other/b", &[])]));
        let tree = Tree::build(&ObjectId::instance("default", "a"), |id| {
            if id.name == "a" { Found::Present(root.clone()) } else { Found::Forbidden }
        });
        assert_eq!(tree.nodes()[1].state, State::Unknown);
    }
}
