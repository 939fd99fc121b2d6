//! Objects whose Instance is gone, and which of them may be deleted.

pub mod survey;

use std::collections::BTreeSet;

use kadenz_api::names::{GROUP, annotation};
use kadenz_api::{ObjectId, Sharing};
use kadenz_engine::Target;
use kadenz_engine::object::{self, id_of, is_kept, text, version_of};
use serde_json::Value;

/// An object that an Instance applied, by its metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Managed {
    pub target: Target,
    pub uid: String,
    /// The Instances that made or share it.
    pub owners: BTreeSet<ObjectId>,
    pub kept: bool,
    /// The name of the CRD that would define its kind.
    pub definition: String,
}

impl Managed {
    /// Nothing for what another controller made, such as a ReplicaSet: it only inherited our marks.
    pub fn read(object: &Value, plural: &str) -> Option<Self> {
        let id = id_of(object);
        let references = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        let is_foreign =
            |it: &Value| it["kind"] != "Instance" || !text(it, "/apiVersion").starts_with(GROUP);
        if id.is_instance() || references.into_iter().any(is_foreign) {
            return None;
        }
        let maker = object::annotation(object, annotation::OWNER).and_then(|owner| {
            let (namespace, rest) = owner.split_once('/')?;
            Some(ObjectId::instance(namespace, rest.split('/').next()?))
        });
        let users =
            object::annotation(object, annotation::USERS).map(|text| Sharing::parse(Some(text)));
        let kept = is_kept(object) || users.as_ref().is_some_and(|sharing| sharing.standalone);
        let users = users.into_iter().flat_map(|sharing| sharing.users);
        let owners = users.map(|user| ObjectId::instance(&user.namespace, &user.name)).chain(maker);
        Some(Self {
            definition: format!("{plural}.{}", id.group),
            target: Target::new(id, version_of(object)),
            uid: text(object, "/metadata/uid").into(),
            owners: owners.collect(),
            kept,
        })
    }

    pub fn id(&self) -> &ObjectId {
        &self.target.id
    }

    pub fn is_namespace(&self) -> bool {
        self.id().is("", "Namespace")
    }

    pub fn is_definition(&self) -> bool {
        self.id().is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    fn is_data(&self) -> bool {
        self.id().is("", "PersistentVolumeClaim") || self.id().is("", "PersistentVolume")
    }

    /// Whether deleting this would take `other` with it.
    fn holds(&self, other: &Self) -> bool {
        (self.is_namespace() && other.id().namespace == self.id().name)
            || (self.is_definition() && other.definition == self.id().name)
    }
}

/// What was found in the cluster.
#[derive(Debug, Default)]
pub struct Survey {
    pub objects: Vec<Managed>,
    /// Instances that the server says do not exist. A new Instance of the same name is the owner.
    pub gone: BTreeSet<ObjectId>,
    /// Namespaces that hold Instances.
    pub inhabited: BTreeSet<String>,
    /// Namespaces that hold claims, ours or not.
    pub with_claims: BTreeSet<String>,
    /// Kinds that could not be listed in full.
    pub unseen: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Consent {
    pub delete_data: bool,
    pub purge: bool,
}

impl Survey {
    fn is_orphan(&self, object: &Managed) -> bool {
        !object.owners.is_empty() && object.owners.is_subset(&self.gone)
    }

    /// The orphans that are in `namespace` or whose owner was, each with why it stays, if it does.
    pub fn orphans(
        &self,
        namespace: Option<&str>,
        consent: Consent,
    ) -> Vec<(&Managed, Option<String>)> {
        let is_near = |object: &&Managed| {
            let mut places = object.owners.iter().chain([object.id()]).map(|id| &id.namespace);
            namespace.is_none_or(|wanted| places.any(|place| place == wanted))
        };
        let orphans = self.objects.iter().filter(|object| self.is_orphan(object)).filter(is_near);
        orphans.map(|object| (object, self.reason_to_stay(object, consent))).collect()
    }

    fn reason_to_stay(&self, object: &Managed, consent: Consent) -> Option<String> {
        let name = &object.id().name;
        if object.kept {
            return Some("it is marked to be kept".into());
        } else if object.is_data() && !consent.delete_data {
            return Some("needs --delete-data".into());
        } else if !object.is_namespace() && !object.is_definition() {
            return None;
        }
        let is_wanted = |it: &&Managed| it.kept || (!it.owners.is_empty() && !self.is_orphan(it));
        if let Some(inner) = self.objects.iter().filter(|it| object.holds(it)).find(is_wanted) {
            Some(format!("it holds {:#}", inner.id()))
        } else if object.is_namespace() && self.inhabited.contains(name) {
            Some("it holds Instances".into())
        } else if !consent.purge {
            Some("needs --purge".into())
        } else if self.unseen.contains(name) || (object.is_namespace() && !self.unseen.is_empty()) {
            Some("not everything in it could be listed".into())
        } else if object.is_namespace() && self.with_claims.contains(name) && !consent.delete_data {
            Some("it holds claims, and needs --delete-data".into())
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(kind: &str, place: &str, annotations: Value) -> Managed {
        let (api_version, kind) = kind.rsplit_once(' ').unwrap_or(("v1", kind));
        let (namespace, name) = place.split_once('/').unwrap_or(("", place));
        let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
        Managed::read(
            &json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}),
            "widgets",
        )
        .unwrap()
    }

    #[test]
    fn only_what_nobody_wants_goes_and_data_only_with_consent() {
        let (gone, alive) =
            (json!({annotation::OWNER: "a/gone/1"}), json!({annotation::OWNER: "a/alive/1"}));
        let kept = json!({annotation::OWNER: "a/gone/1", "helm.sh/resource-policy": "keep"});
        let in_use = json!({annotation::OWNER: "a/gone/1", annotation::USERS: r#"{"users":[{"namespace":"a","name":"alive"}]}"#});
        let survey = Survey {
            objects: vec![
                object("ConfigMap", "a/plain", gone.clone()),
                object("ConfigMap", "a/unmarked", json!({})),
                object("Secret", "vault/kept", kept),
                object("PersistentVolumeClaim", "db/data", gone.clone()),
                object("example.org/v1 Widget", "a/widget", alive),
                object(
                    "apiextensions.k8s.io/v1 CustomResourceDefinition",
                    "widgets.example.org",
                    gone.clone(),
                ),
                object("Namespace", "shared", in_use),
                object("Namespace", "vault", gone.clone()),
                object("Namespace", "a", gone.clone()),
                object("Namespace", "db", gone.clone()),
                object("Namespace", "empty", gone),
            ],
            gone: [ObjectId::instance("a", "gone")].into(),
            with_claims: ["db".into()].into(),
            ..Survey::default()
        };
        for (delete_data, purge, expected) in [
            (false, false, &["plain"][..]),
            (true, false, &["plain", "data"]),
            (false, true, &["plain", "empty"]),
            (true, true, &["plain", "data", "db", "empty"]),
        ] {
            let orphans = survey.orphans(Some("a"), Consent { delete_data, purge });
            let going: Vec<_> =
                orphans.iter().filter(|it| it.1.is_none()).map(|it| &it.0.id().name).collect();
            assert_eq!(going, expected);
        }
        assert!(survey.orphans(Some("elsewhere"), Consent::default()).is_empty());
    }

    #[test]
    fn what_another_controller_made_is_not_ours() {
        let owners = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
        let metadata =
            json!({"annotations": {annotation::OWNER: "a/gone/1"}, "ownerReferences": owners});
        assert_eq!(
            Managed::read(&json!({"kind": "ReplicaSet", "metadata": metadata}), "replicasets"),
            None
        );
    }
}
