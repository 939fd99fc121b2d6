//! Picks up an Instance as KUDO left it, with no plan rerun and no pod restart.
//!
//! Its spec becomes the accepted one. KUDO kept no inventory, so that is rebuilt by rendering the
//! package and looking for each object. A plan that KUDO was running goes on where it was.

use kadenz_api::ExecutionStatus::{Complete, FatalError, InProgress, NeverRun};
use kadenz_api::names::{annotation, label};
use kadenz_api::{
    Instance, PlanStatus, Run, RunKind, TaskSite, build, plan_name, reason, task_kind,
};
use kadenz_object as object;
use kadenz_object::{Observed, PublishedVersion, Target, pipe};
use serde_json::json;

use crate::admit::Proposal;
use crate::inputs::Inputs;
use crate::ownership::Owner;
use crate::pass::{Flow, Pass, Stop, all};
use crate::task::{Draft, sites, stage_of};

/// Whether KUDO has run a plan of the Instance, and kadenz has not yet taken it over. Until it
/// has, a change of the spec would be mistaken for what is already installed.
pub fn is_left_by_kudo(instance: &Instance) -> bool {
    instance.status.as_ref().is_some_and(|status| {
        let has_run = status.plan_status.values().any(|plan| plan.status != NeverRun);
        status.format_revision == 0 && status.accepted.is_none() && has_run
    })
}

impl Pass<'_> {
    pub(crate) fn take_over_from_kudo(&mut self) -> Flow {
        let flow = self.try_take_over();
        if flow.is_err() {
            // It is all recorded at once, when every object bears our marks.
            self.status = self.instance.status.clone().unwrap_or_default();
            self.inventory.clear();
            self.children = crate::children::Records::new(Vec::new());
            self.decision.record_first = false;
        }
        flow
    }

    fn try_take_over(&mut self) -> Flow {
        let release = self.wanted_release()?;
        let values = self.values_of(self.instance, &release.spec)?;
        let key = if values.secret.is_empty() { None } else { Some(self.key()?) };
        let key = key.as_ref().map(|key| key.as_slice());
        let proposal = Proposal {
            spec: &release.spec,
            values: &values,
            last: None,
            upgrade: false,
            earlier: None,
            rollback: false,
            key,
        };
        let mut accepted = self.next_accepted(&release, &proposal);
        self.status.accepted = Some(accepted.clone());
        let inputs = self.inputs(release.clone(), &values)?;
        self.find_objects(&inputs)?;
        self.free_claims()?;
        self.find_children(&inputs)?;
        let lifecycle = self
            .status
            .plan_status
            .iter()
            .filter(|(name, plan)| plan_name::is_lifecycle(name) && plan.status != NeverRun);
        let latest = lifecycle.clone().max_by_key(|(_, plan)| plan.last_updated_timestamp);
        accepted.deployed = lifecycle.clone().any(|(_, plan)| plan.status == Complete);
        accepted.applied = latest.is_some_and(|(_, plan)| plan.status == Complete);
        accepted.upgraded =
            accepted.applied || latest.is_some_and(|(name, _)| name == plan_name::UPDATE);
        accepted.pruned = true;
        let plan = latest.map(|(name, _)| name.clone());
        self.add_revision(&release, accepted, &values, plan.as_ref(), Vec::new())?;
        self.resume_kudo_run(&release);
        self.event(
            false,
            "TakenOver",
            &format!("Taken over from KUDO, with {} objects", self.inventory.len()),
        );
        Ok(())
    }

    fn resume_kudo_run(&mut self, release: &PublishedVersion) {
        let execution = &self.instance.spec.plan_execution;
        self.status.execution_seen = self.execution_token().unwrap_or_default();
        let kind_of = |plan: &str| match plan {
            plan_name::CLEANUP => RunKind::Cleanup,
            plan if plan_name::is_lifecycle(plan) => RunKind::Change,
            _ => RunKind::Manual,
        };
        let named = self.status.plan_status.get(&execution.plan_name);
        if !execution.plan_name.is_empty()
            && named.is_none_or(|plan| plan.uid != execution.uid || plan.status == NeverRun)
        {
            return self.start_run(
                release,
                &execution.plan_name,
                kind_of(&execution.plan_name),
                Vec::new(),
            );
        }
        let is_latest = |(name, plan): &(&String, &mut PlanStatus)| {
            (**name == execution.plan_name, plan.last_updated_timestamp)
        };
        let ran = self.status.plan_status.iter_mut().filter(|(_, plan)| plan.status != NeverRun);
        let Some((name, plan)) = ran.max_by_key(is_latest) else { return };
        plan.started_at = Some(self.now);
        let status = if plan.status.is_terminal() { plan.status } else { InProgress };
        let mut run = build!(Run {
            plan: name,
            uid: &*plan.uid,
            kind: kind_of(name),
            status,
            started_at: self.now
        });
        if status == FatalError {
            let steps = plan.phases.iter().flat_map(|phase| &phase.steps);
            let cause = steps
                .map(|step| step.message.as_str())
                .find(|it| !it.is_empty())
                .unwrap_or("no cause was recorded");
            (run.reason, run.message) = (
                reason::PLAN_IN_FATAL_ERROR.into(),
                format!("plan {name} failed under KUDO: {cause}"),
            );
        }
        self.status.run = Some(run);
    }

    fn find_objects(&mut self, inputs: &Inputs) -> Flow {
        let surveyed = self.survey(inputs, true)?.into_iter();
        let mut drafts: Vec<_> = surveyed
            .flat_map(|(site, drafts)| {
                drafts.into_iter().flatten().map(move |it| (site.clone(), it))
            })
            .collect();
        for (site, task) in
            sites(&inputs.release.spec).into_iter().filter(|(_, task)| task.kind == task_kind::PIPE)
        {
            for entry in &task.spec.pipe {
                let metadata = json!({"name": pipe::object_name(self.name(), &site, &entry.key), "namespace": self.namespace()});
                let object = json!({"apiVersion": "v1", "kind": entry.kind, "metadata": metadata});
                drafts.push((site.clone(), Draft { object, ..Draft::default() }));
            }
        }
        // Of several tasks that render one object, the first gives its site.
        all(drafts.iter().rev().map(|(site, draft)| self.find_object(inputs, site, draft)))
            .map(drop)
    }

    fn find_object(&mut self, inputs: &Inputs, site: &TaskSite, draft: &Draft) -> Flow {
        let desired = match self.desire(inputs, draft) {
            Err(Stop::Fatal(_)) => None,
            desired => desired?,
        };
        let Some(desired) = desired else { return Ok(()) };
        let id = &desired.target.id;
        let Some(live) =
            self.object(&desired.target)?.filter(|live| self.owner(id, live).is_ours())
        else {
            return Ok(());
        };
        let is_first = !self.inventory.contains_key(id);
        self.enlist(&desired, site, stage_of(&inputs.release.spec, site), true)?;
        if is_first && self.owner(id, &live) == Owner::Inherited {
            let mut changes = json!({"labels": {label::MANAGED: "true"}, "annotations": {annotation::OWNER: self.owner_mark()}});
            if let Some(config) = self.current_config(&desired.object)? {
                changes["annotations"][annotation::CONFIG] = config.into();
            }
            if let Some(others) = self
                .references_without_ours(&live.value)
                .filter(|_| !self.may_be_collected(id, &live.value))
            {
                changes["ownerReferences"] = others.into();
            }
            self.new_lane();
            self.adopt(&desired.target, changes)?;
        }
        self.inventory.entry(id.clone()).and_modify(|entry| {
            entry.uid = live.uid().into();
            (entry.fingerprint, entry.replicas) = (live.fingerprint.clone(), live.replicas());
        });
        Ok(())
    }

    /// KUDO made every claim that it applied ours to be collected, also those that no longer render.
    fn free_claims(&mut self) -> Flow {
        let claims = self.list("v1", "PersistentVolumeClaim", self.namespace())?;
        all(claims.iter().map(|claim| {
            let target = Target::new(object::id_of(claim), "v1");
            let others = self
                .references_without_ours(claim)
                .filter(|_| !self.inventory.contains_key(&target.id));
            let Some(others) = others else { return Ok(()) };
            self.patch_metadata(
                &target,
                &Observed::whole(claim.clone()),
                json!({"ownerReferences": others}),
                "let go of",
            )
        }))
        .map(drop)
    }

    fn find_children(&mut self, inputs: &Inputs) -> Flow {
        let tasks = sites(&inputs.release.spec)
            .into_iter()
            .filter(|(_, task)| task.kind == task_kind::KUDO_OPERATOR);
        all(tasks.map(|(site, task)| {
            let record = self.task_record(inputs, &site, task);
            if self
                .other(&record.namespace, &record.instance, true)?
                .is_some_and(|child| self.is_parent_of(&child))
            {
                self.children.declare(record, None);
            }
            Ok(())
        }))
        .map(drop)
    }
}
