//! Brings one object to its desired form, with no write if it has it already.

use kadenz_api::names::{annotation, label};
use kadenz_api::{Dialect, ObjectId, Sharing, TaskSite, reason};
use serde_json::{Value, json};

use super::Desired;
use super::config::Stamps;
use super::once::Gate;
use crate::admit::is_chart;
use crate::inputs::Inputs;
use crate::object::{self, redact, replace};
use crate::observed::{is_crd, is_foundation, is_secret};
use crate::ownership::{Owner, owner_references};
use crate::pass::{Flow, Pass, Stop};
use crate::{Action, Failure, Fault, Observed, Outcome, Write, reasons};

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
                    && self.is_current(desired, live)? =>
            {
                return Ok(true);
            }
            _ => {}
        }
        let mut object = self.dress(site, desired, live, &stamps)?;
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
            self.event(
                true,
                "SecretKept",
                &format!("{id} was kept from an earlier install, so its values stay"),
            );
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
                self.queue(Action {
                    id: action,
                    write: Write::Apply { target: desired.target.clone(), object, lenient },
                });
                Err(Stop::Wait)
            }
        }
    }

    /// Whether an earlier Instance of our name kept this Secret, in which we would generate new
    /// values. The claims that it also left need the old ones.
    pub(crate) fn holds_earlier_password(&self, desired: &Desired, live: &Observed) -> bool {
        let id = &desired.target.id;
        let is_earlier = self
            .inventory
            .get(id)
            .is_some_and(|it| it.adopted && (it.hash.is_empty() || it.hash == desired.hash));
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
            Owner::Us => false,
            Owner::Inherited => true,
            _ => self.flags().take_over,
        }
    }

    /// Whether the live object needs no write.
    fn is_current(&mut self, desired: &Desired, live: &Observed) -> Flow<bool> {
        let id = &desired.target.id;
        let users = is_foundation(id).then(|| self.foundation_users(id, Some(live)).users);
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
        let intact =
            entry.fingerprint == live.fingerprint || users.is_some_and(|users| users.len() > 1);
        let scaled =
            entry.replicas != live.replicas() && desired.object.pointer("/spec/replicas").is_some();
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
            || (intact && (!scaled || self.is_autoscaled(id)?)))
    }

    pub(crate) fn is_autoscaled(&mut self, id: &ObjectId) -> Flow<bool> {
        if id.namespace.is_empty() {
            return Ok(false);
        }
        let autoscalers = self.list("autoscaling/v2", "HorizontalPodAutoscaler", &id.namespace)?;
        let mut targets =
            autoscalers.iter().map(|autoscaler| &autoscaler["spec"]["scaleTargetRef"]);
        Ok(targets.any(|target| target["kind"] == *id.kind && target["name"] == *id.name))
    }

    /// Remembers the object as our write left it.
    pub(crate) fn note(&mut self, desired: &Desired, live: &Observed) {
        let Some(entry) = self.inventory.get_mut(&desired.target.id) else { return };
        if entry.hash != desired.hash || entry.uid != live.uid() {
            (entry.finished_in, entry.carried) = Default::default();
            (entry.failed, entry.expired, entry.expires_at) = Default::default();
        }
        entry.hash = desired.hash.clone();
        entry.uid = live.uid().into();
        entry.fingerprint = live.fingerprint.clone();
        entry.replicas = live.replicas();
        entry.written = live.resource_version().into();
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
        if self.may_be_collected(id, &object) {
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
        let mut conditional = false;
        if is_foundation(id) {
            self.join_users(&mut object, self.foundation_users(id, live), live);
            conditional = true;
        }
        let replicas = live.and_then(Observed::replicas);
        if replicas.is_some()
            && replicas != object["spec"]["replicas"].as_i64()
            && object["spec"].is_object()
            && self.is_autoscaled(id)?
        {
            object["spec"]["replicas"] = replicas.into();
            conditional = true;
        }
        let carried = self
            .inventory
            .get(id)
            .and_then(|entry| serde_json::from_str::<Value>(&entry.carried).ok());
        match (live, carried) {
            (Some(live), _) if conditional => {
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

    fn refused(
        &mut self,
        inputs: &Inputs,
        desired: &Desired,
        live: Option<&Observed>,
        object: Value,
        failure: &Failure,
    ) -> Stop {
        let id = &desired.target.id;
        let immutable = replace::immutable_fields(&failure.status).join(", ");
        if let Some(live) = live.filter(|_| !immutable.is_empty()) {
            let fault = Fault::new(
                reason::IMMUTABLE_FIELD,
                format!("{id:#}: {immutable} cannot be changed in place"),
            );
            let takes_claims = live.value["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"]
                == "Delete";
            if replace::is_irreplaceable(id) || takes_claims || object::is_kept(&live.value) {
                return fault.hint("restore the value; kadenz never replaces this object, since data would be lost").into();
            }
            if !self.flags().force {
                return fault
                    .hint("restore the value, or pass --force to replace the object")
                    .into();
            }
            return self.make_room(desired, live, object);
        }
        let cause = if is_secret(id) {
            redact::strip_values(&failure.message)
        } else {
            failure.message.clone()
        };
        let message = format!("cannot apply {id:#}: {cause}");
        // KUDO retries whatever the server says. Users of plain manifests expect kubectl's answer.
        let malformed =
            failure.status["reason"] == "Invalid" || failure.message.contains("typed patch object");
        if inputs.release.spec.dialect == Dialect::Plain
            && malformed
            && !failure.message.contains("admission webhook")
        {
            return Fault::new(reasons::VALIDATION, message)
                .hint("correct the object, and run the command again")
                .into();
        }
        Stop::Retry(message)
    }

    /// Deletes the live object, so that a later round creates `replacement`.
    pub(super) fn make_room(
        &mut self,
        desired: &Desired,
        live: &Observed,
        mut replacement: Value,
    ) -> Stop {
        let id = &desired.target.id;
        if let Some(Value::Object(metadata)) = replacement.get_mut("metadata") {
            metadata.remove("resourceVersion");
        }
        if let Some(entry) = self.inventory.get_mut(id) {
            // Its absence is then no sign of a Job that vanished.
            if !entry.failed {
                entry.uid.clear();
            }
            entry.adopted = true;
            if id.is("", "Service") {
                entry.carried =
                    json!({"apiVersion": "v1", "kind": "Service", "spec": live.value["spec"]})
                        .to_string();
            }
        }
        self.record();
        let write =
            Write::MakeRoom { target: desired.target.clone(), uid: live.uid().into(), replacement };
        match self.perform(format_args!("replace {id:#}"), live.uid(), write) {
            Err(Stop::Retry(message)) if is_secret(id) => {
                Stop::Retry(redact::strip_values(&message))
            }
            Err(stop) => stop,
            Ok(_) => self.wait(id, "an earlier one is still being deleted"),
        }
    }
}
