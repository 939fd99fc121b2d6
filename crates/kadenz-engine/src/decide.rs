//! The top of the engine: what an Instance does next.

use jiff::Timestamp;
use kadenz_api::{FORMAT_REVISION, Instance, RunKind, names, plan_name};

use crate::action_id::ActionId;
use crate::children::private;
use crate::conditions::{self, Verdict};
use crate::decision::{Next, Write};
use crate::kudo::is_left_by_kudo;
use crate::mode::Mode;
use crate::pass::{Backlog, Pass, Subject};
use crate::plan::run;
use crate::stop::{Flow, Stop};
use crate::world::World;
use crate::{accept, restore, rollback, settle, start, takeover, teardown};

/// Decides the next round for `instance`; see [`Decision`](crate::Decision) for the loop.
pub fn decide(instance: &Instance, world: &dyn World, mode: Mode, now: Timestamp) -> Next {
    decide_with_backlog(instance, world, mode, now).0
}

/// As [`decide`], and gives the dependencies that an [`OutputChain`](crate::chain::OutputChain) can go on with.
pub(crate) fn decide_with_backlog(
    instance: &Instance,
    world: &dyn World,
    mode: Mode,
    now: Timestamp,
) -> (Next, Option<Backlog>) {
    let mut pass = Pass::new(instance, world, mode, now);
    let verdict = match advance(&mut pass) {
        Ok(verdict) => verdict,
        Err(Stop::Fatal(fault)) => Verdict::Stalled(*fault),
        Err(stop) => {
            if let Stop::Retry(error) = stop {
                pass.findings.note_error(&error);
            }
            if instance.is_leaving() { Verdict::Leaving } else { Verdict::Progressing }
        }
    };
    if pass.reads.has_questions() {
        return (Next::Ask(pass.reads.into_questions()), None);
    }

    let backlog = pass.children.take_backlog();
    let is_at_rest = !matches!(verdict, Verdict::Progressing | Verdict::Untouched);
    let mut decision = conditions::conclude(pass, verdict);
    if is_at_rest && mode.capabilities().stores_state {
        restore::renew_checkpoint(instance, world, &mut decision);
    }
    (Next::Act(Box::new(decision)), backlog)
}

fn advance(pass: &mut Pass) -> Flow<Verdict> {
    if pass.subject.status().format_revision > FORMAT_REVISION {
        return Ok(Verdict::Untouched);
    }
    restore::recover(pass)?;
    if is_left_by_kudo(pass.subject.instance()) {
        match takeover::take_over_from_kudo(pass) {
            Err(Stop::Fatal(_)) if pass.subject.is_leaving() => {}
            other => other?,
        }
    }
    if pass.subject.is_leaving() {
        return teardown::tear_down(pass);
    }
    let held = pass
        .subject
        .instance()
        .metadata
        .finalizers
        .iter()
        .flatten()
        .any(|it| it == names::FINALIZER);
    if pass.subject.driver().stays && !held {
        pass.writes.perform(ActionId::AddFinalizer, Write::Hold)?;
    }
    pass.subject.forget_withdrawn_execution();
    private::pass_suspension_on(
        &mut pass.subject,
        &pass.reads,
        &mut pass.writes,
        &mut pass.children,
    )?;
    if pass.subject.spec().suspend {
        return Ok(Verdict::Suspended);
    }
    let (mut inputs, pending) = accept::accept(pass)?;
    // A finished run may be followed at once by a queued, a manual or an output's.
    for _ in 0..8 {
        if pass.subject.is_running() {
            match run::run_plan(pass, &mut inputs) {
                Ok(()) if pending => (inputs, _) = accept::accept(pass)?,
                Ok(()) => {}
                Err(Stop::Ask) => return Err(Stop::Ask),
                Err(_) if pending || !runs_aside(&pass.subject) => return Ok(Verdict::Progressing),
                Err(_) => return Ok(Verdict::Aside),
            }
        } else if !start::start_next(
            &mut pass.subject,
            &mut pass.inventory,
            &mut pass.children,
            &mut pass.findings,
            &inputs.version,
        )? {
            if let Some(fault) = pass.subject.standing_fault() {
                let Pass { subject, reads, writes, findings, .. } = pass;
                rollback::after_failure(subject, reads, writes, findings, &fault)?;
                pass.parent().watch_children()?;
                return Err(fault.into());
            }
            if let Some(verdict) = settle::settle(pass, &mut inputs)? {
                return Ok(verdict);
            }
        }
    }
    pass.findings.wake_at(pass.subject.now());
    Ok(Verdict::Progressing)
}

/// Whether the running plan is one, such as a backup, that has no bearing on readiness.
fn runs_aside(subject: &Subject) -> bool {
    let mut run = subject.status().run.iter();
    run.any(|run| run.kind == RunKind::Manual && !plan_name::is_lifecycle(&run.plan))
}
