//! The one judgement of whether kadenz may delete an object.
//!
//! It looks at the live object, at who manages it now, and at all that would go with it. Pruning,
//! uninstall, `--purge`, `--force`, Delete tasks, expiry and `gc` all come to [`judge`].

mod adoption;
#[cfg(test)]
mod tests;

use kadenz_api::names::{self, annotation, label};
use kadenz_api::{ObjectId, Sharing};
use serde_json::Value;

pub use self::adoption::{
    Ownership, RELEASE_NAME, RELEASE_NAMESPACE, helm_release_of, may_be_adopted,
};
use crate::{
    builtin, exclusive, is_crd, is_data, is_namespace_or_crd, is_terminating, owner_references,
};

/// What the user has agreed to lose.
#[derive(Clone, Copy, Debug, Default)]
pub struct Consent {
    /// Claims and volumes.
    pub data: bool,
    /// Namespaces and CRDs.
    pub purge: bool,
}

impl Consent {
    /// For an object that the user or the package names for deletion. That covers no claim but itself.
    pub fn naming(id: &ObjectId) -> Self {
        Self { data: is_data(id), purge: true }
    }
}

/// What may go with an object. Metadata is enough.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// All that is in a Namespace, all the resources of a CRD, or else the claims beside the object.
    pub held: Vec<Value>,
    /// The owners of those, and theirs, that exist and are not among them.
    pub owners: Vec<Value>,
}

pub struct Case<'a> {
    /// With its `managedFields`.
    pub live: &'a Value,
    pub consent: Consent,
    pub ownership: Ownership<'a>,
    /// `None` if nobody has looked.
    pub contents: Option<&'a Contents>,
    /// Whether one of the contents is to be deleted anyway.
    pub goes_too: &'a dyn Fn(&Value) -> bool,
}

/// Why an object stays.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Spared {
    #[error("it is marked to be kept")]
    Kept,
    #[error("{0} manages it now")]
    Adopted(String),
    #[error("needs --delete-data")]
    Data,
    #[error("needs --purge")]
    NeedsPurge,
    #[error("it holds {0:#}")]
    Holds(ObjectId),
    #[error("it holds claims, and needs --delete-data")]
    HoldsData,
    #[error("its claims would go with it, which needs --delete-data")]
    TakesClaims,
    /// Give the case its [`Contents`], if they can be had.
    #[error("not everything in it could be listed")]
    Unseen,
}

pub fn judge(case: &Case) -> Result<(), Spared> {
    let Case { live, consent, .. } = case;
    let id = crate::id_of(live);
    if crate::is_kept(live) || was_there_first(live, case.ownership) {
        return Err(Spared::Kept);
    }
    if let Some(adopter) = adoption::adopter(live, case.ownership) {
        return Err(Spared::Adopted(adopter));
    }
    if is_data(&id) && !consent.data {
        return Err(Spared::Data);
    }
    if is_namespace_or_crd(&id) && !consent.purge {
        return Err(Spared::NeedsPurge);
    }
    if !is_namespace_or_crd(&id) && !may_own_claims(live) {
        return Ok(());
    }

    let contents = case.contents.ok_or(Spared::Unseen)?;
    if !is_namespace_or_crd(&id) {
        let is_wanted = |claim: &&Value| !consent.data || crate::is_kept(claim);
        let takes_one = claims_of(live, contents).any(|claim| is_wanted(&claim));
        // Its controller may be about to tie them to it, by a policy that it has only just lost.
        let is_behind = live["status"]["observedGeneration"] != live["metadata"]["generation"]
            && crate::annotation(live, annotation::CLAIMS_RETAINED).is_some();
        let will_take = is_behind || (deletes_its_claims(live) && !consent.data);
        return if takes_one || will_take { Err(Spared::TakesClaims) } else { Ok(()) };
    }
    let mut present = contents.held.iter().filter(|inner| !is_terminating(inner));
    match present.find(|inner| !may_go_along(inner, case, contents)) {
        None => Ok(()),
        Some(inner) if is_data(&crate::id_of(inner)) && !consent.data => Err(Spared::HoldsData),
        Some(inner) => Err(Spared::Holds(crate::id_of(inner))),
    }
}

/// An orphan that existed before any Instance used it was never kadenz's to remove.
fn was_there_first(live: &Value, ownership: Ownership) -> bool {
    let users = crate::annotation(live, annotation::USERS);
    matches!(ownership, Ownership::Orphaned { .. })
        && users.is_some()
        && Sharing::parse(users).standalone
}

/// A StatefulSet owns its claims under one retention policy, and an operator may make any of its
/// resources their owner.
fn may_own_claims(live: &Value) -> bool {
    let id = crate::id_of(live);
    let is_custom = !builtin::is_builtin(&id.group) && id.group != names::GROUP;
    deletes_its_claims(live)
        || crate::annotation(live, annotation::CLAIMS_RETAINED).is_some()
        || (is_custom && !id.namespace.is_empty())
}

pub fn deletes_its_claims(live: &Value) -> bool {
    live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        && crate::id_of(live).is("apps", "StatefulSet")
}

/// The claims that go with `owner`, or with a StatefulSet of its own.
pub fn claims_of<'a>(owner: &'a Value, contents: &'a Contents) -> impl Iterator<Item = &'a Value> {
    let owns = |owner: &Value, object: &Value| {
        owner_references(object).iter().any(|it| it["uid"] == owner["metadata"]["uid"])
    };
    let sets = contents.owners.iter().filter(move |set| owns(owner, set));
    let is_owned = move |claim: &&Value| sets.clone().chain([owner]).any(|it| owns(it, claim));
    contents.held.iter().filter(is_owned).filter(move |it| !is_terminating(it) && !owns(it, it))
}

fn may_go_along(inner: &Value, case: &Case, contents: &Contents) -> bool {
    let is_precious =
        crate::is_kept(inner) || (is_data(&crate::id_of(inner)) && !case.consent.data);
    let is_in_a_namespace = !is_crd(&crate::id_of(case.live));
    !is_precious
        && ((is_in_a_namespace && is_furniture(inner)) || is_doomed(inner, case, contents, 0))
}

/// Whether the object goes anyway, or garbage collection is going to take it.
fn is_doomed(object: &Value, case: &Case, contents: &Contents, depth: usize) -> bool {
    /// Owners may form a cycle.
    const DEEPEST: usize = 8;
    if is_terminating(object) || (case.goes_too)(object) {
        return true;
    }
    let is_lost = |reference: &Value| {
        let mut known = contents.held.iter().chain(&contents.owners);
        let owner = known.find(|it| it["metadata"]["uid"] == reference["uid"]);
        owner.is_none_or(|owner| is_doomed(owner, case, contents, depth + 1))
    };
    let references = owner_references(object);
    depth < DEEPEST && !references.is_empty() && references.iter().all(is_lost)
}

/// What a namespace has without anyone asking for it, and what only serves Instances.
fn is_furniture(inner: &Value) -> bool {
    let id = crate::id_of(inner);
    let has = |key| crate::label(inner, key).is_some();
    let by_kind = match (id.group.as_str(), id.kind.as_str()) {
        ("", "PersistentVolumeClaim") => return false,
        ("", "Endpoints") | ("coordination.k8s.io", "Lease") | (names::GROUP, "Operator") => true,
        ("", "ConfigMap") => id.name == "istio-ca-root-cert",
        ("", "Secret") => {
            ["kadenz.", "kadenz-content."].iter().any(|prefix| id.name.starts_with(prefix))
                || crate::annotation(inner, "kubernetes.io/service-account.name") == Some("default")
        }
        _ => false,
    };
    let is_applied = crate::annotation(inner, annotation::OWNER).is_some();
    let is_dependent = !owner_references(inner).is_empty();
    has(label::COLLECT)
        || (!is_applied && (by_kind || (!is_dependent && exclusive::is_from_kubernetes(inner))))
}
