//! Whether another tool or controller has made an object of ours its own.

use kadenz_api::names::{FIELD_MANAGER, GROUP};
use serde_json::Value;

use crate::{is_data, owner_references};

/// The annotations by which Helm knows the objects of a release.
pub const RELEASE_NAME: &str = "meta.helm.sh/release-name";
pub const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";

/// The annotation or label by which each tool knows its objects.
const MARKS: [(&str, &str, &str); 8] = [
    ("annotations", RELEASE_NAME, "Helm release"),
    ("annotations", "argocd.argoproj.io/tracking-id", "Argo CD as"),
    ("labels", "argocd.argoproj.io/instance", "Argo CD application"),
    ("labels", "kustomize.toolkit.fluxcd.io/name", "Flux Kustomization"),
    ("labels", "helm.toolkit.fluxcd.io/name", "Flux HelmRelease"),
    ("labels", "kapp.k14s.io/app", "kapp application"),
    ("labels", "applyset.kubernetes.io/part-of", "apply set"),
    ("annotations", "config.k8s.io/owning-inventory", "inventory"),
];

/// How kadenz stands to an object.
#[derive(Clone, Copy, Debug)]
pub enum Ownership<'a> {
    /// An Instance lists it.
    Held {
        /// The namespace and name of the Instance, which are those of its Helm release.
        release: (&'a str, &'a str),
        /// Another tool may have had it first.
        was_adopted: bool,
    },
    /// Its Instance is gone, so whoever has applied it since means to keep it.
    Orphaned {
        /// Helm has a record of the release that it [names](helm_release_of).
        has_release: bool,
    },
    /// The user has asked for it to go, whoever made it.
    Disregarded,
}

/// The namespace and name of the Helm release that an object names.
pub fn helm_release_of(live: &Value) -> Option<(&str, &str)> {
    let namespace = crate::annotation(live, RELEASE_NAMESPACE)?;
    Some((namespace, crate::annotation(live, RELEASE_NAME)?))
}

fn marks(live: &Value, ownership: Ownership) -> Vec<(&'static str, &'static str, String)> {
    let is_own = matches!(ownership, Ownership::Held { release, .. } if helm_release_of(live) == Some(release));
    let foreign = MARKS.into_iter().filter(|(_, key, _)| !(is_own && *key == RELEASE_NAME));
    let found = foreign.filter_map(|(map, key, tool)| {
        Some((map, key, format!("{tool} {}", live["metadata"][map][key].as_str()?)))
    });
    found.collect()
}

/// Whether only the object's `managedFields` can tell that it is still ours.
pub fn may_be_adopted(live: &Value, ownership: Ownership) -> bool {
    !marks(live, ownership).is_empty()
}

/// Who has adopted the object, in words.
pub(super) fn adopter(live: &Value, ownership: Ownership) -> Option<String> {
    let was_adopted = match ownership {
        Ownership::Disregarded => return None,
        Ownership::Orphaned { has_release: true } => {
            return helm_release_of(live).map(|(_, name)| format!("Helm release {name}"));
        }
        Ownership::Orphaned { .. } => false,
        Ownership::Held { was_adopted, .. } => was_adopted,
    };
    // A claim's owner is the workload that made it.
    let is_foreign = |it: &&Value| {
        it["kind"] != "Instance" || !crate::text(it, "/apiVersion").starts_with(GROUP)
    };
    if let Some(owner) =
        owner_references(live).iter().find(is_foreign).filter(|_| !is_data(&crate::id_of(live)))
    {
        return Some(format!("{} {}", crate::text(owner, "/kind"), crate::text(owner, "/name")));
    }

    let entries = live["metadata"]["managedFields"].as_array().into_iter().flatten();
    let (ours, mut others): (Vec<_>, Vec<_>) =
        entries.partition(|it| it["manager"] == FIELD_MANAGER);
    // These times are all the server's, in one format.
    let last_write = ours.iter().map(|entry| crate::text(entry, "/time")).max();
    others.retain(|it| {
        it["subresource"].is_null() && (!was_adopted || Some(crate::text(it, "/time")) > last_write)
    });

    for (map, key, tool) in marks(live, ownership) {
        let sets_it = |entry: &&Value| {
            !entry["fieldsV1"]["f:metadata"][format!("f:{map}")][format!("f:{key}")].is_null()
        };
        if others.iter().any(sets_it) && !ours.iter().any(sets_it) {
            return Some(tool);
        }
    }
    let has_applied = |entry: &&Value| {
        let is_apply =
            entry["operation"] == "Apply" || entry["manager"] == "kubectl-client-side-apply";
        is_apply && last_write.is_some_and(|ours| crate::text(entry, "/time") >= ours)
    };
    let applier = others
        .into_iter()
        .find(has_applied)
        .filter(|_| matches!(ownership, Ownership::Orphaned { .. }));
    applier.map(|entry| crate::text(entry, "/manager").into())
}
