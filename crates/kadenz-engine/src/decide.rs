//! The top of the engine: what an Instance does next.

use jiff::Timestamp;
use kadenz_api::{ExecutionStatus, FORMAT_REVISION, Instance, RunKind, names, plan_name, reason};

use crate::children::Backlog;
use crate::conditions::Verdict;
use crate::pass::{Flow, Pass, Stop};
use crate::{Fault, Mode, Next, World, Write, restore};

/// Decides the next round for `instance`; see [`Decision`](crate::Decision) for the loop.
pub fn decide(instance: &Instance, world: &dyn World, mode: Mode, now: Timestamp) -> Next {
    decide_with_backlog(instance, world, mode, now).0
}

pub(crate) fn decide_with_backlog(
    instance: &Instance,
    world: &dyn World,
    mode: Mode,
    now: Timestamp,
) -> (Next, Option<Backlog>) {
    let mut pass = Pass::new(instance, world, mode, now);
    let verdict = match pass.advance() {
        Ok(verdict) => verdict,
        Err(Stop::Fatal(fault)) => Verdict::Stalled(*fault),
        Err(stop) => {
            if let Stop::Retry(message) = stop {
                pass.note_error(&message);
            }
            if instance.is_leaving() { Verdict::Leaving } else { Verdict::Progressing }
        }
    };
    if pass.asks.is_empty() {
        let backlog = pass.backlog.take();
        let is_at_rest = !matches!(verdict, Verdict::Progressing | Verdict::Untouched);
        let mut decision = pass.conclude(verdict);
        if is_at_rest && mode != Mode::Rehearsal {
            restore::renew(instance, world, &mut decision);
        }
        return (Next::Act(Box::new(decision)), backlog);
    }
    let mut seen = std::collections::HashSet::new();
    (Next::Ask(pass.asks.into_iter().filter(|query| seen.insert(query.clone())).collect()), None)
}

impl Pass<'_> {
    fn advance(&mut self) -> Flow<Verdict> {
        if self.status.format_revision > FORMAT_REVISION {
            return Ok(Verdict::Untouched);
        }
        self.recover()?;
        if crate::is_left_by_kudo(self.instance) {
            match self.take_over_from_kudo() {
                Err(Stop::Fatal(_)) if self.instance.is_leaving() => {}
                other => other?,
            }
        }
        if self.instance.is_leaving() {
            return self.tear_down();
        }
        let held =
            self.instance.metadata.finalizers.iter().flatten().any(|it| it == names::FINALIZER);
        if self.mode == Mode::Resident && !held {
            self.perform("add the finalizer", "", Write::Hold)?;
        }
        // A request without a uid is repeated by taking it away and making it again.
        if self.execution_token().is_none() && self.status.execution_seen.ends_with('/') {
            self.status.execution_seen.clear();
        }
        self.pass_suspension_on()?;
        if self.instance.spec.suspend {
            return Ok(Verdict::Suspended);
        }
        let (mut inputs, pending) = self.accept()?;
        // A finished run may be followed at once by a queued, a manual or an output's.
        for _ in 0..8 {
            if self.is_running() {
                match self.run_plan(&mut inputs) {
                    Ok(()) if pending => (inputs, _) = self.accept()?,
                    Ok(()) => {}
                    Err(Stop::Ask) => return Err(Stop::Ask),
                    Err(_) if pending || !self.runs_aside() => return Ok(Verdict::Progressing),
                    Err(_) => return Ok(Verdict::Aside),
                }
            } else if !self.start_next(&inputs.release)? {
                if let Some(fault) = self.standing_fault() {
                    self.watch_children()?;
                    return Err(fault.into());
                }
                if let Some(verdict) = self.settle(&mut inputs)? {
                    return Ok(verdict);
                }
            }
        }
        self.wake_at(self.now);
        Ok(Verdict::Progressing)
    }

    /// Whether the running plan is one, such as a backup, that has no bearing on readiness.
    fn runs_aside(&self) -> bool {
        let mut run = self.status.run.iter();
        run.any(|run| run.kind == RunKind::Manual && !plan_name::is_lifecycle(&run.plan))
    }

    /// Why an idle Instance is not ready, whatever its objects say.
    pub(crate) fn standing_fault(&self) -> Option<Fault> {
        if let Some(run) =
            self.status.run.as_ref().filter(|run| run.status == ExecutionStatus::FatalError)
        {
            return Some(Fault::new(&run.reason, &run.message));
        }
        let owed = self.status.accepted.as_ref().is_some_and(|accepted| !accepted.applied);
        let message = "the plan for the current spec has not completed";
        owed.then(|| Fault::new(reason::PLAN_IN_FATAL_ERROR, message).hint("run `kadenz resume`"))
    }
}
