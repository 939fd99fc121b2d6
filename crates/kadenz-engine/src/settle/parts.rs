//! What an Instance does between plans while `spec.scope` limits it to some of its parts.
//!
//! `PartsReady` answers for those parts. `Ready` still answers for all.

use std::collections::BTreeSet;

use kadenz_api::ObjectId;

use super::{finish_change, outputs, prune};
use crate::children::held;
use crate::conditions::Verdict;
use crate::inputs::Inputs;
use crate::pass::Pass;
use crate::stop::{Flow, Stop, worst};

/// The parts in scope are ready. `dependencies` are the children that stay, the held ones included.
pub(super) fn settle(
    pass: &mut Pass,
    inputs: &mut Inputs,
    dependencies: &BTreeSet<ObjectId>,
) -> Flow<Verdict> {
    prune::prune_parts(pass, dependencies)?;
    pass.findings.note_parts_ready();
    finish_change(pass);

    let others =
        held::watch_all(&pass.subject, &pass.reads, &mut pass.children, &mut pass.findings);
    let held_plan = pass.subject.accepted().and_then(|it| it.held_plans.first());
    let own = match held_plan {
        Some(plan) => {
            let reason = format!("plan {plan} is held until a change of the whole tree");
            Err(pass.findings.wait(&ObjectId::default(), reason))
        }
        None => pass.applier().watch_objects(inputs),
    };
    worst(others, own)?;

    // An output may read a part that is yet to be installed. The earlier outputs then stay.
    let is_whole = inputs.version.spec.dependencies.iter().all(|it| !it.disabled);
    let published = outputs::publish_outputs(
        &mut pass.subject,
        &pass.reads,
        &mut pass.writes,
        &mut pass.findings,
        inputs,
    );
    match published {
        Err(Stop::Fatal(_)) if !is_whole => Ok(Verdict::Ready),
        other => other.map(|()| Verdict::Ready),
    }
}
