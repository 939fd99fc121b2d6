//! Which of the objects that Instances applied have no Instance left.

use std::collections::BTreeSet;

use kadenz_api::names::{GROUP, annotation};
use kadenz_api::{ObjectId, Sharing};
use kadenz_object::{
    self as object, Target, id_of, is_crd, is_namespace, owner_references, text, version_of,
};
use serde_json::Value;

/// An object that an Instance applied, by its metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ManagedObject {
    pub target: Target,
    pub uid: String,
    /// The Instances that made or share it.
    pub owners: BTreeSet<ObjectId>,
}

impl ManagedObject {
    /// Nothing for what another controller made, such as a ReplicaSet: it only inherited our marks.
    pub fn read(object: &Value) -> Option<Self> {
        let id = id_of(object);
        let is_foreign =
            |it: &Value| it["kind"] != "Instance" || !text(it, "/apiVersion").starts_with(GROUP);
        if id.is_instance() || owner_references(object).iter().any(is_foreign) {
            return None;
        }

        let maker = object::annotation(object, annotation::OWNER).and_then(|owner| {
            let (namespace, rest) = owner.split_once('/')?;
            Some(ObjectId::instance(namespace, rest.split('/').next()?))
        });
        let users = Sharing::parse(object::annotation(object, annotation::USERS)).users.into_iter();
        let owners = users.map(|user| ObjectId::instance(&user.namespace, &user.name)).chain(maker);
        Some(Self {
            target: Target::new(id, version_of(object)),
            uid: text(object, "/metadata/uid").into(),
            owners: owners.collect(),
        })
    }

    pub fn id(&self) -> &ObjectId {
        &self.target.id
    }
}

/// What was found in the cluster.
#[derive(Debug, Default)]
pub struct Scan {
    pub objects: Vec<ManagedObject>,
    /// Instances that the server says do not exist. A new Instance of the same name is the owner.
    pub gone: BTreeSet<ObjectId>,
    /// Kinds that could not be listed in full.
    pub unlisted: BTreeSet<String>,
}

impl Scan {
    /// The orphans that are in `namespace` or whose owner was, with those that hold others last.
    pub fn orphans(&self, namespace: Option<&str>) -> Vec<&ManagedObject> {
        let is_orphan =
            |it: &&ManagedObject| !it.owners.is_empty() && it.owners.is_subset(&self.gone);
        let is_near = |object: &&ManagedObject| {
            let mut places = object.owners.iter().chain([object.id()]).map(|id| &id.namespace);
            namespace.is_none_or(|wanted| places.any(|place| place == wanted))
        };

        let mut orphans: Vec<_> = self.objects.iter().filter(is_orphan).filter(is_near).collect();
        orphans.sort_by_key(|it| (is_namespace(it.id()), is_crd(it.id()), it.id()));
        orphans
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(kind: &str, place: &str, annotations: Value) -> ManagedObject {
        let (namespace, name) = place.split_once('/').unwrap_or(("", place));
        let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
        ManagedObject::read(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}))
            .unwrap()
    }

    #[test]
    fn an_orphan_has_owners_and_all_of_them_are_gone() {
        let gone = json!({annotation::OWNER: "a/gone/1"});
        let in_use = json!({annotation::OWNER: "a/gone/1", annotation::USERS: r#"{"users":[{"namespace":"a","name":"alive"}]}"#});
        let scan = Scan {
            objects: vec![
                object("Namespace", "empty", gone.clone()),
                object("ConfigMap", "far/plain", gone),
                object("ConfigMap", "a/unmarked", json!({})),
                object("ConfigMap", "a/owned", json!({annotation::OWNER: "a/alive/1"})),
                object("Namespace", "shared", in_use),
            ],
            gone: [ObjectId::instance("a", "gone")].into(),
            ..Scan::default()
        };
        let names: Vec<_> = scan.orphans(Some("a")).iter().map(|it| &it.id().name).collect();
        assert_eq!(names, ["plain", "empty"]);
        assert!(scan.orphans(Some("elsewhere")).is_empty());
    }

    #[test]
    fn what_another_controller_made_is_not_ours() {
        let owners = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
        let metadata =
            json!({"annotations": {annotation::OWNER: "a/gone/1"}, "ownerReferences": owners});
        assert_eq!(ManagedObject::read(&json!({"kind": "ReplicaSet", "metadata": metadata})), None);
    }
}
