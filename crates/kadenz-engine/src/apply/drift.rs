//! Watches the objects between plans: their health, and whether our fields still hold.
//!
//! A changed fingerprint is only a suspicion. The object is then rendered again and compared.

use kadenz_api::names::annotation;
use kadenz_api::{DriftPolicy, InventoryEntry, ObjectId};
use kadenz_object::{self as object, Observed, Target, fields, is_job, is_namespace_or_crd};
use serde_json::json;

use super::put::{self, others_fields};
use super::{Applier, config, healthy};
use crate::checkpoint::UNSEEN;
use crate::fault::reasons;
use crate::inputs::Inputs;
use crate::manifests::Desired;
use crate::message::abridge;
use crate::ownership::{self, Owner};
use crate::pass::{Subject, is_claimed};
use crate::policy::ConfigRestarts;
use crate::stop::{Flow, Retryable, Stop, all, worst};

impl Applier<'_, '_> {
    pub(crate) fn watch_objects(&mut self, inputs: &Inputs) -> Flow {
        let counts = |it: &InventoryEntry| is_claimed(it) && !it.expired && !is_job(&it.object);
        let (mut entries, others): (Vec<_>, Vec<_>) =
            self.inventory.entries().cloned().partition(counts);
        entries.sort_by_key(|entry| (entry.stage, !is_namespace_or_crd(&entry.object)));
        let lives = all(entries.iter().map(|entry| self.reads.object(&Target::of(entry))))?;
        all(others.iter().map(|entry| self.catch_up(inputs, entry)))?;
        self.writes.new_lane();
        let flow = all(entries
            .iter()
            .zip(&lives)
            .map(|(entry, live)| self.watch(inputs, entry, live.as_deref())))
        .map(drop);
        if self.writes.has_queued() {
            return flow;
        }
        // Only once nothing is being repaired, or a change that is about to be undone would restart pods.
        let follows = inputs.policy.config_restarts == ConfigRestarts::Always;
        let readers =
            entries.iter().zip(&lives).filter(|(entry, _)| follows && !entry.uses.is_empty());
        let refreshed = all(readers.map(|(entry, live)| match live {
            Some(live) if self.inventory.contains(&entry.object) => config::refresh_config(
                self.subject,
                self.reads,
                self.writes,
                self.inventory,
                &entry.clone(),
                live,
            ),
            _ => Ok(()),
        }));
        match worst(flow, refreshed.map(drop)) {
            Err(Stop::Wait)
                if !self.subject.driver().sees_controllers && !self.writes.has_queued() =>
            {
                Ok(())
            }
            flow => flow,
        }
    }

    /// A Job, a hook or the like is no part of the Instance's health. It is looked at only until it
    /// has been reclaimed after a restore, and while it is known as idle.
    fn catch_up(&mut self, inputs: &Inputs, entry: &InventoryEntry) -> Flow {
        if entry.uid != UNSEEN && entry.idle.is_empty() {
            return Ok(());
        }
        let target = Target::of(entry);
        let Some(live) = self.reads.object(&target)? else { return Ok(()) };
        self.reclaim(Some(inputs), entry, &live)?;
        if !entry.idle.is_empty() {
            healthy::health(
                self.subject,
                self.reads,
                self.inventory,
                self.findings,
                inputs,
                &target,
                &live,
            )?;
        }
        Ok(())
    }

    fn watch(&mut self, inputs: &Inputs, entry: &InventoryEntry, live: Option<&Observed>) -> Flow {
        let id = &entry.object;
        let Some(live) = live else { return self.restore(inputs, entry) };
        self.reclaim(Some(inputs), entry, live)?;
        if let Owner::Instance(owner) = ownership::owner(self.subject, id, live)
            && !is_namespace_or_crd(id)
            && !self.resolve_conflict(inputs, entry, &owner, live)?
        {
            return Ok(());
        }
        // Someone may have marked it since it was applied.
        if let Some(others) = self
            .subject
            .references_without_ours(&live.value)
            .filter(|_| object::is_kept(&live.value))
        {
            ownership::let_go(
                self.subject,
                self.writes,
                &Target::of(entry),
                live,
                json!({"ownerReferences": others}),
            )?;
        }
        let shared = is_namespace_or_crd(id)
            && live.annotation(annotation::HASH) != Some(&entry.hash)
            && ownership::users_of(self.subject, self.inventory, id, Some(live)).users.len() > 1;
        let same = is_intact(self.subject, entry, live) && entry.replicas == live.replicas();
        let heeds =
            self.subject.spec().policy.drift != DriftPolicy::Ignore || self.subject.flags().repair;
        if !same && !shared && heeds && !live.is_terminating() {
            self.compare(inputs, entry, live)?;
        }
        let judgement = healthy::health(
            self.subject,
            self.reads,
            self.inventory,
            self.findings,
            inputs,
            &Target::of(entry),
            live,
        )?;
        judgement
            .map_or(Ok(()), |judgement| healthy::wait_for_health(self.findings, id, &judgement))
    }

    /// For an object that `owner` has now. Tells whether it is still ours to watch.
    fn resolve_conflict(
        &mut self,
        inputs: &Inputs,
        entry: &InventoryEntry,
        owner: &ObjectId,
        live: &Observed,
    ) -> Flow<bool> {
        let id = &entry.object;
        if let Some(holder) = self.tree().holder(owner, id)? {
            // Until our turn comes, and the holder's last check, the object may well be moving.
            if !self.tree().has_had_its_turn()?
                || (holder.wants_it() && holder.took_it_from(&self.subject.id()))
            {
                return Ok(false);
            }
            if !holder.wants_it()
                && let Some(desired) = self.renderer().render_again(inputs, entry)?
            {
                self.repair(inputs, entry, &desired, Some(live), "it was handed back")?;
                return Ok(false);
            }
        }
        if !self.subject.flags().repair {
            self.findings.note_drift(format!("{id} was taken over by {owner:#}"));
            return Ok(false);
        }
        self.tree().check_owner(id, live).map(|_| true)
    }

    fn restore(&mut self, inputs: &Inputs, entry: &InventoryEntry) -> Flow {
        let id = &entry.object;
        let Some(desired) = self.renderer().render_again(inputs, entry)? else {
            self.findings.note_drift(format!("{id} is missing"));
            return Err(self.findings.wait(
                id,
                format!(
                    "it is missing; `kadenz plan trigger --name {}` makes it again",
                    entry.site.plan
                ),
            ));
        };
        // A restore from a backup may yet bring it.
        if !self.subject.may_restore_objects()
            || (entry.uid == UNSEEN && !self.subject.flags().repair)
        {
            return Err(self.findings.note_missing(id));
        }
        self.inventory.change(id, |entry| entry.adopted = false);
        self.repair(inputs, entry, &desired, None, "it was missing")
    }

    fn compare(&mut self, inputs: &Inputs, entry: &InventoryEntry, live: &Observed) -> Flow {
        let id = &entry.object;
        let Some(desired) = self.renderer().render_again(inputs, entry)? else {
            if entry.fingerprint != live.fingerprint {
                self.findings.note_drift(format!("{id} was changed"));
            }
            return Ok(());
        };
        let Some(whole) = self.reads.fresh(&desired.target)? else { return Ok(()) };
        let mut wanted = self.keep_others_fields(inputs, &desired, &whole, &[])?;
        if is_namespace_or_crd(id) {
            // These are its first user's.
            let labels =
                wanted.pointer_mut("/metadata/labels").and_then(|labels| labels.as_object_mut());
            labels
                .into_iter()
                .for_each(|labels| labels.retain(|key, _| !key.starts_with("kudo.dev/")));
        }
        let mut paths = fields::differences(&wanted, &whole.value);
        if is_intact(self.subject, entry, &whole) {
            // Any other difference is as old as our write, such as a field that the kind lacks.
            paths.retain(|path| path == "spec.replicas");
        }
        if put::holds_earlier_password(self.subject, self.inventory, &desired, live) {
            paths.retain(|path| !path.starts_with("data"));
        }
        if paths.is_empty() {
            if entry.fingerprint.is_empty() || entry.uid != whole.uid() {
                put::note(self.subject, self.inventory, &desired, &whole);
            }
            let ignored = others_fields::ignored_paths(self.subject, &desired.object);
            let noted = |entry: &mut InventoryEntry| {
                (entry.fingerprint, entry.replicas) = (whole.fingerprint.clone(), whole.replicas());
                entry.ignored = ignored;
            };
            self.inventory.change(id, noted);
            return Ok(());
        }
        let paths = abridge(&paths, ", ");
        let is_ours = live.uid() == entry.uid || ownership::owner(self.subject, id, live).is_ours();
        if !self.subject.may_restore_objects() || !is_ours {
            self.findings.note_drift(format!("{id}: {paths}"));
            return Ok(());
        }
        self.repair(inputs, entry, &desired, Some(live), &paths)
    }

    fn repair(
        &mut self,
        inputs: &Inputs,
        entry: &InventoryEntry,
        desired: &Desired,
        live: Option<&Observed>,
        what: &str,
    ) -> Flow {
        // The next round then notes the object as written, even if its fingerprint is the old one.
        self.inventory.change(&entry.object, |entry| entry.fingerprint.clear());
        let flow = self.write(inputs, &entry.site, desired, live, &[]);
        match &flow {
            Err(Stop::Wait) if self.writes.has_queued() => {
                self.findings.inform("DriftRepaired", &format!("{}: {what}", entry.object))
            }
            _ => self.findings.note_drift(format!("{}: {what}", entry.object)),
        }
        match flow {
            // No plan is there to fail, and nothing else would try again.
            Err(Stop::Fatal(fault)) if fault.reason == reasons::DENIED => {
                Err(Retryable::Denied(*fault).into())
            }
            flow => flow.map(drop),
        }
    }
}

/// Whether our fields, `spec.replicas` aside, are as they were last found.
fn is_intact(subject: &Subject, entry: &InventoryEntry, live: &Observed) -> bool {
    entry.uid == live.uid()
        && entry.fingerprint == live.fingerprint
        && !others_fields::ignores_less(subject, entry, live)
}
