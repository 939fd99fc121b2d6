//! Removes recorded objects in the reverse of the order that made them. Pruning and teardown
//! both come here. The inventory only names a candidate: the live object must say that it is ours.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kadenz_api::names::annotation;
use kadenz_api::{InventoryEntry, ObjectId, Sharing, build};
use kadenz_object::guard::Consent;
use kadenz_object::{Observed, Target, builtin, is_data, is_namespace, is_namespace_or_crd};
use serde_json::{Value, json};

use crate::Query;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass, Stop, all};

impl Pass<'_> {
    /// Notes something that stays although it is no longer wanted.
    pub(crate) fn retain(&mut self, id: &ObjectId) {
        self.status.evicted.retain(|other| other != id);
        if !self.status.retained.contains(id) {
            self.status.retained.push(id.clone());
        }
    }

    /// Takes objects and task children. Done when all are gone, or let go.
    pub(crate) fn remove_in_order(&mut self, ids: Vec<ObjectId>) -> Flow {
        let mut waves: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for id in ids {
            let stage = self
                .inventory
                .get(&id)
                .map(|it| it.stage)
                .or(self.children.get(&id).map(|it| it.stage));
            // An operator must outlive its resources, to release their finalizers.
            let wave = (Reverse(stage), builtin::is_builtin(&id.group));
            waves.entry(wave).or_default().push(id);
        }
        waves
            .into_values()
            .try_for_each(|wave| all(wave.iter().map(|id| self.remove(id))).map(drop))
    }

    pub(super) fn remove(&mut self, id: &ObjectId) -> Flow {
        if let Some(record) = self.children.get(id).cloned() {
            self.remove_child(&record)?;
        }
        if let Some(entry) = self.inventory.get(id).cloned() {
            self.new_lane();
            let target = Target::of(&entry);
            // What lies elsewhere has no owner reference, so it can be left without being read.
            let may_stay_unread = self.is_orphaning()
                && (id.namespace != self.namespace()
                    || self.is_forbidden(&Query::Object(target.clone())));
            match self.object(&target) {
                Ok(Some(live)) if is_namespace_or_crd(id) => {
                    self.leave_foundation(&target, &live)?
                }
                Ok(Some(live)) => self.remove_object(&entry, &live)?,
                Ok(None) => {
                    self.status.retained.retain(|other| other != id);
                    self.remember_claims(&entry);
                }
                Err(Stop::Retry(_)) if may_stay_unread => self.retain(id),
                Err(stop) => return Err(stop),
            }
            self.inventory.remove(id);
        }
        Ok(())
    }

    pub(crate) fn is_orphaning(&self) -> bool {
        self.instance.is_leaving() && self.instance.spec.request.orphan
    }

    /// Takes an object that is gone off the inventory.
    pub(crate) fn strike_off(&mut self, id: &ObjectId) {
        self.inventory.get(id).cloned().iter().for_each(|entry| self.remember_claims(entry));
        self.inventory.remove(id);
    }

    /// Notes how the claims of a StatefulSet are named, which outlive it and its entry.
    pub(crate) fn remember_claims(&mut self, set: &InventoryEntry) {
        let (object, claim_prefixes) = (set.object.clone(), set.claim_prefixes.clone());
        let former = build!(InventoryEntry { object, claim_prefixes });
        let is_a_childs_claim =
            set.object.is("", "PersistentVolumeClaim") && !self.inventory.contains_key(&set.object);
        if (is_a_childs_claim || !former.claim_prefixes.is_empty())
            && !self.status.former_sets.contains(&former)
        {
            self.status.former_sets.push(former);
        }
    }

    fn consent(&self) -> Consent {
        let (request, is_leaving) = (&self.instance.spec.request, self.instance.is_leaving());
        Consent { data: is_leaving && request.delete_data, purge: is_leaving && request.purge }
    }

    fn remove_object(&mut self, entry: &InventoryEntry, live: &Observed) -> Flow {
        let (id, target) = (&entry.object, Target::of(entry));
        let ours = match self.owner(id, live) {
            Owner::Us | Owner::Inherited => true,
            // A StatefulSet's claims bear no mark of ours when a chart made it.
            Owner::Foreign(_) => is_data(id) && entry.incidental && entry.uid == live.uid(),
            // Another part may have left it for us to take back, and we no longer want it either.
            Owner::Instance(other) => {
                let holder = self.holder(&other, id)?;
                entry.uid == live.uid() && holder.is_some_and(|holder| holder.has_forgotten_it())
            }
        };
        if ours && self.earlier_claimant(entry)?.is_none() {
            if !self.is_orphaning() && self.examine(&target, live, self.consent())?.is_ok() {
                return self.delete(&target, live);
            }
            self.retain(id);
        }
        match self.references_without_ours(&live.value) {
            Some(others) => self.let_go(&target, live, json!({"ownerReferences": others})),
            None => Ok(()),
        }
    }

    /// Takes our marks off an object that stays. `--orphan` needs no right to do so, since it
    /// ends by having the server take the owner references off.
    pub(crate) fn let_go(&mut self, target: &Target, live: &Observed, changes: Value) -> Flow {
        match self.patch_metadata(target, live, changes, "let go of") {
            Err(Stop::Retry(_)) if self.is_orphaning() => Ok(()),
            flow => flow,
        }
    }

    /// Whether this uninstall deletes the Namespace or CRD.
    pub(super) fn purges(&mut self, id: &ObjectId, live: &Observed) -> Flow<bool> {
        let (request, sharing) =
            (&self.instance.spec.request, self.foundation_users(id, Some(live)));
        // What `--create-namespace` made is in no inventory, and goes with the last root in it.
        let is_home = is_namespace(id)
            && id.name == self.namespace()
            && self.instance.parent().is_none()
            && Sharing::of(self.instance).standalone;
        let is_user = sharing.users.iter().any(|user| self.is_us(user))
            || self.owner(id, live).is_ours()
            || is_home;
        if !request.purge || request.orphan || !is_user || sharing.standalone {
            return Ok(false);
        }
        let target = Target::new(id.clone(), "v1");
        Ok(self.other_users(&sharing)?.is_empty()
            && self.examine(&target, live, self.consent())?.is_ok())
    }

    fn leave_foundation(&mut self, target: &Target, live: &Observed) -> Flow {
        let id = &target.id;
        if self.purges(id, live)? {
            return self.delete(target, live);
        }
        let mut sharing = self.foundation_users(id, Some(live));
        if sharing.users.iter().any(|user| self.is_us(user)) {
            sharing.users.retain(|user| !self.is_us(user));
            let mut annotations = json!({annotation::USERS: sharing.to_annotation()});
            if let Some(heir) = sharing.users.first() {
                annotations[annotation::OWNER] =
                    format!("{}/{}/{}", heir.namespace, heir.name, heir.uid).into();
            }
            self.let_go(target, live, json!({"annotations": annotations}))?;
        }
        self.retain(id);
        Ok(())
    }
}
