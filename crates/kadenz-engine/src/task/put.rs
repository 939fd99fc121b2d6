//! Brings one object to its desired form, with no write if it has it already.

mod ceded;
mod narrowing;
mod replicas;
mod replies;

use kadenz_api::names::{annotation, label};
use kadenz_api::{Dialect, ObjectId, Sharing, TaskSite};
use kadenz_object as object;
use kadenz_object::guard::helm_release_of;
use kadenz_object::{
    Observed, is_crd, is_namespace_or_crd, is_secret, order, owner_references, replace,
};
use serde_json::{Value, json};

use super::Desired;
use super::apply::orders_kinds;
use super::config::Stamps;
use super::once::Gate;
use crate::admit::is_chart;
use crate::inputs::Inputs;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass, Stop};
use crate::{Action, Outcome, Write};

impl Pass<'_> {
    /// Writes the object if need be. `Ok` tells whether its health is still to be awaited.
    pub(crate) fn write(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: Option<&Observed>,
        siblings: &[Desired],
    ) -> Flow<bool> {
        let id = &desired.target.id;
        self.note_warnings(id);
        if self.inventory.get(id).is_some_and(|entry| entry.expired && entry.hash == desired.hash) {
            return Ok(false);
        }
        let gate = self.gate(inputs, site, desired, live)?;
        if let Gate::Finished | Gate::Running = gate {
            return Ok(gate == Gate::Running);
        }
        if live.is_some_and(Observed::is_terminating) {
            return Err(self.wait(id, "an earlier one is still being deleted"));
        }
        if live.is_some() && is_crd(id) && self.flags().rollback_to != 0 {
            return Ok(true);
        }
        if let Some(live) = live.filter(|_| is_crd(id))
            && self.leaves_crd_alone(desired, live)?
        {
            return Ok(true);
        }
        let stamps = self.stamps(inputs, desired, live, siblings)?;
        let uid = live.map_or("", Observed::uid);
        let action = format!(
            "apply {id:#} {} {}/{} {} {uid} {}",
            self.run_uid(),
            site.phase,
            site.step,
            desired.hash,
            stamps.config
        );
        let outcome = self.world.outcome(&action);
        match (&outcome, live) {
            (Some(Outcome::Written(written)), Some(_)) => {
                self.note(desired, written);
                return Ok(true);
            }
            (None, Some(live))
                if gate == Gate::Lasting
                    && stamps.are_on(live)
                    && self.is_current(inputs, desired, live, siblings)? =>
            {
                return Ok(true);
            }
            _ => {}
        }
        let mut object = match live {
            Some(live) => self.dress_over(inputs, site, desired, live, siblings, &stamps)?,
            None => self.dress(site, desired, None, &stamps)?,
        };
        if live.is_some_and(|live| self.holds_earlier_password(desired, live)) {
            let earlier = self.glance(&desired.target)?;
            for (key, value) in
                earlier.iter().filter_map(|it| it.value["data"].as_object()).flatten()
            {
                object
                    .pointer_mut("/data")
                    .and_then(|data| data.get_mut(key))
                    .into_iter()
                    .for_each(|it| *it = value.clone());
            }
        }
        match (outcome, live) {
            (Some(Outcome::Failed(failure)), _) => {
                Err(self.refused(inputs, desired, live, object, &failure))
            }
            (Some(_), _) => {
                Err(Stop::Retry(format!("{id:#} was deleted as soon as it was written")))
            }
            (None, live) => {
                if live.is_some_and(|live| self.must_adopt(id, live)) {
                    self.adopt(&desired.target, json!({}))?;
                }
                if let Some(old) = &desired.converted_from {
                    let message = format!(
                        "{id}: Kubernetes no longer has {old}, so it is applied as {}",
                        desired.target.api_version()
                    );
                    self.event(true, "APIVersionConverted", &message);
                }
                let spec = &inputs.release.spec;
                let lenient = spec.dialect == Dialect::Kudo || is_chart(spec);
                let write = Write::Apply { target: desired.target.clone(), object, lenient };
                self.queue(Action { id: action, write });
                if orders_kinds(inputs) {
                    self.bring_forward(id);
                }
                Err(Stop::Wait)
            }
        }
    }

    /// Moves the apply that was queued last before those of later tiers, which other tasks queued.
    fn bring_forward(&mut self, id: &ObjectId) {
        let Some(lane) = self.decision.lanes.last_mut() else { return };
        let is_later = |action: &&Action| match &action.write {
            Write::Apply { target, .. } => order::tier(&target.id) > order::tier(id),
            _ => false,
        };
        let later = lane.iter().rev().skip(1).take_while(is_later).count();
        let start = lane.len().saturating_sub(later + 1);
        lane[start..].rotate_right(1);
    }

    /// Whether this Secret was kept from an earlier install, and has other values than its stored
    /// render. Format revision 1 put them in at each write, and not in the render.
    pub(crate) fn holds_earlier_password(&self, desired: &Desired, live: &Observed) -> bool {
        let id = &desired.target.id;
        let is_earlier =
            self.inventory.get(id).is_some_and(|it| it.adopted && it.hash == desired.hash);
        let is_generated = desired.render.as_ref().is_some_and(|name| name.contains(".render-"));
        is_secret(id)
            && is_generated
            && is_earlier
            && object::is_kept(&live.value)
            && self.owner(id, live).is_ours()
    }

    /// Someone else's Namespace is used, and its fields stay theirs.
    fn must_adopt(&self, id: &ObjectId, live: &Observed) -> bool {
        match self.owner(id, live) {
            // `--orphan` gave its fields to Helm.
            Owner::Us => {
                helm_release_of(&live.value).is_some()
                    && self.inventory.get(id).is_some_and(|entry| entry.uid.is_empty())
            }
            Owner::Inherited => true,
            _ => self.flags().take_over,
        }
    }

    /// Whether the live object needs no write.
    fn is_current(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        live: &Observed,
        siblings: &[Desired],
    ) -> Flow<bool> {
        let id = &desired.target.id;
        let users = is_namespace_or_crd(id).then(|| self.foundation_users(id, Some(live)).users);
        let marked = match &users {
            Some(users) => users.iter().any(|user| user.uid == self.uid()),
            None => {
                live.annotation(annotation::OWNER) == Some(&self.owner_mark())
                    && crate::helm::has_marks(&desired.object, &live.value)
            }
        };
        let Some(entry) = self
            .inventory
            .get(id)
            .filter(|_| marked && live.annotation(annotation::HASH) == Some(&desired.hash))
        else {
            return Ok(false);
        };
        let noted = entry.uid == live.uid() && entry.hash == desired.hash;
        let intact = (entry.fingerprint == live.fingerprint && !self.ignores_less(entry, live))
            || users.is_some_and(|users| users.len() > 1);
        let scaled = desired.replicas().is_some_and(|wanted| Some(wanted) != live.replicas())
            && !self.ignores_replicas(desired);
        let in_this_run =
            self.is_running() && live.annotation(annotation::PLAN_UID) == Some(&self.run_uid());
        if !noted {
            // The write was made, but its reply was lost or the driver died.
            if in_this_run {
                self.note(desired, live);
            }
            return Ok(in_this_run);
        }
        // A run writes an object once, so that it does not fight whoever else changes it.
        Ok((in_this_run && !self.flags().repair)
            || (intact && (!scaled || self.is_autoscaled(inputs, desired, live, siblings)?)))
    }

    /// Remembers the object as our write left it.
    pub(crate) fn note(&mut self, desired: &Desired, live: &Observed) {
        let ignored = self.ignored_paths(&desired.object);
        let Some(entry) = self.inventory.get_mut(&desired.target.id) else { return };
        if entry.hash != desired.hash || entry.uid != live.uid() {
            (entry.finished_in, entry.carried) = Default::default();
            (entry.failed, entry.expired, entry.expires_at) = Default::default();
        }
        entry.hash = desired.hash.clone();
        entry.uid = live.uid().into();
        entry.fingerprint = live.fingerprint.clone();
        entry.replicas = live.replicas();
        entry.carries_replicas &= desired.replicas().is_none();
        entry.ignored = ignored;
        entry.written = live.resource_version().into();
    }

    /// As [`dress`](Self::dress), for an object that exists and in which others may have a say.
    fn dress_over(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: &Observed,
        siblings: &[Desired],
        stamps: &Stamps,
    ) -> Flow<Value> {
        let whole = self.whole_to_cede(desired)?;
        let live = whole.as_deref().unwrap_or(live);
        let mut object = self.cede(inputs, desired, live, siblings)?;
        // What was read, or was found unfilled, may change before the write arrives.
        if whole.is_some() || object != desired.object {
            object["metadata"]["resourceVersion"] = live.resource_version().into();
        }
        self.dress(site, &Desired { object, ..desired.clone() }, Some(live), stamps)
    }

    /// The object as it is sent.
    pub(super) fn dress(
        &mut self,
        site: &TaskSite,
        desired: &Desired,
        live: Option<&Observed>,
        stamps: &Stamps,
    ) -> Flow<Value> {
        let (id, mut object) = (&desired.target.id, desired.object.clone());
        stamps.put_on(&mut object);
        let marks = [
            (annotation::HASH, &desired.hash),
            (annotation::OWNER, &self.owner_mark()),
            (annotation::PLAN, &site.plan),
            (annotation::PHASE, &site.phase),
            (annotation::STEP, &site.step),
            (annotation::PLAN_UID, &self.run_uid()),
        ];
        marks.into_iter().for_each(|(key, value)| object::set_annotation(&mut object, key, value));
        if self.may_be_collected(id, &object) && !live.is_some_and(|it| object::is_kept(&it.value))
        {
            let mut references = owner_references(&object).to_vec();
            let present = live
                .iter()
                .flat_map(|live| owner_references(&live.value))
                .filter(|it| it["kind"] != "Instance");
            let controlled = present.chain(&references).any(|it| it["controller"] == true);
            // KUDO's reference to an earlier owner goes with the fields that are adopted.
            references.push(self.owner_reference(!controlled));
            object["metadata"]["ownerReferences"] = references.into();
        }
        if is_namespace_or_crd(id) {
            self.join_users(&mut object, self.foundation_users(id, live), live);
        }
        let carried = self
            .inventory
            .get(id)
            .and_then(|entry| serde_json::from_str::<Value>(&entry.carried).ok());
        match (live, carried) {
            (Some(live), _) if is_namespace_or_crd(id) => {
                object["metadata"]["resourceVersion"] = live.resource_version().into()
            }
            (None, Some(old)) => replace::carry_over(&mut object, &old),
            _ => {}
        }
        Ok(object)
    }

    /// A Namespace or CRD keeps the marks of its first user.
    fn join_users(&self, object: &mut Value, mut sharing: Sharing, live: Option<&Observed>) {
        sharing.users.retain(|user| !self.is_us(user));
        if let Some(live) = live.filter(|_| !sharing.users.is_empty()) {
            live.annotation(annotation::OWNER)
                .into_iter()
                .for_each(|it| object::set_annotation(object, annotation::OWNER, it));
            for key in [label::INSTANCE, label::OPERATOR] {
                object::label(&live.value, key)
                    .into_iter()
                    .for_each(|it| object::set_label(object, key, it));
            }
        }
        sharing.users.push(self.user());
        object::set_annotation(object, annotation::USERS, &sharing.to_annotation());
    }
}
