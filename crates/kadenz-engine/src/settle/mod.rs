//! What an Instance does between plans, and after its last: prune, watch, publish, and leave.

mod drift;
mod expiry;
mod outputs;
mod prune;
mod removal;
mod teardown;

use kadenz_api::{RunKind, plan_name};

use crate::admit::first_of;
use crate::conditions::Verdict;
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, worst};

impl Pass<'_> {
    /// `None` if an output that the package reads has changed, or a Helm release was overtaken,
    /// so that a plan has started.
    pub(crate) fn settle(&mut self, inputs: &mut Inputs) -> Flow<Option<Verdict>> {
        match self.try_settle(inputs) {
            Ok(verdict) => Ok(verdict),
            Err(Stop::Wait) => Ok(Some(Verdict::Unhealthy)),
            Err(Stop::Retry(message)) => {
                self.note_error(&message);
                Ok(Some(Verdict::Unhealthy))
            }
            Err(stop) => Err(stop),
        }
    }

    fn try_settle(&mut self, inputs: &mut Inputs) -> Flow<Option<Verdict>> {
        let expiry = self.expire();
        let dependencies = self.drive_dependencies(inputs)?;
        if self.note_read_outputs(inputs)? {
            let plan = first_of(&inputs.release.spec, &[plan_name::UPDATE]);
            self.start_run(&inputs.release, &plan, RunKind::Change, Vec::new());
            return Ok(None);
        }
        if self.notice_helm_revision(inputs)? {
            return Ok(None);
        }
        let flow = worst(expiry, self.tend_task_children(inputs))
            .and_then(|()| self.list_helms_leftovers())
            .and_then(|()| self.prune(inputs, &dependencies));
        worst(flow, self.watch_objects(inputs))?;
        self.conclude_helm_release(inputs)?;
        self.publish_outputs(inputs)?;
        // Nothing waits for this, and what fails is tried again on the next pass.
        if let Err(Stop::Retry(_)) = self.forget_unused() {
            self.decision.retry = true;
        }
        let holds = self.flags().hold_prune;
        self.status
            .accepted
            .iter_mut()
            .filter(|_| !holds)
            .for_each(|accepted| accepted.request.clear());
        Ok(Some(Verdict::Ready))
    }
}
