//! How the Instance is named on what it owns or uses, and how it knows those marks again.

use kadenz_api::{Instance, ObjectId, User, build, names};
use kadenz_object::{self as object, is_data, owner_references};
use serde_json::{Value, json};

use super::Subject;

pub(crate) fn reference_to(instance: &Instance) -> Value {
    let (name, uid) = (instance.name(), instance.metadata.uid.as_deref().unwrap_or_default());
    json!({"apiVersion": names::API_VERSION, "kind": "Instance", "name": name, "uid": uid})
}

impl Subject<'_> {
    pub fn owner_mark(&self) -> String {
        format!("{}/{}/{}", self.namespace(), self.name(), self.uid())
    }

    pub fn owner_reference(&self, controller: bool) -> Value {
        let mut reference = reference_to(self.instance);
        if controller {
            reference["controller"] = true.into();
        }
        reference
    }

    pub fn is_our_reference(&self, reference: &Value) -> bool {
        reference["kind"] == "Instance" && reference["name"] == self.name()
    }

    /// The object's owner references without ours, if it has ours.
    pub fn references_without_ours(&self, live: &Value) -> Option<Vec<Value>> {
        let references = owner_references(live);
        let others: Vec<_> =
            references.iter().filter(|it| !self.is_our_reference(it)).cloned().collect();
        (others.len() < references.len()).then_some(others)
    }

    /// Whether garbage collection may take the object when the Instance goes.
    pub fn may_be_collected(&self, id: &ObjectId, object: &Value) -> bool {
        id.namespace == self.namespace() && !is_data(id) && !object::is_kept(object)
    }

    pub fn user(&self) -> User {
        build!(User { namespace: self.namespace(), name: self.name(), uid: self.uid() })
    }

    pub fn is_us(&self, user: &User) -> bool {
        user.namespace == self.namespace() && user.name == self.name()
    }

    /// Whether this Instance had `uid` before a restore.
    pub fn was_ours(&self, uid: &str) -> bool {
        uid != self.uid() && self.status.restored_from.iter().any(|former| former.uid == uid)
    }

    pub fn is_parent_of(&self, child: &Instance) -> bool {
        child.parent() == Some((self.namespace(), self.name()))
    }
}
