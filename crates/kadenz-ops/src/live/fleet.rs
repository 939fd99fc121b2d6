//! Every Instance and Stack that the user may read. Pure.

use std::collections::BTreeSet;
use std::sync::Arc;

use kadenz_api::{Instance, ObjectId, Stack};

use super::mirror::{Mirror, Reach};
use crate::tree::{Found, Tree};

#[derive(Default)]
pub struct Fleet {
    pub(super) instances: Mirror<Instance>,
    pub(super) stacks: Mirror<Stack>,
}

impl Fleet {
    pub fn instance(&self, id: &ObjectId) -> Option<&Arc<Instance>> {
        self.instances.get(id)
    }

    /// The Stack whose root Instance this is, or will be.
    pub fn stack(&self, root: &ObjectId) -> Option<&Arc<Stack>> {
        self.stacks.get(root)
    }

    /// The top of each tree, and of each Stack that has no tree yet. A part whose parent is gone,
    /// or hidden from this user, is a top too.
    pub fn roots(&self) -> BTreeSet<&ObjectId> {
        let has_parent = |instance: &Instance| {
            let parent = instance.parent().map(|(at, name)| ObjectId::instance(at, name));
            parent.is_some_and(|parent| self.instance(&parent).is_some())
        };
        let tops = self.instances.iter().filter(|(_, it)| !has_parent(it)).map(|(id, _)| id);
        tops.chain(self.stacks.iter().map(|(id, _)| id)).collect()
    }

    /// None if there is no such Instance.
    pub fn tree(&self, root: &ObjectId) -> Option<Tree> {
        self.instance(root)?;
        Some(Tree::build(root, |id| match (self.instance(id), self.reach(&id.namespace)) {
            (Some(instance), _) => Found::Present(instance.clone()),
            (None, Reach::Forbidden | Reach::Starting) => Found::Forbidden,
            (None, _) => Found::Absent,
        }))
    }

    /// What can be told of the Instances of a namespace.
    pub fn reach(&self, namespace: &str) -> &Reach {
        self.instances.reach(namespace)
    }

    /// What can be told of the Stacks of a namespace.
    pub fn reach_of_stacks(&self, namespace: &str) -> &Reach {
        self.stacks.reach(namespace)
    }

    /// Whether this user may not list the Instances of all namespaces at once.
    pub fn is_narrowed(&self) -> bool {
        self.instances.is_forbidden_everywhere()
    }

    /// Each watch on Instances, by its namespace. That of the one on all namespaces is empty.
    pub fn reaches(&self) -> impl Iterator<Item = (&str, &Reach)> {
        self.instances.reaches()
    }
}
