//! Walks the phases and steps of the running plan.

use kadenz_api::ExecutionStatus::{Complete, Error, FatalError, InProgress, Pending};
use kadenz_api::{Phase, PhaseStatus, Plan, Step, StepStatus, TaskSite, build, reason};

use crate::Fault;
use crate::conditions::{describe, shorten};
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, worst};
use crate::run::outline;

pub(crate) fn is_serial(strategy: &str) -> bool {
    strategy == "serial"
}

/// Whether the walk ends after an item that left things as `so_far`.
fn halts(strategy: &str, so_far: &Flow) -> bool {
    matches!(so_far, Err(Stop::Fatal(_))) || (so_far.is_err() && is_serial(strategy))
}

impl Pass<'_> {
    pub(crate) fn walk(&mut self, inputs: &Inputs, name: &str, plan: &Plan) -> Flow {
        let mut status = self.status.plan_status.remove(name).unwrap_or_default();
        let before = status.phases.clone();
        // A hand-written OperatorVersion can change under a run.
        status.phases = outline(name, plan, Pending).phases;
        let mut flow = Ok(());
        for (index, (phase, progress)) in plan.phases.iter().zip(&mut status.phases).enumerate() {
            let fits = |old: &&PhaseStatus| {
                old.name == phase.name
                    && old.steps.iter().map(|it| &it.name).eq(phase.steps.iter().map(|it| &it.name))
            };
            if let Some(old) = before.get(index).filter(fits) {
                progress.clone_from(old);
            }
            if !halts(&plan.strategy, &flow) {
                flow = worst(flow, self.phase(inputs, name, phase, progress));
            }
        }
        let flow = self.within(flow, status.started_at, &plan.timeout, 0, &format!("plan {name}"));
        if status.phases != before {
            status.last_updated_timestamp = Some(self.now);
        }
        self.status.plan_status.insert(name.into(), status);
        worst(flow, self.expire_in_passing())
    }

    fn phase(
        &mut self,
        inputs: &Inputs,
        plan: &str,
        phase: &Phase,
        progress: &mut PhaseStatus,
    ) -> Flow {
        let (waits, mut flow) = (self.waits.len(), Ok(()));
        for (step, progress) in phase.steps.iter().zip(&mut progress.steps) {
            if !halts(&phase.strategy, &flow) {
                let site = build!(TaskSite { plan, phase: &*phase.name, step: &*step.name });
                flow = worst(flow, self.step(inputs, site, step, progress));
            }
        }
        if progress.status == Complete {
            return flow;
        }
        let started = *progress.started_at.get_or_insert(self.now);
        let policy = &self.instance.spec.policy.phase_timeout;
        let limit = if phase.timeout.is_empty() { policy } else { &phase.timeout };
        let flow = self.within(flow, Some(started), limit, waits, &format!("phase {}", phase.name));
        progress.status = match &flow {
            Ok(()) => Complete,
            Err(Stop::Fatal(_)) if !self.acting() => FatalError,
            Err(_) => InProgress,
        };
        if flow.is_ok() {
            self.start_expiry(plan, &phase.name);
        }
        flow
    }

    fn step(
        &mut self,
        inputs: &Inputs,
        site: TaskSite,
        step: &Step,
        progress: &mut StepStatus,
    ) -> Flow {
        if progress.status == Complete {
            return self.recheck_children(inputs, &site, step);
        }
        let started = *progress.started_at.get_or_insert(self.now);
        let (waits, mut flow) = (self.waits.len(), Ok(()));
        self.new_lane();
        for task in &step.tasks {
            let site = build!(TaskSite {
                plan: &*site.plan,
                phase: &*site.phase,
                step: &*site.step,
                task
            });
            flow = worst(flow, self.task(inputs, &site, started));
            if matches!(flow, Err(Stop::Fatal(_))) {
                break;
            }
        }
        let mut message = String::new();
        if let Err(Stop::Retry(error)) = &flow {
            message = shorten(self.note_error(error));
            flow = Err(Stop::Wait);
        } else if flow.is_err() && progress.status == Error && self.acting() {
            // The error stands until the next try has an outcome, so that a repeat changes nothing.
            message.clone_from(&progress.message);
        }
        let flow =
            self.within(flow, Some(started), &step.timeout, waits, &format!("step {}", step.name));
        progress.status = match &flow {
            Ok(()) => Complete,
            Err(Stop::Fatal(fault)) if !self.acting() => {
                message = shorten(self.redactor.redact(&fault.to_string()));
                FatalError
            }
            Err(_) if message.is_empty() => InProgress,
            Err(_) => Error,
        };
        progress.message = message;
        if flow.is_ok() {
            // After a crash, a finished step must not run again behind a later one's writes.
            self.record();
        }
        flow
    }

    /// Turns a wait into a failure once `limit` has passed. Its own waits begin at `first_wait`.
    fn within(
        &mut self,
        flow: Flow,
        start: Option<jiff::Timestamp>,
        limit: &str,
        first_wait: usize,
        what: &str,
    ) -> Flow {
        if !matches!(flow, Err(Stop::Wait | Stop::Retry(_))) || !self.overdue(start, limit) {
            return flow;
        }
        let waits = describe(self.waits.get(first_wait..).unwrap_or_default());
        let message = format!("{what} did not finish within {limit}: {waits}");
        Err(Fault::new(reason::DEADLINE_EXCEEDED, message)
            .hint("`kadenz resume` waits again")
            .into())
    }
}
