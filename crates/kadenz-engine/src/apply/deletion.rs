//! Gathers what the guard must see, and frees the claims that would go with an object.

use std::sync::Arc;

use kadenz_api::names::annotation;
use kadenz_api::{InventoryEntry, ObjectId};
use kadenz_object::guard::{
    Case, Consent, Contents, Ownership, Spared, claims_of, deletes_its_claims, judge,
    may_be_adopted,
};
use kadenz_object::{self as object, Observed, Target, is_namespace_or_crd, owner_references};
use serde_json::{Value, json};

use super::Applier;
use crate::action_id::{ActionId, Purpose};
use crate::decision::Write;
use crate::pass::{Findings, Inventory, Reads, Subject, Writes};
use crate::stop::{Flow, Retryable, all};

impl Applier<'_, '_> {
    /// Whether an object that bears our marks, or that the user asks to lose, may be deleted now.
    pub(crate) fn check_deletion(
        &mut self,
        target: &Target,
        live: &Observed,
        consent: Consent,
    ) -> Flow<Result<(), Spared>> {
        let id = &target.id;
        if live.is_terminating() {
            return Ok(Ok(()));
        }
        let ownership = ownership(self.subject, self.inventory, id);
        let whole =
            if may_be_adopted(&live.value, ownership) { self.reads.fresh(target)? } else { None };
        let value = whole.as_ref().map_or(&live.value, |whole| &whole.value);

        let mut verdict = judge_deletion(self.subject, value, consent, ownership, None);
        if verdict == Err(Spared::Unseen)
            && let Some(contents) = contents_of(self.reads, target)?
        {
            verdict = judge_deletion(self.subject, value, consent, ownership, Some(&contents));
            if verdict == Err(Spared::TakesClaims) {
                return self.free_claims_of(target, live, &contents).map(Ok);
            }
        }
        if let Err(
            why @ (Spared::Adopted(_) | Spared::Holds(_) | Spared::HoldsData | Spared::Unseen),
        ) = &verdict
        {
            self.findings.warn("Spared", &format!("{id:#} stays: {why}"));
        }
        Ok(verdict)
    }

    /// Done when deleting `owner` takes no claim with it.
    fn free_claims_of(&mut self, target: &Target, owner: &Observed, contents: &Contents) -> Flow {
        let is_set = target.id.is("apps", "StatefulSet");
        if is_set && self.subject.driver().writes_to_server {
            retain_claims_by_policy(self.writes, self.findings, target, owner)?;
        }
        all(claims_of(&owner.value, contents).map(|claim| {
            let target = Target::new(object::id_of(claim), "v1");
            // A StatefulSet's claims are known by their names.
            if !is_set {
                self.subject.retain(&target.id);
                self.subject.record_first();
            }
            if !self.subject.driver().writes_to_server {
                return Ok(());
            }
            let mut references = owner_references(claim).to_vec();
            if is_set {
                references.retain(|it| it["uid"] != owner.uid());
            } else {
                // An operator would put its reference back. An object is collected only when all
                // its owners are gone, so one that is its own owner never is.
                let (name, uid) = (&target.id.name, &claim["metadata"]["uid"]);
                references.push(
                    json!({"apiVersion": "v1", "kind": target.id.kind, "name": name, "uid": uid}),
                );
            }
            let changes = json!({"ownerReferences": references});
            self.writes.patch_metadata(
                &target,
                &Observed::whole(claim.clone()),
                changes,
                Purpose::Free,
            )
        }))
        .map(drop)
    }
}

fn ownership<'a>(subject: &Subject<'a>, inventory: &Inventory, id: &ObjectId) -> Ownership<'a> {
    let release = (subject.namespace(), subject.name());
    let held = |entry: &InventoryEntry| Ownership::Held { release, was_adopted: entry.adopted };
    inventory.get(id).map_or(Ownership::Disregarded, held)
}

/// Whether a whole object of ours stays, whatever it holds.
pub(crate) fn is_spared_outright(subject: &Subject, inventory: &Inventory, live: &Value) -> bool {
    let verdict = judge_deletion(
        subject,
        live,
        Consent::default(),
        ownership(subject, inventory, &object::id_of(live)),
        None,
    );
    matches!(verdict, Err(Spared::Kept | Spared::Adopted(_)))
}

fn judge_deletion(
    subject: &Subject,
    live: &Value,
    consent: Consent,
    ownership: Ownership,
    contents: Option<&Contents>,
) -> Result<(), Spared> {
    // By now, what we were to delete is gone. Only the Instance itself comes later.
    let goes_too = |inner: &Value| subject.is_leaving() && object::id_of(inner) == subject.id();
    judge(&Case { live, consent, ownership, contents, goes_too: &goes_too })
}

/// `None` if a Namespace or CRD cannot be looked into, since a deletion must end all the same.
fn contents_of(reads: &Reads, target: &Target) -> Flow<Option<Arc<Contents>>> {
    if is_namespace_or_crd(&target.id) {
        return reads.contents(&target.id);
    }
    let claims = reads.list_if_allowed("v1", "PersistentVolumeClaim", &target.id.namespace)?;
    let has_set = claims.iter().flat_map(owner_references).any(|it| it["kind"] == "StatefulSet");
    let sets = match has_set && !target.id.is("apps", "StatefulSet") {
        true => reads.list_if_allowed("apps/v1", "StatefulSet", &target.id.namespace)?.to_vec(),
        false => Vec::new(),
    };
    Ok(Some(Arc::new(Contents { held: claims.to_vec(), owners: sets })))
}

/// The controller would tie the claims to the StatefulSet again for as long as its policy says so.
fn retain_claims_by_policy(
    writes: &mut Writes,
    findings: &mut Findings,
    target: &Target,
    set: &Observed,
) -> Flow {
    if deletes_its_claims(&set.value) {
        let patch = json!({
            "metadata": {"uid": set.uid(), "annotations": {annotation::CLAIMS_RETAINED: "true"}},
            "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}},
        });
        let write = Write::Patch { target: target.clone(), patch };
        writes.perform(
            ActionId::RetainClaims { set: target.id.clone(), uid: set.uid().into() },
            write,
        )?;
        return Err(Retryable::RetentionUndone(target.id.clone()).into());
    }
    let generation = |pointer| set.value.pointer(pointer).and_then(Value::as_i64);
    if generation("/status/observedGeneration") < generation("/metadata/generation") {
        return Err(findings.wait(&target.id, "its controller has yet to let go of its claims"));
    }
    Ok(())
}

/// Never done: a later pass finds the object gone.
pub(crate) fn delete(
    writes: &mut Writes,
    findings: &mut Findings,
    target: &Target,
    live: &Observed,
) -> Flow {
    // Another user may be joining a Namespace or CRD.
    writes.start_deleting(target, live, is_namespace_or_crd(&target.id))?;
    let finalizers = live.value["metadata"]["finalizers"].as_array().into_iter().flatten();
    let held: Vec<_> =
        finalizers.filter_map(|it| it.as_str()).filter(|it| *it != "foregroundDeletion").collect();
    let by = if held.is_empty() {
        String::new()
    } else {
        format!(", and is held by {}", held.join(", "))
    };
    Err(findings.wait(&target.id, format!("it is being deleted{by}")))
}
