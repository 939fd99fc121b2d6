//! What an Instance does between plans: prune, watch its objects, and publish its outputs.

mod outputs;
mod parts;
mod prune;

use kadenz_api::{RunKind, plan_name};

use crate::admit::first_of;
use crate::children::{dependencies, kudo_task};
use crate::conditions::Verdict;
use crate::helm::{history, takeover};
use crate::inputs::Inputs;
use crate::pass::Pass;
use crate::start::{self, NewRun};
use crate::state;
use crate::stop::{Flow, Stop, worst};

/// `None` if an output that the package reads has changed, or a Helm release was overtaken,
/// so that a plan has started.
pub(crate) fn settle(pass: &mut Pass, inputs: &mut Inputs) -> Flow<Option<Verdict>> {
    match try_settle(pass, inputs) {
        Ok(verdict) => Ok(verdict),
        Err(Stop::Wait) => Ok(Some(Verdict::Unhealthy)),
        Err(Stop::Retry(error)) => {
            pass.findings.note_error(&error);
            Ok(Some(Verdict::Unhealthy))
        }
        Err(stop) => Err(stop),
    }
}

fn try_settle(pass: &mut Pass, inputs: &mut Inputs) -> Flow<Option<Verdict>> {
    let expiry = pass.applier().expire();
    let dependencies = dependencies::drive_dependencies(pass, inputs)?;
    // A held part that is not ready gives no outputs, which is no change of them.
    let is_limited = pass.subject.spec().scope.is_limited();
    if !is_limited && dependencies::note_read_outputs(&mut pass.subject, &pass.reads, inputs)? {
        let plan = first_of(&inputs.version.spec, &[plan_name::UPDATE]);
        start::start_run(
            &mut pass.subject,
            &mut pass.inventory,
            &mut pass.children,
            &mut pass.findings,
            &inputs.version,
            NewRun::of(&plan, RunKind::Change),
        );
        return Ok(None);
    }
    if is_limited {
        return expiry.and_then(|()| parts::settle(pass, inputs, &dependencies)).map(Some);
    }
    if history::notice_helm_revision(
        &mut pass.subject,
        &pass.reads,
        &mut pass.inventory,
        &mut pass.children,
        &mut pass.findings,
        inputs,
    )? {
        return Ok(None);
    }
    let flow = worst(expiry, kudo_task::maintain_task_children(pass, inputs))
        .and_then(|()| {
            takeover::list_helms_leftovers(&mut pass.subject, &pass.reads, &mut pass.inventory)
        })
        .and_then(|()| prune::prune(pass, inputs, &dependencies));
    worst(flow, pass.applier().watch_objects(inputs))?;
    history::conclude_helm_release(
        &mut pass.subject,
        &pass.reads,
        &mut pass.writes,
        &pass.inventory,
        &mut pass.findings,
        inputs,
    )?;
    outputs::publish_outputs(
        &mut pass.subject,
        &pass.reads,
        &mut pass.writes,
        &mut pass.findings,
        inputs,
    )?;
    finish_change(pass);
    Ok(Some(Verdict::Ready))
}

/// Forgets the state and the one-shot flags that a finished change no longer needs.
fn finish_change(pass: &mut Pass) {
    // Nothing waits for this, and what fails is tried again on the next pass.
    if let Err(Stop::Retry(_)) =
        state::forget_unused(&mut pass.subject, &mut pass.writes, &pass.inventory)
    {
        pass.findings.retry_later();
    }
    if !pass.subject.flags().hold_prune {
        pass.subject.change_accepted(|accepted| accepted.request.clear());
    }
}
