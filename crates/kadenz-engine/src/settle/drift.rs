//! Watches the objects between plans: their health, and whether our fields still hold.
//!
//! A changed fingerprint is only a suspicion. The object is then rendered again and compared.

use kadenz_api::{DriftPolicy, InventoryEntry, ObjectId};
use kadenz_object as object;
use kadenz_object::{Observed, Target, fields, is_job, is_namespace_or_crd};
use serde_json::json;

use crate::conditions::abridge;
use crate::inputs::Inputs;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass, Stop, all};
use crate::task::Desired;
use crate::tree::is_claimed;
use crate::{UNSEEN, reasons};

impl Pass<'_> {
    pub(super) fn watch_objects(&mut self, inputs: &Inputs) -> Flow {
        let counts = |it: &InventoryEntry| is_claimed(it) && !it.expired && !is_job(&it.object);
        let (mut entries, others): (Vec<_>, Vec<_>) =
            self.inventory.values().cloned().partition(counts);
        entries.sort_by_key(|entry| (entry.stage, !is_namespace_or_crd(&entry.object)));
        let lives = all(entries.iter().map(|entry| self.object(&Target::of(entry))))?;
        all(others.iter().map(|entry| self.catch_up(inputs, entry)))?;
        self.new_lane();
        let flow = all(entries
            .iter()
            .zip(&lives)
            .map(|(entry, live)| self.watch(inputs, entry, live.as_deref())))
        .map(drop);
        if self.acting() {
            return flow;
        }
        // Only once nothing is being repaired, or a change that is about to be undone would restart pods.
        let follows = inputs.release.spec.dialect != kadenz_api::Dialect::Kudo;
        let readers =
            entries.iter().zip(&lives).filter(|(entry, _)| follows && !entry.uses.is_empty());
        let refreshed = all(readers.map(|(entry, live)| match live {
            Some(live) if self.inventory.contains_key(&entry.object) => {
                self.refresh_config(&entry.clone(), live)
            }
            _ => Ok(()),
        }));
        match crate::pass::worst(flow, refreshed.map(drop)) {
            Err(Stop::Wait) if self.rehearsing() && !self.acting() => Ok(()),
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
        let Some(live) = self.object(&target)? else { return Ok(()) };
        self.reclaim(Some(inputs), entry, &live)?;
        if !entry.idle.is_empty() {
            self.health(inputs, &target, &live)?;
        }
        Ok(())
    }

    fn watch(&mut self, inputs: &Inputs, entry: &InventoryEntry, live: Option<&Observed>) -> Flow {
        let id = &entry.object;
        let Some(live) = live else { return self.restore(inputs, entry) };
        self.reclaim(Some(inputs), entry, live)?;
        if let Owner::Instance(owner) = self.owner(id, live)
            && !is_namespace_or_crd(id)
            && !self.contest(inputs, entry, &owner, live)?
        {
            return Ok(());
        }
        // Someone may have marked it since it was applied.
        if let Some(others) =
            self.references_without_ours(&live.value).filter(|_| object::is_kept(&live.value))
        {
            self.let_go(&Target::of(entry), live, json!({"ownerReferences": others}))?;
        }
        let shared = is_namespace_or_crd(id)
            && live.annotation(kadenz_api::names::annotation::HASH) != Some(&entry.hash)
            && self.foundation_users(id, Some(live)).users.len() > 1;
        let same = self.is_intact(entry, live) && entry.replicas == live.replicas();
        let heeds = self.instance.spec.policy.drift != DriftPolicy::Ignore || self.flags().repair;
        if !same && !shared && heeds && !live.is_terminating() {
            self.compare(inputs, entry, live)?;
        }
        let judgement = self.health(inputs, &Target::of(entry), live)?;
        judgement.map_or(Ok(()), |judgement| self.wait_for_health(id, &judgement))
    }

    /// For an object that `owner` has now. Tells whether it is still ours to watch.
    fn contest(
        &mut self,
        inputs: &Inputs,
        entry: &InventoryEntry,
        owner: &ObjectId,
        live: &Observed,
    ) -> Flow<bool> {
        let id = &entry.object;
        if let Some(holder) = self.holder(owner, id)? {
            // Until our turn comes, and the holder's last check, the object may well be moving.
            if !self.has_had_its_turn()? || (holder.wants_it() && holder.took_it_from(&self.id())) {
                return Ok(false);
            }
            if !holder.wants_it()
                && let Some(desired) = self.render_again(inputs, entry)?
            {
                self.repair(inputs, entry, &desired, Some(live), "it was handed back")?;
                return Ok(false);
            }
        }
        if !self.flags().repair {
            self.drift.push(format!("{id} was taken over by {owner:#}"));
            return Ok(false);
        }
        self.check_owner(id, live).map(|_| true)
    }

    /// Whether our fields, `spec.replicas` aside, are as they were last found.
    fn is_intact(&self, entry: &InventoryEntry, live: &Observed) -> bool {
        entry.uid == live.uid()
            && entry.fingerprint == live.fingerprint
            && !self.ignores_less(entry, live)
    }

    /// The object as its task renders it now, if that is what was last applied.
    pub(crate) fn render_again(
        &mut self,
        inputs: &Inputs,
        entry: &InventoryEntry,
    ) -> Flow<Option<Desired>> {
        let Some(task) = inputs.release.spec.task(&entry.site.task) else { return Ok(None) };
        let drafts = match self.drafts(inputs, &entry.site, task, false) {
            Err(Stop::Fatal(_)) => return Ok(None),
            drafts => drafts?,
        };
        let id = &entry.object;
        let is_it = |draft: &&crate::task::Draft| {
            let other = object::id_of(&draft.object);
            other.kind == id.kind
                && other.name == id.name
                && (id.namespace.is_empty() || other.namespace == id.namespace)
        };
        for draft in drafts.iter().rev().filter(is_it).filter(|draft| !draft.invented) {
            let desired = self.desire(inputs, draft)?.filter(|desired| desired.target.id == *id);
            if let Some(desired) =
                desired.filter(|desired| entry.hash.is_empty() || desired.hash == entry.hash)
            {
                return Ok(Some(desired));
            }
        }
        Ok(None)
    }

    fn restore(&mut self, inputs: &Inputs, entry: &InventoryEntry) -> Flow {
        let id = &entry.object;
        let Some(desired) = self.render_again(inputs, entry)? else {
            self.drift.push(format!("{id} is missing"));
            return Err(self.wait(
                id,
                format!(
                    "it is missing; `kadenz plan trigger --name {}` makes it again",
                    entry.site.plan
                ),
            ));
        };
        // A restore from a backup may yet bring it.
        if !self.may_restore() || (entry.uid == UNSEEN && !self.flags().repair) {
            return Err(self.misses(id));
        }
        self.inventory.entry(id.clone()).and_modify(|entry| entry.adopted = false);
        self.repair(inputs, entry, &desired, None, "it was missing")
    }

    fn compare(&mut self, inputs: &Inputs, entry: &InventoryEntry, live: &Observed) -> Flow {
        let id = &entry.object;
        let Some(desired) = self.render_again(inputs, entry)? else {
            if entry.fingerprint != live.fingerprint {
                self.drift.push(format!("{id} was changed"));
            }
            return Ok(());
        };
        let Some(whole) = self.glance(&desired.target)? else { return Ok(()) };
        let mut wanted = self.cede(inputs, &desired, &whole, &[])?;
        if is_namespace_or_crd(id) {
            // These are its first user's.
            let labels =
                wanted.pointer_mut("/metadata/labels").and_then(|labels| labels.as_object_mut());
            labels
                .into_iter()
                .for_each(|labels| labels.retain(|key, _| !key.starts_with("kudo.dev/")));
        }
        let mut paths = fields::differences(&wanted, &whole.value);
        if self.is_intact(entry, &whole) {
            // Any other difference is as old as our write, such as a field that the kind lacks.
            paths.retain(|path| path == "spec.replicas");
        }
        if self.holds_earlier_password(&desired, live) {
            paths.retain(|path| !path.starts_with("data"));
        }
        if paths.is_empty() {
            if entry.fingerprint.is_empty() || entry.uid != whole.uid() {
                self.note(&desired, &whole);
            }
            let ignored = self.ignored_paths(&desired.object);
            let noted = |entry: &mut InventoryEntry| {
                (entry.fingerprint, entry.replicas) = (whole.fingerprint.clone(), whole.replicas());
                entry.ignored = ignored;
            };
            self.inventory.entry(id.clone()).and_modify(noted);
            return Ok(());
        }
        let paths = abridge(&paths, ", ");
        let is_ours = live.uid() == entry.uid || self.owner(id, live).is_ours();
        if !self.may_restore() || !is_ours {
            self.drift.push(format!("{id}: {paths}"));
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
        self.inventory.entry(entry.object.clone()).and_modify(|entry| entry.fingerprint.clear());
        let flow = self.write(inputs, &entry.site, desired, live, &[]);
        match &flow {
            Err(Stop::Wait) if self.acting() => {
                self.event(false, "DriftRepaired", &format!("{}: {what}", entry.object))
            }
            _ => self.drift.push(format!("{}: {what}", entry.object)),
        }
        match flow {
            // No plan is there to fail, and nothing else would try again.
            Err(Stop::Fatal(fault)) if fault.reason == reasons::DENIED => {
                Err(Stop::Retry(fault.message))
            }
            flow => flow.map(drop),
        }
    }
}
