//! Objects whose Instance is gone, and which of them may be deleted.

pub mod survey;

use std::collections::BTreeSet;

use kadenz_api::names::{GROUP, annotation};
use kadenz_api::{ObjectId, Sharing};
use kadenz_cluster::connect::Connection;
use kadenz_cluster::{contents, objects};
use kadenz_engine::helm_record_selector;
use kadenz_object as object;
use kadenz_object::guard::{Case, Consent, Contents, Ownership, Spared};
use kadenz_object::{Target, guard, id_of, text, version_of};
use serde_json::Value;

use crate::failure::Result;

/// An object that an Instance applied, by its metadata.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Managed {
    pub target: Target,
    pub uid: String,
    /// The Instances that made or share it.
    pub owners: BTreeSet<ObjectId>,
}

impl Managed {
    /// Nothing for what another controller made, such as a ReplicaSet: it only inherited our marks.
    pub fn read(object: &Value) -> Option<Self> {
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

    pub fn is_namespace(&self) -> bool {
        self.id().is("", "Namespace")
    }

    pub fn is_definition(&self) -> bool {
        self.id().is("apiextensions.k8s.io", "CustomResourceDefinition")
    }
}

/// What was found in the cluster.
#[derive(Debug, Default)]
pub struct Survey {
    pub objects: Vec<Managed>,
    /// Instances that the server says do not exist. A new Instance of the same name is the owner.
    pub gone: BTreeSet<ObjectId>,
    /// Kinds that could not be listed in full.
    pub unseen: BTreeSet<String>,
}

impl Survey {
    /// The orphans that are in `namespace` or whose owner was, with those that hold others last.
    pub fn orphans(&self, namespace: Option<&str>) -> Vec<&Managed> {
        let is_orphan = |it: &&Managed| !it.owners.is_empty() && it.owners.is_subset(&self.gone);
        let is_near = |object: &&Managed| {
            let mut places = object.owners.iter().chain([object.id()]).map(|id| &id.namespace);
            namespace.is_none_or(|wanted| places.any(|place| place == wanted))
        };
        let mut orphans: Vec<_> = self.objects.iter().filter(is_orphan).filter(is_near).collect();
        orphans.sort_by_key(|it| (it.is_namespace(), it.is_definition(), it.id()));
        orphans
    }
}

/// Why an orphan stays, if it does. `going` are the UIDs of those that are deleted before it.
pub async fn reason_to_stay(
    connection: &Connection,
    (orphan, live): (&Managed, &Value),
    consent: Consent,
    going: &BTreeSet<String>,
) -> Result<Option<Spared>> {
    // It was there before any Instance used it.
    if object::annotation(live, annotation::USERS)
        .is_some_and(|it| Sharing::parse(Some(it)).standalone)
    {
        return Ok(Some(Spared::Kept));
    }
    let ownership = Ownership::Orphaned { has_release: has_helm_release(connection, live).await? };
    let goes_too = |inner: &Value| going.contains(text(inner, "/metadata/uid"));
    let judge = |contents: Option<&Contents>| {
        guard::judge(&Case { live, consent, ownership, contents, goes_too: &goes_too }).err()
    };
    let outright = judge(None);
    if outright != Some(Spared::Unseen) {
        return Ok(outright);
    }
    let contents = if orphan.is_namespace() || orphan.is_definition() {
        contents::of(connection, orphan.id()).await
    } else {
        contents::claims_in(connection, &orphan.id().namespace).await
    };
    Ok(judge(contents.ok().as_ref()))
}

/// Records that may not be listed are taken to exist.
async fn has_helm_release(connection: &Connection, live: &Value) -> Result<bool> {
    let Some((namespace, name)) = guard::helm_release_of(live) else { return Ok(false) };
    let selector = format!("{},status!=uninstalled,status!=superseded", helm_record_selector(name));
    match objects::list(connection, "v1", "Secret", namespace, &selector).await {
        Err(error) if !error.is_transient() => Ok(true),
        records => Ok(!records?.is_empty()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn object(kind: &str, place: &str, annotations: Value) -> Managed {
        let (namespace, name) = place.split_once('/').unwrap_or(("", place));
        let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
        Managed::read(&json!({"apiVersion": "v1", "kind": kind, "metadata": metadata})).unwrap()
    }

    #[test]
    fn an_orphan_has_owners_and_all_of_them_are_gone() {
        let gone = json!({annotation::OWNER: "a/gone/1"});
        let in_use = json!({annotation::OWNER: "a/gone/1", annotation::USERS: r#"{"users":[{"namespace":"a","name":"alive"}]}"#});
        let survey = Survey {
            objects: vec![
                object("Namespace", "empty", gone.clone()),
                object("ConfigMap", "far/plain", gone),
                object("ConfigMap", "a/unmarked", json!({})),
                object("ConfigMap", "a/owned", json!({annotation::OWNER: "a/alive/1"})),
                object("Namespace", "shared", in_use),
            ],
            gone: [ObjectId::instance("a", "gone")].into(),
            ..Survey::default()
        };
        let names: Vec<_> = survey.orphans(Some("a")).iter().map(|it| &it.id().name).collect();
        assert_eq!(names, ["plain", "empty"]);
        assert!(survey.orphans(Some("elsewhere")).is_empty());
    }

    #[test]
    fn what_another_controller_made_is_not_ours() {
        let owners = json!([{"apiVersion": "apps/v1", "kind": "Deployment"}]);
        let metadata =
            json!({"annotations": {annotation::OWNER: "a/gone/1"}, "ownerReferences": owners});
        assert_eq!(Managed::read(&json!({"kind": "ReplicaSet", "metadata": metadata})), None);
    }
}
