//! The life of a plan run: its start, its end, and what comes before its first phase.

use kadenz_api::ExecutionStatus::{self, Complete, FatalError, InProgress, NeverRun, Pending};
use kadenz_api::{
    PhaseStatus, Plan, PlanStatus, Run, RunKind, StepStatus, build, plan_name, reason,
};
use kadenz_object::{PublishedVersion, hash};

use crate::Fault;
use crate::admit::check_manual_plan;
use crate::conditions::shorten;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop};

/// A plan's status, with every part in `status`.
pub(crate) fn outline(name: &str, plan: &Plan, status: ExecutionStatus) -> PlanStatus {
    let phases = plan.phases.iter().map(|phase| {
        let steps = phase.steps.iter().map(|step| build!(StepStatus { name: &*step.name, status }));
        build!(PhaseStatus { name: &*phase.name, status, steps: steps.collect::<Vec<_>>() })
    });
    build!(PlanStatus { name, status, phases: phases.collect::<Vec<_>>() })
}

impl Pass<'_> {
    pub(crate) fn is_running(&self) -> bool {
        self.status.run.as_ref().is_some_and(|run| !run.status.is_terminal())
    }

    pub(crate) fn run_uid(&self) -> String {
        self.status.run.as_ref().map(|run| run.uid.clone()).unwrap_or_default()
    }

    pub(crate) fn execution_token(&self) -> Option<String> {
        let execution = &self.instance.spec.plan_execution;
        (!execution.plan_name.is_empty())
            .then(|| format!("{}/{}", execution.plan_name, execution.uid))
    }

    /// Starts the plan that the last change queued, or that a user asked for. Tells whether it did.
    pub(crate) fn start_next(&mut self, release: &PublishedVersion) -> Flow<bool> {
        let last = self.status.run.as_ref().filter(|run| run.status == Complete);
        if let Some((next, rest)) = last.and_then(|run| run.queued.split_first()) {
            self.start_run(release, &next.clone(), RunKind::Change, rest.to_vec());
            return Ok(true);
        }
        let Some(token) = self.execution_token().filter(|it| *it != self.status.execution_seen)
        else {
            return Ok(false);
        };
        let plan = &self.instance.spec.plan_execution.plan_name;
        let uid = &self.instance.spec.plan_execution.uid;
        if !uid.is_empty() && self.status.plan_status.get(plan).is_some_and(|last| last.uid == *uid)
        {
            // An older spec has come back, as after a revert in git.
            self.status.execution_seen = token;
            return Ok(false);
        }
        check_manual_plan(&release.spec, plan)?;
        self.status.execution_seen = token;
        self.start_run(release, plan, RunKind::Manual, Vec::new());
        Ok(true)
    }

    pub(crate) fn start_run(
        &mut self,
        release: &PublishedVersion,
        plan: &str,
        kind: RunKind,
        queued: Vec<String>,
    ) {
        let superseded = self.status.run.as_ref().filter(|run| !run.status.is_terminal());
        if let Some(status) = superseded.and_then(|run| self.status.plan_status.get_mut(&run.plan))
        {
            status.status = FatalError;
            status.message = format!("superseded by plan {plan}");
        }
        let given = &self.instance.spec.plan_execution.uid;
        // A patch of the plan's name alone leaves the old uid, under which Jobs have already run.
        let is_used = self.status.plan_status.values().any(|other| other.uid == *given);
        let uid = if kind == RunKind::Manual && !given.is_empty() && !is_used {
            given.clone()
        } else {
            // The same after a crash, and different from every earlier run's.
            let parts = format!("{} {} {plan} {}", self.uid(), self.revision(), self.run_uid());
            let hash = hash::of(None, parts.as_bytes());
            [0..8, 8..12, 12..16, 16..20, 20..32]
                .map(|range| hash.get(range).unwrap_or_default())
                .join("-")
        };
        let plans = &release.spec.plans;
        self.status.plan_status.retain(|name, _| plans.contains_key(name));
        for (name, other) in plans {
            self.status
                .plan_status
                .entry(name.clone())
                .or_insert_with(|| outline(name, other, NeverRun));
        }
        let mut status = outline(plan, &plans.get(plan).cloned().unwrap_or_default(), Pending);
        (status.uid, status.last_updated_timestamp) = (uid.clone(), Some(self.now));
        self.status.plan_status.insert(plan.into(), status);
        self.status.run = Some(build!(Run { plan, uid, kind, queued, started_at: self.now }));
        self.set_run_status(InProgress);
        if let Some(accepted) = &mut self.status.accepted {
            accepted.applied &= kind != RunKind::Change;
            accepted.pruned &= !plan_name::is_lifecycle(plan);
        }
        if plan_name::is_lifecycle(plan) {
            self.status.retained.clear();
        }
        self.inventory.values_mut().for_each(|entry| entry.redrawn.clear());
        self.children.restart_clocks(self.now);
        self.record();
        self.event(false, "PlanStarted", &format!("Execution of plan {plan} started"));
    }

    /// Lets a failed run go on from where it stopped.
    pub(crate) fn reopen_run(&mut self) {
        if let Some(run) = &mut self.status.run {
            (run.reason, run.message, run.finished_at) = Default::default();
        }
        self.set_run_status(InProgress);
        self.restart_clocks();
        self.record();
    }

    /// Gives the unfinished parts of the run their whole time again.
    pub(crate) fn restart_clocks(&mut self) {
        let now = self.now;
        let Some(status) = self.plan_status() else { return };
        (status.message, status.started_at) = (String::new(), status.started_at.map(|_| now));
        for phase in status.phases.iter_mut().filter(|phase| phase.status != Complete) {
            (phase.status, phase.message, phase.started_at) = (Pending, String::new(), None);
            for step in phase.steps.iter_mut().filter(|step| step.status != Complete) {
                (step.status, step.message, step.started_at) = (Pending, String::new(), None);
            }
        }
    }

    pub(crate) fn plan_status(&mut self) -> Option<&mut PlanStatus> {
        self.status.plan_status.get_mut(&self.status.run.as_ref()?.plan)
    }

    fn set_run_status(&mut self, status: ExecutionStatus) {
        let (now, revision) = (self.now, self.revision());
        if let Some(plan) = self.plan_status() {
            (plan.status, plan.last_updated_timestamp) = (status, Some(now));
        }
        let Some(run) = &mut self.status.run else { return };
        run.status = status;
        run.finished_at = status.is_terminal().then_some(now);
        let entry = self.status.history.last_mut().filter(|entry| entry.revision == revision);
        if let Some(entry) = entry.filter(|it| {
            it.status != Complete && plan_name::is_lifecycle(&run.plan)
                || run.kind == RunKind::Change
        }) {
            entry.status = status;
        }
    }

    /// Moves the running plan on. `Ok` means that it has ended, well or badly.
    pub(crate) fn run_plan(&mut self, inputs: &mut Inputs) -> Flow {
        match self.try_plan(inputs) {
            Ok(()) => self.complete_run(),
            // Writes that are already queued are made and noted first; the fault then comes again.
            Err(Stop::Fatal(_)) if self.acting() => return Err(Stop::Wait),
            Err(Stop::Fatal(fault)) => self.fail_run(*fault),
            Err(Stop::Retry(message)) => {
                self.note_error(&message);
                return Err(Stop::Wait);
            }
            Err(stop) => return Err(stop),
        }
        Ok(())
    }

    fn try_plan(&mut self, inputs: &mut Inputs) -> Flow {
        let release = inputs.release.clone();
        let run = self.status.run.clone().unwrap_or_default();
        let plan = release.spec.plans.get(&run.plan).ok_or_else(|| {
            Fault::new(
                reason::INVALID_OPERATOR_VERSION,
                format!("{} has no plan {}", release.name, run.plan),
            )
        })?;
        let begun = self.plan_status().is_some_and(|status| status.started_at.is_some());
        if !begun && run.kind != RunKind::Cleanup {
            self.check_graph(&release)?;
        }
        if run.kind == RunKind::Change || plan_name::is_lifecycle(&run.plan) {
            self.drive_dependencies(inputs)?;
            // Another plan leaves a changed output for the `update` that then follows it.
            if plan_name::is_lifecycle(&run.plan) && self.note_read_outputs(inputs)? && begun {
                self.start_run(&release, &run.plan, RunKind::Change, run.queued);
            }
        } else {
            self.read_dependencies(inputs)?;
        }
        let now = self.now;
        if self.plan_status().is_some_and(|status| status.started_at.is_none()) {
            self.check_before_writing(inputs, &run.plan)?;
            self.plan_status().into_iter().for_each(|status| status.started_at = Some(now));
        }
        self.walk(inputs, &run.plan, plan)
    }

    fn complete_run(&mut self) {
        self.set_run_status(Complete);
        self.record();
        let run = self.status.run.clone().unwrap_or_default();
        self.event(
            false,
            "PlanFinished",
            &format!("Execution of plan {} finished with status COMPLETE", run.plan),
        );
        let Some(accepted) = &mut self.status.accepted else { return };
        let whole = match run.plan.as_str() {
            plan_name::DEPLOY => true,
            plan_name::UPGRADE => accepted.deployed,
            plan_name::UPDATE => accepted.upgraded,
            _ => false,
        };
        if whole || run.kind == RunKind::Change {
            let moved = accepted.deployed && !accepted.upgraded;
            (accepted.deployed, accepted.upgraded) = (true, true);
            accepted.applied = run.queued.is_empty();
            accepted.regenerating &= !accepted.applied;
            // A root's history still refers to what it and its children left.
            let in_history =
                self.instance.parent().is_some_and(|(namespace, _)| namespace == self.namespace());
            if moved && !in_history && self.status.history.is_empty() {
                self.collect();
            }
        }
    }

    pub(crate) fn fail_run(&mut self, fault: Fault) {
        let message = shorten(self.redactor.redact(&fault.to_string()));
        self.set_run_status(FatalError);
        if let Some(run) = &mut self.status.run {
            (run.reason, run.message) = (fault.reason.clone(), message.clone());
        }
        if let Some(plan) = self.plan_status() {
            plan.message = message;
        }
        for (id, removal) in std::mem::take(&mut self.casualties) {
            self.inventory.entry(id).and_modify(|entry| entry.failed = true);
            removal.into_iter().for_each(|action| self.queue(action));
        }
        self.record();
        self.report(fault);
    }
}
