//! Brings one object to its desired form, with no write if it has it already.

mod narrowing;
pub(crate) mod others_fields;
mod replicas;
pub(crate) mod replies;

use kadenz_api::names::{annotation, label};
use kadenz_api::{ObjectId, Sharing, TaskSite};
use kadenz_object::guard::helm_release_of;
use kadenz_object::{
    self as object, Compact, Observed, is_crd, is_namespace_or_crd, is_secret, owner_references,
    replace,
};
use serde_json::{Value, json};

use super::Applier;
use super::config::ConfigMarks;
use super::once::Turn;
use crate::action_id::ActionId;
use crate::decision::{Action, Write};
use crate::inputs::Inputs;
use crate::manifests::{Desired, helm_marks};
use crate::ownership::{self, Owner};
use crate::pass::{Inventory, Subject};
use crate::stop::{Flow, Retryable, Stop};
use crate::world::Outcome;

impl Applier<'_, '_> {
    /// Writes the object if need be. `Ok` tells whether its health is still to be awaited.
    pub(super) fn write(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: Option<&Observed>,
        siblings: &[Desired],
    ) -> Flow<bool> {
        let id = &desired.target.id;
        replies::note_warnings(self.writes, self.inventory, self.findings, id);
        if self.inventory.get(id).is_some_and(|entry| entry.expired && entry.hash == desired.hash) {
            return Ok(false);
        }
        let turn = self.check_turn(inputs, site, desired, live)?;
        if let Turn::Finished | Turn::Running = turn {
            return Ok(turn == Turn::Running);
        }
        if live.is_some_and(Observed::is_terminating) {
            return Err(self.findings.wait(id, "an earlier one is still being deleted"));
        }
        if live.is_some() && is_crd(id) && self.subject.flags().rollback_to != 0 {
            return Ok(true);
        }
        if let Some(live) = live.filter(|_| is_crd(id))
            && self.leaves_crd_alone(desired, live)?
        {
            return Ok(true);
        }
        let stamps = self.config_marks(inputs, desired, live, siblings)?;
        let action = ActionId::Apply {
            object: id.clone(),
            uid: live.map_or("", Observed::uid).into(),
            run: self.subject.run_uid(),
            phase: site.phase.clone(),
            step: site.step.clone(),
            hash: desired.hash.clone(),
            config: stamps.config.clone(),
        };
        let outcome = self.writes.outcome(&action);
        match (&outcome, live) {
            (Some(Outcome::Written(written)), Some(_)) => {
                note(self.subject, self.inventory, desired, written);
                return Ok(true);
            }
            (None, Some(live))
                if turn == Turn::Lasting
                    && stamps.are_on(live)
                    && self.is_current(inputs, desired, live, siblings)? =>
            {
                return Ok(true);
            }
            _ => {}
        }
        let mut object = match live {
            Some(live) => self.payload_over(inputs, site, desired, live, siblings, &stamps)?,
            None => payload(self.subject, self.inventory, site, desired, None, &stamps),
        };
        if live
            .is_some_and(|live| holds_earlier_password(self.subject, self.inventory, desired, live))
        {
            let earlier = self.reads.fresh(&desired.target)?;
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
                Err(self.refused(inputs, desired, live, object.into_whole(), &failure))
            }
            (Some(_), _) => Err(Retryable::GoneOnceWritten(id.clone()).into()),
            (None, live) => {
                if live.is_some_and(|live| must_adopt(self.subject, self.inventory, id, live)) {
                    ownership::adopt(
                        self.subject,
                        self.reads,
                        self.writes,
                        &desired.target,
                        json!({}),
                    )?;
                }
                if let Some(old) = &desired.converted_from {
                    let message = format!(
                        "{id}: Kubernetes no longer has {old}, so it is applied as {}",
                        desired.target.api_version()
                    );
                    self.findings.warn("APIVersionConverted", &message);
                }
                let lenient = inputs.policy.drops_unknown_fields;
                // Hooks, and the objects of a KUDO package, go as they are listed.
                let is_free = inputs.policy.orders_kinds && desired.hook.is_none();
                let tier = is_free.then(|| object::order::tier(id));
                let write = Write::Apply { target: desired.target.clone(), object, lenient, tier };
                self.writes.queue(Action { id: action, write });
                if inputs.policy.orders_kinds {
                    self.writes.bring_forward(id);
                }
                Err(Stop::Wait)
            }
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
        let users = is_namespace_or_crd(id)
            .then(|| ownership::users_of(self.subject, self.inventory, id, Some(live)).users);
        let marked = match &users {
            Some(users) => users.iter().any(|user| user.uid == self.subject.uid()),
            None => {
                live.annotation(annotation::OWNER) == Some(&self.subject.owner_mark())
                    && helm_marks::has_marks(&desired.object, &live.value)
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
        let intact = (entry.fingerprint == live.fingerprint
            && !others_fields::ignores_less(self.subject, entry, live))
            || users.is_some_and(|users| users.len() > 1);
        let scaled = desired.replicas().is_some_and(|wanted| Some(wanted) != live.replicas())
            && !others_fields::ignores_replicas(self.subject, desired);
        let in_this_run = self.subject.is_running()
            && live.annotation(annotation::PLAN_UID) == Some(&self.subject.run_uid());
        if !noted {
            // The write was made, but its reply was lost or the driver died.
            if in_this_run {
                note(self.subject, self.inventory, desired, live);
            }
            return Ok(in_this_run);
        }
        // A run writes an object once, so that it does not fight whoever else changes it.
        Ok((in_this_run && !self.subject.flags().repair)
            || (intact && (!scaled || self.is_autoscaled(inputs, desired, live, siblings)?)))
    }

    /// As [`payload`], for an object that exists and in which others may have a say.
    fn payload_over(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: &Observed,
        siblings: &[Desired],
        stamps: &ConfigMarks,
    ) -> Flow<Compact> {
        let whole = others_fields::whole_if_needed(self.subject, self.reads, desired)?;
        let live = whole.as_deref().unwrap_or(live);
        let mut object = Compact::from(self.keep_others_fields(inputs, desired, live, siblings)?);
        // What was read, or was found unfilled, may change before the write arrives.
        if whole.is_some() || object != desired.object {
            object["metadata"]["resourceVersion"] = live.resource_version().into();
        }
        Ok(payload(
            self.subject,
            self.inventory,
            site,
            &Desired { object, ..desired.clone() },
            Some(live),
            stamps,
        ))
    }
}

/// Whether this Secret was kept from an earlier install, and has other values than its stored
/// render. Format revision 1 put them in at each write, and not in the render.
pub(super) fn holds_earlier_password(
    subject: &Subject,
    inventory: &Inventory,
    desired: &Desired,
    live: &Observed,
) -> bool {
    let id = &desired.target.id;
    let is_earlier = inventory.get(id).is_some_and(|it| it.adopted && it.hash == desired.hash);
    let is_generated = desired.render.as_ref().is_some_and(|name| name.contains(".render-"));
    is_secret(id)
        && is_generated
        && is_earlier
        && object::is_kept(&live.value)
        && ownership::owner(subject, id, live).is_ours()
}

/// Someone else's Namespace is used, and its fields stay theirs.
fn must_adopt(subject: &Subject, inventory: &Inventory, id: &ObjectId, live: &Observed) -> bool {
    match ownership::owner(subject, id, live) {
        // `--orphan` gave its fields to Helm.
        Owner::Us => {
            helm_release_of(&live.value).is_some()
                && inventory.get(id).is_some_and(|entry| entry.uid.is_empty())
        }
        Owner::Inherited => true,
        _ => subject.flags().take_over,
    }
}

/// Remembers the object as our write left it.
pub(super) fn note(
    subject: &Subject,
    inventory: &mut Inventory,
    desired: &Desired,
    live: &Observed,
) {
    let ignored = others_fields::ignored_paths(subject, &desired.object);
    let Some(entry) = inventory.get_mut(&desired.target.id) else { return };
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

/// The object as it is sent.
pub(super) fn payload(
    subject: &Subject,
    inventory: &Inventory,
    site: &TaskSite,
    desired: &Desired,
    live: Option<&Observed>,
    stamps: &ConfigMarks,
) -> Compact {
    let (id, mut object) = (&desired.target.id, desired.object.clone());
    stamps.put_on(&mut object);
    let marks = [
        (annotation::HASH, &desired.hash),
        (annotation::OWNER, &subject.owner_mark()),
        (annotation::PLAN, &site.plan),
        (annotation::PHASE, &site.phase),
        (annotation::STEP, &site.step),
        (annotation::PLAN_UID, &subject.run_uid()),
    ];
    marks.into_iter().for_each(|(key, value)| object::set_annotation(&mut object, key, value));
    if subject.may_be_collected(id, &object) && !live.is_some_and(|it| object::is_kept(&it.value)) {
        let mut references = owner_references(&object).to_vec();
        let present = live
            .iter()
            .flat_map(|live| owner_references(&live.value))
            .filter(|it| it["kind"] != "Instance");
        let controlled = present.chain(&references).any(|it| it["controller"] == true);
        // KUDO's reference to an earlier owner goes with the fields that are adopted.
        references.push(subject.owner_reference(!controlled));
        object["metadata"]["ownerReferences"] = references.into();
    }
    if is_namespace_or_crd(id) {
        join_users(subject, &mut object, ownership::users_of(subject, inventory, id, live), live);
    }
    let carried =
        inventory.get(id).and_then(|entry| serde_json::from_str::<Value>(&entry.carried).ok());
    match (live, carried) {
        (Some(live), _) if is_namespace_or_crd(id) => {
            object["metadata"]["resourceVersion"] = live.resource_version().into()
        }
        (None, Some(old)) => replace::carry_over(&mut object, &old),
        _ => {}
    }
    object
}

/// A Namespace or CRD keeps the marks of its first user.
fn join_users(
    subject: &Subject,
    object: &mut Value,
    mut sharing: Sharing,
    live: Option<&Observed>,
) {
    sharing.users.retain(|user| !subject.is_us(user));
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
    sharing.users.push(subject.user());
    object::set_annotation(object, annotation::USERS, &sharing.to_annotation());
}
