//! Removes recorded objects in the reverse of the order that made them. Pruning and teardown
//! both come here. The inventory only names a candidate: the live object must say that it is ours.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use kadenz_api::names::{self, annotation};
use kadenz_api::{InventoryEntry, ObjectId, Sharing};
use serde_json::json;

use crate::object::{self, builtin};
use crate::observed::{is_data, is_foundation, is_namespace};
use crate::ownership::{Owner, owner_references};
use crate::pass::{Flow, Pass, Stop, all};
use crate::{Observed, Target};

impl Pass<'_> {
    /// Notes something that stays although it is no longer wanted.
    pub(super) fn retain(&mut self, id: &ObjectId) {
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
            let may_stay_unread = self.instance.is_leaving()
                && self.instance.spec.request.orphan
                && id.namespace != self.namespace();
            match self.object(&target) {
                Ok(Some(live)) if is_foundation(id) => self.leave_foundation(&target, &live)?,
                Ok(Some(live)) => self.remove_object(&entry, &live)?,
                Ok(None) => self.status.retained.retain(|other| other != id),
                Err(Stop::Retry(_)) if may_stay_unread => self.retain(id),
                Err(stop) => return Err(stop),
            }
            self.inventory.remove(id);
        }
        Ok(())
    }

    fn remove_object(&mut self, entry: &InventoryEntry, live: &Observed) -> Flow {
        let (id, target) = (&entry.object, Target::of(entry));
        let ours = match self.owner(id, live) {
            Owner::Us | Owner::Inherited => true,
            // A StatefulSet's claims bear no mark of ours when a chart made it.
            Owner::Foreign(_) => is_data(id) && entry.incidental && entry.uid == live.uid(),
            Owner::Instance(_) => false,
        };
        if !ours {
            return Ok(());
        }
        let request = &self.instance.spec.request;
        let leaving = self.instance.is_leaving();
        let is_wanted =
            owner_references(&live.value).iter().any(|it| it["kind"] != "Instance") && !is_data(id);
        let is_spared =
            (leaving && request.orphan) || (is_data(id) && !(leaving && request.delete_data));
        if !is_spared && !is_wanted && !object::is_kept(&live.value) {
            return self.delete(&target, live);
        }
        if let Some(others) = self.references_without_ours(&live.value) {
            self.patch_metadata(&target, live, json!({"ownerReferences": others}), "let go of")?;
        }
        self.retain(id);
        Ok(())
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
        if !request.purge
            || request.orphan
            || !is_user
            || sharing.standalone
            || object::is_kept(&live.value)
        {
            return Ok(false);
        }
        if !self.other_users(&sharing)?.is_empty() {
            return Ok(false);
        }
        if !is_namespace(id) {
            // Deleting a CRD deletes all its objects.
            let text = |pointer| object::text(&live.value, pointer);
            let api_version =
                format!("{}/{}", text("/spec/group"), text("/status/storedVersions/0"));
            return Ok(!self
                .list(&api_version, text("/spec/names/kind"), "")?
                .iter()
                .any(object::is_kept));
        }
        for kind in ["Secret", "ConfigMap", "Service"] {
            if self.list("v1", kind, &id.name)?.iter().any(object::is_kept) {
                return Ok(false);
            }
        }
        // Deleting a Namespace deletes all that it holds.
        let instances = self.list(names::API_VERSION, "Instance", &id.name)?;
        let lodgers = instances
            .iter()
            .any(|it| id.name != self.namespace() || it["metadata"]["name"] != self.name());
        Ok(!lodgers
            && !self.status.retained.iter().any(|kept| kept.namespace == id.name)
            && !self.holds_claims(&id.name)?)
    }

    /// Claims go only with `--delete-data`, whoever left them.
    fn holds_claims(&mut self, namespace: &str) -> Flow<bool> {
        let claims = self.list("v1", "PersistentVolumeClaim", namespace)?;
        Ok(claims
            .iter()
            .any(|claim| !self.instance.spec.request.delete_data || object::is_kept(claim)))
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
            self.patch_metadata(target, live, json!({"annotations": annotations}), "stop using")?;
        }
        self.retain(id);
        Ok(())
    }
}
