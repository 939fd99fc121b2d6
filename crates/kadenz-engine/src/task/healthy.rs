//! Judges a live object, with the hints that only the cluster can give.

use kadenz_api::{ObjectId, TaskSite, Wait, build};
use kadenz_object::health::{Health, Hints, Judgement};
use kadenz_object::{Observed, Target, health};

use super::{Desired, once};
use crate::inputs::Inputs;
use crate::pass::{Flow, Pass, Stop, ask};
use crate::{Fault, Query, reasons};

impl<'a> Pass<'a> {
    /// The rules of the user and the package.
    pub(crate) fn health_hints<'b>(&self, inputs: &'b Inputs) -> Hints<'b>
    where
        'a: 'b,
    {
        Hints {
            user_rules: &self.instance.spec.policy.health,
            package_rules: &inputs.release.spec.health,
            ..Hints::default()
        }
    }

    /// Whether the object holds nothing up, whatever its status says.
    pub(super) fn is_taken_as_ready(&self, id: &ObjectId) -> bool {
        self.rehearsing() || health::is_assumed(&self.instance.spec.policy.assume_ready, id)
    }

    /// `None` if the object is [taken as ready](Self::is_taken_as_ready).
    pub(crate) fn health(
        &mut self,
        inputs: &Inputs,
        target: &Target,
        live: &Observed,
    ) -> Flow<Option<Judgement>> {
        if self.is_taken_as_ready(&target.id) {
            return Ok(None);
        }
        let mut hints = self.health_hints(inputs);

        let query =
            Query::StatusSchema { api_version: target.api_version(), kind: target.id.kind.clone() };
        let promise = if health::needs_promise(&live.value) {
            Some(ask!(self, StatusSchema, query)?)
        } else {
            None
        };
        hints.promise = promise.as_deref();

        if let Some(class) = health::class_of_unbound_claim(&live.value) {
            hints.waits_for_consumer = match self.glance(&Target::new(class, "v1")) {
                Ok(class) => class.is_some_and(|class| health::binds_on_first_use(&class.value)),
                // Rights in one namespace do not show classes. The claim's pod still has to start.
                Err(Stop::Retry(_)) => true,
                Err(stop) => return Err(stop),
            };
        }

        let judgement = health::judge(&live.value, &hints);
        self.note_idleness(&target.id, &judgement.health);
        Ok(Some(judgement))
    }

    pub(crate) fn note_idleness(&mut self, id: &ObjectId, health: &Health) {
        let idle = if let Health::Idle(reason) = health {
            health::brief(&self.redactor.redact(reason))
        } else {
            String::new()
        };
        self.inventory.entry(id.clone()).and_modify(|entry| entry.idle = idle);
    }

    /// Waits for the object if its health holds anything up.
    pub(crate) fn wait_for_health(&mut self, id: &ObjectId, judgement: &Judgement) -> Flow {
        if !judgement.health.holds_up() {
            return Ok(());
        }
        let missing = judgement.missing.map(health::Missing::describe).unwrap_or_default();
        self.waits.push(build!(Wait {
            object: id.clone(),
            reason: judgement.health.reason(),
            missing
        }));
        Err(Stop::Wait)
    }

    pub(super) fn await_health(
        &mut self,
        inputs: &Inputs,
        site: &TaskSite,
        desired: &Desired,
        live: &Observed,
    ) -> Flow {
        let id = &desired.target.id;
        if self.defers_health(inputs, site, id) {
            return Ok(());
        }
        if self.turn(site, desired).is_some() {
            let health = if self.is_taken_as_ready(id) {
                Health::Ready(String::new())
            } else {
                once::result(desired, live, self.health_hints(inputs))
            };
            return self.conclude_turn(site, desired, live.uid(), health);
        }

        let Some(judgement) = self.health(inputs, &desired.target, live)? else { return Ok(()) };
        if let Health::Failed(reason) = &judgement.health {
            return Err(Fault::new(reasons::FAILED_STATE, format!("{id} failed: {reason}")).into());
        }
        self.wait_for_health(id, &judgement)
    }
}
