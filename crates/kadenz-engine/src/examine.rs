//! Gathers what the guard must see, and frees the claims that would go with an object.

use std::sync::Arc;

use kadenz_api::names::annotation;
use kadenz_api::{InventoryEntry, ObjectId};
use kadenz_object as object;
use kadenz_object::guard::{
    Case, Consent, Contents, Ownership, Spared, claims_of, deletes_its_claims, judge,
    may_be_adopted,
};
use kadenz_object::{Observed, Target, is_namespace_or_crd, owner_references};
use serde_json::{Value, json};

use crate::pass::{Flow, Pass, Stop, all, ask};
use crate::{Query, Write};

impl<'a> Pass<'a> {
    /// Whether an object that bears our marks, or that the user asks to lose, may be deleted now.
    pub(crate) fn examine(
        &mut self,
        target: &Target,
        live: &Observed,
        consent: Consent,
    ) -> Flow<Result<(), Spared>> {
        let id = &target.id;
        if live.is_terminating() {
            return Ok(Ok(()));
        }
        let ownership = self.ownership(id);
        let whole =
            if may_be_adopted(&live.value, ownership) { self.glance(target)? } else { None };
        let value = whole.as_ref().map_or(&live.value, |whole| &whole.value);

        let mut verdict = self.judge_deletion(value, consent, ownership, None);
        if verdict == Err(Spared::Unseen)
            && let Some(contents) = self.contents_of(target)?
        {
            verdict = self.judge_deletion(value, consent, ownership, Some(&contents));
            if verdict == Err(Spared::TakesClaims) {
                return self.free_claims_of(target, live, &contents).map(Ok);
            }
        }
        if let Err(
            why @ (Spared::Adopted(_) | Spared::Holds(_) | Spared::HoldsData | Spared::Unseen),
        ) = &verdict
        {
            self.event(true, "Spared", &format!("{id:#} stays: {why}"));
        }
        Ok(verdict)
    }

    fn ownership(&self, id: &ObjectId) -> Ownership<'a> {
        let release = (self.namespace(), self.name());
        let held = |entry: &InventoryEntry| Ownership::Held { release, was_adopted: entry.adopted };
        self.inventory.get(id).map_or(Ownership::Disregarded, held)
    }

    /// Whether a whole object of ours stays, whatever it holds.
    pub(crate) fn is_spared_outright(&self, live: &Value) -> bool {
        let verdict = self.judge_deletion(
            live,
            Consent::default(),
            self.ownership(&object::id_of(live)),
            None,
        );
        matches!(verdict, Err(Spared::Kept | Spared::Adopted(_)))
    }

    fn judge_deletion(
        &self,
        live: &Value,
        consent: Consent,
        ownership: Ownership,
        contents: Option<&Contents>,
    ) -> Result<(), Spared> {
        // By now, what we were to delete is gone. Only the Instance itself comes later.
        let goes_too =
            |inner: &Value| self.instance.is_leaving() && object::id_of(inner) == self.id();
        judge(&Case { live, consent, ownership, contents, goes_too: &goes_too })
    }

    /// `None` if a Namespace or CRD cannot be looked into, since a deletion must end all the same.
    fn contents_of(&mut self, target: &Target) -> Flow<Option<Arc<Contents>>> {
        if is_namespace_or_crd(&target.id) {
            let query = Query::Contents(target.id.clone());
            if matches!(self.world.answer(&query), Some(crate::Answer::Failed(_))) {
                return Ok(None);
            }
            return ask!(self, Contents, query).map(Some);
        }
        let claims = self.list_if_allowed("v1", "PersistentVolumeClaim", &target.id.namespace)?;
        let has_set =
            claims.iter().flat_map(owner_references).any(|it| it["kind"] == "StatefulSet");
        let sets = match has_set && !target.id.is("apps", "StatefulSet") {
            true => self.list_if_allowed("apps/v1", "StatefulSet", &target.id.namespace)?.to_vec(),
            false => Vec::new(),
        };
        Ok(Some(Arc::new(Contents { held: claims.to_vec(), owners: sets })))
    }

    /// Done when deleting `owner` takes no claim with it.
    fn free_claims_of(&mut self, target: &Target, owner: &Observed, contents: &Contents) -> Flow {
        let is_set = target.id.is("apps", "StatefulSet");
        if is_set && !self.rehearsing() {
            self.retain_claims_by_policy(target, owner)?;
        }
        all(claims_of(&owner.value, contents).map(|claim| {
            let target = Target::new(object::id_of(claim), "v1");
            // A StatefulSet's claims are known by their names.
            if !is_set {
                self.retain(&target.id);
                self.record();
            }
            if self.rehearsing() {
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
            self.patch_metadata(&target, &Observed::whole(claim.clone()), changes, "free")
        }))
        .map(drop)
    }

    /// The controller would tie the claims to the StatefulSet again for as long as its policy says so.
    fn retain_claims_by_policy(&mut self, target: &Target, set: &Observed) -> Flow {
        if deletes_its_claims(&set.value) {
            let patch = json!({
                "metadata": {"uid": set.uid(), "annotations": {annotation::CLAIMS_RETAINED: "true"}},
                "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}},
            });
            let write = Write::Patch { target: target.clone(), patch };
            self.perform(format_args!("retain the claims of {:#}", target.id), set.uid(), write)?;
            return Err(Stop::Retry(format!(
                "{:#} did not keep its new retention policy",
                target.id
            )));
        }
        let generation = |pointer| set.value.pointer(pointer).and_then(Value::as_i64);
        if generation("/status/observedGeneration") < generation("/metadata/generation") {
            return Err(self.wait(&target.id, "its controller has yet to let go of its claims"));
        }
        Ok(())
    }
}
