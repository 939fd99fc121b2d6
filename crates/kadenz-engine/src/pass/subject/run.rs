//! The status of the Instance's plans, and of the one that ran last or is running.

use std::fmt;

use kadenz_api::ExecutionStatus::{self, Complete, FatalError, InProgress, NeverRun, Pending};
use kadenz_api::{
    ObjectId, OperatorVersionSpec, PlanStatus, Run, RunKind, build, plan_name, reason,
};
use kadenz_object::hash;

use super::Subject;
use crate::fault::Fault;
use crate::plans::outline;
use crate::revisions;

/// Something that a run does only once. `status.run.done` holds it in the form in which it displays.
#[derive(Clone, Copy)]
pub(crate) enum RunMark<'a> {
    /// It took an object from another part of the tree.
    Took(&'a ObjectId),
    /// It warned that a CRD is not applied.
    LeftAlone(&'a ObjectId),
    /// It passed the request to retry on to a shared child.
    Retried { child: &'a ObjectId, request: &'a str },
    /// It found that another part of the tree had installed its chart.
    Renamed,
}

impl fmt::Display for RunMark<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Took(object) => write!(out, "took {object:#}"),
            Self::LeftAlone(crd) => write!(out, "left {crd}"),
            Self::Retried { child, request } => write!(out, "retried {child:#} {request}"),
            Self::Renamed => out.write_str("installed under another name"),
        }
    }
}

impl Subject<'_> {
    pub fn run(&self) -> Option<&Run> {
        self.status.run.as_ref()
    }

    pub fn run_mut(&mut self) -> Option<&mut Run> {
        self.status.run.as_mut()
    }

    /// For a run that does not begin here: one that KUDO began, or one that is skipped.
    pub fn set_run(&mut self, run: Run) {
        self.status.run = Some(run);
    }

    pub fn take_run_if(&mut self, wanted: impl FnOnce(&Run) -> bool) -> Option<Run> {
        self.status.run.take_if(|run| wanted(run))
    }

    pub fn has_mark(&self, mark: RunMark) -> bool {
        self.run().is_some_and(|run| run.done.contains(&mark.to_string()))
    }

    /// Tells whether there is a run, and the mark is new to it.
    pub fn add_mark(&mut self, mark: RunMark) -> bool {
        let mark = mark.to_string();
        let Some(run) = self.run_mut().filter(|run| !run.done.contains(&mark)) else {
            return false;
        };
        run.done.push(mark);
        true
    }

    /// Takes a plan's status out, to be worked on and [put back](Self::put_plan_status).
    pub fn take_plan_status(&mut self, plan: &str) -> PlanStatus {
        self.status.plan_status.remove(plan).unwrap_or_default()
    }

    pub fn put_plan_status(&mut self, plan: &str, status: PlanStatus) {
        self.status.plan_status.insert(plan.into(), status);
    }

    /// Whether `spec.planExecution` asks for a plan, and has not been seen.
    pub fn has_new_execution(&self) -> bool {
        self.execution_token().is_some_and(|token| token != self.status.execution_seen)
    }

    pub fn see_execution(&mut self) {
        self.status.execution_seen = self.execution_token().unwrap_or_default();
    }

    /// A request without a uid is repeated by taking it away and making it again.
    pub fn forget_withdrawn_execution(&mut self) {
        if self.execution_token().is_none() && self.status.execution_seen.ends_with('/') {
            self.status.execution_seen.clear();
        }
    }

    /// Why an idle Instance is not ready, whatever its objects say.
    pub fn standing_fault(&self) -> Option<Fault> {
        if let Some(run) = self.run().filter(|run| run.status == ExecutionStatus::FatalError) {
            return Some(Fault::new(&run.reason, &run.message));
        }
        let owed = self.accepted().is_some_and(|accepted| !accepted.applied);
        let message = "the plan for the current spec has not completed";
        owed.then(|| Fault::new(reason::PLAN_IN_FATAL_ERROR, message).hint("run `kadenz resume`"))
    }

    pub fn is_running(&self) -> bool {
        self.run().is_some_and(|run| !run.status.is_terminal())
    }

    pub fn run_uid(&self) -> String {
        self.run().map(|run| run.uid.clone()).unwrap_or_default()
    }

    fn execution_token(&self) -> Option<String> {
        let execution = &self.instance.spec.plan_execution;
        (!execution.plan_name.is_empty())
            .then(|| format!("{}/{}", execution.plan_name, execution.uid))
    }

    /// Makes `plan` the running one, in place of any other.
    pub fn begin_run(
        &mut self,
        spec: &OperatorVersionSpec,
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

        let (uid, plans) = (self.next_run_uid(plan, kind), &spec.plans);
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
        self.record_first();
    }

    fn next_run_uid(&self, plan: &str, kind: RunKind) -> String {
        let given = &self.instance.spec.plan_execution.uid;
        // A patch of the plan's name alone leaves the old uid, under which Jobs have already run.
        let is_used = self.status.plan_status.values().any(|other| other.uid == *given);
        if kind == RunKind::Manual && !given.is_empty() && !is_used {
            return given.clone();
        }

        // The same after a crash, and different from every earlier run's.
        let parts = format!("{} {} {plan} {}", self.uid(), self.revision(), self.run_uid());
        let hash = hash::of(None, parts.as_bytes());
        [0..8, 8..12, 12..16, 16..20, 20..32]
            .map(|range| hash.get(range).unwrap_or_default())
            .join("-")
    }

    /// Lets a failed run go on from where it stopped.
    pub fn reopen_run(&mut self) {
        if let Some(run) = &mut self.status.run {
            (run.reason, run.message, run.finished_at) = Default::default();
        }
        self.set_run_status(InProgress);
        self.restart_clocks();
        self.record_first();
    }

    /// Gives the unfinished parts of the run their whole time again.
    pub fn restart_clocks(&mut self) {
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

    pub fn plan_status(&mut self) -> Option<&mut PlanStatus> {
        self.status.plan_status.get_mut(&self.status.run.as_ref()?.plan)
    }

    pub fn set_run_status(&mut self, status: ExecutionStatus) {
        let (now, revision, scope) = (self.now, self.revision(), &self.spec().scope);
        if let Some(plan) = self.plan_status() {
            (plan.status, plan.last_updated_timestamp) = (status, Some(now));
        }
        let Some(run) = &mut self.status.run else { return };
        run.status = status;
        run.finished_at = status.is_terminal().then_some(now);
        let entry = self.status.history.last_mut().filter(|entry| entry.revision == revision);
        // A run of some parts tells nothing of a revision that was for more.
        let entry = entry.filter(|it| revisions::is_within(it, scope));
        if let Some(entry) = entry.filter(|it| {
            it.status != Complete && plan_name::is_lifecycle(&run.plan)
                || run.kind == RunKind::Change
        }) {
            (entry.status, entry.only) = (status, scope.only.clone());
        }
    }
}
