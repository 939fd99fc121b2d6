//! Tasks that apply objects: check whose they are, record them, write them, and wait for them.

use std::collections::BTreeSet;

use jiff::Timestamp;
use kadenz_api::names::{self, annotation};
use kadenz_api::{
    InventoryEntry, ObjectId, Task, TaskSite, build, parse_duration, plan_name, reason,
};
use kadenz_object::{
    self as object, Observed, Target, builtin, is_crd, is_namespace_or_crd, is_secret, order, pods,
};
use serde_json::json;

use super::put::replies;
use super::{Applier, config, healthy};
use crate::fault::{Fault, reasons};
use crate::generated::describe_redrawn;
use crate::inputs::Inputs;
use crate::manifests::{Desired, Manifest, desired};
use crate::pass::{Reads, Subject, Writes};
use crate::plans::stage_of;
use crate::stop::{Flow, Stop, all, worst};
use crate::tree::hand_over;

impl Applier<'_, '_> {
    pub(crate) fn apply_task(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        task: &Task,
        since: Timestamp,
    ) -> Flow {
        let manifests = self.renderer().manifests(inputs, site, task, true)?;
        let comes_first = |manifest: &&Manifest| {
            manifest.hook.is_none() && is_namespace_or_crd(&object::id_of(&manifest.object))
        };
        let (first, others): (Vec<_>, Vec<_>) = manifests.iter().partition(comes_first);
        let mut applied = BTreeSet::new();
        for group in [first, others] {
            let placed = all(group
                .iter()
                .map(|manifest| desired::desire(self.subject, self.reads, inputs, manifest)))?;
            let unserved = group.iter().zip(&placed).filter(|(_, desired)| desired.is_none());
            let unserved: Vec<_> = unserved.map(|(manifest, _)| *manifest).collect();
            // Of two copies of one object, the later stands, as it would if both were written.
            let latest = placed.into_iter().flatten().rev();
            let mut group: Vec<_> =
                latest.filter(|it| applied.insert(it.target.id.clone())).collect();
            group.reverse();

            if group.iter().any(|desired| desired.hook.is_some()) {
                self.await_kinds(site, &unserved, since, false)?;
                self.run_hooks(inputs, site, &group)?;
                continue;
            }
            // Nothing is going to bring a kind of Kubernetes' own, and a listed order has no gaps.
            let (lost, awaited): (Vec<_>, Vec<_>) = unserved.into_iter().partition(|manifest| {
                !inputs.policy.orders_kinds
                    || builtin::is_builtin(&object::id_of(&manifest.object).group)
            });
            self.await_kinds(site, &lost, since, false)?;
            if inputs.policy.orders_kinds {
                group.sort_by_key(|desired| order::tier(&desired.target.id));
            }
            let flow = self.apply_all(inputs, site, &group);
            let kinds = self.await_kinds(site, &awaited, since, flow.is_err());
            worst(flow, kinds)?;
        }
        self.inventory.disclaim(&task.name, |id| !applied.contains(id));
        Ok(())
    }

    /// Makes the namespace of a child, if it is missing. One that we may not read is taken to exist.
    pub(crate) fn ensure_namespace(&mut self, inputs: &Inputs, name: &str) -> Flow {
        let target = Target::core("Namespace", "", name);
        match self.reads.fresh(&target) {
            Ok(Some(_))
                if self.inventory.get(&target.id).is_none_or(|entry| !entry.uid.is_empty()) =>
            {
                return Ok(());
            }
            Err(Stop::Retry(_)) => return Ok(()),
            other => other?,
        };
        let manifest = Manifest::bare(
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}),
        );
        let desired = desired::desire(self.subject, self.reads, inputs, &manifest)?;
        self.apply_all(inputs, &TaskSite::default(), desired.as_slice())
    }

    /// A custom kind gets a little time, since discovery lags behind a new CRD, and an operator
    /// may create its CRDs itself. `is_busy` tells that the rest of the task is not yet healthy.
    fn await_kinds(
        &mut self,
        site: &TaskSite,
        manifests: &[&Manifest],
        since: Timestamp,
        is_busy: bool,
    ) -> Flow {
        all(manifests.iter().map(|manifest| -> Flow {
            let id = object::id_of(&manifest.object);
            let api_version = object::text(&manifest.object, "/apiVersion");
            let may_bring_it = |InventoryEntry { object: other, site: made_at, .. }: &_| {
                (other.kind == "Deployment" && made_at.task != site.task)
                    || (is_crd(other) && other.name.ends_with(&id.group))
            };
            let expected = is_busy
                || !self.children.is_empty()
                || self.subject.instance().parent().is_some()
                || self.inventory.entries().any(may_bring_it);
            let patience = if expected { 30 } else { 3 };

            let lack = format!("the cluster has no kind {} in {api_version}", id.kind);
            let waited = self.subject.now().duration_since(since).as_secs();
            if builtin::is_builtin(&id.group) || waited >= patience {
                let hint = "check the spelling, or install its CRD first, in a dependency or an earlier step";
                return Err(Fault::new(reasons::ENHANCEMENT, format!("{id}: {lack}")).hint(hint).into());
            }
            self.findings.retry_later();
            Err(self.findings.wait(&id, lack))
        })).map(drop)
    }

    /// Done when every object is written and healthy. One that cannot be read or written holds
    /// none of the others back.
    pub(super) fn apply_all(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        group: &[Desired],
    ) -> Flow {
        let (mut flow, mut members) = (Ok(()), Vec::new());
        for desired in group {
            let read = self.reads.object(&desired.target);
            flow = worst(flow, read.map(|live| members.push((desired, live))));
        }
        if let Err(Stop::Ask) = flow {
            return flow;
        }

        let hand_overs = all(members.iter().map(|(desired, live)| {
            let live = live.as_ref().filter(|live| !live.is_terminating());
            let earlier =
                live.map_or(Ok(None), |it| self.tree().check_owner(&desired.target.id, it))?;
            if earlier.is_some() {
                forget_outdated_render(self.subject, self.reads, self.writes, desired)?;
            }
            Ok(earlier)
        }))?;
        let stage = stage_of(&inputs.version.spec, site);
        for ((desired, live), earlier) in members.iter().zip(hand_overs) {
            self.add_to_inventory(desired, site, stage, live.is_some())?;
            earlier.into_iter().for_each(|it| {
                hand_over::note_hand_over(self.subject, self.inventory, &desired.target.id, it)
            });
        }

        let (mut faults, mut watched, mut starting) = (Vec::new(), Vec::new(), None);
        for (desired, live) in &members {
            let id = &desired.target.id;
            // The webhook's own server may be the workload whose pods it would refuse.
            if let Some(workload) = starting.filter(|_| live.is_none())
                && order::blocks_pods(&desired.object)
            {
                let reason = format!("it is created once {workload} has made a pod");
                flow = worst(flow, Err(self.findings.wait(id, reason)));
                break;
            }
            let written = self.write(inputs, site, desired, live.as_deref(), group);
            if id.group == "apps"
                && (written.is_err() || is_starting(self.subject, id, live.as_deref()))
            {
                starting = Some(id);
            }
            match written {
                Ok(true) => watched.extend(live.iter().map(|live| (*desired, live))),
                Ok(false) => {}
                Err(Stop::Fatal(fault)) => faults.push((id.clone(), *fault)),
                Err(stop) => flow = worst(flow, Err(stop)),
            }
        }
        for (desired, live) in watched {
            flow = worst(flow, self.await_health(inputs, site, desired, live));
        }
        replies::combine_refusals(self.subject, self.writes, self.findings, faults, flow)
    }

    /// Lists the object in the inventory, before it exists.
    pub(crate) fn add_to_inventory(
        &mut self,
        desired: &Desired,
        site: &TaskSite,
        stage: u32,
        exists: bool,
    ) -> Result<(), Fault> {
        let id = &desired.target.id;
        let lifetime = object::annotation(&desired.object, annotation::EXPIRE_AFTER)
            .filter(|_| id.kind != "CronJob");
        if let Some(text) = lifetime.filter(|text| parse_duration(text).is_none()) {
            let message =
                format!("{id}: {} is {text:?}, which is not a duration", annotation::EXPIRE_AFTER);
            return Err(
                Fault::new(reasons::VALIDATION, message).hint("write it as in 90s, 10m or 1h")
            );
        }
        let aside = !plan_name::is_lifecycle(&site.plan)
            || object::annotation(&desired.object, annotation::PIPE_POD).is_some();
        let incidental = aside || desired.hook.is_some();
        if !self.inventory.contains(id) {
            self.subject.record_first();
        }
        let claim_prefixes = pods::claim_prefixes(&desired.object);
        let renders: Vec<_> = desired.render.iter().cloned().collect();
        let earlier = self.inventory.get(id);
        let redraws = !desired.redrawn.is_empty() && earlier.is_none_or(|it| it.renders != renders);
        if let Some(set) = earlier.filter(|it| it.claim_prefixes != claim_prefixes).cloned() {
            self.subject.remember_claims(self.inventory, &set);
        }
        // A rollback returns to values that the Secret has had.
        let redraws = redraws && self.subject.flags().rollback_to == 0;
        if redraws {
            let message = format!("{id:#}: {}", describe_redrawn(&desired.redrawn));
            self.findings.warn(reason::GENERATED_ANEW, &message);
        }

        let new = build!(InventoryEntry { object: id.clone(), incidental, adopted: exists, stage });
        let entry = self.inventory.add(new);
        entry.incidental &= incidental;
        if entry.incidental || !aside {
            entry.stage = stage;
        }
        if !entry.tasks.contains(&site.task) {
            entry.tasks.push(site.task.clone());
        }
        entry.version = desired.target.version.clone();
        entry.site = site.clone();
        entry.renders = renders;
        if redraws {
            entry.redrawn.clone_from(&desired.redrawn);
        }
        entry.expire_after = lifetime.unwrap_or_default().into();
        entry.claim_prefixes = claim_prefixes;
        entry.uses = config::restarts_for(&desired.object);
        Ok(())
    }
}

fn is_starting(subject: &Subject, id: &ObjectId, live: Option<&Observed>) -> bool {
    !healthy::is_taken_as_ready(subject, id)
        && live.is_some_and(|live| order::is_starting(&live.value))
}

/// For a Secret that another part hands over. We may have stored a render of it before that
/// part generated values of its own. Without the render, the live values are carried over.
fn forget_outdated_render(
    subject: &Subject,
    reads: &Reads,
    writes: &mut Writes,
    desired: &Desired,
) -> Flow {
    let of_template = names::state_secret(subject.name(), "render-");
    let Some(name) = desired.render.as_ref().filter(|it| it.starts_with(&of_template)) else {
        return Ok(());
    };
    let regenerates = subject.accepted().is_some_and(|it| it.regenerating);
    if !is_secret(&desired.target.id) || regenerates || !subject.driver().stores_state {
        return Ok(());
    }
    let Some(live) = reads.fresh(&desired.target)? else { return Ok(()) };
    let mut wanted = desired.object["data"].as_object().into_iter().flatten();
    if !wanted.any(|(key, value)| live.value["data"].get(key).is_some_and(|it| it != value)) {
        return Ok(());
    }
    writes.forget(name)
}
